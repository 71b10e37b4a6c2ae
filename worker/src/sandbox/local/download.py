"""Installs conda-forge packages, with what they need to run, into a prefix.

The `local` sandbox gets its toolchains with it, and scripts/setup.sh the tests' tools.
"""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve

# The host's C compiler does the linking.
NOT_NEEDED = ("gcc_impl", "binutils", "sysroot", "kernel-headers", "libgcc-devel", "libsanitizer")


async def main(prefix: str, *specs: str) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    needed = [record for record in records if not record.name.normalized.startswith(NOT_NEEDED)]
    await install(needed, target_prefix=prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# The library's threads can crash an interpreter that is shutting down.
os._exit(0)
