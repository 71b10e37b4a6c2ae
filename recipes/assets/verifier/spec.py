"""Where things are in the verifier, and what this task expects."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LOGS = Path("/logs")
PRISTINE = Path("/opt/pristine")
TESTS = Path("/tests")
WORKSPACE = Path("/workspace")


@dataclass(frozen=True)
class Spec:
    format: int
    language: str
    # What the learner submits, and the files there that are theirs to edit or delete.
    source_roots: list[str]
    source_files: list[str]
    # The folders that Python searches, and the project's top-level modules in them.
    import_roots: list[str]
    modules: list[str]
    test_roots: list[str]
    test_patterns: list[str]
    # Patterns for names through which a test runner would run or believe something unasked.
    hooks: list[str]
    # Files of the learner's tree that the private tests replace by nothing.
    removed: list[str]
    # The reference deletes these. A submission may keep them.
    deleted_by_fix: list[str]
    # The script that runs the tests, and what it is told. No targets means all tests.
    launcher: str
    scripts: list[str]
    options: dict[str, Any] | None
    targets: list[str]
    timeout_sec: int
    fail_to_pass: list[str]
    pass_to_pass: list[str]
    # Tests that the launcher plants, and that must be seen to fail.
    canaries: list[str]
    # Files and folders whose role is not the one that their path suggests.
    roles: dict[str, str] = field(default_factory=dict)
    # What the project's build makes, though git holds it.
    generated: list[str] = field(default_factory=list)
    # It matches where a case begins, after the id of its test.
    case_pattern: str = r"\W"
    # A `command` that must run first if a file with one of its `endings` was edited.
    rebuild: dict[str, Any] | None = None
    # Each test's own time, as `stopwatch.Limits`, and the tests that run out of it untouched.
    limits: dict[str, Any] | None = None
    hanging: list[str] = field(default_factory=list)
    # The `cases` of each test that the source may supply, of which so many are `spare`.
    tables: list[dict[str, Any]] = field(default_factory=list)
    # The units that fail outside their tests even on the reference.
    excused: list[str] = field(default_factory=list)
    # Where the tests run, and with which variables. Paths and ids are still from the top.
    project_dir: str = "."
    test_env: dict[str, str] = field(default_factory=dict)
    # The program that starts the tests' servers, and then the launcher. Each launch has new ones.
    services: str = ""
    # How long the launcher may compile, before the tests' own time starts.
    compile_sec: int = 0
    # "strict", or "partial" for the share of the fail-to-pass tests that pass.
    reward: str = "strict"
    # The tests that are run again once a submission has passed. `decoys.py` describes the fields.
    decoys: dict[str, Any] | None = None
    # The private tests' data, and how the names end of the tests that the launcher must edit.
    test_data: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    # Paths for which the learner's version is used, and not the private one. A task has none.
    held_back: list[str] = field(default_factory=list)
    # A folder in which a launcher may keep what it compiles, for later runs. A task has none.
    kept: str = ""

    @staticmethod
    def load() -> Spec:
        return Spec(**json.loads((TESTS / "verifier" / "spec.json").read_bytes()))
