"""Cargo calls this in place of rustc while a layer is built. It reuses what the same input gave.

Only vendored crates are kept, so nothing of the project's own is.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

CHECKSUMS = ".cargo-checksum.json"
MESSAGES, TURNS = "messages", "turns"
# It names the pipe through which cargo shares out the cores.
IGNORED = "CARGO_MAKEFLAGS"


def values_of(option: str, words: list[str]) -> list[str]:
    return [word for before, word in zip(words, words[1:]) if before == option]


def inputs(words: list[str]) -> Iterator[bytes]:
    """Among the words is cargo's own hash of the compiler, the features and the dependencies."""
    own = [item for item in os.environ.items() if item[0].startswith(("CARGO_", "RUST"))]
    yield repr([os.getcwd(), words, sorted(item for item in own if item[0] != IGNORED)]).encode()
    files = [Path(os.environ["CARGO_MANIFEST_DIR"], CHECKSUMS)]
    files += [Path(used.partition("=")[2]) for used in values_of("--extern", words) if "=" in used]
    if "OUT_DIR" in os.environ:
        files += sorted(filter(Path.is_file, Path(os.environ["OUT_DIR"]).rglob("*")))
    for file in files:
        yield os.fsencode(file)
        yield file.read_bytes()


def has_its_variables(entry: Path) -> bool:
    """rustc lists those that a crate has read, which a build script may have set."""
    lists = "".join(file.read_text() for file in entry.glob("*.d"))
    read = re.findall(r"(?m)^# env-dep:([^=\n]+)(=.*)?$", lists)
    return all(os.environ.get(name) == (value[1:] if value else None) for name, value in read)


def compile_and_keep(words: list[str], made: str, out: Path, entry: Path) -> int:
    compiler = subprocess.Popen(words, stderr=subprocess.PIPE, close_fds=False)
    messages = b""
    # Cargo starts on a crate's dependents at a message that comes halfway.
    for line in compiler.stderr or []:
        messages += line
        sys.stderr.buffer.write(line)
        sys.stderr.buffer.flush()
    if compiler.wait() == 0:
        # Another build may be reading, so it appears whole or not at all.
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=entry.parent) as draft:
            whole = Path(draft, "whole")
            whole.mkdir()
            (whole / MESSAGES).write_bytes(messages)
            for file in filter(Path.is_file, out.glob(made)):
                shutil.copy(file, whole)
            whole.rename(entry)
    return compiler.returncode


def main(words: list[str]) -> int:
    endings = [word.partition("=")[2] for word in words if word.startswith("extra-filename=")]
    is_vendored = Path(os.environ.get("CARGO_MANIFEST_DIR", "/"), CHECKSUMS).exists()
    if not (endings and is_vendored and "--out-dir" in words):
        os.execvp(words[0], words)
    key = hashlib.sha256(b"".join(hashlib.sha256(own).digest() for own in inputs(words)))
    out = Path(values_of("--out-dir", words)[0])
    known, new = (Path(os.environ[name], key.hexdigest()) for name in ("REUSE_FROM", "REUSE_TO"))
    with new.with_name(TURNS).open("w") as turns:
        # Another layer may be compiling the same just now. Each key has a byte of its own to lock.
        fcntl.lockf(turns, fcntl.LOCK_EX, 1, int(new.name[:12], 16))
        if not (known.exists() and has_its_variables(known)):
            return compile_and_keep(words, f"*{endings[0]}*", out, new)
    for file in known.glob(f"*{endings[0]}*"):
        shutil.copy(file, out)
    sys.stderr.buffer.write((known / MESSAGES).read_bytes())
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
