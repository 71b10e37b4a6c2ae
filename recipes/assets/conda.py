"""Installs conda-forge packages, with what they need to run, into a prefix.

After the prefix, `--alone` leaves out all that they need, and `--whole` keeps even a C compiler.
"""

import asyncio
import os
import sys

from rattler import MatchSpec, VirtualPackage, install, solve

# The system's C compiler does the linking.
NOT_NEEDED = ("gcc_impl", "binutils", "sysroot", "kernel-headers", "libgcc-devel", "libsanitizer")


async def main(prefix: str, *words: str) -> None:
    specs = [word for word in words if not word.startswith("--")]
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    if "--alone" in words:
        records = [own for own in records if any(MatchSpec(spec).matches(own) for spec in specs)]
    elif "--whole" not in words:
        records = [own for own in records if not own.name.normalized.startswith(NOT_NEEDED)]
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# The library's threads can crash an interpreter that is shutting down.
os._exit(0)
