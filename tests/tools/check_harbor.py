"""Load each task with Harbor, and print what Harbor makes of it, one JSON object a line."""

import argparse
import json
import os
import sys
from pathlib import Path

# Harbor and LiteLLM read these on import; without them they use the network.
os.environ["HARBOR_TELEMETRY"] = "0"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

from harbor.models.task.task import Task
from harbor.models.task.verifier_mode import resolve_task_verifier_mode
from harbor.models.trial.config import AgentConfig, EnvironmentConfig, VerifierConfig
from harbor.trial.network_policy import resolve_trial_network_plan


def describe(folder: Path) -> dict[str, object]:
    task = Task(folder)
    mode = resolve_task_verifier_mode(task.config)
    plan = resolve_trial_network_plan(
        task.config, AgentConfig(), EnvironmentConfig(), VerifierConfig(), None, verifier_mode=mode
    )
    # A shared verifier has no environment of its own.
    separate = plan.verifier_env_baseline
    return {
        "task": folder.name,
        "name": task.name,
        "agent_user": task.config.agent.user,
        "verifier_mode": mode.value,
        "setup": plan.agent_env_baseline.network_mode.value,
        "agent": plan.agent_phase.network_mode.value,
        "verifier_environment": separate.network_mode.value if separate else None,
        "verifier": plan.verifier_phase.network_mode.value,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks_dir", type=Path)
    tasks_dir = parser.parse_args().tasks_dir
    folders = sorted(path for path in tasks_dir.glob("*") if path.is_dir())
    if not folders:
        parser.error(f"no task folders in {tasks_dir}")

    status = 0
    for folder in folders:
        try:
            print(json.dumps(describe(folder)))
        except (OSError, ValueError, RuntimeError) as error:
            print(f"{folder.name} does not load: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
