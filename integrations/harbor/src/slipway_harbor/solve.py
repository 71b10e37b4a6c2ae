"""The Harbor half of `producer solve`.

It reads a job from the first line of its input, and prints a JSON line for each attempt and one
at the end. It stops when its input closes.
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from harbor.models.trial.config import AgentConfig, EnvironmentConfig, TaskConfig, TrialConfig
from harbor.trial.trial import Trial

from slipway_harbor.budget import Agent, Budget

# So many in a row are not down to their tasks, and the rest would meet the same.
MAX_ERRORS_IN_A_ROW = 3


def say(**event: object) -> None:
    print(json.dumps(event), flush=True)


class Solver:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.waiting = iter(job["trials"])
        self.errors = self.errors_in_a_row = 0
        self.stopped: str | None = None

    async def run(self) -> None:
        job = self.job
        Agent.budget = Budget(job["budget_usd"], job["prices"], job["assumed_prices"])
        await asyncio.gather(*(self.work() for _ in range(job["at_once"])))
        say(event="ended", usd=Agent.budget.spent_usd, stopped=self.stopped, errors=self.errors)

    async def work(self) -> None:
        for task in map(Path, self.waiting):
            if Agent.budget.is_spent:
                self.stopped = "the budget is spent"
            if self.stopped:
                return
            trial = await Trial.create(self.config(task))
            result = await trial.run()
            rewards = result.verifier_result.rewards if result.verifier_result else None
            problem = None
            if rewards:
                self.errors_in_a_row = 0
            elif Agent.budget.is_spent:
                self.stopped = "the budget is spent"
                return
            else:
                failure = result.exception_info
                problem = failure.exception_message if failure else "it has no reward"
                self.note_error(problem)
            reward = rewards["reward"] if rewards else None
            trace = str(trial.paths.trial_dir)
            say(event="attempted", task=task.name, reward=reward, problem=problem, trace=trace)

    def note_error(self, problem: str) -> None:
        self.errors += 1
        # One task that does not build says nothing of the next.
        self.errors_in_a_row += not problem.startswith("bad_task")
        if self.errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
            self.stopped = f"{MAX_ERRORS_IN_A_ROW} attempts in a row ended in an error"

    def config(self, task: Path) -> TrialConfig:
        job = self.job
        options = {
            "max_turns": job["max_turns"],
            "suppress_max_turns_warning": True,
            # That would need a program which the sandbox lacks.
            "record_terminal_session": False,
            **({"api_base": job["endpoint"]} if job["endpoint"] else {}),
        }
        return TrialConfig(
            task=TaskConfig(path=task),
            trials_dir=Path(job["out"]),
            agent=AgentConfig(
                import_path="slipway_harbor.budget:Agent", model_name=job["model"], kwargs=options
            ),
            environment=EnvironmentConfig(
                import_path="slipway_harbor:Environment", kwargs={"agent": job["agent"]}
            ),
        )


def exit_when_input_closes() -> None:
    while os.read(0, 1024):
        pass
    os._exit(1)


def main() -> None:
    if sys.stdin.isatty():
        sys.exit("This is a part of `producer solve`. Run that instead.")
    job = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=exit_when_input_closes, daemon=True).start()
    asyncio.run(Solver(job).run())
