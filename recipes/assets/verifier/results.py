"""Turns the records of one run into a report. Printed text never counts."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from confine import Run

# Best to worst. An id can be reported many times: set-up, teardown, subtests, retries.
OUTCOMES = ["passed", "xpassed", "skipped", "xfailed", "failed", "error"]
# Launchers use pytest's statuses: "all passed", "some failed" and "nothing collected".
COMPLETE_SESSION = (0, 1, 5)


@dataclass
class Report:
    output: str
    ending: str = "aborted"
    full_disk: bool = False
    outcomes: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    collection_errors: dict[str, str] = field(default_factory=dict)
    foreign_imports: list[str] = field(default_factory=list)
    canaries: list[str] = field(default_factory=list)
    readers: dict[str, list[str]] = field(default_factory=dict)

    def add(self, test: str, outcome: str, message: str) -> None:
        known = self.outcomes.get(test, OUTCOMES[0])
        self.outcomes[test] = max(known, outcome, key=OUTCOMES.index)
        if message:
            self.messages.setdefault(test, message)


def read(run: Run, collect_only: bool) -> Report:
    report = Report(output=run.output.decode(errors="replace"))
    collected, exits = [], []
    try:
        for line in run.records.splitlines():
            kind, subject, outcome, message = map(str, json.loads(line))
            if kind == "test":
                report.add(subject, outcome, message)
            elif kind == "skipped_unit":
                report.messages[subject] = message
            elif kind == "canary":
                report.canaries.append(subject)
            elif kind == "no_session":
                report.collection_errors[""] = report.output[-2000:]
                exits.append(1)
            elif kind == "collected":
                collected.append(subject)
            elif kind == "collection_error":
                report.collection_errors[subject] = message
            elif kind == "foreign_import":
                report.foreign_imports.append(subject)
            elif kind == "read":
                report.readers.setdefault(subject, []).append(message)
            elif kind == "exit":
                exits.append(int(outcome))
    except (ValueError, TypeError):
        exits.clear()
    if collect_only:
        report.outcomes = dict.fromkeys(collected, "skipped")
    all_ran = all(test in report.outcomes for test in collected)
    if run.timed_out:
        report.ending = "timed_out"
    elif len(exits) == 1 and exits[0] in COMPLETE_SESSION and all_ran:
        report.ending = "finished"
    return report
