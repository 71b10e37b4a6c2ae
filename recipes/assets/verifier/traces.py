"""Erases what a run of the tests has left behind, so that the next learns nothing from it.

Whatever is written, renamed or given another mode gets a new ctime, which no program can set.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import functools
import os
import re
import socket
import stat
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Collection, Iterator, NamedTuple

import confine
from spec import PRISTINE
from verifier_link import is_within

NEVER_ENTERED = [str(path) for path in (*confine.CLOSED, PRISTINE, "/proc", "/sys", "/dev/pts")]
TIME_WAIT = "06"
# What `chattr` asks of the kernel, and the flags that it may set with no privilege.
GET_FLAGS, SET_FLAGS, FLAGS_OF_OWNER = 0x80086601, 0x40086602, 0x2203_80CF
SET_GENERATION = 0x40087602
# A folder grows to so many blocks only by holding some thousands of files at once.
LEVEL_BLOCKS, MAX_ENTRIES = 32, 500
IOPRIO_GET = {"x86_64": 252, "aarch64": 31}.get(os.uname().machine)


class Moment(NamedTuple):
    # By the clock that stamps files.
    file_time: int
    settings: list[object]


def settings_of(pid: int) -> list[object]:
    """What another process of the same user can set on this one, and on those above it."""
    folder = Path(f"/proc/{pid}")
    parent = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
    schedule = b"".join(path.read_bytes() for path in folder.glob("sched"))
    own: list[object] = [
        (folder / "limits").read_bytes(),
        re.findall(rb"(?m)^(?:se.slice|policy).*", schedule),
    ]
    own += [
        os.getpriority(os.PRIO_PROCESS, pid),
        os.sched_getscheduler(pid),
        os.sched_getaffinity(pid),
    ]
    own += [confine.libc.syscall(IOPRIO_GET, 1, pid)] if IOPRIO_GET else []
    return [*own, *(settings_of(parent) if parent else [])]


def now() -> Moment:
    # They must be known before any test has run.
    levels()
    with tempfile.TemporaryFile(dir="/tmp") as file:
        file_time = os.fstat(file.fileno()).st_ctime_ns
    return Moment(file_time, settings_of(os.getpid()) if os.geteuid() != 0 else [])


def entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError):
        return [entry for entry in os.scandir(folder) if entry.path not in NEVER_ENTERED]
    return []


def is_read_only_mount(path: str) -> bool:
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def is_open_to_tests(status: os.stat_result) -> bool:
    return status.st_uid == confine.user_of_tests() or bool(status.st_mode & stat.S_IWOTH)


@functools.lru_cache(maxsize=None)
def open_folders() -> list[str]:
    """The outermost in which the tests can write."""
    mounts = confine.mount_points()
    pending = [path for path in {"/", *mounts} if not is_within(path, *NEVER_ENTERED)]
    found = set()
    for folder in pending:
        if not os.path.isdir(folder) or is_read_only_mount(folder):
            continue
        if is_open_to_tests(os.stat(folder)):
            found.add(folder)
        else:
            below = (one.path for one in entries(folder) if one.is_dir(follow_symlinks=False))
            pending += [path for path in below if path not in mounts]
    return sorted(found)


def stretch(folder: str, size: int) -> None:
    """Fills it with names until it has this size, and takes them out again."""
    with contextlib.ExitStack() as made:
        for _ in range(size // 100):
            if os.stat(folder).st_size >= size:
                return
            path = os.path.join(folder, os.urandom(120).hex())
            os.close(os.open(path, os.O_CREAT | os.O_EXCL))
            made.callback(os.unlink, path)


@functools.lru_cache(maxsize=None)
def levels() -> dict[str, int]:
    """On some file systems a folder never shrinks. Each such outermost one, and a size for it."""
    found = {}
    for folder in open_folders():
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as trial:
            empty = os.stat(trial).st_size
            stretch(trial, empty + 1)
            level = empty * LEVEL_BLOCKS
            has_room = len(entries(folder)) < MAX_ENTRIES and os.stat(folder).st_size <= level
            if os.stat(trial).st_size > empty and has_room:
                found[folder] = level
    return found


def level_folders() -> None:
    for folder, level in levels().items():
        if os.stat(folder).st_size > level:
            raise confine.TamperedError(f"the tests left a message in the size of {folder}")
        stretch(folder, level)
    # How long that took shows the size that each had.
    for folder in open_folders():
        os.utime(folder)


def blank_out(folder: str) -> None:
    os.utime(folder)
    try:
        names = os.listxattr(folder)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return
    for name in names:
        if not name.startswith(("security.", "trusted.")):
            os.removexattr(folder, name)
    descriptor = os.open(folder, os.O_RDONLY)
    with contextlib.suppress(OSError):
        (flags,) = struct.unpack("I", fcntl.ioctl(descriptor, GET_FLAGS, bytes(4)))
        fcntl.ioctl(descriptor, SET_FLAGS, struct.pack("I", flags & ~FLAGS_OF_OWNER))
    with contextlib.suppress(OSError):
        fcntl.ioctl(descriptor, SET_GENERATION, bytes(8))
    os.close(descriptor)


def sweep(folder: str, since: int, kept: Collection[str]) -> Iterator[str]:
    status = os.stat(folder)
    # The outermost outlast every tree, so their times must not show which of them were touched.
    if status.st_ctime_ns > since or folder in open_folders():
        if status.st_ctime_ns > since and status.st_uid == confine.user_of_tests():
            os.chmod(folder, 0o755)
        if is_open_to_tests(status):
            blank_out(folder)
    for entry in entries(folder):
        own = entry.stat(follow_symlinks=False)
        is_new = own.st_ctime_ns > since and is_open_to_tests(own)
        if stat.S_ISDIR(own.st_mode):
            if is_new or not is_read_only_mount(entry.path):
                yield from sweep(entry.path, since, kept)
            if is_new and entry.path not in kept:
                with contextlib.suppress(OSError):
                    os.rmdir(entry.path)
                    continue
        # Anyone may make a device whose number is 0.
        elif is_new and not own.st_rdev:
            with contextlib.suppress(OSError):
                os.unlink(entry.path)
                continue
        yield entry.path


def address(family: socket.AddressFamily, spelt: str) -> tuple[str, int]:
    host, port = spelt.split(":")
    words = (struct.pack("=I", int(host[at : at + 8], 16)) for at in range(0, len(host), 8))
    return socket.inet_ntop(family, b"".join(words)), int(port, 16)


def end_waiting_connections() -> None:
    """A closed one is listed for a minute, ports and all. A call from its peer's port ends it."""
    for family, name in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
        for table in Path("/proc/net").glob(name):
            for row in table.read_text().splitlines()[1:]:
                _, own, peer, state, *_ = row.split()
                if state == TIME_WAIT:
                    with socket.socket(family) as caller, contextlib.suppress(OSError):
                        caller.setblocking(False)
                        caller.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                        caller.bind(address(family, peer))
                        caller.connect(address(family, own))


def erase_from_kernel(since: Moment) -> None:
    """Tests in a namespace have their own of all this, but they are the verifier's own user."""
    if os.geteuid() != 0:
        if settings_of(os.getpid()) != since.settings:
            raise confine.TamperedError("the tests changed the settings of the verifier's process")
        return
    if any(len(table.read_text().splitlines()) > 1 for table in Path("/proc/sysvipc").glob("*")):
        subprocess.run(
            ["ipcrm", "--all"], preexec_fn=confine.become_nobody, stderr=subprocess.DEVNULL
        )
    end_waiting_connections()


def erase(since: Moment, kept: Collection[str] = ()) -> set[str]:
    """Gives the paths that are left. A folder among `kept` stays even if it is empty."""
    erase_from_kernel(since)
    try:
        left = {path for folder in open_folders() for path in sweep(folder, since.file_time, kept)}
        level_folders()
        return left
    except (OSError, RecursionError) as error:
        raise confine.UngradableError(f"what the tests left cannot be erased: {error}") from None
