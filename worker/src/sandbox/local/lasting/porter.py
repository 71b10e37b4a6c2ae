"""Process 1 of a sandbox that lasts: it starts each command, and passes its output on.

Nothing inside a sandbox can kill its process 1, and all else there ends when this does.
`mod.rs` describes the frames on standard input and output.
"""

from __future__ import annotations

import os
import select
import signal
import struct
import sys

HEADER = struct.Struct("<III")
ENDED, OUTPUT, ERRORS = range(3)
EVERYTHING = 0
CHUNK_BYTES = 1 << 16
# Graders run beside learners, and must get a core first.
NICENESS = 10


def receive(count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:
        chunk = os.read(0, min(count - len(data), CHUNK_BYTES))
        if not chunk:
            sys.exit(0)
        data += chunk
    return data


def send(command: int, kind: int, number: int, data: bytes = b"") -> None:
    frame = HEADER.pack(command, kind, number) + data
    while frame:
        frame = frame[os.write(1, frame) :]


def become(argv: list[bytes], streams: list[int]) -> None:
    try:
        os.setpgid(0, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        for place, stream in enumerate(streams):
            os.dup2(stream, place)
        os.execvp(argv[0], argv)
    except OSError as error:
        os.write(2, f"{error}\n".encode())
    finally:
        os._exit(127)


def kill(target: int) -> bool:
    try:
        os.kill(target, signal.SIGKILL)
    except ProcessLookupError:
        return False
    return True


class Porter:
    def __init__(self) -> None:
        self.poll = select.poll()
        # By process id.
        self.commands: dict[int, int] = {}
        # By descriptor. What a process writes after its command has ended is dropped.
        self.outputs: dict[int, tuple[int, int]] = {}
        self.inputs: dict[int, memoryview] = {}

    def obey(self) -> None:
        command, argv_bytes, input_bytes = HEADER.unpack(receive(HEADER.size))
        if argv_bytes:
            self.start(command, bytes(receive(argv_bytes)).split(b"\0"), receive(input_bytes))
        elif command == EVERYTHING:
            kill(-1)
        else:
            for pid in [pid for pid, own in self.commands.items() if own == command]:
                # It may not have its own group yet.
                kill(pid)
                kill(-pid)

    def start(self, command: int, argv: list[bytes], given: bytearray) -> None:
        (its_input, feed), *pipes = os.pipe(), os.pipe(), os.pipe()
        streams = [its_input, *(written for _, written in pipes)]
        pid = os.fork()
        if pid == 0:
            become(argv, streams)
        self.commands[pid] = command
        for stream in streams:
            os.close(stream)
        for kind, (read, _) in zip((OUTPUT, ERRORS), pipes):
            self.outputs[read] = (command, kind)
            self.watch(read, select.POLLIN)
        self.inputs[feed] = memoryview(given)
        self.watch(feed, select.POLLOUT)

    def watch(self, stream: int, event: int) -> None:
        os.set_blocking(stream, False)
        self.poll.register(stream, event)

    def close(self, stream: int) -> None:
        self.poll.unregister(stream)
        self.outputs.pop(stream, None)
        self.inputs.pop(stream, None)
        os.close(stream)

    def feed(self, stream: int) -> None:
        rest = self.inputs[stream]
        try:
            self.inputs[stream] = rest = rest[os.write(stream, rest[:CHUNK_BYTES]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            rest = rest[:0]
        if not rest:
            self.close(stream)

    def pass_on(self, stream: int) -> None:
        try:
            data = os.read(stream, CHUNK_BYTES)
        except BlockingIOError:
            return
        command, kind = self.outputs[stream]
        if not data:
            self.close(stream)
        elif command in self.commands.values():
            send(command, kind, len(data), data)

    def reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if pid == 0:
                return
            if pid in self.commands:
                command = self.commands[pid]
                for stream in [one for one, (own, _) in self.outputs.items() if own == command]:
                    self.pass_on(stream)
                del self.commands[pid]
                killed_by = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
                send(command, ENDED, 128 + killed_by if killed_by else os.WEXITSTATUS(status))

    def run(self) -> None:
        signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.poll.register(signals, select.POLLIN)
        self.poll.register(0, select.POLLIN)
        while True:
            for stream, _ in self.poll.poll():
                if stream == 0:
                    self.obey()
                elif stream == signals:
                    os.read(signals, CHUNK_BYTES)
                    self.reap()
                elif stream in self.outputs:
                    self.pass_on(stream)
                elif stream in self.inputs:
                    self.feed(stream)


if __name__ == "__main__":
    os.nice(NICENESS)
    Porter().run()
