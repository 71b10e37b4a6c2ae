"""Runs a few tests again and again, each time in the forms that were dealt, and in a clean tree."""

from __future__ import annotations

import copy
import dataclasses
import functools
import time
from typing import Any, Callable, Iterator

import traces
import workspace
from confine import TamperedError
from forms import Deal, Switchboard, as_dealt
from results import Report
from session import BUILT, SCRATCH, Session
from spec import PRISTINE, TESTS, WORKSPACE, Spec
from stopwatch import Limits


def real_file(path: str) -> bytes:
    private = TESTS / "private" / path
    return (private if private.exists() else PRISTINE / path).read_bytes()


def with_inner_texts(
    options: dict[str, Any] | None,
    inside: dict[str, list[str]],
    rewritten: Callable[[str, bytes], bytes],
) -> dict[str, Any]:
    """The launcher's options, with another text for the tests that lie inside source files."""
    options = copy.deepcopy(options or {})
    for path, (*keys, last) in inside.items():
        holder = functools.reduce(dict.__getitem__, keys, options)
        holder[last] = rewritten(path, holder[last].encode()).decode()
    return options


@dataclasses.dataclass
class Rounds:
    submission: dict[str, workspace.Submitted]
    spec: Spec
    # As `decoys.py` describes it.
    plan: dict[str, Any]
    deals: list[Deal]
    variables: dict[str, str]
    limits: Limits | None

    def __post_init__(self) -> None:
        forms = [form for test in self.plan["tests"] for form in test["forms"]]
        forms += [form for deal in self.deals for form in deal]
        self.compiled = {form["path"] for form in forms if form.get("body")}
        # Each is written for every round, so that its time does not tell whether it is real.
        self.written: set[str] = {form["path"] for form in forms} - self.compiled
        self.board = Switchboard(self.plan["switch"] or {}, self.deals)
        tests = sorted(test["id"] for test in self.plan["tests"])
        units = sorted({test.partition("::")[0] for test in tests})
        choices = {"alone": {"only": tests, "targets": units}, "unit": {"targets": units}}
        self.job: dict[str, Any] = choices.get(self.plan["company"], {})
        # The real form would be read from a stale cache, or compared with it.
        self.variables = {**self.variables, "PYTHONDONTWRITEBYTECODE": "1"}
        self.build_output = ""

    def play(self, since: traces.Moment, budget_sec: float) -> Iterator[Report]:
        """Erases all that was written after `since`. It stops early at a build that fails."""
        deadline, session = time.monotonic() + budget_sec, None
        whole: set[str] = set()
        for at, deal in enumerate(self.deals):
            if session:
                for path in self.written:
                    workspace.make_room(path)
            left = traces.erase(since, whole)
            if not session or left != whole:
                started = time.monotonic()
                session, failure = self.prepare()
                if failure:
                    yield failure
                    return
                deadline += 0 if whole else time.monotonic() - started
                since = traces.now()
                whole = traces.erase(since)
            for path in self.written:
                workspace.make_room(path).write_bytes(as_dealt(path, real_file(path), deal))
            seconds = max(1, int(deadline - time.monotonic()))
            session.spec = dataclasses.replace(session.spec, timeout_sec=seconds)
            variables = {**self.variables, "VERIFIER_ROUND": self.board.key(at)}
            step = "prebuilt" if self.plan["switch"] else ""
            report = session.run(variables, self.limits, step=step, **self.job)
            yield report
            if time.monotonic() > deadline:
                return

    def prepare(self) -> tuple[Session, Report | None]:
        """Leaves a tree that lacks the tests' text. A report means that it does not build."""
        texts = {
            path: self.board.text(path, real_file(path))
            for path in self.compiled.difference(self.plan["inside"])
        }
        # A build runs the submission's code, and what it makes is kept.
        warm_ups = (self.spec.options or {}).get("warm_ups", {})
        texts.update({path: warm_ups.get(path, "").encode() for path in self.written})
        session = Session.on(self.submission, self.spec, texts)
        session.hides_pristine = True
        failure = session.rebuild(session.environment(self.variables))
        if self.plan["switch"] and not failure:
            failure = self.compile(session)
            session.lay_out(self.submission, {})
        # Texts that expect nothing fill the runner's cache, unless it has one from an earlier run.
        warming = [] if self.spec.kept else sorted(self.written.intersection(warm_ups))
        if warming and not failure:
            session.run(self.variables, self.limits, targets=warming)
        for path in texts:
            workspace.remove(WORKSPACE / path)
        for name in self.spec.scripts:
            workspace.remove(SCRATCH / name)
        return session, failure

    def compile(self, session: Session) -> Report | None:
        job = {**self.job, "options": self.options(self.board.text)}
        built = session.run(self.variables, None, step="build", **job)
        self.build_output = built.output
        self.job["options"] = self.options(lambda *_: b"")
        files = (path for path in BUILT.rglob("*") if path.is_file())
        if any(self.board.mark.encode() in path.read_bytes() for path in files):
            raise TamperedError("the submission compiles the tests' own source into their program")
        return built if built.ending != "finished" else None

    def options(self, rewritten: Callable[[str, bytes], bytes]) -> dict[str, Any]:
        return with_inner_texts(self.spec.options, self.plan["inside"], rewritten)
