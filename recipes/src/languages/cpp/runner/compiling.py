"""Runs the compiler once, in the build that `cmake_build.py` has started.

`compiling.json` beside it has the files that are `optional`, the text that goes `after` some, a
folder for `faults`, and perhaps one that keeps `objects` between runs.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path


def digest(*parts: bytes) -> str:
    return hashlib.sha1(b"\0".join(parts)).hexdigest()


def state_of(listing: Path) -> str:
    """A hash of the files that the compiler says it read. The system's own never change."""
    names = listing.read_text(errors="replace").replace("\\\n", " ").replace("\\ ", "\0").split()
    own = (
        Path(name.replace("\0", " "))
        for name in names[1:]
        if not name.startswith(("/opt/", "/usr/"))
    )
    return digest(*(path.read_bytes() if path.is_file() else b"?" for path in own))


def run(words: list[str], objects: str) -> tuple[int, str]:
    if "-MF" not in words or not objects:
        ran = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return ran.returncode, ran.stdout.decode(errors="replace")
    output, listing = (Path(words[words.index(option) + 1]) for option in ("-o", "-MF"))
    folder = Path(objects, digest(*map(os.fsencode, words)))
    for known in folder.glob("*.d"):
        if known.stem == state_of(known):
            shutil.copyfile(known.with_suffix(".o"), output)
            shutil.copyfile(known, listing)
            return 0, ""
    status, printed = run(words, "")
    if status == 0:
        folder.mkdir(parents=True, exist_ok=True)
        state = state_of(listing)
        shutil.copyfile(output, folder / f"{state}.o")
        shutil.copyfile(listing, folder / f"{state}.d")
    return status, printed


def main() -> int:
    job = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    words = [*sys.argv[1:], "-w", "-fmax-errors=20", "-fno-diagnostics-color"]
    place = words.index("-c") + 1
    source, name = os.path.abspath(words[place]), digest(*map(os.fsencode, words))
    fault = Path(job["faults"], f"{name}.json")

    def instead(text: str) -> tuple[int, str]:
        own = Path(job["faults"], name + os.path.splitext(source)[1])
        own.write_text(text)
        return run([*words[:place], str(own), *words[place + 1 :]], job["objects"])

    if not fault.exists():
        status, printed = 1, f"{name}.c:2:"
        if source in job["after"]:
            status, printed = instead(
                f"#include {json.dumps(source, ensure_ascii=False)}\n{job['after'][source]}"
            )
        # Another framework may have macros of the same names, and no use for that text.
        errors = [line for line in printed.splitlines() if "error" in line or line.endswith(":2:")]
        if status and all(name in line for line in errors):
            status, printed = run(words, job["objects"])
        if status == 0:
            return 0
        fault.write_text(json.dumps([source, printed]))
        print(printed[:4000])
    return instead("")[0] if source in job["optional"] else 1


if __name__ == "__main__":
    sys.exit(main())
