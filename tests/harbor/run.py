"""Run tasks with the real `harbor run`, and print each outcome as one JSON object a line.

Start it with Harbor's Python. It fails if any task gave an error or no reward.
"""

import argparse
import contextlib
import glob
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional

AGENTS = {"nop": "nop", "oracle": "oracle", "installed": "scripted_agent:ScriptedAgent"}
PROJECT_LABEL = "com.docker.compose.project"
MAX_ERROR_CHARS = 4000


class Outcome(NamedTuple):
    reward: Optional[float]
    error: Optional[str]


def environment() -> dict[str, str]:
    variables = {
        **os.environ,
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "PYTHONPATH": str(Path(__file__).resolve().parent),
    }
    # scripts/setup.sh puts Compose beside Harbor.
    plugins = Path(sys.prefix).with_name("docker-config")
    if plugins.is_dir():
        variables.setdefault("DOCKER_CONFIG", str(plugins))
    return variables


def run_harbor(tasks: Path, names: list[str], agent: str, job: Path) -> str:
    """Returns what Harbor printed."""
    command = [str(Path(sys.executable).with_name("harbor")), "run", "--yes", "--quiet"]
    command += ["--path", str(tasks), "--agent", AGENTS[agent], "--n-concurrent", "2"]
    command += ["--env", "offline_docker:OfflineDocker"]
    command += ["--jobs-dir", str(job.parent), "--job-name", job.name]
    for name in names:
        command += ["--include-task-name", glob.escape(name)]
    with subprocess.Popen(
        command,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as harbor:
        try:
            return harbor.communicate()[0].decode(errors="replace")
        finally:
            # With its Compose clients, which could otherwise start a container after the sweep.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(harbor.pid, signal.SIGKILL)


def sweep(job: Path) -> None:
    """Removes what an interrupted Harbor left. Its projects begin with a trial's random name."""
    trials = tuple(re.sub(r"[^a-z0-9_-]", "-", folder.name.lower()) for folder in job.glob("*__*/"))
    row = f'{{{{.ID}}}} {{{{.Label "{PROJECT_LABEL}"}}}}'
    for kind, listing, removal in (("container", ["--all"], ["--force"]), ("network", [], [])):
        command = ["docker", kind, "ls", *listing, "--format", row]
        for line in subprocess.check_output(command, text=True).splitlines():
            identifier, _, project = line.partition(" ")
            if project.startswith(trials):
                command = ["docker", kind, "rm", *removal, identifier]
                subprocess.run(command, stdout=subprocess.DEVNULL)


def read_outcomes(job: Path) -> dict[str, Outcome]:
    outcomes = {}
    for path in job.glob("*/result.json"):
        trial = json.loads(path.read_text())
        rewards = (trial.get("verifier_result") or {}).get("rewards") or {}
        error = None
        if failure := trial.get("exception_info"):
            message = failure["exception_message"][-MAX_ERROR_CHARS:]
            error = f"{failure['exception_type']}: {message}"
        elif "reward" not in rewards:
            error = "the verifier gave no reward"
        outcomes[Path(trial["task_id"]["path"]).name] = Outcome(rewards.get("reward"), error)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, metavar="TASKS_DIR")
    parser.add_argument("--agent", choices=AGENTS, required=True)
    parser.add_argument("--task", action="append", metavar="NAME", help="default: every task")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy Harbor's logs here")
    arguments = parser.parse_args()
    found = {path.parent.name for path in arguments.tasks.glob("*/task.toml")}
    names = sorted(set(arguments.task or found))
    if not names:
        parser.error(f"no tasks in {arguments.tasks}")
    if unknown := [name for name in names if name not in found]:
        parser.error(f"not in {arguments.tasks}: {', '.join(unknown)}")

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="slipway-harbor-", ignore_cleanup_errors=True) as jobs:
        job = Path(jobs, "job")
        try:
            output = run_harbor(arguments.tasks.resolve(), names, arguments.agent, job)
        finally:
            sweep(job)
        outcomes = read_outcomes(job)
        if arguments.keep and job.exists():
            shutil.copytree(job, arguments.keep, symlinks=True, dirs_exist_ok=True)

    not_run = Outcome(None, f"Harbor gave no result: {output[-MAX_ERROR_CHARS:]}")
    rows = {name: outcomes.get(name, not_run) for name in names}
    for name, outcome in rows.items():
        print(json.dumps({"task": name, "agent": arguments.agent, **outcome._asdict()}))
    return int(any(outcome.error for outcome in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
