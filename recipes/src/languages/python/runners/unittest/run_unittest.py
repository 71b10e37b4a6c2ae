"""Runs unittest, or a project's own command that ends in it, and sends each result to the parent.

Every such runner hands its suite to `TextTestRunner.run`, and reports through `TestResult`.
"""

from __future__ import annotations

import doctest
import importlib
import os
import runpy
import sys
import traceback
import unittest
from pathlib import Path
from typing import Any, Iterator

import plain_functions
from doctests import own_path
from python_hooks import (
    end_round,
    enter_project,
    fork_rounds,
    report_foreign_imports,
    report_lines,
)
from verifier_link import Link

OUTCOMES = {
    "addSuccess": "passed",
    "addUnexpectedSuccess": "xpassed",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
    "addFailure": "failed",
    "addError": "failed",
}


class Canaries(unittest.TestCase):
    """Code that makes tests pass makes these pass too."""

    def test_equal(self) -> None:
        self.assertEqual(1, 2)

    def test_true(self) -> None:
        self.assertTrue(False)

    def test_raises(self) -> None:
        self.assertRaises(KeyError, int)


def flattened(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.BaseTestSuite):
        for part in suite:
            yield from flattened(part)
    else:
        yield suite


def dotted(path: Path) -> tuple[Path, str]:
    """The folder to import a file or a package from, and its name there."""
    top = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    return top, ".".join(path.relative_to(top).with_suffix("").parts)


class Recorder:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.has_session = False
        self.is_running = False
        # By the object's identity: a test may run tests of its own, which do not count.
        self.ids: dict[int, str] = {}
        self.unreported: set[str] = set()
        self.outside_tests = ""

    def unit(self, path: object) -> str:
        return os.path.relpath(str(path), self.link.workspace)

    def id_of(self, test: Any) -> str:
        if isinstance(test, Canaries):
            return f"canary{self.link.nonce}::{test._testMethodName}"
        if isinstance(test, doctest.DocTestCase):
            path = own_path(self.link, self.unit(vars(test)["_dt_test"].filename))
            return f"{path}::{test.id()}"
        path = getattr(sys.modules.get(type(test).__module__), "__file__", "")
        return f"{self.unit(path)}::{type(test).__name__}::{test.id().rpartition('.')[2]}"

    def is_chosen(self, name: str) -> bool:
        places = [target + end for target in self.link.targets for end in ("/", "::")]
        return not places or (name + "::").startswith(tuple(places))

    def report_failed_import(self, test: Any) -> None:
        places = (Path(root, *test._testMethodName.split(".")) for root in sys.path)
        paths = (path for place in places for path in (place.with_suffix(".py"), place))
        unit = next((self.unit(path) for path in paths if path.exists()), "")
        holds_target = any(target.startswith(unit) for target in self.link.targets)
        if holds_target or self.is_chosen(unit):
            self.link.cannot_collect(unit, str(test._exception)[-2000:])

    def record(self, test: Any, outcome: str, detail: Any = "") -> None:
        name = self.ids.get(id(getattr(test, "test_case", test)))
        if isinstance(detail, tuple):
            report_lines(self.link, name or "", detail[2])
            detail = "".join(traceback.format_exception_only(*detail[:2]))
        message = f"Skipped: {detail}" if outcome == "skipped" else str(detail)
        if name:
            self.unreported.discard(name)
            self.link.result(name, outcome, message)
        elif outcome == "failed":
            self.outside_tests = message
            # This is how unittest reports the set-up or the teardown of a class or a module.
            if type(test).__name__ == "_ErrorHolder":
                self.link.failed_outside_tests(str(test), message)

    def note_start(self, test: Any) -> None:
        if id(test) in self.ids:
            self.link.running([self.ids[id(test)]])

    def note_end(self, test: Any) -> None:
        if id(test) in self.ids:
            self.link.running()

    def listen(self) -> None:
        def wrap(method: str, record: Any) -> None:
            original = getattr(unittest.TestResult, method)

            def wrapper(result: Any, *arguments: Any) -> Any:
                record(*arguments)
                return original(result, *arguments)

            setattr(unittest.TestResult, method, wrapper)

        for method, outcome in OUTCOMES.items():
            wrap(method, lambda test, *why, as_=outcome: self.record(test, as_, *why))
        wrap("addSubTest", lambda test, _, why: self.record(test, "failed", why) if why else None)
        wrap("startTest", self.note_start)
        wrap("stopTest", self.note_end)
        run = unittest.TextTestRunner.run

        def run_chosen(runner: Any, suite: Any) -> Any:
            if self.is_running:
                return run(runner, suite)
            self.has_session = self.is_running = True
            runner.failfast = False
            chosen = self.choose(suite)
            fork_rounds(self.link)
            result = run(runner, chosen)
            # Their class or their module could not be set up.
            for name in sorted(self.unreported):
                self.link.result(
                    name, "error" if self.outside_tests else "skipped", self.outside_tests
                )
            end_round(self.link)
            self.is_running = False
            # Any status but 0 then comes from the project's own runner.
            for failed in (result.failures, result.errors, result.unexpectedSuccesses):
                failed.clear()
            return result

        setattr(unittest.TextTestRunner, "run", run_chosen)  # noqa: B010

    def choose(self, suite: Any) -> unittest.TestSuite:
        self.tests = []
        for test in flattened(suite):
            if type(test).__name__ == "_FailedTest":
                self.report_failed_import(test)
            elif self.is_chosen(self.id_of(test)) and self.link.wants(self.id_of(test)):
                self.link.send("collected", self.id_of(test))
                self.tests.append(test)
        self.tests += list(unittest.defaultTestLoader.loadTestsFromTestCase(Canaries))
        if self.link.listing:
            self.tests = []
        self.ids = {id(test): self.id_of(test) for test in self.tests}
        self.unreported = set(self.ids.values())
        return unittest.TestSuite(self.tests)


