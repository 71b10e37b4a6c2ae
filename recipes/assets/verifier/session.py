"""One tree under test, and the launches of its test runner."""

from __future__ import annotations

import json
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Collection

import confine
import results
import workspace
from spec import PRISTINE, TESTS, WORKSPACE, Spec
from stopwatch import Limits, Stopwatch

SCRATCH = Path("/tmp/verifier-run")
BUILT = SCRATCH / "built"
FOLDERS = ("home", "tmp", BUILT.name)
# So many tests may be stopped in one run. Each costs its limit, and a new launch.
MAX_HANGS = 8
# In a log this ends each canary's name, so that nobody takes one for a real failure.
CANARY_MARK = b"_PLANTED_TO_FAIL"
# While a task is made nobody cheats, and another name for each canary would defeat a kept build.
STEADY_NONCE = "5d0c9e41b7a3f268"
LOW_DISK_BYTES = 16 * 1024 * 1024
LOW_DISK_BYTES_AFTER_A_COMPLAINT = 2 * 1024 * 1024 * 1024


def has_filled_disk(report: results.Report, free: int) -> bool:
    """A compiler deletes what it half wrote, so the disk may have some room again by now."""
    texts = [report.output, *report.messages.values(), *report.collection_errors.values()]
    has_complained = any("No space left on device" in text for text in texts)
    return free < (LOW_DISK_BYTES_AFTER_A_COMPLAINT if has_complained else LOW_DISK_BYTES)


def remove_planted_modules(folder: Path) -> None:
    """The tests can write beside the launcher, which would import what an earlier launch left."""
    for path in folder.iterdir():
        if path.suffix in (".py", ".pyc", ".so") or (path.is_dir() and path.name not in FOLDERS):
            workspace.remove(path)


@dataclass
class Session:
    spec: Spec
    # The submitted files that were used, and the added ones that were left out.
    placed: list[str]
    ignored: list[str]
    needs_rebuild: bool
    # In the names of the canaries, so that a submission cannot bring its own.
    nonce: str
    read_only: list[str] = field(default_factory=list)
    has_launched: bool = False
    hides_pristine: bool = False

    @staticmethod
    def on(
        submission: dict[str, workspace.Submitted],
        spec: Spec,
        texts: dict[str, bytes] | None = None,
    ) -> Session:
        """`texts` take the place of the tests' files."""
        workspace.remove(SCRATCH)
        for folder in FOLDERS:
            (SCRATCH / folder).mkdir(parents=True)
        session = Session(spec, [], [], False, STEADY_NONCE if spec.kept else os.urandom(8).hex())
        session.lay_out(submission, texts or {})
        edited = workspace.edited(submission, session.placed, spec)
        endings = tuple(spec.rebuild["endings"]) if spec.rebuild else ()
        session.needs_rebuild = bool(endings) and any(name.endswith(endings) for name in edited)
        return session

    def lay_out(self, submission: dict[str, workspace.Submitted], texts: dict[str, bytes]) -> None:
        self.placed, self.ignored = workspace.build(submission, self.spec)
        for name, text in texts.items():
            workspace.make_room(name).write_bytes(text)
        self.read_only = workspace.read_only(self.placed, self.spec)
        confine.hand_over([WORKSPACE, SCRATCH], self.bounds())

    def bounds(self) -> confine.Bounds:
        closed = (*confine.CLOSED, PRISTINE) if self.hides_pristine else confine.CLOSED
        return confine.Bounds(closed, tuple(WORKSPACE / name for name in self.read_only))

    def environment(self, variables: dict[str, str]) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(SCRATCH / "home"),
            "TMPDIR": str(SCRATCH / "tmp"),
            "LANG": "C.UTF-8",
            **self.spec.test_env,
            "PYTHONHASHSEED": "0",
            "VERIFIER_JOB": str(SCRATCH / "job.json"),
            **variables,
        }

    def run(
        self,
        variables: dict[str, str],
        limits: Limits | None,
        decisive: Collection[str] = (),
        **job: Any,
    ) -> results.Report:
        """Goes on after a test that hangs, unless that is one of the `decisive`."""
        environment = self.environment(variables)
        report = self.rebuild(environment) or self.launches(environment, limits, decisive, job)
        if report.messages or report.collection_errors or report.ending != "finished":
            free = min(shutil.disk_usage(folder).free for folder in (WORKSPACE, SCRATCH.parent))
            report.full_disk = has_filled_disk(report, free)
        return report

    def rebuild(self, environment: dict[str, str]) -> results.Report | None:
        """Compiles the submission, confined like the tests. Gives a report only if that fails."""
        if not self.spec.rebuild or not self.needs_rebuild:
            return None
        self.needs_rebuild = False
        command, watch = self.spec.rebuild["command"], Stopwatch(self.spec.rebuild["timeout_sec"])
        run = confine.run([command], environment, self.bounds(), watch.is_up)
        if run.status == 0:
            return None
        output = run.output.decode(errors="replace") + "\nthe source does not build"
        return results.Report(output, "timed_out" if run.timed_out else "aborted")

    def launches(
        self,
        environment: dict[str, str],
        limits: Limits | None,
        decisive: Collection[str],
        job: dict[str, Any],
    ) -> results.Report:
        report, seconds_left = results.Report(""), float(self.spec.timeout_sec)
        while True:
            watch = Stopwatch(seconds_left, self.spec.compile_sec, limits, bool(report.hung))
            run = self.launch(environment, watch, {**job, "done": list(report.outcomes)})
            output = run.output.replace(self.nonce.encode(), CANARY_MARK)
            report.read(run._replace(output=output), is_listing=job.get("listing", False))
            if not report.has_launched:
                raise confine.TroubleError(f"the launcher did not start: {report.output[-500:]}")
            report.seconds.update(watch.slow_tests())
            for test in watch.hung:
                report.add(test, "error", "it did not end within its limit, and was stopped")
            report.hung += watch.hung
            seconds_left = watch.seconds_left()
            is_over = "rounds" in job or any(test in decisive for test in watch.hung)
            if not watch.hung or is_over or len(report.hung) > MAX_HANGS:
                return report

    def launch(
        self, environment: dict[str, str], watch: Stopwatch, more: dict[str, Any]
    ) -> confine.Run:
        spec = self.spec
        job = {
            "targets": spec.targets,
            "submitted": self.placed,
            "modules": spec.modules,
            "project_dir": spec.project_dir,
            "pristine": str(SCRATCH / "nothing" if self.hides_pristine else PRISTINE),
            "built": str(BUILT),
            "kept": spec.kept,
            "options": spec.options,
            "case_pattern": spec.case_pattern,
            "nonce": self.nonce,
            "is_first": not self.has_launched,
            **more,
        }
        self.has_launched = True
        remove_planted_modules(SCRATCH)
        files = {name: (TESTS / "verifier" / name).read_bytes() for name in spec.scripts}
        for name, content in {**files, "job.json": json.dumps(job).encode()}.items():
            # An earlier launch may have left a link here.
            workspace.remove(SCRATCH / name)
            (SCRATCH / name).write_bytes(content)
            (SCRATCH / name).chmod(0o644)
        command = [sys.executable, "-s", str(SCRATCH / spec.launcher)]
        command[:0] = [spec.services] if spec.services else []
        return confine.run(command, environment, self.bounds(), watch.is_up)
