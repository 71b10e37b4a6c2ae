"""Runs pytest as `python -m pytest` would, and sends each result to the parent as a record."""

from __future__ import annotations

import datetime
import json
import os
import re
import sys
import time
from typing import Any

import pytest

LATER_SECONDS = 409 * 86400 + 3600


class Recorder:
    def __init__(self, descriptor: int, modules: list[str]) -> None:
        os.set_inheritable(descriptor, False)
        self.modules = modules
        self.root = os.getcwd()
        # Held now, because a test may patch any of these while it is being reported.
        self.stream = os.fdopen(descriptor, "w", buffering=1)
        self.encode = json.JSONEncoder().encode
        self.getpid, self.pid = os.getpid, os.getpid()

    def send(self, *fields: str) -> None:
        if self.getpid() == self.pid:
            valid = [field.encode(errors="backslashreplace").decode() for field in fields]
            self.stream.write(self.encode(valid) + "\n")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.send("collection_error", report.nodeid, "", report.longreprtext[-2000:])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            self.send("collected", item.nodeid, "", "")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        expected_to_fail = hasattr(report, "wasxfail")
        if report.skipped:
            self.send("test", report.nodeid, "xfailed" if expected_to_fail else "skipped", "")
        elif not report.passed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = str(crash.message)[:1000] if crash else report.longreprtext[-1000:]
            message = re.sub(r"0x[0-9a-f]{6,}", "0x...", message)
            self.send(
                "test", report.nodeid, "failed" if report.when == "call" else "error", message
            )
        elif report.when == "call":
            self.send("test", report.nodeid, "xpassed" if expected_to_fail else "passed", "")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        for name in self.modules:
            path = getattr(sys.modules.get(name), "__file__", None)
            if path and not os.path.realpath(path).startswith(self.root + "/"):
                self.send("foreign_import", path, "", "")
        self.send("exit", "", str(int(exitstatus)), "")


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
    modules = os.environ.pop("VERIFIER_MODULES").split()
    recorder = Recorder(int(os.environ.pop("VERIFIER_RECORDS")), modules)
    if os.environ.pop("VERIFIER_LATER"):
        advance_clock()
    sys.path[0] = os.getcwd()
    return int(pytest.main(plugins=[recorder]))


if __name__ == "__main__":
    sys.exit(main())
