"""Where things are in the verifier, and what this task expects."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

LOGS = Path("/logs")
PRISTINE = Path("/opt/pristine")
TESTS = Path("/tests")
WORKSPACE = Path("/workspace")


@dataclass(frozen=True)
class Spec:
    format: int
    # What the learner submits, and the files there that are theirs to edit or delete.
    source_roots: list[str]
    source_files: list[str]
    # The folders that Python searches, and the project's top-level modules in them.
    import_roots: list[str]
    modules: list[str]
    test_roots: list[str]
    test_patterns: list[str]
    # Files of the learner's tree that the private tests replace by nothing.
    removed: list[str]
    targets: list[str]
    pytest_args: list[str]
    timeout_sec: int
    fail_to_pass: list[str]
    pass_to_pass: list[str]

    @staticmethod
    def load() -> Spec:
        return Spec(**json.loads((TESTS / "verifier" / "spec.json").read_bytes()))
