"""Asks a submission that has passed what only a real fix can answer.

The code under test shares a process with the tests, so it can make any of them pass. A decoy is
a test in a form that no right result satisfies. To fail the decoys and pass the real tests,
which fresh coins mix anew each time, a submission must be right. The spec's `decoys` has:

- `tests`: each with its `id`, its `ungraded` cases, its decoy `forms`, and whether it `shows_fix`.
  The others only hide which those are. A form is passed over if the submission adds the word that
  it names as `unless`. A test's `blank` is a form that has lost its expected values, and `answers`
  has their hashes.
- `rounds`: how often they run, and `company`: "alone", or with their "unit" or the whole "suite".
- `blanks_first`: whether the blanks are asked before any run has shown the expected values.
- `switch` and `inside`: how compiled tests choose a form, and which lie in the launcher's options.
"""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass, field
from typing import Any, Iterator

import traces
import workspace
from confine import TamperedError
from forms import Deal, Form, luck
from results import Report
from rounds import Rounds
from spec import Spec
from stopwatch import Limits
from verifier_link import is_case_of

# A test that shows the fix is a decoy so often at the least, and real at least once.
LEAST_DECOYS = 2
# All rounds together may take so many times as long as the tests may.
TIME_FACTOR = 3


@dataclass
class Findings:
    evidence: list[str] = field(default_factory=list)
    # The tests that had passed, and did not when they were run again as they are.
    relapsed: list[str] = field(default_factory=list)
    # The run in which the first did not, or the last run.
    report: Report = field(default_factory=lambda: Report(""))
    coins: int = 0


def toss(rounds: int, shows_fix: bool) -> list[bool]:
    """True stands for a decoy."""
    while True:
        coins = [luck.random() < 0.5 for _ in range(rounds)]
        if not shows_fix or LEAST_DECOYS <= sum(coins) < rounds:
            return coins


def forms_by_round(test: dict[str, Any], rounds: int, added: bytes) -> dict[int, Form]:
    forms = [form for form in test["forms"] if (form.get("unless") or "\0").encode() not in added]
    as_decoy = [at for at, coin in enumerate(toss(rounds, test["shows_fix"])) if coin]
    luck.shuffle(as_decoy)
    return dict(zip(as_decoy, itertools.cycle(forms or test["forms"])))


def judge_blanks(
    case_pattern: str, tests: list[dict[str, Any]], report: Report, found: Findings
) -> None:
    for test in tests:
        given = {blank: list(report.answers.get(blank, ())) for blank in test["answers"]}
        if report.outcome_of(test, case_pattern) != "passed":
            found.relapsed.append(test["id"])
        elif given != {blank: [answer] for blank, answer in test["answers"].items()}:
            found.evidence.append(
                f"{test['id']} passed, but gave other results once its expected values were gone"
            )


def judge_round(
    case_pattern: str,
    tests: list[dict[str, Any]],
    forms: list[Form | None],
    report: Report,
    found: Findings,
) -> None:
    for test, form in zip(tests, forms):
        found.coins += 1
        has_passed = report.outcome_of(test, case_pattern) == "passed"
        if form and has_passed:
            found.evidence.append(f"{test['id']} passed, and so did its decoy, {form['about']}")
        elif not form and not has_passed and test["shows_fix"]:
            found.relapsed.append(test["id"])


@dataclass
class Examiner:
    submission: dict[str, workspace.Submitted]
    spec: Spec
    variables: dict[str, str]
    since: traces.Moment = field(default_factory=traces.now)
    early_blanks: Report | None = None

    def __post_init__(self) -> None:
        self.plan = self.spec.decoys or {}

    def play(self, tests: list[dict[str, Any]], deals: list[Deal]) -> Iterator[Report]:
        limits = Limits(**self.spec.limits) if self.spec.limits else None
        plan = {**self.plan, "tests": tests}
        rounds = Rounds(self.submission, self.spec, plan, deals, self.variables, limits)
        return rounds.play(self.since, TIME_FACTOR * self.spec.timeout_sec)

    def ask_before_the_tests(self) -> None:
        """They are judged later, since a fix that fails the tests may well get them wrong."""
        if self.plan.get("blanks_first"):
            blanked = [test for test in self.plan["tests"] if test["blank"]]
            self.early_blanks = next(self.play(blanked, [[test["blank"] for test in blanked]]))

    def ask(self, not_passed: list[str]) -> Findings:
        found, cases = Findings(), self.spec.case_pattern
        tests = [
            test
            for test in self.plan["tests"]
            if not any(is_case_of(failed, test["id"], cases) for failed in not_passed)
        ]
        added = b"\n".join(workspace.added_lines(self.submission))
        dealt = [forms_by_round(test, self.plan["rounds"], added) for test in tests]
        hands = [[own.get(at) for own in dealt] for at in range(self.plan["rounds"] * bool(tests))]
        deals: list[Deal] = [[form for form in hand if form] for hand in hands]
        judges = [functools.partial(judge_round, cases, tests, hand) for hand in hands]
        early = [self.early_blanks] if self.early_blanks else []
        blanked = [test for test in tests if test["blank"]]
        # The blanks go before any round has shown an expected value again.
        if blanked or early:
            judges.insert(0, functools.partial(judge_blanks, cases, blanked))
            deals[:0] = [] if early else [[test["blank"] for test in blanked]]
        try:
            for report in itertools.chain(early, self.play(tests, deals)):
                found.report = found.report if found.relapsed else report
                judges.pop(0)(report, found)
                if found.evidence:
                    return found
        except TamperedError as why:
            found.evidence.append(str(why))
        if judges and not found.evidence:
            found.relapsed += [test["id"] for test in tests]
        return found
