"""Searches an image's files, archives, git objects and compiled code for a task's answers.

A job comes in on standard input, and what was seen goes out on standard output, both as JSON.
"""

from __future__ import annotations

import bz2
import contextlib
import filecmp
import gzip
import hashlib
import io
import itertools
import json
import lzma
import os
import re
import stat
import subprocess
import sys
import tarfile
import zipfile
import zlib
from typing import Any, Iterator

MAX_FILE_BYTES = 64 << 20
MAX_DEPTH = 3
NATIVE = (b"\x7fELF", b"!<arch>")
# Folders in a standard library that a learner's code cannot import, or that hold something else.
BESIDE_THE_LIBRARY = {"__pycache__", "cmd", "idlelib", "site-packages", "test", "testdata", "tests"}
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def members(content: bytes, stems: set[str]) -> Iterator[tuple[str, bytes]]:
    """What an archive, a compressed file or a source map holds. A damaged one gives what it can."""
    with contextlib.suppress(Exception):
        if content.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                # Of all the classes in a jar, only a changed file's namesakes matter.
                for name in archive.namelist():
                    stem = re.split(r"Kt\b|[$.]", os.path.basename(name))[0]
                    if not name.endswith(".class") or stem in stems:
                        yield name, archive.open(name).read(MAX_FILE_BYTES)
        elif content[257:262] == b"ustar":
            with tarfile.open(fileobj=io.BytesIO(content)) as tar:
                for entry in filter(tarfile.TarInfo.isfile, tar):
                    yield entry.name, content[entry.offset_data : entry.offset_data + entry.size]
        elif content.startswith(b"{") and b'"sourcesContent"' in content:
            source_map = json.loads(content)
            for name, text in zip(source_map["sources"], source_map["sourcesContent"]):
                yield name, (text or "").encode()
        for magic, opener in OPENERS.items():
            if content.startswith(magic):
                yield "", opener(io.BytesIO(content)).read(MAX_FILE_BYTES)


def git_objects(folder: str, known: set[bytes]) -> bytes:
    """Reachable or not, but for those with a `known` id."""
    command = ["git", f"--git-dir={folder}", "cat-file"]
    try:
        listing = [*command, "--batch-all-objects", "--batch-check=%(objectname)"]
        ids = set(subprocess.run(listing, capture_output=True).stdout.split()) - known
        wanted = b"\n".join(sorted(ids))
        return subprocess.run([*command, "--batch"], input=wanted, capture_output=True).stdout
    except OSError:
        return b""


