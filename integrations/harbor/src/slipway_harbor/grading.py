"""The verifier's side of a trial.

The service lets nobody into a verifier's sandbox. So this keeps the submission that Harbor
uploads, and has the service grade it when Harbor runs the test script.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from harbor.environments.base import ExecResult

from slipway_harbor import archives
from slipway_harbor.client import Client

WORKSPACE = PurePosixPath("/workspace")
TEST_SCRIPT = "/tests/test.sh"
# How the commands begin with which Harbor prepares a verifier. The service does all that itself.
PREPARATIONS = ("mkdir -p ", "chmod ", "rm -f ", "if [ -L ")
REWARD_FILES = ("reward.txt", "reward.json", "reward-details.json", "test-stdout.txt")


class Grading:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._submission = tempfile.TemporaryDirectory(prefix="slipway-")
        self._logs: dict[str, str] = {}

    async def start(self, task: str, agent: str) -> None:
        self._task, self._agent = task, agent

    async def stop(self) -> None:
        self._submission.cleanup()

    async def exec(
        self, command: str, cwd: str | None, env: dict[str, str] | None, timeout_sec: int | None
    ) -> ExecResult:
        if command.startswith(PREPARATIONS):
            return ExecResult(return_code=0)
        if TEST_SCRIPT not in command:
            raise RuntimeError(f"Slipway's verifier runs only {TEST_SCRIPT}, not: {command}")
        graded = await self._client.ask(
            "POST",
            f"/tasks/{quote(self._task)}/grade",
            params={"agent": self._agent},
            headers={"Content-Type": "application/x-tar"},
            content=await asyncio.to_thread(archives.pack, [(Path(self._submission.name), ".")]),
            may_repeat=True,
        )
        # A fix that uses up the verifier's memory or time scores 0, and leaves no file.
        self._logs = {"reward.txt": f"{graded['reward']}\n", "test-stdout.txt": graded["output"]}
        self._logs.update(graded["verifier_files"])
        return ExecResult(stdout=graded["output"], return_code=0)

    async def upload_file(self, source: Path, target: str) -> None:
        if place := self._place(target):
            shutil.copy(source, place)

    async def upload_dir(self, source: Path, target: str) -> None:
        if place := self._place(target):
            await asyncio.to_thread(
                shutil.copytree, source, place, symlinks=True, dirs_exist_ok=True
            )

    async def download_file(self, source: str, target: Path) -> None:
        target.write_text(self._logs[PurePosixPath(source).name], encoding="utf-8")

    async def download_dir(self, source: str, target: Path) -> None:
        target.mkdir(parents=True, exist_ok=True)
        for name in self._logs.keys() & REWARD_FILES:
            await self.download_file(name, target / name)

    def _place(self, target: str) -> Path | None:
        """Nothing outside the workspace is graded."""
        if not PurePosixPath(target).is_relative_to(WORKSPACE):
            return None
        place = Path(self._submission.name, PurePosixPath(target).relative_to(WORKSPACE))
        place.parent.mkdir(parents=True, exist_ok=True)
        return place
