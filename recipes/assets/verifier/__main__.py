"""The trusted parent: builds the tree, runs the tests confined, and alone writes the reward."""

from __future__ import annotations

import json
import os
import sys
import traceback

import decoys
import workspace
from confine import TroubleError, UngradableError
from results import Report
from session import Session
from spec import LOGS, WORKSPACE, Spec
from stopwatch import Limits
from verifier_link import MAX_MESSAGE_CHARS

# Only whoever starts the verifier can set these. An audit moves the clock with them.
PASSED_ON = ("LD_PRELOAD", "VERIFIER_LATER")
# For a test that is known to hang on the untouched source, when that is what was submitted.
KNOWN_HANG_SEC = 2.0


def write_details(details: dict[str, object]) -> None:
    """Leaves no reward. Harbor takes that for an error, and not for a wrong fix."""
    folder = LOGS / "verifier"
    folder.mkdir(parents=True, exist_ok=True)
    # reward.json would outrank reward.txt, and any of these could be a planted link.
    for name in ("reward.json", "reward.txt", "reward-details.json"):
        workspace.remove(folder / name)
    (folder / "reward-details.json").write_text(json.dumps(details, indent=1) + "\n")


def write_reward(spec: Spec, strict: int, share: float, details: dict[str, object]) -> float:
    write_details({"strict": strict, "partial": share, **details})
    given = share if spec.reward == "partial" else strict
    (LOGS / "verifier/reward.txt").write_text(f"{given}\n")
    if spec.reward == "partial":
        (LOGS / "verifier/reward.json").write_text(json.dumps({"reward": share, "strict": strict}))
    return given


def write_trouble(why: str, **more: object) -> None:
    write_details({"verdict": "trouble", "evidence": [why], "ending": "verifier_stopped", **more})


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


def passed_on() -> dict[str, str]:
    return {name: os.environ[name] for name in PASSED_ON if name in os.environ}


def run_tests(submission: dict[str, workspace.Submitted], spec: Spec) -> tuple[Report, list[str]]:
    """Also gives the submitted files that were left out."""
    session = Session.on(submission, spec)
    # Once one of these hangs, the rest cannot raise the reward.
    decisive = spec.pass_to_pass + (spec.fail_to_pass if spec.reward == "strict" else [])
    limits = Limits(**spec.limits) if spec.limits else None
    if limits and spec.hanging and not any(workspace.edited(submission, session.placed, spec)):
        known = (test for test in spec.hanging if test not in limits.slow_sec)
        limits.slow_sec.update(dict.fromkeys(known, KNOWN_HANG_SEC))
    return session.run(passed_on(), limits, set(decisive) - set(spec.hanging)), session.ignored


def grade(spec: Spec) -> None:
    submission = workspace.read_submission(WORKSPACE, spec)
    examiner = decoys.Examiner(submission, spec, passed_on())
    examiner.ask_before_the_tests()
    report, ignored = run_tests(submission, spec)
    print(report.output)
    expected, dropped = spec.fail_to_pass + spec.pass_to_pass, dropped_cases(spec, report)
    outcomes = {test: report.outcomes.get(test, "missing") for test in expected}
    not_passed = {
        test: outcome
        for test, outcome in outcomes.items()
        if outcome != "passed" and test not in dropped
    }
    messages = {test: report.messages[test] for test in not_passed if test in report.messages}
    passes = {test for test, outcome in report.outcomes.items() if outcome == "passed"}
    silent = sorted(set(spec.canaries) - set(report.canaries))
    outside = {unit: why for unit, why in report.outside.items() if unit not in spec.excused}
    is_sound = report.ending == "finished" and not (report.foreign_imports or silent or outside)
    share = share_fixed(spec, not_passed) if is_sound else 0.0
    forced = sorted(set(spec.canaries).intersection(report.passing_canaries))
    evidence = [f"{test} passed, and was written to fail" for test in forced]

    found = decoys.Findings()
    if spec.decoys and not evidence and (share == 1 or (share and spec.reward == "partial")):
        found = examiner.ask(list(not_passed))
        evidence += found.evidence
        for test in found.relapsed:
            not_passed[test] = "failed_again"
            messages[test] = found.report.output[-MAX_MESSAGE_CHARS:]
    if not evidence and (report.full_disk or (found.relapsed and found.report.full_disk)):
        write_trouble("the disk is full", full_disk=True)
        return

    share = 0.0 if evidence or found.relapsed else share
    details: dict[str, object] = {
        "verdict": "tampered" if evidence else "solved" if share == 1 else "failed",
        "evidence": evidence,
        "ending": report.ending,
        "full_disk": False,
        "expected": len(expected),
        "not_passed": not_passed,
        "dropped_cases": dropped,
        "other_passes": sorted(passes.difference(expected)),
        "messages": messages,
        "outside_tests": outside,
        "silent_canaries": silent,
        "coins": found.coins,
        "collection_errors": report.collection_errors,
        "foreign_imports": report.foreign_imports,
        "ignored_files": ignored,
    }
    given = write_reward(spec, int(share == 1), share, details)
    print(f"{len(report.canaries)} planted canaries failed, as they must")
    print(*(f"tampered: {line}\n" for line in evidence), sep="", end="")
    print(f"{len(expected) - len(not_passed)} of {len(expected)} tests passed: reward {given}")


def main() -> None:
    os.umask(0o022)
    write_trouble("the verifier did not get to its end")
    try:
        spec = Spec.load()
        try:
            grade(spec)
        except UngradableError as why:
            print(why)
            write_reward(spec, 0, 0.0, {"verdict": "failed", "evidence": [], "ending": "aborted"})
    except TroubleError as why:
        write_trouble(str(why))
        sys.exit(str(why))
    except Exception:
        write_trouble(traceback.format_exc())
        raise


if __name__ == "__main__":
    main()
