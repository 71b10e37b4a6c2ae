"""What the launchers of Python's test runners change in their own process, and report of it."""

from __future__ import annotations

import datetime
import os
import sys
import time
from types import FrameType
from typing import Any

from verifier_link import Link

LATER_SECONDS = 409 * 86400 + 3600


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
    root, seen = link.workspace + "/", set()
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


def report_foreign_imports(link: Link) -> None:
    for name in link.modules:
        path = getattr(sys.modules.get(name), "__file__", None)
        if path and not os.path.realpath(path).startswith(link.workspace + "/"):
            link.send("foreign_import", path)


def enter_project(link: Link) -> None:
    """Sets the folder and the import path as `python -m` would, and starts the hooks."""
    os.chdir(link.project_dir)
    sys.path[0] = os.getcwd()
    if link.later:
        advance_clock()
    watch_files(link)
