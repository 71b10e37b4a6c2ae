"""Prints what the tests show on one side of a change. A task's lists are found in this way.

The request comes in on standard input, and the report goes out on standard output, both as JSON.
"""

from __future__ import annotations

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

import workspace
from results import Report
from session import SCRATCH, Session
from spec import PRISTINE, TESTS, Spec
from stopwatch import Limits

# Lets the next observation go on with the same tree, and all that was compiled for it.
LAST_SESSION = TESTS / "last-session.json"


def new_session(spec: Spec, side: str) -> Session:
    for folder in ("/tmp", "/var/tmp"):
        workspace.empty(Path(folder))
    submission = workspace.read_submission(PRISTINE, spec)
    if side == "new":
        submission.update(workspace.read_submission(TESTS / "fix", spec))
        for name in spec.deleted_by_fix:
            submission.pop(name, None)
    return Session.on(submission, spec)


def elsewhere() -> dict[str, str]:
    """The variables under which the tests see a later day, and another number of cores."""
    built, copy = TESTS / "elsewhere.so", SCRATCH / "elsewhere.so"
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


def observe(request: dict[str, Any]) -> Report:
    spec = dataclasses.replace(Spec.load(), held_back=request["held_back"])
    if request["keeps_tree"]:
        session = Session(spec, **json.loads(LAST_SESSION.read_bytes()))
    else:
        session = new_session(spec, request["side"])
    limits = Limits(**request["limits"]) if request["limits"] else None
    if request["repeats"]:
        report = repeat(session, limits, request["repeats"])
    else:
        variables = elsewhere() if request["is_elsewhere"] else {}
        variables["PYTHONHASHSEED"] = str(request["seed"])
        job = {"listing": request["is_listing"], "watched": request["watched"]}
        report = session.run(variables, limits, **job)
    LAST_SESSION.write_text(json.dumps({k: v for k, v in vars(session).items() if k != "spec"}))
    return report


if __name__ == "__main__":
    json.dump(vars(observe(json.load(sys.stdin))), sys.stdout)
