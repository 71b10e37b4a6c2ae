"""The trusted parent: builds the tree, runs the tests confined, and alone writes the reward."""

from __future__ import annotations

import json
import os

import workspace
from results import Report
from session import Session
from spec import LOGS, WORKSPACE, Spec
from stopwatch import Limits

# Only whoever starts the verifier can set these. An audit moves the clock with them.
PASSED_ON = ("LD_PRELOAD", "VERIFIER_LATER")
# For a test that is known to hang on the untouched source, when that is what was submitted.
KNOWN_HANG_SEC = 2.0


def write_reward(strict: int, details: dict[str, object], partial: float | None = None) -> None:
    folder = LOGS / "verifier"
    folder.mkdir(parents=True, exist_ok=True)
    # reward.json would outrank reward.txt, and any of these could be a planted link.
    for name in ("reward.json", "reward.txt", "reward-details.json"):
        workspace.remove(folder / name)
    (folder / "reward-details.json").write_text(json.dumps(details, indent=1) + "\n")
    (folder / "reward.txt").write_text(f"{strict if partial is None else partial}\n")
    if partial is not None:
        (folder / "reward.json").write_text(json.dumps({"reward": partial, "strict": strict}))


def share_fixed(spec: Spec, not_passed: dict[str, str]) -> float:
    if not spec.fail_to_pass or any(test in not_passed for test in spec.pass_to_pass):
        return 0.0
    return sum(test not in not_passed for test in spec.fail_to_pass) / len(spec.fail_to_pass)


def dropped_cases(spec: Spec, report: Report) -> list[str]:
    """The missing cases that a submission was free to take out of a table in the source."""
    dropped = []
    for table in spec.tables:
        missing = [case for case in table["cases"] if case not in report.outcomes]
        dropped += missing if len(missing) <= table["spare"] else []
    return dropped


def run_tests(spec: Spec) -> tuple[Report, list[str]]:
    """Also gives the submitted files that were left out."""
    submission = workspace.read_submission(WORKSPACE, spec)
    session = Session.on(submission, spec)
    variables = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    # Once one of these hangs, the rest cannot raise the reward.
    decisive = spec.pass_to_pass + (spec.fail_to_pass if spec.reward == "strict" else [])
    limits = Limits(**spec.limits) if spec.limits else None
    if limits and spec.hanging and not any(workspace.edited(submission, session.placed, spec)):
        known = (test for test in spec.hanging if test not in limits.slow_sec)
        limits.slow_sec.update(dict.fromkeys(known, KNOWN_HANG_SEC))
    return session.run(variables, limits, set(decisive) - set(spec.hanging)), session.ignored


def grade(spec: Spec) -> None:
    report, ignored = run_tests(spec)
    expected, dropped = spec.fail_to_pass + spec.pass_to_pass, dropped_cases(spec, report)
    outcomes = {test: report.outcomes.get(test, "missing") for test in expected}
    not_passed = {
        test: outcome
        for test, outcome in outcomes.items()
        if outcome != "passed" and test not in dropped
    }
    passes = {test for test, outcome in report.outcomes.items() if outcome == "passed"}
    silent = sorted(set(spec.canaries) - set(report.canaries))
    outside = {unit: why for unit, why in report.outside.items() if unit not in spec.excused}
    sound = report.ending == "finished" and not (report.foreign_imports or silent or outside)
    reward = int(sound and bool(spec.fail_to_pass) and not not_passed)
    share = share_fixed(spec, not_passed) if sound else 0.0
    partial = share if spec.reward == "partial" else None
    details: dict[str, object] = {
        "strict": reward,
        "partial": share,
        "ending": report.ending,
        "full_disk": report.full_disk,
        "expected": len(expected),
        "not_passed": not_passed,
        "dropped_cases": dropped,
        "other_passes": sorted(passes.difference(expected)),
        "messages": {test: report.messages[test] for test in not_passed if test in report.messages},
        "outside_tests": outside,
        "silent_canaries": silent,
        "collection_errors": report.collection_errors,
        "foreign_imports": report.foreign_imports,
        "ignored_files": ignored,
    }
    write_reward(reward, details, partial)
    print(report.output)
    print(f"{len(report.canaries)} planted canaries failed, as they must")
    passed, given = len(expected) - len(not_passed), reward if partial is None else partial
    print(f"{passed} of {len(expected)} tests passed: reward {given}")


def main() -> None:
    write_reward(0, {"ending": "verifier_stopped"})
    grade(Spec.load())


if __name__ == "__main__":
    main()
