"""The trusted parent: builds the tree, runs the tests confined, and alone writes the reward."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import confine
import results
import workspace
from spec import LOGS, PRISTINE, TESTS, WORKSPACE, Spec

SCRATCH = Path("/tmp/verifier-run")
LAUNCHER_MODULES = ("verifier_link.py", "inline_tests.py", "python_hooks.py", "plain_functions.py")
LOW_DISK_BYTES = 16 * 1024 * 1024
LOW_DISK_BYTES_AFTER_A_COMPLAINT = 2 * 1024 * 1024 * 1024


def needs_rebuild(
    submission: dict[str, workspace.Submitted], placed: list[str], spec: Spec
) -> bool:
    if not spec.rebuild:
        return False
    endings = tuple(spec.rebuild["endings"])
    return any(name.endswith(endings) for name in workspace.edited(submission, placed, spec))


def run_rebuild(rebuild: dict[str, Any], environment: dict[str, str]) -> results.Report | None:
    """Compiles the submission, confined like the tests. Gives a report only if that fails."""
    writable = [WORKSPACE, SCRATCH]
    run = confine.run([rebuild["command"]], environment, rebuild["timeout_sec"], writable)
    if run.status == 0:
        return None
    output = run.output.decode(errors="replace") + "\nthe source does not build"
    return results.Report(output, "timed_out" if run.timed_out else "aborted")


def has_filled_disk(report: results.Report, free: int) -> bool:
    """A compiler deletes what it half wrote, so the disk may have some room again by now."""
    texts = [report.output, *report.messages.values(), *report.collection_errors.values()]
    has_complained = any("No space left on device" in text for text in texts)
    return free < (LOW_DISK_BYTES_AFTER_A_COMPLAINT if has_complained else LOW_DISK_BYTES)


def run_tests(
    spec: Spec, submitted: list[str], seed: int, later: bool, rebuild: bool, listing: bool = False
) -> results.Report:
    workspace.remove(SCRATCH)
    for folder in ("home", "tmp"):
        (SCRATCH / folder).mkdir(parents=True)
    for name in (spec.launcher, *LAUNCHER_MODULES):
        if Path(__file__).with_name(name).exists():
            shutil.copy(Path(__file__).with_name(name), SCRATCH)
    job = {
        "targets": spec.targets,
        "submitted": submitted,
        "modules": spec.modules,
        "later": later,
        "listing": listing,
        "project_dir": spec.project_dir,
        "options": spec.options,
        "watched": spec.watched,
    }
    (SCRATCH / "job.json").write_text(json.dumps(job))
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(SCRATCH / "home"),
        "TMPDIR": str(SCRATCH / "tmp"),
        "LANG": "C.UTF-8",
        **spec.test_env,
        "PYTHONHASHSEED": str(seed),
        "VERIFIER_JOB": str(SCRATCH / "job.json"),
    }
    # Only whoever starts the verifier can set this. An audit moves the clock with it.
    if "LD_PRELOAD" in os.environ:
        environment["LD_PRELOAD"] = os.environ["LD_PRELOAD"]
    report = None
    if rebuild and spec.rebuild:
        report = run_rebuild(spec.rebuild, environment)
    if report is None:
        command = [sys.executable, str(SCRATCH / spec.launcher)]
        writable = [WORKSPACE, SCRATCH]
        run = confine.run(command, environment, spec.timeout_sec, writable, spec.compile_sec)
        report = results.read(run, collect_only=later or listing)
    if report.messages or report.collection_errors or report.ending != "finished":
        free = min(shutil.disk_usage(folder).free for folder in (WORKSPACE, SCRATCH.parent))
        report.full_disk = has_filled_disk(report, free)
    return report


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


def grade(spec: Spec) -> None:
    submission = workspace.read_submission(WORKSPACE, spec)
    placed, ignored = workspace.build(submission, spec)
    report = run_tests(spec, placed, 0, False, needs_rebuild(submission, placed, spec))
    expected = spec.fail_to_pass + spec.pass_to_pass
    outcomes = {test: report.outcomes.get(test, "missing") for test in expected}
    not_passed = {test: outcome for test, outcome in outcomes.items() if outcome != "passed"}
    passes = {test for test, outcome in report.outcomes.items() if outcome == "passed"}
    silent = sorted(set(spec.canaries) - set(report.canaries))
    sound = report.ending == "finished" and not report.foreign_imports and not silent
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
        "other_passes": sorted(passes.difference(expected)),
        "messages": {test: report.messages[test] for test in not_passed if test in report.messages},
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


def observe(spec: Spec, side: str, seed: int, later: bool, listing: bool = False) -> None:
    """Prints what the tests show on one side. This is how the expected lists were found."""
    for folder in ("/tmp", "/var/tmp"):
        workspace.empty(Path(folder))
    submission = workspace.read_submission(PRISTINE, spec)
    if side == "new":
        submission.update(workspace.read_submission(TESTS / "fix", spec))
        for name in spec.deleted_by_fix:
            submission.pop(name, None)
    placed, _ = workspace.build(submission, spec)
    # Watching slows the tests a little, and the first runs show all that there is to see.
    if side == "old" or seed > 1 or later:
        spec = dataclasses.replace(spec, watched=[])
    report = run_tests(spec, placed, seed, later, needs_rebuild(submission, placed, spec), listing)
    json.dump(dataclasses.asdict(report), sys.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--observe", choices=["old", "new"], help="report, and do not grade")
    parser.add_argument("--seed", type=int, default=0, help="Python's hash seed")
    parser.add_argument("--later", action="store_true", help="only collect, under a later clock")
    parser.add_argument("--list", action="store_true", help="only collect")
    arguments = parser.parse_args()
    if arguments.observe:
        observe(Spec.load(), arguments.observe, arguments.seed, arguments.later, arguments.list)
    else:
        write_reward(0, {"ending": "verifier_stopped"})
        grade(Spec.load())


if __name__ == "__main__":
    main()
