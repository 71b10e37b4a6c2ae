"""Starts a test runner in Node, and passes what its watcher says on to the parent.

`tests.cjs` describes the job that the watcher gets, and makes the events.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

from verifier_link import COLOURS, Link, is_within, lines_from

HERE = Path(__file__).parent
CHANNEL, JOB = HERE / "node_events", HERE / "node_job.json"
# A launch that ends early is followed by another, for the tests that are left.
MAX_LAUNCHES = 40


class Command(NamedTuple):
    """One of the project's own commands. `commands.rs` describes the fields."""

    folder: str
    program: list[str]
    options: list[str]
    places: list[str]
    variables: dict[str, str]
    files: list[str]


class Start(NamedTuple):
    words: list[str]
    # The one file that it loads, if the runner takes one at a time.
    file: str = ""
    # A script that every Node process of the launch loads first.
    preload: str = ""


# It is given the files to run, or nothing for all that the command runs by itself.
Starts = Callable[[Command, "list[str]"], Iterator[Start]]


def script(name: str) -> str:
    return str(HERE / name)


def one_by_one(hook: str) -> Starts:
    """For a runner whose test files are programs."""

    def starts(command: Command, files: list[str]) -> Iterator[Start]:
        for file in files or command.files:
            path = os.path.abspath(file)
            yield Start([*command.program, "--require", script(hook), *command.options, path], file)

    return starts


class Run:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.done = set(link.done)
        self.broken: set[str] = set()
        self.running: set[str] = set()
        self.repeats: dict[str, list[str]] = defaultdict(list)
        self.loading = self.ending = ""

    def job(self, command: Command, files: list[str]) -> dict[str, Any]:
        link = self.link
        passed_over = set(link.options["modules"]).difference(files) if files else set()
        return {
            "channel": str(CHANNEL),
            "workspace": link.workspace,
            "files": files or command.files,
            "passedOver": sorted(passed_over | self.broken),
            "only": link.only,
            "repeated": sorted(link.repeated),
            "rounds": link.rounds,
            "roundsSec": link.rounds_sec,
            "done": sorted(test for test in self.done if link.nonce not in test),
            "canary": "" if link.only or link.repeated else f"canary{link.nonce}",
        }

    def variables(self, command: Command, start: Start) -> dict[str, str]:
        folder = Path(self.link.workspace, command.folder)
        programs = [str(above / "node_modules/.bin") for above in (folder, *folder.parents)]
        variables = {**command.variables, **os.environ, "PWD": str(folder), "FORCE_COLOR": "0"}
        variables["PATH"] = os.pathsep.join([*filter(os.path.isdir, programs), os.environ["PATH"]])
        options = [own.get("NODE_OPTIONS") for own in (command.variables, os.environ)]
        options.append(start.preload and f"--require={script(start.preload)}")
        if any(options):
            variables["NODE_OPTIONS"] = " ".join(filter(None, options))
        return variables

    def launch(self, command: Command, start: Start, files: list[str]) -> None:
        JOB.write_text(json.dumps(self.job(command, files)))
        self.loading, self.ending = start.file, ""
        with contextlib.suppress(FileNotFoundError):
            CHANNEL.unlink()
        os.mkfifo(CHANNEL)
        # Open for writing too, so that it does not end between two of the runner's processes.
        events = os.open(CHANNEL, os.O_RDWR)
        with subprocess.Popen(
            ["env", *start.words],
            cwd=command.folder,
            env=self.variables(command, start),
            start_new_session=True,
        ) as process:
            for line in lines_from(process, events):
                self.take(json.loads(line))
                if self.ending:
                    break
            # Open handles would keep it alive.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        os.close(events)
        for path in (CHANNEL, JOB):
            path.unlink(missing_ok=True)

    def take(self, event: dict[str, str]) -> None:
        kind, file = event["kind"], event.get("file", "")
        message = COLOURS.sub("", event.get("message", ""))
        if kind == "loading":
            self.loading = file
        elif kind == "start":
            self.loading = ""
            self.running.add(event["id"])
        elif kind in ("stop", "result"):
            self.running.discard(event["id"])
        elif kind == "broken":
            self.give_up(file, message)
        elif kind == "outside":
            print(f"failed outside the tests of {file or 'any file'}: {message}", flush=True)
            self.link.failed_outside_tests(file, message)
        else:
            self.ending = kind
        if kind == "result":
            self.report(event["id"], event["outcome"], message, event.get("stack", ""))
        self.link.running(self.running)

    def give_up(self, file: str, why: str) -> None:
        print(f"{file} does not load: {why}", flush=True)
        self.broken.add(file)
        self.link.cannot_collect(file, why)

    def report(self, test: str, outcome: str, message: str, stack: str = "") -> None:
        self.loading = ""
        if self.link.repeated:
            self.repeats[test].append(outcome)
            return
        self.done.add(test)
        self.link.result(test, outcome, message)
        if outcome in ("failed", "error") and self.link.nonce not in test:
            print(f"{outcome}: {test}\n{message[:500]}", flush=True)
            file = test.partition("::")[0]
            for line in re.findall(re.escape(os.path.basename(file)) + r":(\d+)", stack)[:4]:
                self.link.failed_at(test, file, int(line))

    def finish(self, command: Command, start: Start, files: list[str]) -> bool:
        """Whether the runner got through its tests, in however many launches."""
        for _ in range(MAX_LAUNCHES):
            known = len(self.done) + len(self.broken)
            self.launch(command, start, files)
            stopped, self.running = self.running, set()
            if self.ending == "end":
                return True
            for test in stopped:
                self.report(test, "error", "its process ended before it did")
            if self.loading and not self.ending:
                self.give_up(self.loading, "its process ended as it was loaded")
            if self.link.repeated or start.file in self.broken:
                return True
            if len(self.done) + len(self.broken) == known:
                break
        return bool(self.ending)

    def report_rounds(self) -> None:
        """A runner that cannot repeat a test gives one round, and the parent then asks again."""
        for number in range(max(map(len, self.repeats.values()), default=0)):
            self.link.send("round")
            for test, outcomes in self.repeats.items():
                for outcome in outcomes[number : number + 1]:
                    self.link.result(test, outcome)


def main(starts: Starts, link: Link | None = None) -> None:
    link = link or Link()
    run, has_finished = Run(link), True
    modules = link.options["modules"]
    chosen = {file for file in modules if is_within(file, *link.targets)}
    chosen.update(filter(os.path.isfile, link.targets))
    for command in (Command(**own) for own in link.options["commands"]):
        files = sorted(chosen.intersection(command.files) | strays(chosen, command, link))
        for start in starts(command, files) if files or not link.targets else []:
            has_finished &= run.finish(command, start, files)
    run.report_rounds()
    if has_finished:
        link.finish()


def strays(chosen: set[str], command: Command, link: Link) -> set[str]:
    """Files that are not named like tests. Only the runner knows whether it takes them."""
    unknown = chosen.difference(link.options["modules"])
    return {file for file in unknown if is_within(file, command.folder)}
