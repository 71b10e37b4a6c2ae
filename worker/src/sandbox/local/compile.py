#!/opt/sandbox/bin/python3 -IS
"""Stands in for the compiler that it is named after, and reuses what the same input gave before."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = (".c", ".cc", ".cpp", ".cxx")
# These take the next word, which is a place that may differ from one build to the next.
PLACES = ("-o", "-I", "-isystem", "-MF", "-MT", "-MQ")
# With these, a compiler reads or writes more than its preprocessed text and one object.
UNSAFE = ("@", "-fprofile", "--coverage", "-gsplit-dwarf", "-save-temps", "-fplugin", "-specs")


def key_of(compiler: Path, words: list[str]) -> str | None:
    """A hash of all that decides the object, or None if that cannot be told."""
    lacks_depfile = any(word in ("-MD", "-MMD") for word in words) and "-MF" not in words
    if "-c" not in words or "-o" not in words[:-1] or lacks_depfile:
        return None
    pairs = zip(["", *words], words)
    flags = [word for before, word in pairs if before not in PLACES and not word.startswith("-I")]
    if any(flag.startswith(UNSAFE) for flag in flags):
        return None
    if sum(flag.endswith(SOURCES) for flag in flags) != 1:
        return None
    at = words.index("-o")
    text = subprocess.run([compiler, *words[:at], *words[at + 2 :], "-E"], capture_output=True)
    if text.returncode or b"incbin" in text.stdout:
        return None
    # It may be a script, which stays the same from one release to the next.
    release = subprocess.run([compiler, "--version"], capture_output=True).stdout
    inputs = [
        compiler.read_bytes() + release,
        os.fsencode("\0".join([os.getcwd(), *flags])),
        text.stdout,
    ]
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in inputs)).hexdigest()


def compile_with(compiler: Path, words: list[str], objects: Path) -> int:
    key = key_of(compiler, words) if objects.is_dir() else None
    if key is None:
        os.execv(compiler, [str(compiler), *words])
    output = words[words.index("-o") + 1]
    with contextlib.suppress(FileNotFoundError):
        shutil.copyfile(objects / key, output)
        return 0
    status = subprocess.call([compiler, *words])
    if status == 0:
        # Another build may be reading, so it appears whole or not at all.
        with contextlib.suppress(OSError):
            handle, draft = tempfile.mkstemp(dir=objects)
            os.close(handle)
            os.replace(shutil.copyfile(output, draft), objects / key)
    return status


def hidden_by(own: Path) -> Path:
    """The compiler that the image's own PATH gives."""
    folders = [one for one in os.get_exec_path() if Path(one) != own.parent]
    return Path(shutil.which(own.name, path=os.pathsep.join(folders)) or f"/usr/bin/{own.name}")


if __name__ == "__main__":
    sys.exit(compile_with(hidden_by(Path(sys.argv[0])), sys.argv[1:], Path("/opt/objects")))
