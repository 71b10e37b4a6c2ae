"""Builds a project's tests, runs each in a process of its own, and reports it to the parent."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator, NamedTuple
from xml.etree import ElementTree

import frameworks
from cmake_build import BUILD, BrokenError, Build, text_of
from frameworks import Case, Result
from verifier_link import Link, is_within

PLACE = re.compile(r"(/workspace/[^\s:]+):(\d+)")


class Program(NamedTuple):
    """One that a framework's tests are compiled into."""

    command: list[str]
    folder: str
    variables: dict[str, str]
    framework: int
    written: frameworks.Written
    hidden: list[str]
    # Files that did not compile. A test that claims to be one of theirs is the submission's own.
    silenced: list[str]


def run(command: list[str], folder: str, variables: dict[str, str]) -> tuple[int, str, str]:
    """A test may leave a process behind, which would hold a pipe open."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command,
            cwd=folder,
            env={**variables, **os.environ},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        ) as process:
            status = process.wait()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        printed, complained = (
            os.pread(own.fileno(), 1 << 24, 0).decode(errors="replace") for own in (output, errors)
        )
    return status, printed, complained


def entries() -> list[dict[str, Any]]:
    """CTest's tests whose programs exist."""
    _, listing, _ = run(["ctest", "--show-only=json-v1"], str(BUILD), {})
    found = json.loads(listing[listing.index("{") :])["tests"] if "{" in listing else []
    for own in found:
        own.update({setting["name"]: setting["value"] for setting in own.get("properties", [])})
    found = [own for own in found if own.get("command") and not own.get("DISABLED")]
    for own in found:
        # A program that is given by its bare name is found through the link.
        own["command"][0] = own["command"][0].replace(str(BUILD.resolve()), str(BUILD), 1)
    return found


class Builder:
    def __init__(self, link: Link) -> None:
        self.link, self.build = link, Build(link)
        tests = set(link.options["tests"])
        programs = (own for own in self.build.targets if own["type"] == "EXECUTABLE")
        self.all = [
            {**own, "tests": [one for one in own["sources"] if one in tests]} for own in programs
        ]
        # The last part of a model's file names the one that it goes after.
        self.more = {own: sorted(glob.glob(f"{glob.escape(own)}.stated*.cc")) for own in tests}
        self.targets = [re.sub(r"\.stated\d+\.cc$", "", own) for own in link.targets] or ["."]
        self.canaries: dict[str, str] = {}

    def after(self, files: set[str]) -> dict[str, str]:
        texts = {
            own: "".join(f'#include "{os.path.abspath(one)}"\n' for one in self.more[own])
            for own in files
        }
        for number, file in enumerate(self.link.options["changed"]):
            name = f"Canary{number}x{self.link.nonce}"
            text = frameworks.canary(text_of(file), name) if file in files else ""
            if text and self.link.step != "build":
                texts[file] += text
                self.canaries[file] = text
        return {file: text for file, text in texts.items() if text}

    def program(
        self, target: dict[str, Any], known: list[dict[str, Any]], silenced: list[str]
    ) -> Program | None:
        content, hidden = Path(target["program"]).read_bytes(), []
        written: frameworks.Written = {}
        for file in target["tests"]:
            for part in (file, *self.more[file]):
                text = text_of(part) + "\n" + self.canaries.get(part, "")
                hidden += frameworks.hidden_in(text)
                for name in frameworks.written_in(text):
                    written.setdefault(name, []).append(part)
        kinds = [at for at, own in enumerate(frameworks.ALL) if own.symbol in content]
        own = [entry for entry in known if entry["command"][0] == target["program"]]
        if not kinds or not written:
            return None
        entry = own[0] if own else {}
        # Words for the other frameworks would choose tests.
        takes_words = len(own) == 1 and frameworks.ALL[kinds[0]].cases is frameworks.google_cases
        words = (
            [word for word in entry["command"][1:] if "--gtest_" not in word] if takes_words else []
        )
        folder = entry.get("WORKING_DIRECTORY", os.path.dirname(target["program"]))
        variables = dict(own.split("=", 1) for own in entry.get("ENVIRONMENT", []) if "=" in own)
        return Program(
            [target["program"], *words], folder, variables, kinds[0], written, hidden, silenced
        )

    def unit_of(self, entry: dict[str, Any]) -> str:
        """The file of tests that it runs, or that its program is made of."""
        words = (os.path.relpath(own) for own in entry["command"] if own.startswith("/workspace/"))
        files = [
            own
            for own in words
            if os.path.isfile(own) and is_within(own, *self.link.options["test_roots"])
        ]
        made_of = [own["tests"] for own in self.all if own["program"] == entry["command"][0]]
        is_main = (
            own for tests in made_of for own in tests if re.search(r"\bmain\s*\(", text_of(own))
        )
        changed = (own for tests in made_of for own in tests if own in self.link.options["changed"])
        return next(
            iter([*changed, *is_main, *files, *(own for tests in made_of for own in tests)]), ""
        )

    def index(self) -> tuple[list[Program], dict[str, str]]:
        """The programs with cases, and the id of each other test of CTest's."""
        is_whole = self.targets == ["."]
        chosen = [
            own for own in self.all if any(is_within(one, *self.targets) for one in own["tests"])
        ]
        files = {file for own in chosen for file in own["tests"]}
        needs_all = is_whole or not all(
            any(is_within(one, own) for one in files) for own in self.targets
        )
        names = [own["name"] for own in chosen]
        failed = self.build.make(names + ["all"] * needs_all, self.after(files))
        errors = dict(self.build.errors_in(files))
        for own in (own for own in chosen if own["name"] in failed):
            errors = {**dict.fromkeys(own["tests"], failed[own["name"]]), **errors}
            with contextlib.suppress(FileNotFoundError):
                os.remove(own["program"])
        for file, why in errors.items():
            if is_within(file, *self.targets):
                self.link.cannot_collect(file, why)
        known = entries()
        built = (own for own in chosen if own["name"] not in failed)
        programs = [own for own in (self.program(one, known, list(errors)) for one in built) if own]
        passed_over = {own.command[0] for own in programs}
        passed_over |= {own["program"] for own in self.all if own["tests"] and own not in chosen}
        if "all" in failed and self.build.errors_in(self.link.options["source"]):
            self.link.failed_outside_tests("", failed["all"])
        others = {}
        for entry in (own for own in known if own["command"][0] not in passed_over):
            unit = self.unit_of(entry)
            # One that builds a project of its own takes long, and tests the packaging.
            builds = any(word.startswith("--build") for word in entry["command"])
            if unit and unit not in errors and is_within(unit, *self.targets) and not builds:
                others[entry["name"]] = f"{unit}::{entry['name']}"
        return programs, others


