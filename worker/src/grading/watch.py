"""Runs in a learner's workspace: lists its files, or reads pieces of them.

The request is JSON on standard input. A name has one character for each of its bytes.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
import sys
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

# A file that changed so lately could change again, and keep its times.
SETTLING_SEC = 2


def walk(request: dict[str, Any]) -> Iterator[bytes]:
    own, caches, marks = (set(request[key]) for key in ("own_folders", "caches", "marks"))
    for folder, folders, files in os.walk(b"."):
        name = folder[2:].decode("latin-1")
        held = {child.decode("latin-1") for child in folders + files}
        if name and name not in own and (os.path.basename(name) in caches or held & marks):
            folders.clear()
        else:
            yield from (os.path.join(folder[2:], child) for child in folders + files)


def open_own(path: bytes) -> BinaryIO:
    """Opens even a file whose mode shuts its owner out."""
    if os.access(path, os.R_OK):
        return open(path, "rb")
    mode = os.stat(path).st_mode
    os.chmod(path, mode | stat.S_IRUSR)
    try:
        return open(path, "rb")
    finally:
        os.chmod(path, mode)


def describe(path: bytes, known: dict[str, Any] | None) -> dict[str, Any] | None:
    found = os.lstat(path)
    if stat.S_ISLNK(found.st_mode):
        target = os.readlink(path).decode("latin-1")
        return {"kind": "link", "size": 0, "content": target, "stamp": None}
    if not stat.S_ISREG(found.st_mode):
        return None
    stamp = f"{found.st_ino} {found.st_size} {found.st_ctime_ns}"
    if known and known["stamp"] == stamp:
        return known
    is_settled = time.time() - found.st_ctime > SETTLING_SEC
    digest, size = hashlib.sha256(), 0
    with open_own(path) as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
            size += len(block)
    return {
        "kind": "executable" if found.st_mode & stat.S_IXUSR else "regular",
        "size": size,
        "content": digest.hexdigest(),
        "stamp": stamp if is_settled else None,
    }


def list_files(request: dict[str, Any]) -> None:
    listing = {}
    for path in walk(request):
        name = path.decode("latin-1")
        entry = request["known"].get(name)
        with contextlib.suppress(OSError):
            entry = describe(path, entry)
        if entry:
            listing[name] = entry
    sys.stdout.write(json.dumps(listing))


def read_pieces(pieces: list[dict[str, Any]]) -> None:
    """Writes a 1 and the piece, or a 0 if the file no longer has it."""
    for piece in pieces:
        data = None
        with contextlib.suppress(OSError), open_own(piece["path"].encode("latin-1")) as file:
            file.seek(piece["offset"])
            data = file.read(piece["length"])
        if data is not None and len(data) == piece["length"]:
            sys.stdout.buffer.write(b"\1" + data)
        else:
            sys.stdout.buffer.write(b"\0")


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    if "pieces" in asked:
        read_pieces(asked["pieces"])
    else:
        list_files(asked)