def target_paths(link: Link) -> list[Path]:
    return [Path(link.workspace, target.partition("::")[0]) for target in link.targets]


def discover(recorder: Recorder) -> None:
    suite = unittest.TestSuite()
    for place in target_paths(recorder.link) or [Path.cwd()]:
        names = ["test*.py", *recorder.link.options.get("names", [])]
        found = {path for name in names for path in place.rglob(name)}
        for path in sorted(found) if place.is_dir() else [place]:
            top, name = dotted(path)
            if str(top) not in sys.path:
                sys.path.insert(0, str(top))
            try:
                module = importlib.import_module(name)
                suite.addTest(unittest.defaultTestLoader.loadTestsFromModule(module))
            except unittest.SkipTest as why:
                recorder.link.send("skipped_unit", recorder.unit(path), "", f"Skipped: {why}")
            except Exception:
                recorder.link.cannot_collect(recorder.unit(path), traceback.format_exc()[-2000:])
    unittest.TextTestRunner().run(suite)


def run_command(link: Link, command: list[str]) -> None:
    if command[0] == "-m":
        sys.argv[:] = command[1:]
        runpy.run_module(command[1], run_name="__main__", alter_sys=True)
        return
    script = Path(command[0]).resolve()
    # Loading every test of a large suite takes long. Django's name for a choice shows support.
    files = [path for path in target_paths(link) if path.is_file()]
    has_labels = b"test_labels" in script.read_bytes() and len(files) == len(link.targets)
    sys.argv[:] = [*command, *(dotted(path)[1] for path in files if has_labels)]
    sys.path[0] = str(script.parent)
    runpy.run_path(str(script), run_name="__main__")


def main() -> None:
    link = Link(holds_the_tests=True)
    os.environ["DJANGO_TEST_PROCESSES"] = "1"
    enter_project(link)
    recorder = Recorder(link)
    recorder.listen()
    calls = plain_functions.watch(link) if link.options["command"] else []
    problem = ""
    try:
        if link.options["command"]:
            run_command(link, link.options["command"])
        else:
            discover(recorder)
    except SystemExit as stop:
        problem = f"the runner ended with {stop.code}" if stop.code else ""
    except Exception:
        problem = traceback.format_exc()
    print(problem, flush=True)
    if recorder.has_session and problem:
        link.failed_outside_tests("", problem)
    if link.repeated and calls:
        link.send("round")
    for test, outcome, message in calls if not recorder.has_session else []:
        if recorder.is_chosen(test):
            link.send("collected", test)
            link.result(test, outcome, message)
    if not recorder.has_session and not calls:
        link.send("no_session")
    elif not recorder.is_running:
        report_foreign_imports(link)
        link.finish()


if __name__ == "__main__":
    main()
