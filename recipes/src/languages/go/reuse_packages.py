"""Runs a layer's command with what the repository's last layer compiled in Go's cache.

Go renews the time of each old entry that it uses. The rest are taken out again, since one of them
could be a later release of the project.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

# Go renews an entry after an hour, and drops it after five days.
AGE_SEC = 24 * 3600


def entries(cache: Path) -> set[Path]:
    return {file.relative_to(cache) for file in cache.glob("??/*-[ad]") if file.is_file()}


def copy(entry: Path, source: Path, target: Path) -> None:
    """Another build may be reading the one folder, or clearing the other."""
    draft = target / f"draft-{os.urandom(8).hex()}"
    (target / entry).parent.mkdir(exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.replace(shutil.copyfile(source / entry, draft), target / entry)


def main(cache: Path, command: list[str]) -> int:
    known, new = Path(os.environ["REUSE_FROM"]), Path(os.environ["REUSE_TO"])
    own, long_ago = entries(cache), int(time.time()) - AGE_SEC
    for entry in entries(known) - own:
        copy(entry, known, cache)
    lent = entries(cache) - own
    for entry in lent:
        os.utime(cache / entry, (long_ago, long_ago))
    status = subprocess.call(command)
    for entry in lent:
        if (cache / entry).stat().st_mtime == long_ago:
            (cache / entry).unlink()
    if status == 0:
        compiled, kept = entries(cache) - own, entries(new)
        for entry in compiled - kept:
            copy(entry, cache, new)
        for entry in kept - compiled:
            with contextlib.suppress(FileNotFoundError):
                (new / entry).unlink()
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
