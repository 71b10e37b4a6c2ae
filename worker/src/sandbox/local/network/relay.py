"""Passes a sandbox's connections to the gateway, whose socket lies beside this file.

With PORT, it listens there in the background. With HOST and PORT, it is git's proxy command for
`git://`, which knows nothing of HTTP proxies.
"""

import os
import socket
import sys
import threading
from contextlib import ExitStack, suppress

GATEWAY = os.path.join(os.path.dirname(__file__), "gateway")
CHUNK = 1 << 16
# Some tools connect once for each file, all at a time, and a sandbox has only so many threads.
free = threading.Semaphore(128)


def pour(source: int, sink: socket.socket) -> None:
    with suppress(OSError):
        for data in iter(lambda: os.read(source, CHUNK), b""):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def relay(client: socket.socket) -> None:
    with client, socket.socket(socket.AF_UNIX) as gateway, ExitStack() as ending:
        ending.callback(free.release)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        gateway.connect(GATEWAY)
        back = threading.Thread(target=pour, args=(gateway.fileno(), client))
        back.start()
        pour(client.fileno(), gateway)
        back.join()


def listen(port: str) -> None:
    server = socket.socket()
    server.bind(("127.0.0.1", int(port)))
    server.listen(4096)
    if os.fork() == 0:
        while free.acquire():
            threading.Thread(target=relay, args=(server.accept()[0],)).start()


def tunnel(host: str, port: str) -> None:
    gateway = socket.socket(socket.AF_UNIX)
    gateway.connect(GATEWAY)
    gateway.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
    answer = gateway.makefile("rb")
    status = answer.readline().decode().split(" ", 1)[-1].strip()
    if not status.startswith("200"):
        sys.exit(f"{host}: CONNECT tunnel failed, response {status}")
    while answer.readline().strip():
        pass
    threading.Thread(target=pour, args=(0, gateway), daemon=True).start()
    for data in iter(lambda: answer.read1(CHUNK), b""):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


if len(sys.argv) == 2:
    listen(sys.argv[1])
else:
    tunnel(sys.argv[1], sys.argv[2])