def cases_of(link: Link, program: Program) -> Iterator[Case]:
    def ask(*words: str) -> str:
        return run([*program.command, *words], program.folder, program.variables)[1]

    first = min(file for files in program.written.values() for file in files)
    for case in frameworks.ALL[program.framework].cases(ask, program.written, first):
        ids = {
            name: re.sub(r"::(Canary\d+x)[0-9a-f]*(::fails)?$", rf"::\g<1>{link.nonce}", test)
            for name, test in case.ids.items()
        }
        unit, _, name = next(iter(ids.values())).partition("::")
        is_chosen = is_within(unit, *link.targets or ["."]) and name not in program.hidden
        if is_chosen and unit not in program.silenced and any(map(link.wants, ids.values())):
            yield Case(ids, case.words)


def report(link: Link, test: str, result: Result) -> None:
    if link.wants(test):
        link.result(test, *result)
    if result.message and link.nonce not in test:
        print(f"{result.outcome}: {test}\n{result.message[:1000]}", flush=True)
        for path, line in PLACE.findall(result.message)[:4]:
            link.failed_at(test, path, int(line))


def run_case(link: Link, program: Program, case: Case) -> None:
    """A pass needs both a whole report and a process that ends well."""
    framework, path = frameworks.ALL[program.framework], Path(os.environ["TMPDIR"], "report.xml")
    with contextlib.suppress(FileNotFoundError):
        path.unlink()
    link.running(case.ids.values())
    words = [*case.words, *(word.format(path) for word in framework.reporting)]
    status, printed, errors = run([*program.command, *words], program.folder, program.variables)
    link.running()
    results: dict[str, Result] = {}
    with contextlib.suppress(OSError, ElementTree.ParseError):
        # A message may hold any bytes.
        text = re.sub(
            r"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#x[01]?[0-9A-F];", " ", path.read_text(errors="replace")
        )
        results = framework.results(ElementTree.fromstring(text), case)
    why = Result("error", f"{(printed + errors)[-800:]}\nits process ended with status {status}")
    is_unexplained = status and all(own.outcome == "passed" for own in results.values())
    for name, test in case.ids.items():
        report(link, test, why if is_unexplained else results.get(name, why))


def run_entry(link: Link, name: str, test: str) -> None:
    link.running([test])
    pattern = "^" + re.sub(r"[][\\^$.|?*+()]", r"\\\g<0>", name) + "$"
    command = ["ctest", "--output-on-failure", "--no-tests=error", "-R", pattern]
    status, printed, _ = run(command, str(BUILD), {})
    link.running()
    said = "\n".join(re.findall(r"(?ms)^\d+/\d+ Test +#.*?\n(.*?)^\n?\d+% tests", printed))
    outcome = "failed" if status else "skipped" if "***Skipped" in printed else "passed"
    report(link, test, Result(outcome, (said.strip()[-800:] or "it failed") if status else ""))


def main() -> None:
    link = Link()
    index = Path(link.built, "index")
    if link.is_first and link.step != "prebuilt":
        try:
            with link.building():
                index.write_text(json.dumps(Builder(link).index()))
        except BrokenError as why:
            print(why, flush=True)
            link.cannot_collect("", str(why))
            index.write_text("[[], {}]")
        for folder in (BUILD / "Testing", Path(os.environ["TMPDIR"], "faults")):
            shutil.rmtree(folder, ignore_errors=True)
    programs, others = json.loads(index.read_bytes())
    for _ in link.each_round() if link.step != "build" else []:
        for program in (Program(*own) for own in programs):
            for case in cases_of(link, program):
                run_case(link, program, case)
        for name, test in others.items():
            if link.wants(test):
                run_entry(link, name, test)
    link.finish()


if __name__ == "__main__":
    main()
