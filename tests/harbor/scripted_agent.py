"""An installed agent that needs a network to set up, and then solves the task without one."""

import asyncio
import io
import tarfile
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import cast

from harbor.agents.installed.base import BaseInstalledAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from offline_docker import OfflineDocker

HOME = "/installed-agent"
CURL = "curl --silent --show-error --fail --noproxy '*' --connect-timeout 5"
PROGRAM = f"""#!/bin/sh
set -eu
fail() {{ echo "$1" >&2; exit 1; }}
[ "$(id -un)" = learner ] || fail "running as $(id -un), not learner"
status=0
{CURL} --output /dev/null "$1/program" || status=$?
# Only "could not connect" and "timed out" show that the network is gone.
[ $status = 7 ] || [ $status = 28 ] || fail "the server is not cut off: curl gave $status"
tar --extract --touch --file {HOME}/fix.tar --directory /workspace
"""


def archive(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path in sorted(folder.rglob("*")):
            if path.is_file():
                tar.add(path, path.relative_to(folder))
    return buffer.getvalue()


def serve(host: str, files: dict[str, bytes]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = files.get(self.path.removeprefix("/"))
            if body is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer((host, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class ScriptedAgent(BaseInstalledAgent):
    @staticmethod
    def name() -> str:
        return "scripted"

    async def install(self, environment: BaseEnvironment) -> None:
        fix = archive(environment.environment_dir.parent / "solution" / "files")
        files = {"program": PROGRAM.encode(), "fix.tar": fix}
        self._host = await cast(OfflineDocker, environment).host_address()
        self._server = serve(self._host, files)
        self._url = f"http://{self._host}:{self._server.server_port}"
        downloads = " ".join(f"--output {HOME}/{name} {self._url}/{name}" for name in files)
        await self.exec_as_root(
            environment, f"{CURL} --fail-early {downloads} && chmod -R a+rx {HOME}"
        )

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        try:
            await self.exec_as_agent(environment, f"{HOME}/program {self._url}")
            # A dead server would look like a cut network.
            await asyncio.to_thread(self._check_server)
        finally:
            await asyncio.to_thread(self._server.shutdown)
            self._server.server_close()

    def _check_server(self) -> None:
        with closing(HTTPConnection(self._host, self._server.server_port, timeout=10)) as client:
            client.request("GET", "/program")
            client.getresponse().read()
