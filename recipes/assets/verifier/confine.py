"""Runs the tests out of reach of the reward and the expected results, and ends all they start.

As root, that is another user. Otherwise it is a nested namespace. There is no third way.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import re
import selectors
import signal
import socket
import stat
import struct
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple

from spec import LOGS, TESTS, WORKSPACE

CLOSED = (LOGS, TESTS)
NOBODY = 65534
MAX_OUTPUT_BYTES = 64 * 1024
MAX_RECORD_BYTES = 128 * 1024 * 1024

CLONE_NEWNS = 0x00020000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC = 1, 32, 4096, 16384
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
# The numbers of `fcntl` on x86-64 and arm64, and for their 32-bit programs.
FCNTL_CALLS = (72, 25, 55, 221, 0x40000048)
F_GET_RW_HINT = 1035

libc = ctypes.CDLL(None, use_errno=True)


class Run(NamedTuple):
    timed_out: bool
    records: bytes
    output: bytes
    status: int | None = None


class Bounds(NamedTuple):
    """What the tests cannot enter, and the files of the workspace that they cannot change."""

    closed: tuple[Path, ...] = CLOSED
    read_only: tuple[Path, ...] = ()

    def holding_folders(self) -> list[Path]:
        """Those between the workspace and a read-only file, the outermost first."""
        above = {folder for path in self.read_only for folder in path.parents}
        return sorted(folder for folder in above if WORKSPACE in folder.parents)


class TroubleError(Exception):
    """The verifier could not do its work. That says nothing of the submission."""


class UngradableError(Exception):
    """The submission has made itself impossible to grade."""


class TamperedError(Exception):
    """The submission did what no fix does. The message is the evidence."""


def check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def user_of_tests() -> int:
    return os.geteuid() or NOBODY


def become_nobody() -> None:
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


def mount_points() -> set[str]:
    return {line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()}


def enter_namespace(bounds: Bounds) -> None:
    user, group = os.getuid(), os.getgid()
    check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket(type=socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # The right to unmount these is lost at exec, as the user is not root.
    for folder in bounds.closed:
        check(libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=4k,mode=0"))
    # A mount point cannot be renamed or deleted.
    for path in (*bounds.holding_folders(), *bounds.read_only):
        check(libc.mount(bytes(path), bytes(path), None, MS_BIND | MS_REC, None))
    # The tests would own these, and could leave messages in their times and attributes.
    shared = [Path(path) for path in mount_points() if re.match(r"/proc$|/dev($|/)", path)]
    for path in (*bounds.read_only, *shared):
        kept = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        check(libc.mount(None, bytes(path), None, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, None))
    check(libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", 0, None))


def hide_write_hints() -> None:
    """A hint can be set on any file of one's own, and leaves no trace by which to erase it."""
    load, is_equal, give = 0x20, 0x15, 0x06
    allowed, refused = 0x7FFF0000, 0x00050000 | errno.EINVAL
    count = len(FCNTL_CALLS)
    steps = [(load, 0, 0, 0)]
    steps += [(is_equal, count - at, 0, call) for at, call in enumerate(FCNTL_CALLS)]
    steps += [(give, 0, 0, allowed), (load, 0, 0, 24), (is_equal, 0, 1, F_GET_RW_HINT)]
    steps += [(give, 0, 0, refused), (give, 0, 0, allowed)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    # Where the kernel takes no such filter, the tests must run all the same.
    libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)


def confine(bounds: Bounds) -> None:
    check(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    hide_write_hints()
    if os.geteuid() != 0:
        enter_namespace(bounds)
        return
    become_nobody()
    if any(os.access(folder, os.X_OK) for folder in bounds.closed):
        raise PermissionError("the verifier's folders are still open")


def hand_over(folders: Iterable[Path], bounds: Bounds) -> None:
    """Lets the tests write in `folders`, but for what is read-only."""
    if os.geteuid() != 0:
        return
    subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", *folders], check=True)
    for path in bounds.read_only:
        os.chown(path, 0, 0)
        path.chmod(path.stat().st_mode & 0o755)
    # As in /tmp, anyone may add a file to these, and only its owner may take it away.
    for folder in [WORKSPACE, *bounds.holding_folders()] if bounds.read_only else []:
        os.chown(folder, 0, 0)
        folder.chmod(0o1777)


@contextlib.contextmanager
def closed_to_nobody(closed: Iterable[Path]) -> Iterator[None]:
    if os.geteuid() != 0:
        yield
        return
    modes = {
        path: stat.S_IMODE(path.stat().st_mode)
        for path in (*closed, LOGS / "verifier")
        if path.exists()
    }
    for path in modes:
        path.chmod(0o700)
    yield
    # Not reached if a process may have survived.
    for path, mode in modes.items():
        path.chmod(mode)


def children() -> Iterator[int]:
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            fields = Path(f"/proc/{entry}/stat").read_bytes().rpartition(b")")[2].split()
            if fields and int(fields[1]) == os.getpid():
                yield int(entry)


def end_descendants() -> None:
    """Orphans become children of this process, so killing children until none is left ends all."""
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        for pid in children():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(os.getpgid(pid), signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.002)
    raise UngradableError("processes that the tests started would not end")


def run(
    command: list[str],
    environment: dict[str, str],
    bounds: Bounds,
    is_time_up: Callable[[bytearray], bool],
) -> Run:
    """`is_time_up` is asked often, with the records so far."""
    check(libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    # A pipe, unlike a file, cannot be rewritten: a reported failure stays reported.
    (records_in, records_out), (output_in, output_out) = os.pipe(), os.pipe()
    records, output = bytearray(), bytearray()
    selector = selectors.DefaultSelector()
    selector.register(records_in, selectors.EVENT_READ, records)
    selector.register(output_in, selectors.EVENT_READ, output)

    def read(wait: float) -> bool:
        ready = selector.select(wait)
        for key, _ in ready:
            chunk = os.read(key.fd, 1 << 16)
            key.data.extend(chunk)
            if not chunk:
                selector.unregister(key.fd)
        del output[:-MAX_OUTPUT_BYTES]
        del records[MAX_RECORD_BYTES:]
        return bool(ready)

    with closed_to_nobody(bounds.closed):
        try:
            process = subprocess.Popen(
                command,
                cwd=WORKSPACE,
                env={**environment, "VERIFIER_RECORDS": str(records_out)},
                stdin=subprocess.DEVNULL,
                stdout=output_out,
                stderr=output_out,
                pass_fds=[records_out],
                start_new_session=True,
                preexec_fn=lambda: confine(bounds),  # Safe: this process has one thread
            )
        except subprocess.SubprocessError:
            raise TroubleError(
                "the tests cannot be confined: run as root, or allow user namespaces"
            ) from None
        os.close(records_out)
        os.close(output_out)
        while process.poll() is None and not is_time_up(records):
            read(0.05 if selector.get_map() else 0.002)
        timed_out = process.returncode is None
        end_descendants()
    while read(0):
        pass
    return Run(timed_out, bytes(records), bytes(output), process.returncode)
