"""Runs the compiler once, in the build that `cmake_build.py` has started.

`compiling.json` beside it has the files of `tests` and those that were `added`, the text that goes
`after` some, a folder for `faults`, and perhaps one that keeps `objects` between runs. A test or an
added file that does not compile is taken as empty.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def digest(*parts: bytes) -> str:
    return hashlib.sha1(b"\0".join(parts)).hexdigest()


def files_in(listing: Path) -> list[str]:
    """What a rule of Make depends on."""
    names = listing.read_text(errors="replace").replace("\\\n", " ").replace("\\ ", "\0").split()
    return [name.replace("\0", " ") for name in names[1:]]


def state_of(listing: Path) -> str:
    """A hash of the files that the compiler says it read. The system's own never change."""
    own = (Path(name) for name in files_in(listing) if not name.startswith(("/opt/", "/usr/")))
    return digest(*(path.read_bytes() if path.is_file() else b"?" for path in own))


def is_plain(listing: str, words: list[str]) -> bool:
    """Whether no name in it can be misread, but those of the command's own files."""
    for word in (word for word in words if " " in word):
        for name in (word, os.path.basename(word)):
            listing = listing.replace(name.replace(" ", "\\ "), "", 1)
    rest = listing.replace(" \\\n ", " ").rstrip("\n")
    return rest.isprintable() and not set(rest).intersection("\\$")


def compile_file(words: list[str], tests: list[str]) -> tuple[int, str]:
    """The assembler can copy any file into a program, which could then read its own tests."""
    with tempfile.NamedTemporaryFile() as listing:
        command = [*words, f"-Wa,--MD,{listing.name}"]
        ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        embedded = set(map(os.path.realpath, files_in(Path(listing.name)))).intersection(tests)
        is_readable = is_plain(Path(listing.name).read_text(errors="replace"), words)
    if not is_readable:
        return 1, "error: a file with such an odd name cannot be embedded"
    if embedded:
        return 1, f"error: the source of a test cannot be embedded: {min(embedded)}"
    return ran.returncode, ran.stdout.decode(errors="replace")


def run(words: list[str], objects: str, tests: list[str]) -> tuple[int, str]:
    if "-MF" not in words or not objects:
        return compile_file(words, tests)
    output, listing = (Path(words[words.index(option) + 1]) for option in ("-o", "-MF"))
    folder = Path(objects, digest(*map(os.fsencode, words)))
    for known in folder.glob("*.d"):
        if known.stem == state_of(known):
            shutil.copyfile(known.with_suffix(".o"), output)
            shutil.copyfile(known, listing)
            return 0, ""
    status, printed = compile_file(words, tests)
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
        return run([*words[:place], str(own), *words[place + 1 :]], job["objects"], job["tests"])

    if not fault.exists():
        status, printed = 1, f"{name}.c:2:"
        if source in job["after"]:
            status, printed = instead(
                f"#include {json.dumps(source, ensure_ascii=False)}\n{job['after'][source]}"
            )
        # Another framework may have macros of the same names, and no use for that text.
        errors = [line for line in printed.splitlines() if "error" in line or line.endswith(":2:")]
        if status and all(name in line for line in errors):
            status, printed = run(words, job["objects"], job["tests"])
        if status == 0:
            return 0
        fault.write_text(json.dumps([source, printed]))
        print(printed[:4000])
    return instead("")[0] if source in job["tests"] + job["added"] else 1


if __name__ == "__main__":
    sys.exit(main())
