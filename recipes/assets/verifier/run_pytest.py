"""Runs pytest as `python -m pytest` would, and sends each result to the parent as a record."""

from __future__ import annotations

import datetime
import os
import sys
import time
from typing import Any

import pytest
from verifier_link import MAX_MESSAGE_CHARS, Link

LATER_SECONDS = 409 * 86400 + 3600


class Recorder:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.root = os.getcwd()
        self.has_session = False

    def pytest_sessionstart(self) -> None:
        self.has_session = True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.link.cannot_collect(report.nodeid, report.longreprtext[-2000:])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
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


def main() -> int:
    link = Link()
    options = ["--maxfail=0", "--continue-on-collection-errors", "--color=no"]
    options += ["-o", f"cache_dir={sys.path[0]}/cache"]
    if link.later:
        options.append("--collect-only")
        advance_clock()
    # The prefix keeps a file name from being read as an option.
    sys.argv[1:] = [*link.options["arguments"], *options, *(f"./{path}" for path in link.targets)]
    sys.path[0] = os.getcwd()
    recorder = Recorder(link)
    status = int(pytest.main(plugins=[recorder]))
    if not recorder.has_session:
        # Most often a conftest.py that cannot be imported.
        link.send("no_session")
    return status


if __name__ == "__main__":
    sys.exit(main())