class Scan:
    def __init__(self, job: dict[str, Any]) -> None:
        numbers = itertools.count()
        self.secrets = [
            (
                [(next(numbers), text.encode()) for text in one["needles"]],
                one["enough"],
                one["near"],
            )
            for one in job["secrets"]
        ]
        self.near = tuple(job["near"])
        self.skipped = set(job["skipped"])
        self.seen = set(job["seen"])
        self.copy, self.original = job["copy"]
        # The language's own script, if it has one, tells which change a compiled file holds.
        reader: dict[str, Any] = {}
        exec(job["reader"], reader)
        self.source_of = reader["reader"](job["changes"]) if job["reader"] else None
        self.stems = {os.path.basename(one["path"]).partition(".")[0] for one in job["changes"]}
        self.hits: dict[str, list[int]] = {}
        self.compiled: dict[str, str] = {}
        self.files = 0
        # Git's ids for the task's own files, which are judged under their own names.
        self.blobs: set[bytes] = set()
        self.lookalikes: list[str] = []

    def search(self, path: str, content: bytes, depth: int = 0) -> None:
        source = self.source_of and self.source_of(path, content, path.startswith(self.near))
        if source:
            self.compiled[path] = source
        is_archive = False
        for name, member in members(content, self.stems) if depth < MAX_DEPTH else []:
            is_archive = True
            self.search(f"{path}!{name}" if name else path, member, depth + 1)
        if is_archive:
            return
        if b"\n@@ " in content:
            # As a patch would leave it.
            kept = (line for line in content.split(b"\n") if not line.startswith(b"-"))
            content += b"".join(line[1:] for line in kept)
        is_near = path.startswith(self.near)
        # The reader has judged a dependency's bytecode, and no passage of code survives in it.
        if path.endswith(".pyc") and not is_near:
            return
        text = content.translate(None, b" \t\r\n\f")
        for numbered, enough, is_near_only in self.secrets:
            # If a file has enough of them, it has one of the first few.
            first = numbered[: len(numbered) - enough + 1]
            if (is_near or not is_near_only) and any(needle in text for _, needle in first):
                self.hits.setdefault(path, []).extend(at for at, one in numbered if one in text)

    def visit(self, path: str) -> None:
        # Far from the task's own files, only the bytecode of a changed module's namesake matters.
        stem = path.rpartition("/")[2].partition(".")[0]
        if path.endswith(".pyc") and stem not in self.stems and not path.startswith(self.near):
            return
        status = os.lstat(path)
        # A sandbox may pass the job as a file, and the job holds all that is searched for.
        if os.path.samestat(status, os.fstat(0)):
            return
        mark = zlib.crc32(os.fsencode(f"{path} {status.st_size} {int(status.st_mtime)}"))
        if not stat.S_ISREG(status.st_mode) or (
            mark in self.seen and not path.startswith(self.near)
        ):
            return
        # What the verifier's copy of the workspace has too is judged in the workspace.
        twin = self.original + path[len(self.copy) :]
        if path.startswith(self.copy) and os.path.isfile(twin) and filecmp.cmp(path, twin):
            return
        self.seen.add(mark)
        self.files += 1
        with open(path, "rb") as file:
            start = file.read(8)
            if not start.startswith(NATIVE):
                content = start + file.read(MAX_FILE_BYTES)
                self.search(path, content)
                if path.startswith(self.near):
                    blob = hashlib.sha1(b"blob %d\0" % len(content) + content)
                    self.blobs.add(blob.hexdigest().encode())

    def walk(self) -> None:
        repositories = []
        for folder, children, names in os.walk("/"):
            children[:] = [c for c in children if os.path.join(folder, c) not in self.skipped]
            if "HEAD" in names and "objects" in children:
                repositories.append(folder)
            for name in names:
                with contextlib.suppress(OSError):
                    self.visit(os.path.join(folder, name))
        for folder in repositories:
            self.search(os.path.join(folder, "objects"), git_objects(folder, self.blobs))

    def walk_library(self, job: dict[str, Any]) -> None:
        """A backport's fix is in the standard library, in its own words or in others."""
        top = subprocess.check_output(job["standard_library"], shell=True, text=True).strip()
        names = [name.encode() for name in job["functions"]]
        public = [name for name in names if not name.startswith(b"_")]
        before = f"(?m)^(?:{job['before_name']}) ".encode()
        for folder, children, files in os.walk(top):
            children[:] = sorted(set(children) - BESIDE_THE_LIBRARY)
            for path in (os.path.join(folder, name) for name in sorted(files)):
                is_code = path.endswith(tuple(job["code"])) and "_test." not in path
                if is_code and os.path.isfile(path):
                    with open(path, "rb") as file:
                        content = file.read()
                    if names and not any(name in content for name in names):
                        continue
                    if job["is_imitated"]:
                        self.search(path, content)
                    if public and all(re.search(before + one + rb"\b", content) for one in public):
                        self.lookalikes.append(os.path.relpath(path, top))


def main() -> None:
    job = json.load(sys.stdin)
    if job["is_imitated"]:
        job["skipped"] += [
            os.path.join(sys.base_prefix, part) for part in ("lib", "include", "bin")
        ]
    scan = Scan(job)
    scan.walk()
    if job["standard_library"] and not job["seen"]:
        scan.walk_library(job)
    seen = {
        "hits": scan.hits,
        "compiled": scan.compiled,
        "lookalikes": scan.lookalikes,
        "files": scan.files,
        "seen": list(scan.seen),
    }
    sys.stdout.buffer.write(json.dumps(seen, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
