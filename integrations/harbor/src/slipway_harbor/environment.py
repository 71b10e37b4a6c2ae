"""The environment that Harbor makes twice for each trial: for the agent, then for the verifier."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.models.task.config import NetworkPolicy

from slipway_harbor.client import Client, ServiceError
from slipway_harbor.grading import Grading
from slipway_harbor.workspace import Workspace

# In a trial's folder. It says why the trial must get no reward.
SPOILED = "spoiled.txt"


class Environment(BaseEnvironment):
    """`url` is the service's. `agent` names the attempt in the task's solve rate."""

    def __init__(
        self, *args: Any, url: str | None = None, agent: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._agent = agent
        self._client = Client(url)
        self._is_verifier = self.environment_dir.name != "environment"
        self._side: Grading | Workspace = (
            Grading(self._client) if self._is_verifier else Workspace(self._client, self.spoil)
        )

    @staticmethod
    def type() -> str:
        return "slipway"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(disable_internet=True, dynamic_network_policy=True)

    def _validate_definition(self) -> None:
        if not (self.environment_dir.parent / "tests/verifier/spec.json").is_file():
            raise ValueError(f"{self.environment_dir.parent} is not a task that Slipway made")

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        """A rollout never has a network, not even to install an agent."""

    def spoil(self, why: str) -> None:
        """Keeps the trial from being graded, after trouble that is not the agent's."""
        with (self.trial_paths.trial_dir / SPOILED).open("a", encoding="utf-8") as file:
            print(why, file=file)

    async def start(self, force_build: bool) -> None:
        spoiled = self.trial_paths.trial_dir / SPOILED
        if not self._is_verifier:
            spoiled.unlink(missing_ok=True)
        elif spoiled.exists():
            raise ServiceError("not_graded", spoiled.read_text(encoding="utf-8").splitlines()[0])
        await self._side.start(await self._served_task(), self._agent or self._configured_agent())

    async def stop(self, delete: bool) -> None:
        await self._side.stop()
        await self._client.close()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        """Every command runs as the learner, whatever `user` is."""
        return await self._side.exec(command, cwd, self._merge_env(env), timeout_sec)

    async def is_dir(self, path: str, user: str | int | None = None) -> bool:
        """Harbor's own takes a check that ran out of time for a no, and then drops the folder."""
        ran = await self.exec(f"test -d {shlex.quote(path)}")
        if ran.return_code not in (0, 1):
            self.spoil(f"cannot look at {path}: {ran.stderr}")
        return ran.return_code == 0

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self._side.upload_file(Path(source_path), target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self._side.upload_dir(Path(source_dir), target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self._side.download_file(source_path, Path(target_path))

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self._side.download_dir(source_dir, Path(target_dir))

    async def download_dir_filtered(
        self,
        *,
        source_dir: str,
        target_dir: Path | str,
        include: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        protect: Sequence[str] | None = None,
    ) -> None:
        if self._is_verifier:
            await self.download_dir(source_dir, target_dir)
            return
        await super().download_dir_filtered(
            source_dir=source_dir,
            target_dir=target_dir,
            include=include,
            exclude=exclude,
            protect=protect,
        )

    async def _served_task(self) -> str:
        """The agent reads the local copy's instruction, and the service's tests must be for it."""
        name, folder = self.environment_name, self.environment_dir.parent
        served = await self._client.ask("GET", f"/tasks/{quote(name)}", may_repeat=True)
        own = (folder / "instruction.md").read_bytes().decode(errors="replace")
        if served["instruction"] != own:
            raise ServiceError("bad_task", f"the service has another version of {name}")
        return name

    def _configured_agent(self) -> str:
        """As `producer audit --harbor-results` names it."""
        agent = json.loads(self.trial_paths.config_path.read_bytes()).get("agent") or {}
        name: str = agent.get("name") or agent.get("import_path") or "oracle"
        model = agent.get("model_name")
        return f"{name}/{model.split('/', 1)[-1]}" if model else name
