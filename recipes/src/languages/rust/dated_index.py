"""Writes Cargo.lock against the index as it was on a day, before anything was yanked from it.

Usage: DAY [PACKAGE...]. With packages, only those are moved on in the lock file that is there.
Cargo must have asked the index once before, since that is how its address is found.
"""

from __future__ import annotations

import json
import os
import re
import ssl
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DAY, PACKAGES = sys.argv[1], sys.argv[2:]
ASKED = (path.name for path in Path(os.environ["TASK_CARGO_STATE"], "registry/index").iterdir())
HOST = next(name for name in ASKED if not name.startswith("127.")).rpartition("-")[0]
TLS = ssl.create_default_context()


def as_it_was(listing: bytes) -> bytes:
    releases = (json.loads(line) for line in listing.splitlines() if line.strip())
    kept = (release for release in releases if (release.get("pubtime") or "") < DAY)
    # An update has later releases to choose from, so it need not take a yanked one.
    shown = (release if PACKAGES else {**release, "yanked": False} for release in kept)
    return "\n".join(map(json.dumps, shown)).encode()


class Index(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            url = f"https://{HOST}{self.path}"
            with urllib.request.urlopen(url, timeout=60, context=TLS) as answer:
                body = answer.read()
        except urllib.error.HTTPError as error:
            self.send_error(error.code)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body if self.path == "/config.json" else as_it_was(body))

    def log_message(self, *_: object, **__: object) -> None:
        pass


def main() -> int:
    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Index)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    command = ["cargo", "generate-lockfile"]
    if PACKAGES:
        locked = re.findall(r'name = "(.+)"\nversion = "(.+)"', Path("Cargo.lock").read_text())
        chosen = [f"{name}@{version}" for name, version in locked if name in PACKAGES]
        command = ["cargo", "update", *(chosen or ["--workspace"])]
    command += [
        "--config=source.crates-io.replace-with='dated'",
        f"--config=source.dated.registry='sparse+http://127.0.0.1:{server.server_port}/'",
        "--config=resolver.incompatible-rust-versions='fallback'",
    ]
    return subprocess.call(command, env={**os.environ, "no_proxy": "127.0.0.1"})


sys.exit(main())
