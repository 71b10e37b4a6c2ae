"""Run tasks with the real `harbor run`, and print each outcome as one JSON object a line.

Start it with Harbor's Python. It fails if any task gave an error or no reward.
Modal and Daytona are only ever their stand-ins.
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
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional
from urllib.parse import urlsplit

AGENTS = {"nop": "nop", "oracle": "oracle", "installed": "scripted_agent:ScriptedAgent"}
ENVIRONMENTS = {"docker": "offline_docker:OfflineDocker", "modal": "modal", "daytona": "daytona"}
# Without its variable an SDK goes to the real service. Each release of Daytona's reads another.
URL_VARIABLES = {
    "modal": ["MODAL_SERVER_URL"],
    "daytona": ["DAYTONA_API_URL", "DAYTONA_V0_API_URL", "DAYTONA_V2_API_URL"],
}
PROJECT_LABEL = "com.docker.compose.project"
MAX_ERROR_CHARS = 4000


class Outcome(NamedTuple):
    reward: Optional[float]
    error: Optional[str]


def is_on_loopback(provider: str) -> bool:
    urls = ",".join(os.environ.get(name, "") for name in URL_VARIABLES[provider]).split(",")
    has_proxy = any(name.lower().endswith("_proxy") for name in os.environ)
    return not has_proxy and all(urlsplit(url).hostname == "127.0.0.1" for url in urls)


def environment(provider: str) -> dict[str, str]:
    paths = [Path(__file__).resolve().parent]
    if provider != "docker":
        # scripts/setup.sh puts the SDKs beside Harbor, whose own libraries must come first.
        libraries = Path(sysconfig.get_path("purelib"))
        sdks = Path(sys.prefix).with_name("providers") / libraries.relative_to(sys.prefix)
        paths += [libraries, sdks]
    variables = {
        **os.environ,
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
    }
    # scripts/setup.sh puts Compose beside Harbor.
    plugins = Path(sys.prefix).with_name("docker-config")
    if plugins.is_dir():
        variables.setdefault("DOCKER_CONFIG", str(plugins))
    return variables


def run_harbor(tasks: Path, names: list[str], agent: str, provider: str, job: Path) -> str:
    """Returns what Harbor printed."""
    command = [str(Path(sys.executable).with_name("harbor")), "run", "--yes", "--quiet"]
    command += ["--path", str(tasks), "--agent", AGENTS[agent], "--n-concurrent", "2"]
    command += ["--env", ENVIRONMENTS[provider]]
    command += ["--jobs-dir", str(job.parent), "--job-name", job.name]
    for name in names:
        command += ["--include-task-name", glob.escape(name)]
    with subprocess.Popen(
        command,
        env=environment(provider),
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
    parser.add_argument("--env", choices=ENVIRONMENTS, default="docker")
    parser.add_argument("--task", action="append", metavar="NAME", help="default: every task")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy Harbor's logs here")
    arguments = parser.parse_args()
    if arguments.env in URL_VARIABLES and not is_on_loopback(arguments.env):
        parser.error(
            f"{', '.join(URL_VARIABLES[arguments.env])} must be on 127.0.0.1, with no proxy"
        )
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
            tasks = arguments.tasks.resolve()
            output = run_harbor(tasks, names, arguments.agent, arguments.env, job)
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
