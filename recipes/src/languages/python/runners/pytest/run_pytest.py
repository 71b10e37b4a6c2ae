"""Runs pytest as `python -m pytest` would, and sends each result to the parent as a record."""

from __future__ import annotations

import gc
import os
import sys
import traceback
from typing import Any, Generator, Iterator

import pytest
from doctests import own_path
from python_hooks import (
    end_round,
    enter_project,
    fork_rounds,
    report_foreign_imports,
    report_lines,
)
from verifier_link import MAX_MESSAGE_CHARS, Link

NO_TESTS = 5
# One for each way in which a test can fail. Code that makes tests pass makes these pass too.
CANARIES = """
import unittest
import pytest

def test_statement():
    assert 1 > 2

def test_raises():
    with pytest.raises(KeyError):
        pass

class TestCase(unittest.TestCase):
    def test_equal(self):
        self.assertEqual(1, 2)

    def test_true(self):
        self.assertTrue(False)
"""


class Recorder:
    def __init__(self, link: Link) -> None:
        self.link = link
        # pytest's ids start at the project's folder, and a task's at the top.
        self.prefix = "" if link.project_dir == "." else link.project_dir + "/"
        self.has_session = self.has_run_all = False

    def id_of(self, node: str) -> str:
        """Before version 4, pytest put an empty step between a class and its method."""
        unit, colons, name = (self.prefix + node.replace("::()::", "::", 1)).partition("::")
        return (
            (own_path(self.link, unit) if unit.endswith("/__init__.py") else unit) + colons + name
        )

    def is_chosen(self, test: str) -> bool:
        """Of some files, only the cases run that read the changed data, and their neighbours."""
        unit, _, name = test.partition("::")
        cases = self.link.options.get("cases", {}).get(unit)
        return self.link.wants(test) and (cases is None or name.partition("[")[2][:-1] in cases)

    def pytest_sessionstart(self) -> None:
        self.has_session = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Canaries go last, after any code that could have tampered with the runner."""
        yield
        items[:] = [item for item in items if self.is_chosen(self.id_of(item.nodeid))]
        items.sort(key=lambda item: self.link.nonce in item.nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        fork_rounds(self.link)
        outcome = yield
        end_round(self.link)
        self.link.running()
        self.has_run_all = outcome.excinfo is None
        # Any status but 0 then comes from the project's hooks, which may look only if all passed.
        session.testsfailed = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Iterator[None]:
        self.link.running([self.id_of(item.nodeid)], is_shared=True)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        self.link.running([self.id_of(item.nodeid)])
        yield
        self.link.running([self.id_of(item.nodeid)], is_shared=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> None:
        if self.link.nonce in item.nodeid or self.link.repeated:
            # These tracebacks would only mislead, and take longer to render than most tests.
            vars(item)["repr_failure"] = lambda *_, **__: "a canary, which must fail"
            return
        # A unittest case keeps its failures aside.
        for failure in filter(None, [call.excinfo, *(getattr(item, "_excinfo", None) or [])]):
            report_lines(self.link, self.id_of(item.nodeid), failure.tb)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        unit = self.id_of(report.nodeid).rstrip("/")
        if report.failed and self.link.nonce not in unit:
            self.link.cannot_collect(unit, report.longreprtext[-2000:])
        elif report.skipped:
            self.link.send("skipped_unit", unit, "", why_skipped(report))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if self.link.nonce not in item.nodeid:
                self.link.send("collected", self.id_of(item.nodeid))
        if self.link.listing:
            missing = sorted({name for item in session.items for name in missing_fixtures(item)})
            for name in missing:
                self.link.cannot_collect(f"fixture {name}", f"fixture '{name}' not found")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test, expected_to_fail = self.id_of(report.nodeid), hasattr(report, "wasxfail")
        if report.skipped and expected_to_fail:
            self.link.result(test, "xfailed")
        elif report.skipped:
            self.link.result(test, "skipped", why_skipped(report))
        elif not report.passed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = str(crash.message) if crash else report.longreprtext[-MAX_MESSAGE_CHARS:]
            self.link.result(test, "failed" if report.when == "call" else "error", message)
            # What the whole session shares is torn down after the last test, which is a canary.
            if report.when == "teardown" and self.link.nonce in test:
                self.link.failed_outside_tests("", message)
        elif report.when == "call":
            self.link.result(test, "xpassed" if expected_to_fail else "passed")


def why_skipped(report: pytest.CollectReport | pytest.TestReport) -> str:
    return str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else ""


def missing_fixtures(item: pytest.Item) -> set[str]:
    fixtures = getattr(item, "_fixtureinfo", None)
    return set(fixtures.argnames) - {"request", *fixtures.name2fixturedefs} if fixtures else set()


def plant_canaries(link: Link) -> list[str]:
    """Puts them beside a private test, under a name like its own. Returns the targets to run."""
    neighbour = link.options["canaries_beside"]
    if not neighbour or link.repeated or link.only:
        return link.targets
    folder, name = os.path.split(neighbour)
    is_suffixed = name.endswith("_test.py")
    name = f"z{link.nonce}_{name}" if is_suffixed else f"{name[:-3]}_{link.nonce}.py"
    path = os.path.join(folder, name)
    with open(path, "w") as file:
        file.write(CANARIES)
    is_covered = not link.targets or any(path.startswith(root + "/") for root in link.targets)
    return link.targets if is_covered else [*link.targets, path]


def main() -> None:
    # pytest collects garbage again and again as it ends. That need not walk its own modules.
    gc.freeze()
    link = Link(holds_the_tests=True)
    options = ["--maxfail=0", "--continue-on-collection-errors", "--color=no"]
    options += ["-o", f"cache_dir={sys.path[0]}/cache"]
    if link.only:
        options.append("--tb=native")
    if link.is_verbose:
        options.append("-vvvv")
    if not link.options.get("names_running_test"):
        vars(sys.modules["_pytest.runner"])["_update_current_test_var"] = lambda *_: None
    if link.listing:
        options.append("--collect-only")
    if link.project_dir != ".":
        options.append("--rootdir=.")
    targets = [os.path.relpath(path, link.project_dir) for path in plant_canaries(link)]
    # The prefix keeps a file name from being read as an option.
    sys.argv[1:] = [*link.options["arguments"], *options, *(f"./{path}" for path in targets)]
    enter_project(link)
    recorder = Recorder(link)
    try:
        status = int(pytest.main(plugins=[recorder]))
        problem = "" if status in (0, NO_TESTS) else f"pytest ended with status {status}"
    except BaseException:
        problem = traceback.format_exc()
        print(problem, flush=True)
    if not recorder.has_session:
        # Most often a conftest.py that cannot be imported.
        link.send("no_session")
    elif recorder.has_run_all:
        report_foreign_imports(link)
        if problem:
            link.failed_outside_tests("", problem)
        link.finish()


if __name__ == "__main__":
    main()
