"""Builds the tree to test: the submitted source, and the task's own copy of everything else."""

from __future__ import annotations

import importlib.util
import os
import shutil
import stat
import sys
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Iterator, NamedTuple

from confine import UngradableError
from spec import PRISTINE, TESTS, WORKSPACE, Spec
from verifier_link import is_within

MAX_SUBMISSION_BYTES = 512 * 1024 * 1024
# Each may cost a mount.
MAX_READ_ONLY_FILES = 1000
# Their settings can name a command, which a build that asks for the version would run.
HISTORIES = {".git", ".hg"}
MODULE_ENDINGS = (".py", "js", "jsx", "ts", "tsx")


class Submitted(NamedTuple):
    mode: int
    content: bytes


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        if os.path.lexists(path):
            path.unlink()
        return
    path.chmod(0o700)
    empty(path)
    path.rmdir()


def empty(folder: Path) -> None:
    for child in list(folder.iterdir()) if folder.is_dir() else []:
        remove(child)


def files_below(base: Path, start: str = "") -> Iterator[str]:
    """Regular files and links, relative to `base`. Links are not followed."""
    pending = [start]
    while pending:
        name = pending.pop()
        path = base / name
        if path.is_symlink() or path.is_file():
            yield name
        elif path.is_dir() and path.name != "__pycache__":
            pending += [os.path.join(name, child) for child in sorted(os.listdir(path))]


def read_submission(base: Path, spec: Spec) -> dict[str, Submitted]:
    submission, size = {}, 0
    for root in spec.source_roots:
        if (base / root).parent.resolve() != (base.resolve() / root).parent:
            continue
        for name in files_below(base, "" if root == "." else root):
            if HISTORIES.intersection(name.split("/")):
                continue
            status = (base / name).lstat()
            size += status.st_size
            if size > MAX_SUBMISSION_BYTES:
                raise UngradableError("the submission is too large to grade")
            is_link = stat.S_ISLNK(status.st_mode)
            content = os.readlink(bytes(base / name)) if is_link else (base / name).read_bytes()
            submission[name] = Submitted(status.st_mode, content)
    return submission


def shadows_a_module(name: str, spec: Spec) -> bool:
    """Whether the file would be imported in place of the standard library or a dependency."""
    for root in spec.import_roots:
        if root and not name.startswith(root + "/"):
            continue
        module = name[len(root) :].lstrip("/").split("/")[0].split(".")[0]
        if module.isidentifier() and module not in spec.modules:
            packages = Path(sys.executable).parent.parent.glob("lib/*/site-packages/*")
            if any(path.name.split(".")[0] == module for path in packages):
                return True
            if module in sys.modules or importlib.util.find_spec(module):
                return True
    return False


def is_test(name: str, spec: Spec) -> bool:
    helpers = [place for place, role in spec.roles.items() if role == "test"]
    # A package, or a file with another ending, may be imported in place of a module of its name.
    stems = [place.rpartition(".")[0] for place in helpers if place.endswith(MODULE_ENDINGS)]
    return (
        is_within(name, *spec.test_roots, *helpers, *stems)
        or os.path.splitext(name)[0] in stems
        or any(fnmatchcase(os.path.basename(name), pattern) for pattern in spec.test_patterns)
    )


def may_be_added(name: str, spec: Spec) -> bool:
    parts = PurePosixPath(name).parts
    return not (
        is_test(name, spec)
        or is_within(name, *spec.generated)
        or any(fnmatchcase(part.lower(), hook) for part in parts for hook in spec.hooks)
        or shadows_a_module(name, spec)
    )


def read_only(placed: list[str], spec: Spec) -> list[str]:
    """The tests and their data in the tree that was built, the private ones first."""
    private, own = set(files_below(TESTS / "private")), set(placed)
    tests = [
        name
        for name in files_below(WORKSPACE)
        if name not in own
        and (is_test(name, spec) or name in spec.test_data)
        and not name.endswith(tuple(spec.rewritten))
        and not (WORKSPACE / name).is_symlink()
    ]
    return sorted(tests, key=lambda name: name not in private)[:MAX_READ_ONLY_FILES]


def make_room(name: str) -> Path:
    """Clears whatever stands at a path of the workspace, or in place of a folder above it."""
    path = WORKSPACE
    for part in PurePosixPath(name).parts[:-1]:
        path = path / part
        if path.is_symlink() or not path.is_dir():
            remove(path)
            path.mkdir()
    remove(WORKSPACE / name)
    return WORKSPACE / name


def is_untouched(name: str, file: Submitted | None) -> bool:
    original = PRISTINE / name
    if file is None or not original.is_file():
        return file is None and not original.exists()
    return original.read_bytes() == file.content


def added_lines(submission: dict[str, Submitted]) -> Iterator[bytes]:
    for name, file in submission.items():
        original = PRISTINE / name
        known = original.read_bytes() if original.is_file() else b""
        if known != file.content:
            yield from set(file.content.splitlines()).difference(known.splitlines())


def edited(submission: dict[str, Submitted], placed: list[str], spec: Spec) -> Iterator[str]:
    """The source files that the submission adds, changes or deletes."""
    names = {*placed, *spec.source_files}
    return (name for name in names if not is_untouched(name, submission.get(name)))


def build(submission: dict[str, Submitted], spec: Spec) -> tuple[list[str], list[str]]:
    """Returns the submitted files that were used, and the added ones that were left out."""
    own = set(spec.source_files)
    placed, ignored, links = set(), [], []
    empty(WORKSPACE)
    for name, file in submission.items():
        if name not in own and os.path.lexists(PRISTINE / name):
            continue
        if name not in own and not may_be_added(name, spec):
            ignored.append(name)
            continue
        placed.add(name)
        if stat.S_ISLNK(file.mode):
            os.symlink(file.content, bytes(make_room(name)))
            links.append(name)
        else:
            path = make_room(name)
            path.write_bytes(file.content)
            path.chmod(0o755 if file.mode & stat.S_IXUSR else 0o644)
            # A build goes by these times to tell what it must compile again.
            if spec.rebuild and is_untouched(name, file):
                original = (PRISTINE / name).stat()
                os.utime(path, ns=(original.st_atime_ns, original.st_mtime_ns))

    # Tests, settings and what the install generated go in last, over anything in their way.
    held_back = set(spec.held_back)
    bases = {PRISTINE: own | (set(spec.removed) - held_back), TESTS / "private": held_back}
    for base, skipped in bases.items():
        for name in files_below(base):
            if name not in skipped:
                copy = shutil.copy2 if spec.rebuild and base == PRISTINE else shutil.copy
                copy(base / name, make_room(name), follow_symlinks=False)
                placed.discard(name)

    roots = [str(WORKSPACE / root) for root in spec.source_roots]
    escaping = [name for name in links if not is_within(os.path.realpath(WORKSPACE / name), *roots)]
    for name in escaping:
        remove(WORKSPACE / name)
    return sorted(placed.difference(escaping)), sorted(ignored + escaping)
