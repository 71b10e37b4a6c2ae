"""A launcher's link to the trusted parent: its job comes in, and its records go out."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import json
import linecache
import os
import re
import select
import subprocess
import time
from typing import Any, Iterable, Iterator

MAX_MESSAGE_CHARS = 1000
MAX_ERROR_CHARS = 8000
PR_SET_DUMPABLE = 4
COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def is_within(path: str, *places: str) -> bool:
    return any(own in (".", path) or path.startswith(own + "/") for own in places)


def is_case_of(test: str, function: str, case_pattern: str) -> bool:
    return test.startswith(function) and bool(re.match(f"$|{case_pattern}", test[len(function) :]))


class Link:
    def __init__(self, holds_the_tests: bool = False) -> None:
        if not holds_the_tests:
            # Otherwise a test could open this process's pipe, or its memory, through /proc.
            ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
        path = os.environ.pop("VERIFIER_JOB")
        with open(path, "rb") as file:
            job = json.load(file)
        os.remove(path)
        self.targets: list[str] = job["targets"]
        # The files of the workspace that came from the submission.
        self.submitted: list[str] = job["submitted"]
        self.modules: list[str] = job["modules"]
        # Whether to list the tests, and run none.
        self.listing: bool = job.get("listing", False)
        self.workspace = os.getcwd()
        # The workspace as the learner got it.
        self.pristine: str = job["pristine"]
        self.project_dir: str = job.get("project_dir", ".")
        self.options: dict[str, Any] = job["options"]
        self.watched: list[str] = job.get("watched", [])
        self.nonce: str = job["nonce"]
        # A later launch finds the tree as the last left it, and skips the tests that are done.
        self.is_first: bool = job["is_first"]
        self.done = set(job["done"])
        # If there are any, only these tests run: so many times, or for so long.
        self.repeated = set(job.get("repeated", []))
        self.rounds: int = job.get("rounds", 1)
        self.rounds_sec: float = job.get("rounds_sec", 0)
        # If there are any, only these tests run, each with all its cases.
        self.only: list[str] = job.get("only", [])
        self.case_pattern: str = job["case_pattern"]
        # Whether a failure must show its values whole.
        self.is_verbose: bool = job.get("is_verbose", False)
        # Tests may be compiled in one launch, "build", and run in later ones, "prebuilt".
        self.step: str = job.get("step", "")
        self.built: str = job.get("built", "")
        # Only while a task is made: a folder that outlasts this run.
        self.kept: str = job.get("kept", "")

        descriptor = int(os.environ.pop("VERIFIER_RECORDS"))
        os.set_inheritable(descriptor, False)
        # Held now, because a test may patch any of these while it is being reported.
        self.stream = os.fdopen(descriptor, "w", buffering=1)
        self.encode = json.JSONEncoder().encode
        self.getpid, self.pid = os.getpid, os.getpid()
        self.addresses = re.compile(r"0x[0-9a-f]{6,}")
        self.send("launched")

    def send(self, kind: str, subject: str = "", outcome: str = "", message: str = "") -> None:
        if self.getpid() == self.pid:
            fields = (kind, subject, outcome, message)
            valid = [field.encode(errors="backslashreplace").decode() for field in fields]
            self.stream.write(self.encode(valid) + "\n")

    def wants(self, test: str) -> bool:
        if self.only and not any(is_case_of(test, own, self.case_pattern) for own in self.only):
            return False
        return test in self.repeated if self.repeated else test not in self.done

    def kept_for(self, files: Iterable[str]) -> str:
        """The folder of `kept` that runs share in which these files are the same."""
        digest = hashlib.sha1()
        for path in sorted(filter(os.path.isfile, files)):
            with open(path, "rb") as file:
                digest.update(os.fsencode(path) + hashlib.sha1(file.read()).digest())
        return os.path.join(self.kept, digest.hexdigest())

    def running(self, tests: Iterable[str] = (), is_shared: bool = False) -> None:
        """Says whose time it is. Shared work, such as a fixture's, has a limit of its own."""
        own = [test for test in tests if self.nonce not in test]
        self.send("running", self.encode(own), "own" if own and not is_shared else "shared")

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        self.send("running", "[]", "building")
        yield
        self.running()

    def each_round(self) -> Iterator[None]:
        """Once, unless tests are being repeated. Then every fourth round has one core."""
        cores, deadline = os.sched_getaffinity(0), time.monotonic() + self.rounds_sec
        for number in range(self.rounds):
            if self.repeated:
                one = sorted(cores)[number // 4 % len(cores)]
                os.sched_setaffinity(0, {one} if number % 4 == 2 else cores)
                self.send("round")
            yield
            if time.monotonic() > deadline:
                break
        if self.repeated:
            os.sched_setaffinity(0, cores)

    def result(self, test: str, outcome: str, message: str = "") -> None:
        message = self.addresses.sub("0x...", message[:MAX_MESSAGE_CHARS])
        if self.nonce not in test:
            self.send("test", test, outcome, message)
        elif outcome == "failed":
            self.send("canary", test.replace(self.nonce, ""))
        elif outcome == "passed":
            self.send("passing_canary", test.replace(self.nonce, ""))

    def failed_at(self, test: str, path: str, line: int) -> None:
        if self.nonce not in test and os.path.abspath(path).startswith(self.workspace + "/"):
            text = linecache.getline(path, line).strip()
            self.send("failed_at", test, "", text[:MAX_MESSAGE_CHARS])

    def failed_outside_tests(self, unit: str, why: str) -> None:
        self.send("outside", unit, "", why[-MAX_MESSAGE_CHARS:])

    def cannot_collect(self, unit: str, error: str) -> None:
        self.send("collection_error", unit, "", error[:MAX_ERROR_CHARS])

    def finish(self) -> None:
        self.send("exit")


def build_in(kept: str, tool: str) -> None:
    """Has a tool's wrapper make its state in `kept` if need be, and find it there from now on."""
    variables = {**os.environ, f"TASK_{tool.upper()}_STATE": kept}
    subprocess.run([tool, "version"], env=variables, stdout=subprocess.DEVNULL, check=True)
    os.symlink(kept, os.path.expanduser(f"~/.task-{tool}"))


def lines_from(process: subprocess.Popen[bytes], descriptor: int) -> Iterator[str]:
    """As they come, until the process ends. A test may leave another behind that holds the pipe."""
    pending = b""
    while True:
        has_ended = process.poll() is not None
        is_ready = select.select([descriptor], [], [], 0 if has_ended else 0.002)[0]
        chunk = os.read(descriptor, 1 << 16) if is_ready else b""
        *lines, pending = (pending + chunk).split(b"\n")
        yield from (line.decode(errors="replace") for line in lines)
        if has_ended and not chunk:
            break
    if pending:
        yield pending.decode(errors="replace")
