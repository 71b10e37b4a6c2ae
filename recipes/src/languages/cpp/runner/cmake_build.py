"""Brings the install's build up to date with the workspace. Only what has changed is compiled."""

from __future__ import annotations

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any, Iterable

from verifier_link import Link

HERE, BUILD = Path(__file__).parent, Path("/tmp/task-build")
COMPILED = (".c", ".cc", ".cpp", ".cxx")
# CMake gives many other characters a meaning, even in quotes.
PLAIN = re.compile(r"[\w ./+-]+")


class BrokenError(Exception):
    """The project cannot be configured."""


def text_of(path: str) -> str:
    return Path(path).read_text(errors="replace") if os.path.isfile(path) else ""


def shared_folders(one: str, other: str) -> int:
    return len(Path(os.path.commonpath([one, other])).parts)


class Build:
    def __init__(self, link: Link) -> None:
        self.link, self.faults = link, Path(os.environ["TMPDIR"], "faults")
        self.faults.mkdir(exist_ok=True)
        # A moved clock would be wrong for the times of files.
        self.variables = {name: own for name, own in os.environ.items() if name != "LD_PRELOAD"}
        Path(link.built, "build").mkdir(exist_ok=True)
        if BUILD.is_symlink():
            BUILD.unlink()
        BUILD.symlink_to(Path(link.built, "build"))
        self.stand_in_for_missing_files()
        self.added = self.added_files()
        self.targets = self.configured()
        self.take_in_added_files()

    def run(self, *command: str) -> tuple[bool, str]:
        ran = subprocess.run(
            command, env=self.variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return ran.returncode == 0, ran.stdout.decode(errors="replace")

    def stand_in_for_missing_files(self) -> None:
        """The build names the reference's files, which a submission need not have."""
        for path in map(Path, self.link.options["source"]):
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()

    def added_files(self) -> list[str]:
        """Those that are neither a program of their own nor a part of another file."""
        new = set(self.link.submitted).difference(self.link.options["source"])
        new = {
            own
            for own in new
            if own.endswith(COMPILED) and not re.search(r"\bmain\s*\(", text_of(own))
        }
        texts = "".join(map(text_of, self.link.submitted)) if new else ""
        return sorted(own for own in new if f'{os.path.basename(own)}"' not in texts)

    def configured(self) -> list[dict[str, Any]]:
        """`task_cmake.py` describes the targets."""
        has_worked, output = self.run("task-cmake", "configure")
        if not has_worked:
            raise BrokenError(output[-6000:])
        targets: list[dict[str, Any]] = json.loads((BUILD / "task-targets.json").read_bytes())
        return targets

    def take_in_added_files(self) -> None:
        """Each goes into every target that has one of the nearest source files."""
        source, lines = set(self.link.options["source"]), []
        listed = {path for target in self.targets for path in target["sources"]}
        for path in (own for own in self.added if own not in listed and PLAIN.fullmatch(own)):
            nearest = max(
                sorted(listed & source), key=lambda own: shared_folders(own, path), default=""
            )
            holders = (own["name"] for own in self.targets if nearest in own["sources"])
            lines += [
                f"target_sources({name} PRIVATE [[{os.path.abspath(path)}]])\n" for name in holders
            ]
        if lines:
            (BUILD / "task-added.cmake").write_text("".join(lines))
            self.targets = self.configured()

    def make(self, names: list[str], after: dict[str, str]) -> dict[str, str]:
        """Gives the errors of each target that was not built. `after` is added to some files."""
        job = {
            "tests": [os.path.abspath(own) for own in self.link.options["tests"]],
            "added": [os.path.abspath(own) for own in self.added],
            "after": {os.path.abspath(path): text for path, text in after.items()},
            "faults": str(self.faults),
            "objects": self.link.kept,
        }
        (HERE / "compiling.json").write_text(json.dumps(job))
        self.variables["TASK_COMPILING"] = str(HERE / "compiling.py")
        has_built, output = self.run("task-cmake", "make", *names) if names else (True, "")
        print(output[-20000:], end="", flush=True)
        # An old program may still lie there. No file that failed is compiled a second time.
        each = {name: self.run("task-cmake", "make", name) for name in names if not has_built}
        errors = "".join(printed for _, printed in self.errors_in(self.link.options["source"]))
        errors = errors or "".join(printed for _, printed in self.all_errors())
        return {name: errors + own[-3000:] for name, (is_fine, own) in each.items() if not is_fine}

    def all_errors(self) -> list[tuple[str, str]]:
        faults = (json.loads(path.read_bytes()) for path in sorted(self.faults.glob("*.json")))
        return [(os.path.relpath(source), printed) for source, printed in faults]

    def errors_in(self, files: Iterable[str]) -> list[tuple[str, str]]:
        wanted = set(files)
        return [own for own in self.all_errors() if own[0] in wanted]
