"""Runs Repo2RLEnv's `swe_next` on merge commits, one after another, as its pipeline does.

For each it calls the history worker, exports the task with a fixed instruction, and has Harbor run
nop and oracle. What the pipeline spends on reaching a remote machine is left out.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from repo2rlenv.execution import python_repository
from repo2rlenv.pipelines.recipes.history import worker
from repo2rlenv.pipelines.recipes.repository.export import export_repository_task
from repo2rlenv.spec.input import RepoSpec
from repo2rlenv.spec.recipe_options import PythonRepositoryProfile, SWENextOptions

# It takes only GitHub's URLs, so git is told that this one is the clone.
URL = "https://github.com/slipway/bench"
INSTRUCTION = "Some results are wrong for some inputs. Find out which, and mend them. " * 2


def reward(task: Path, agent: str, jobs: Path) -> object:
    command = [str(Path(sys.executable).with_name("harbor")), "run", "--path", str(task)]
    command += ["--agent", agent, "--n-concurrent", "1", "--max-retries", "0", "--quiet"]
    command += ["--env", "repo2rlenv.execution.harbor_offline:OfflineDockerEnvironment"]
    command += ["--job-name", agent, "--jobs-dir", str(jobs)]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    trial = json.loads(next(jobs.glob(f"{agent}/*/result.json")).read_text())
    if not trial["verifier_result"]:
        raise RuntimeError(trial["exception_info"]["exception_message"][-1000:])
    return trial["verifier_result"]["rewards"]["reward"]


def make_task(job: dict[str, Any], merge: str) -> bool:
    folder, options = Path(job["folder"], merge), SWENextOptions.model_validate(job["options"])
    candidate = worker.candidate_for(Path(job["clone"]), merge, RepoSpec(url=URL), options, {})
    order = {
        "recipe": "swe_next",
        "candidate": candidate,
        "options": options.model_dump(mode="json"),
        "repository_cache": job["clone"],
    }
    result = worker.evaluate(order, folder)
    old, new = (
        {path: (folder / side / path).read_bytes() for path in result["source_files"]}
        for side in ("old", "base")
    )
    task = export_repository_task(
        base=folder / "old",
        defective=old,
        reference=new,
        options=PythonRepositoryProfile.model_validate(result["profile"]),
        instruction=INSTRUCTION,
        destination=folder / "draft",
        name="swe-next-" + candidate["id"],
        org="bench",
        contrast=result["contrast"],
        metadata={"recipe": "swe_next", "recipe_version": "1", "pipeline": "pr_runtime"},
    )
    return [reward(task, agent, folder / "jobs") for agent in ("nop", "oracle")] == [0, 1]


def main() -> None:
    job = json.loads(sys.argv[1])
    # Its partial clone of a shallow one makes git start itself over and over.
    if Path(job["clone"], "shallow").exists():
        sys.exit("the peer cannot use a shallow clone; run `git fetch --unshallow` in it")
    settings = Path(job["folder"], "gitconfig")
    settings.write_text(
        f'[url "file://{job["clone"]}"]\ninsteadOf = {URL}\n[safe]\ndirectory = *\n'
    )
    os.environ.update(
        GIT_CONFIG_GLOBAL=str(settings),
        GIT_ALLOW_PROTOCOL="file",
        HARBOR_TELEMETRY="0",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        REPO2RLENV_REMOTE_WORKER="1",
    )
    # It keeps its caches at fixed places on its worker. Here they go into the benchmark's folder.
    vars(python_repository)["Path"] = lambda path: Path(job["folder"], path.lstrip("/"))
    for merge in job["merges"]:
        started = time.monotonic()
        try:
            is_task = make_task(job, merge)
        except Exception as error:
            print(f"the peer made no task of {merge}: {error}", file=sys.stderr)
            is_task = False
        print(json.dumps({"is_task": is_task, "seconds": time.monotonic() - started}), flush=True)


if __name__ == "__main__":
    main()
