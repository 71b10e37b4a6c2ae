"""Prints what the tests show on one side of a change. A task's lists are found in this way.

The request comes in on standard input, and the report goes out on standard output, both as JSON.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, os.path.dirname(__file__))

import traces
import workspace
from confine import TamperedError
from results import Report
from rounds import Rounds, with_inner_texts
from session import SCRATCH, Session
from spec import PRISTINE, TESTS, Spec
from stopwatch import Limits

# Lets the next observation go on with the same tree, and all that was compiled for it.
LAST_SESSION = TESTS / "last-session.json"
KEPT = Path("/var/tmp/observer-kept")


def start_afresh(spec: Spec, side: str) -> dict[str, workspace.Submitted]:
    """Gives the submission of that side."""
    KEPT.mkdir(exist_ok=True)
    KEPT.chmod(0o777)
    for path in {*Path("/tmp").iterdir(), *KEPT.parent.iterdir()} - {KEPT}:
        workspace.remove(path)
    submission = workspace.read_submission(PRISTINE, spec)
    if side == "new":
        submission.update(workspace.read_submission(TESTS / "fix", spec))
        for name in spec.deleted_by_fix:
            submission.pop(name, None)
    return submission


def elsewhere() -> dict[str, str]:
    """The variables under which the tests see a later day, and another number of cores."""
    built, copy = TESTS / "elsewhere.so", SCRATCH / "elsewhere.lib"
    if not built.exists():
        source = Path(__file__).with_name("elsewhere.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", built, source, "-ldl"], check=True)
    shutil.copy(built, copy)
    cores = "1" if len(os.sched_getaffinity(0)) > 1 else "3"
    return {"LD_PRELOAD": str(copy), "VERIFIER_LATER": "1", "VERIFIER_CORES": cores}


def repeat(session: Session, limits: Limits | None, repeats: dict[str, Any]) -> Report:
    """A launch may do fewer rounds than it was asked for, as when a test hangs."""
    tests, deadline = repeats["tests"], time.monotonic() + repeats["budget_sec"]
    targets = sorted({test.partition("::")[0] for test in tests})
    rounds: list[dict[str, str]] = []
    while True:
        left = {
            "rounds": repeats["rounds"] - len(rounds),
            "rounds_sec": deadline - time.monotonic(),
        }
        report = session.run({}, limits, repeated=tests, targets=targets, **left)
        rounds += report.rounds
        if not report.rounds or len(rounds) >= repeats["rounds"] or time.monotonic() > deadline:
            return dataclasses.replace(report, rounds=rounds)


def try_decoys(spec: Spec, limits: Limits | None, trial: dict[str, Any]) -> Report:
    """A round that did not get to its end shows nothing."""
    rounds = Rounds(start_afresh(spec, "new"), spec, trial["decoys"], trial["deals"], {}, limits)
    tests, whole = trial["decoys"]["tests"], Report("", "finished")
    with contextlib.suppress(TamperedError):
        for report in rounds.play(traces.now(), spec.timeout_sec):
            seen = tests if report.ending == "finished" else []
            outcomes = {test["id"]: report.outcome_of(test, spec.case_pattern) for test in seen}
            whole.rounds.append(outcomes)
            whole.output += report.output[-4000:]
            whole.answers.update(report.answers)
            whole.full_disk |= report.full_disk
    whole.output = rounds.build_output[-4000:] + whole.output
    return whole


def try_examples(spec: Spec, limits: Limits | None, request: dict[str, Any]) -> Report:
    """Runs `only` some tests, which are in the `texts` that stand in for the tests' files."""
    trial = request["examples"]
    texts = {path: text.encode() for path, text in trial["texts"].items()}
    options = with_inner_texts(spec.options, trial["inside"], lambda path, _: texts.pop(path))
    session = Session.on(start_afresh(spec, request["side"]), spec, texts)
    targets = sorted({test.partition("::")[0] for test in trial["only"]})
    job = {"only": trial["only"], "targets": targets, "options": options, "is_verbose": True}
    return session.run(variables_of(request), limits, **job)


def variables_of(request: dict[str, Any]) -> dict[str, str]:
    variables = elsewhere() if request["is_elsewhere"] else {}
    return {**variables, "PYTHONHASHSEED": str(request["seed"])}


def observe(request: dict[str, Any]) -> Report:
    spec = dataclasses.replace(Spec.load(), held_back=request["held_back"], kept=str(KEPT))
    limits = Limits(**request["limits"]) if request["limits"] else None
    if request["trial"]:
        return try_decoys(spec, limits, request["trial"])
    if request["examples"]:
        return try_examples(spec, limits, request)
    if request["keeps_tree"]:
        session = Session(spec, **json.loads(LAST_SESSION.read_bytes()))
    else:
        session = Session.on(start_afresh(spec, request["side"]), spec)
    if request["repeats"]:
        report = repeat(session, limits, request["repeats"])
    else:
        job = {"listing": request["is_listing"], "watched": request["watched"]}
        report = session.run(variables_of(request), limits, **job)
    LAST_SESSION.write_text(json.dumps({k: v for k, v in vars(session).items() if k != "spec"}))
    return report


if __name__ == "__main__":
    os.umask(0o022)
    json.dump(vars(observe(json.load(sys.stdin))), sys.stdout)
