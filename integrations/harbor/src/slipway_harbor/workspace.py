"""The agent's side of a trial: one rollout."""

import asyncio
import contextlib
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harbor.environments.base import ExecResult

from slipway_harbor import archives
from slipway_harbor.client import Client, ServiceError

# These are about one request, and say nothing of the rollout.
HARMLESS = ("no_such_file", "bad_request")


class Workspace:
    def __init__(self, client: Client, spoil: Callable[[str], None]) -> None:
        self._client = client
        self._spoil = spoil
        self._path = ""
        self._heartbeat: asyncio.Task[None] | None = None

    async def start(self, task: str, agent: str) -> None:
        opening = {"task": task, "agent": agent}
        rollout = await self._client.ask("POST", "/rollouts", json=opening, may_repeat=True)
        self._path = f"/rollouts/{rollout['id']}"
        self._heartbeat = asyncio.create_task(self._keep_open(rollout["idle_sec"] / 3))
        await self.exec("mkdir -p /logs/agent /logs/verifier /logs/artifacts", None, None, None)

    async def stop(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
            with contextlib.suppress(ServiceError):
                await self._client.send("DELETE", self._path)

    async def exec(
        self, command: str, cwd: str | None, env: dict[str, str] | None, timeout_sec: int | None
    ) -> ExecResult:
        # With no limit of its own, a command has what is left of the agent's time.
        request = {"command": command, "cwd": cwd, "env": env, "timeout_sec": timeout_sec or 86400}
        with self._watched():
            ran = await self._client.ask("POST", f"{self._path}/exec", json=request)
        note = "" if ran["ending"] == "finished" else f"\n({ran['ending']})"
        return ExecResult(
            stdout=ran["stdout"], stderr=ran["stderr"] + note, return_code=ran["exit_code"]
        )

    async def upload_file(self, source: Path, target: str) -> None:
        await self._move("PUT", "file", target, content=source.read_bytes())
        if source.stat().st_mode & 0o100:
            await self.exec(f"chmod +x -- {shlex.quote(target)}", None, None, None)

    async def upload_dir(self, source: Path, target: str) -> None:
        content = await asyncio.to_thread(archives.pack, [(source.resolve(), ".")])
        await self._move("PUT", "archive", target, content=content)

    async def download_file(self, source: str, target: Path) -> None:
        content = await self._move("GET", "file", source)
        with self._watched():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)

    async def download_dir(self, source: str, target: Path) -> None:
        content = await self._move("GET", "archive", source)
        with self._watched():
            await asyncio.to_thread(archives.unpack, content, target)

    async def _move(self, method: str, kind: str, path: str, **request: Any) -> bytes:
        with self._watched(harmless=HARMLESS if method == "PUT" else HARMLESS[:1]):
            url = f"{self._path}/{kind}"
            return await self._client.send(method, url, params={"path": path}, **request)

    @contextlib.contextmanager
    def _watched(self, harmless: tuple[str, ...] = HARMLESS) -> Iterator[None]:
        """Harbor goes on after a failed download, and would grade the untouched source."""
        try:
            yield
        except Exception as error:
            if not (isinstance(error, ServiceError) and error.word in harmless):
                self._spoil(str(error))
            raise

    async def _keep_open(self, every_sec: float) -> None:
        """A model may think for longer than the service waits."""
        while True:
            await asyncio.sleep(every_sec)
            with contextlib.suppress(ServiceError):
                await self._client.send("GET", self._path)
