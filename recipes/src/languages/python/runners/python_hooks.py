"""What the launchers of Python's test runners change in their own process, and report of it."""

from __future__ import annotations

import gc
import os
import random
import sys
import traceback
from types import FrameType, TracebackType
from typing import Any

import doctests
from verifier_blank import Blank
from verifier_link import Link

LUCK_AT_START = random.getstate()
# Held now, because a test may patch it.
exit_at_once = os._exit


def fork_rounds(link: Link) -> None:
    """Returns once for each round of repeated tests, in a process that `end_round` must end."""
    if not link.repeated:
        return
    # What was drawn while the tests were imported would be the same in every fork.
    if random.getstate() != LUCK_AT_START:
        link.rounds = 1
    # A collection in a fork would copy every page of the process.
    gc.freeze()
    for _ in link.each_round():
        child = os.fork()
        if not child:
            link.pid = os.getpid()
            return
        os.waitpid(child, 0)
    link.finish()
    exit_at_once(0)


def end_round(link: Link) -> None:
    if link.repeated:
        exit_at_once(0)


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


def report_lines(link: Link, test: str, trace: TracebackType | None) -> None:
    """Of a deep recursion, the outermost lines are the test's."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace)]
    for path, line in [place for place in places if place[0].startswith(link.workspace)][:4]:
        link.failed_at(test, path, line)


def enter_project(link: Link) -> None:
    """Sets the folder and the import path as `python -m` would, and starts the hooks."""
    os.chdir(link.project_dir)
    sys.path[0] = os.getcwd()
    Blank.link = link
    doctests.use_own_copy(link)
    watch_files(link)
