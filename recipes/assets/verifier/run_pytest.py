"""Runs pytest as `python -m pytest` would, and sends each result to the parent as a record."""

from __future__ import annotations

import datetime
import os
import sys
import time
from types import FrameType
from typing import Any, Iterator

import pytest
from verifier_link import MAX_MESSAGE_CHARS, Link

LATER_SECONDS = 409 * 86400 + 3600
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
        self.root = os.getcwd()
        self.has_session = False

    def pytest_sessionstart(self) -> None:
        self.has_session = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Canaries go last, after any code that could have tampered with the runner."""
        yield
        items.sort(key=lambda item: self.link.nonce in item.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> None:
        """A canary's traceback would only mislead, and takes longer to render than most tests."""
        if self.link.nonce in item.nodeid:
            vars(item)["repr_failure"] = lambda *_, **__: "a canary, which must fail"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and self.link.nonce not in report.nodeid:
            self.link.cannot_collect(report.nodeid, report.longreprtext[-2000:])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if self.link.nonce not in item.nodeid:
                self.link.send("collected", item.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        expected_to_fail = hasattr(report, "wasxfail")
        if report.skipped:
            self.link.result(report.nodeid, "xfailed" if expected_to_fail else "skipped")
        elif not report.passed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = str(crash.message) if crash else report.longreprtext[-MAX_MESSAGE_CHARS:]
            self.link.result(report.nodeid, "failed" if report.when == "call" else "error", message)
        elif report.when == "call":
            self.link.result(report.nodeid, "xpassed" if expected_to_fail else "passed")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        for name in self.link.modules:
            path = getattr(sys.modules.get(name), "__file__", None)
            if path and not os.path.realpath(path).startswith(self.root + "/"):
                self.link.send("foreign_import", path)
        self.link.finish(int(exitstatus))


def advance_clock() -> None:
    """Moves the date on, to show which test ids are made from it."""
    real_time = time.time

    def later() -> float:
        return real_time() + LATER_SECONDS

    class LaterDate(datetime.date):
        @classmethod
        def today(cls) -> Any:
            return cls.fromtimestamp(later())

    class LaterDatetime(datetime.datetime):
        @classmethod
        def now(cls, tz: datetime.tzinfo | None = None) -> Any:
            return cls.fromtimestamp(later(), tz)

        @classmethod
        def utcnow(cls) -> Any:
            return cls.now()

    gmtime, strftime = time.gmtime, time.strftime
    vars(datetime).update(date=LaterDate, datetime=LaterDatetime)
    vars(time).update(
        time=later,
        gmtime=lambda at=None: gmtime(later() if at is None else at),
        localtime=lambda at=None: gmtime(later() if at is None else at),
        strftime=lambda form, at=None: strftime(form, at or gmtime(later())),
    )


def watch_files(link: Link) -> None:
    """Reports which of the project's files opens each watched one. Python 3.7 cannot tell."""
    root, seen = os.getcwd() + "/", set()
    names, locate = {os.path.basename(path) for path in link.watched}, os.path.realpath

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not isinstance(arguments[0], (str, os.PathLike)):
            return
        if str(arguments[0]).rpartition("/")[2] not in names:
            return
        path = locate(arguments[0])[len(root) :]
        frame: FrameType | None = sys._getframe()
        while frame and not frame.f_code.co_filename.startswith(root):
            frame = frame.f_back
        reader = frame.f_code.co_filename[len(root) :] if frame else ""
        if path in link.watched and reader not in ("", path) and (path, reader) not in seen:
            seen.add((path, reader))
            link.send("read", path, "", reader)

    if link.watched and hasattr(sys, "addaudithook"):
        sys.addaudithook(on_event)


def plant_canaries(link: Link) -> list[str]:
    """Puts them beside a private test, under a name like its own. Returns the targets to run."""
    neighbour = link.options["canaries_beside"]
    if not neighbour:
        return link.targets
    folder, name = os.path.split(neighbour)
    is_suffixed = name.endswith("_test.py")
    name = f"z{link.nonce}_{name}" if is_suffixed else f"{name[:-3]}_{link.nonce}.py"
    path = os.path.join(folder, name)
    with open(path, "w") as file:
        file.write(CANARIES)
    is_covered = not link.targets or any(path.startswith(root + "/") for root in link.targets)
    return link.targets if is_covered else [*link.targets, path]


def main() -> int:
    link = Link()
    options = ["--maxfail=0", "--continue-on-collection-errors", "--color=no"]
    options += ["-o", f"cache_dir={sys.path[0]}/cache"]
    if link.later:
        options.append("--collect-only")
        advance_clock()
    targets = plant_canaries(link)
    # The prefix keeps a file name from being read as an option.
    sys.argv[1:] = [*link.options["arguments"], *options, *(f"./{path}" for path in targets)]
    sys.path[0] = os.getcwd()
    watch_files(link)
    recorder = Recorder(link)
    status = int(pytest.main(plugins=[recorder]))
    if not recorder.has_session:
        # Most often a conftest.py that cannot be imported.
        link.send("no_session")
    return status


if __name__ == "__main__":
    sys.exit(main())
