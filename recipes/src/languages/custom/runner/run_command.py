"""Runs the project's own command for its tests, and sends what its report says to the parent."""

from __future__ import annotations

import collections
import glob
import os
import subprocess
import tempfile
from pathlib import Path

import reports
from verifier_link import Link


def report_files(link: Link) -> list[Path]:
    pattern = link.options["report"]
    found = (
        glob.glob(os.path.join(glob.escape(link.project_dir), pattern), recursive=True)
        if pattern
        else []
    )
    return sorted(path for path in map(Path, found) if not path.is_dir())


def results(link: Link) -> tuple[int, list[reports.Result]]:
    """Gives the command's status too. A report that lay there before says nothing of this run."""
    for path in report_files(link):
        path.unlink()
    # Not a pipe, which a process that the tests leave behind would hold open.
    with tempfile.TemporaryFile() as output:
        command = ["sh", "-c", link.options["command"]]
        status = subprocess.call(command, cwd=link.project_dir, stdout=output)
        output.seek(0)
        printed = output.read()
    print(printed.decode(errors="replace"), end="", flush=True)
    if not link.options["report"]:
        return status, reports.read(printed, "tests")
    if not report_files(link):
        raise reports.CutOffError(f"no file matches {link.options['report']}")
    each = (reports.read(path.read_bytes(), path.stem) for path in report_files(link))
    return status, [own for found in each for own in found]


def main() -> None:
    link = Link()
    for _ in link.each_round():
        try:
            status, found = results(link)
        except reports.CutOffError as why:
            print(f"the tests left no whole report: {why}", flush=True)
            return
        if status and all(own.outcome != "failed" for own in found):
            link.failed_outside_tests(
                "", f"no test failed, but the command ended with status {status}"
            )
        counts: dict[str, int] = collections.Counter()
        for unit, name, outcome, message in found:
            test = f"{unit.replace('::', '.')}::{name}".replace(link.workspace + "/", "")
            counts[test] += 1
            test += f"[{counts[test]}]" if counts[test] > 1 else ""
            if link.wants(test):
                link.result(test, outcome, message)
    link.finish()


if __name__ == "__main__":
    main()
