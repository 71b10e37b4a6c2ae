"""Runs the tests out of reach of the reward and the expected results, and ends all they start.

As root, that is another user. Otherwise it is a nested namespace. There is no third way.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import selectors
import signal
import stat
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from spec import LOGS, TESTS, WORKSPACE

CLOSED = (LOGS, TESTS)
NOBODY = 65534
MAX_OUTPUT_BYTES = 64 * 1024
MAX_RECORD_BYTES = 128 * 1024 * 1024

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

libc = ctypes.CDLL(None, use_errno=True)


class Run(NamedTuple):
    timed_out: bool
    records: bytes
    output: bytes
    status: int | None = None


def check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def become_nobody() -> None:
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    if any(os.access(folder, os.X_OK) for folder in CLOSED):
        raise PermissionError("the verifier's folders are still open")


def enter_namespace() -> None:
    user, group = os.getuid(), os.getgid()
    check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # The right to unmount these is lost at exec, as the user is not root.
    for folder in CLOSED:
        check(libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=4k,mode=0"))


def confine() -> None:
    check(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    if os.geteuid() == 0:
        become_nobody()
    else:
        enter_namespace()


@contextlib.contextmanager
def closed_to_nobody(writable: list[Path]) -> Iterator[None]:
    if os.geteuid() != 0:
        yield
        return
    subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", *writable], check=True)
    modes = {
        path: stat.S_IMODE(path.stat().st_mode)
        for path in (*CLOSED, LOGS / "verifier")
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
    raise SystemExit("processes that the tests started would not end")


def run(
    command: list[str],
    environment: dict[str, str],
    writable: list[Path],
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

    with closed_to_nobody(writable):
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
                preexec_fn=confine,  # Safe: this process has one thread
            )
        except subprocess.SubprocessError:
            raise SystemExit(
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
