"""Turns the records of a run's launches into a report. Printed text never counts."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from confine import MAX_OUTPUT_BYTES, Run
from verifier_link import is_case_of

# Best to worst. An id can be reported many times: set-up, teardown, subtests, retries.
OUTCOMES = ["passed", "xpassed", "skipped", "xfailed", "failed", "error"]


def worse(known: str | None, outcome: str) -> str:
    return max(known or OUTCOMES[0], outcome, key=OUTCOMES.index)


@dataclass
class Report:
    output: str
    ending: str = "aborted"
    full_disk: bool = False
    outcomes: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    collection_errors: dict[str, str] = field(default_factory=dict)
    # What failed outside any one test, by its unit. An empty key stands for the whole run.
    outside: dict[str, str] = field(default_factory=dict)
    foreign_imports: list[str] = field(default_factory=list)
    canaries: list[str] = field(default_factory=list)
    passing_canaries: list[str] = field(default_factory=list)
    # Whether the launcher got as far as its first record. No submitted code runs before that.
    has_launched: bool = False
    # The lines of the tests' code at which each test failed.
    failed_at: dict[str, list[str]] = field(default_factory=dict)
    # What the tests compared with each blank: its hash, and whether it was plain data.
    answers: dict[str, dict[str, bool]] = field(default_factory=dict)
    readers: dict[str, list[str]] = field(default_factory=dict)
    # The time of each test that was not over at once, and the tests that were stopped.
    seconds: dict[str, float] = field(default_factory=dict)
    hung: list[str] = field(default_factory=list)
    # The outcomes of each round, if the tests were repeated.
    rounds: list[dict[str, str]] = field(default_factory=list)

    def add(self, test: str, outcome: str, message: str) -> None:
        for outcomes in (self.outcomes, *self.rounds[-1:]):
            outcomes[test] = worse(outcomes.get(test), outcome)
        if message:
            self.messages.setdefault(test, message)

    def outcome_of(self, test: dict[str, Any], case_pattern: str) -> str:
        """That of a test's graded cases together. `decoys.py` describes `test`."""
        cases = {case for case in self.outcomes if is_case_of(case, test["id"], case_pattern)}
        seen = {self.outcomes[case] for case in cases.difference(test["ungraded"])}
        return (
            "failed" if seen & {"failed", "error"} else "passed" if "passed" in seen else "skipped"
        )

    def read(self, run: Run, is_listing: bool = False) -> None:
        """Takes in one launch. The last decides how the run ended."""
        self.output = (self.output + run.output.decode(errors="replace"))[-MAX_OUTPUT_BYTES:]
        # A launch that was stopped may have been in the middle of a record.
        records = run.records.rpartition(b"\n")[0] if run.timed_out else run.records
        collected, exits = [], 0
        try:
            for line in records.splitlines():
                kind, subject, outcome, message = map(str, json.loads(line))
                exits += kind in ("exit", "no_session")
                collected += [subject] if kind == "collected" else []
                self.take(kind, subject, outcome, message)
        except (ValueError, TypeError, RecursionError):
            exits = 0
        if is_listing:
            self.outcomes = dict.fromkeys(collected, "skipped")
        is_whole = exits == 1 and all(test in self.outcomes for test in collected)
        self.ending = "timed_out" if run.timed_out else "finished" if is_whole else "aborted"
        if self.ending == "finished" and run.status:
            self.outside.setdefault("", f"the tests' process ended with status {run.status}")

    def take(self, kind: str, subject: str, outcome: str, message: str) -> None:
        if kind == "test":
            self.add(subject, outcome, message)
        elif kind == "round":
            self.rounds.append({})
        elif kind == "skipped_unit":
            self.messages[subject] = message
        elif kind == "canary" and subject not in self.canaries:
            self.canaries.append(subject)
        elif kind == "passing_canary":
            self.passing_canaries.append(subject)
        elif kind == "launched":
            self.has_launched = True
        elif kind == "failed_at":
            self.failed_at.setdefault(subject, []).append(message)
        elif kind == "answer":
            self.answers.setdefault(subject, {})[message] = outcome == "plain"
        elif kind == "no_session":
            self.collection_errors[""] = self.output[-2000:]
        elif kind == "collection_error":
            self.collection_errors[subject] = message
        elif kind == "outside":
            self.outside.setdefault(subject, message)
        elif kind == "foreign_import":
            self.foreign_imports.append(subject)
        elif kind == "read":
            self.readers.setdefault(subject, []).append(message)
