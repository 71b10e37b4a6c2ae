"""Compiles and runs the tests of each package, and sends each result to the parent."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple

from verifier_link import Link, build_in, lines_from

OUTCOMES = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
# Under -test.v=test2json, the lines of the package `testing` begin with this character.
FRAME = re.compile(r"\x16\s*(?:=== (RUN|PAUSE|CONT|NAME) *(\S*)|--- (\w+): (\S+)|(PASS|FAIL)$)?")
# Before 1.20 there is neither that, nor -test.skip.
IS_OLD = os.path.exists("/opt/venv/old-go")
PLAIN_FRAME = re.compile(r"=== (RUN|PAUSE|CONT) +(\S*)|--- (\w+): (\S+)(?= \()|^(PASS|FAIL)$")
MARKS = re.compile(r"[\x0e\x0f\x16]")
LISTING = "{{.Name}} {{if or .TestGoFiles .XTestGoFiles}}tests{{end}} {{.Dir}}"
PLACE = re.compile(r"(\w+_test\.go):(\d+)")
CLASH = re.compile(r"redeclared in this block|already declared")
# The default is the number of cores, which differs between machines.
PARALLEL_TESTS = 4
# It lies outside the package, which then need not be compiled again for its sake.
CANARY = """package {package}_test

import "testing"

func TestCanary{nonce}(t *testing.T) {{ t.Fail() }}
"""


class Package(NamedTuple):
    unit: str
    name: str
    has_tests: bool
    tags: str


class Pass:
    """One run of a package's test binary, which a panic or an exit may end early."""

    def __init__(self, link: Link, unit: str, is_reported: bool = True) -> None:
        self.link, self.unit, self.is_reported = link, unit, is_reported
        self.started: list[str] = []
        self.running: set[str] = set()
        self.outcomes: dict[str, str] = {}
        # By test. What belongs to none has the empty name.
        self.printed: dict[str, str] = defaultdict(str)
        self.speaker = self.unreported = ""
        self.has_ended = False
        self.status = 0

    def run(self, binary: str, option: str, names: set[str]) -> Pass:
        folder = os.path.normpath(os.path.join(self.link.workspace, self.unit))
        variables = {**os.environ, "PWD": folder}
        if "VERIFIER_CORES" in variables:
            variables.setdefault("GOMAXPROCS", variables["VERIFIER_CORES"])
        if IS_OLD and option == "skip":
            listing = [binary, "-test.list=^(Test|Example|Fuzz)"]
            listed = subprocess.run(listing, cwd=folder, env=variables, capture_output=True).stdout
            option, names = (
                "run",
                set(re.findall(r"(?m)^\w+$", listed.decode(errors="replace"))) - names,
            )
        command = [binary, "-test.v" if IS_OLD else "-test.v=test2json", "-test.paniconexit0"]
        command += [f"-test.parallel={PARALLEL_TESTS}", f"-test.{option}=^({'|'.join(names)})$"]
        with subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            assert process.stdout
            for line in lines_from(process, process.stdout.fileno()):
                self.read(line)
        self.status = process.returncode
        self.report_failure()
        # A pass counts only now, since anything can print one and exit.
        self.has_ended &= self.status >= 0 and not self.running
        for test, outcome in self.outcomes.items() if self.has_ended else []:
            if outcome != "failed":
                self.report(test, outcome)
        self.link.running()
        return self

    def read(self, line: str) -> None:
        frame = (PLAIN_FRAME if IS_OLD else FRAME).search(line)
        step, named, verdict, ended, last = frame.groups() if frame else [None] * 5
        text = MARKS.sub("", line[: frame.start()] if frame and step else line + "\n")
        if step or verdict or last:
            self.report_failure()
            self.speaker = named or ended or ""
        self.printed[self.speaker] += text
        print(text, end="", flush=True)
        self.has_ended |= bool(last)
        if step == "RUN":
            self.started.append(self.speaker)
        elif verdict in OUTCOMES:
            self.outcomes[self.speaker] = OUTCOMES[verdict]
            # A panic, or what an example got, is printed after the verdict.
            if verdict == "FAIL":
                self.unreported = self.speaker
        if (verdict or step in ("RUN", "CONT", "PAUSE")) and "/" not in self.speaker:
            is_running = step in ("RUN", "CONT")
            (self.running.add if is_running else self.running.discard)(self.speaker)
            self.link.running(f"{self.unit}::{test}" for test in self.running)

    def report_failure(self) -> None:
        if self.unreported:
            self.report(self.unreported, "failed")
        self.unreported = ""

    def report(self, test: str, outcome: str) -> None:
        message = "" if outcome in ("passed", "skipped") else self.printed[test].strip()
        if self.is_reported:
            self.link.result(f"{self.unit}::{test}", outcome, message)
            for file, line in PLACE.findall(message)[:4]:
                self.link.failed_at(f"{self.unit}::{test}", f"{self.unit}/{file}", int(line))

    def settle(self, binary: str) -> set[str]:
        """The tests that need not run again. If none got to its end, those running are to blame."""
        finished = {test for test in self.outcomes if "/" not in test}
        for test in self.started if not finished else []:
            if test.partition("/")[0] in self.running and test not in self.outcomes:
                self.report(test, "error")
        unproven = {test for test in finished if self.outcomes[test] != "failed"}
        if not self.has_ended:
            self.confirm(binary, unproven)
            # Nothing can be won by the cases that passed in a test which failed.
            for test, outcome in self.outcomes.items():
                if outcome != "failed" and test.partition("/")[0] not in unproven:
                    self.report(test, outcome)
        return finished or self.running

    def confirm(self, binary: str, tests: set[str]) -> None:
        """Runs those again that had passed before their process ended early."""
        again = Pass(self.link, self.unit).run(binary, "run", tests) if tests else self
        for test in [] if again.has_ended else tests:
            self.link.result(f"{self.unit}::{test}", "error", "its process did not end normally")

    def has_failure(self) -> bool:
        return not self.has_ended or "failed" in self.outcomes.values()


def go(package: Package, *arguments: str) -> tuple[bool, str]:
    # Asking for every error at once would pass over all that the install has compiled.
    for more in ([], ["-gcflags=-e"]):
        command = ["go", arguments[0], f"-tags={package.tags}", *more, *arguments[1:]]
        ran = subprocess.run(
            command, cwd=package.unit, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        printed = ran.stdout.decode(errors="replace")
        if ran.returncode == 0 or "too many errors" not in printed:
            break
    print(printed, end="", flush=True)
    return ran.returncode == 0, printed


def compile_tests(link: Link, package: Package, binary: str) -> str | None:
    """Gives the compiler's errors, if there are any."""
    canary = Path(package.unit, f"zzz{link.nonce}_test.go")
    canary.write_text(CANARY.format(package=package.name, nonce=link.nonce))
    # An old commit's tests need not satisfy today's vet. `go test` drops the symbols too.
    arguments = ("test", "-c", "-vet=off", "-ldflags=-s -w", "-o", binary)
    has_built, errors = go(package, *arguments)
    if not has_built and CLASH.search(errors):
        renamer = str(Path(__file__).with_name("clashes.go"))
        folder = os.path.abspath(package.unit)
        subprocess.run(["go", "run", renamer, "--", folder], cwd=os.path.dirname(renamer))
        has_built, errors = go(package, *arguments)
    canary.unlink()
    return None if has_built else errors


def names_in(ids: set[str], unit: str) -> set[str]:
    return {test[len(unit) + 2 :] for test in ids if test.startswith(f"{unit}::")}


def has_own_main(unit: str) -> bool:
    return any(b"func TestMain(" in path.read_bytes() for path in Path(unit).glob("*_test.go"))


def run_binary(link: Link, unit: str, binary: str, passed_over: set[str]) -> set[str]:
    """Gives the tests that ran. The canary runs apart, or its failure would hide the status."""
    canary, passes = f"TestCanary{link.nonce}", []
    done = {canary, *passed_over, *(test for test in names_in(link.done, unit) if "/" not in test)}
    before = set(done)
    while True:
        passes.append(Pass(link, unit).run(binary, "skip", done))
        settled = passes[-1].settle(binary) - done
        done |= settled
        if passes[-1].has_ended or not settled:
            break
    last = passes[-1]
    if not last.has_ended and done == {canary}:
        link.cannot_collect(unit, last.printed[""])
        return set()
    if any(one.has_failure() for one in passes) and has_own_main(unit):
        # It may look for trouble only if every test passes.
        good = {test for one in passes for test, how in one.outcomes.items() if how != "failed"}
        last = Pass(link, unit, is_reported=False).run(binary, "run", good & done)
    if last.status and not last.has_failure():
        link.failed_outside_tests(unit, last.printed[""] + f"exit status {last.status}")
    Pass(link, unit).run(binary, "run", {canary})
    return done - before


def run_only(link: Link, unit: str, binary: str) -> None:
    pending = names_in(set(link.only), unit)
    while pending:
        one = Pass(link, unit).run(binary, "run", pending)
        settled = one.settle(binary) & pending
        pending = set() if one.has_ended or not settled else pending - settled


def run_package(link: Link, package: Package, seen: dict[str, set[str]]) -> None:
    """Under further tags, only those tests run that the others hid, or that the change is about."""
    unit = package.unit
    with tempfile.TemporaryDirectory() as folder:
        binary = os.path.join(folder, f"{package.name}.test")
        with link.building():
            errors = compile_tests(link, package, binary)
        if errors is not None:
            link.cannot_collect(unit, errors)
        elif link.only:
            run_only(link, unit, binary)
        elif link.repeated:
            tests = {test.partition("/")[0] for test in names_in(link.repeated, unit)}
            for _ in link.each_round():
                Pass(link, unit).run(binary, "run", tests).settle(binary)
        else:
            known = seen.setdefault(unit, set())
            known |= run_binary(link, unit, binary, known - set(link.options["changed_tests"]))


def build_for_later(link: Link, chosen: list[Package]) -> None:
    built = []
    for number, package in enumerate(own for own in chosen if own.has_tests):
        binary = os.path.join(link.built, f"{number}.test")
        with link.building():
            errors = compile_tests(link, package, binary)
        built += [(package.unit, binary)] if errors is None else []
    Path(link.built, "index").write_text(json.dumps(built))
    # It holds whatever the source embeds, even if the program does not.
    if not link.kept:
        shutil.rmtree(Path.home() / ".task-go")


def run_prebuilt(link: Link) -> None:
    for unit, binary in json.loads(Path(link.built, "index").read_text()):
        if link.only:
            run_only(link, unit, binary)
        else:
            run_binary(link, unit, binary, set())


def build_package(link: Link, package: Package) -> None:
    """A package with no tests must still compile, if it is the learner's and is not new."""
    is_submitted = any((os.path.dirname(path) or ".") == package.unit for path in link.submitted)
    if is_submitted and not link.repeated and any(Path(link.pristine, package.unit).glob("*.go")):
        with link.building():
            has_built, errors = go(package, "build", "-o", os.devnull)
        if not has_built:
            link.failed_outside_tests(package.unit, errors)


def module_of(target: str, modules: list[str]) -> str:
    holders = [own for own in modules if own == "." or f"{target}/".startswith(own + "/")]
    return max(holders, key=lambda own: len(own.lstrip(".")), default="")


def packages(link: Link, targets: list[str], tags: str) -> Iterator[Package]:
    modules = list(link.options["modules"])
    for module in modules:
        own = [target for target in targets if module_of(target, modules) == module]
        patterns = [f"./{os.path.relpath(target, module)}" for target in own]
        if patterns or not targets:
            command = ["go", "list", "-e", f"-tags={tags}", "-f", LISTING, *(patterns or ["./..."])]
            with link.building():
                listing = subprocess.run(command, cwd=module, text=True, stdout=subprocess.PIPE)
            if module == link.project_dir:
                listing.check_returncode()
            for line in filter(None, listing.stdout.split("\n")):
                name, tests, folder = line.split(" ", 2)
                if folder:
                    unit = os.path.relpath(folder, link.workspace)
                    yield Package(unit, name, bool(tests), tags)


def main() -> None:
    link = Link()
    if link.step == "prebuilt":
        run_prebuilt(link)
        link.finish()
        return
    # Go finds what it has compiled by its content, so both sides can share one cache.
    if link.kept and link.is_first:
        build_in(os.path.join(link.kept, "go"), "go")
    # A private go.mod may have replaced the one that the install edited.
    for module, siblings in link.options["modules"].items() if link.is_first else []:
        for name, folder in siblings.items():
            options = [f"-replace={name}={link.workspace}/{folder}"]
            subprocess.check_call(["go", "mod", "edit", *options], cwd=module)
    chosen = list(packages(link, link.targets, ""))
    for variant in link.options["variants"]:
        is_narrowed = link.repeated or link.only
        folders = [own for own in variant["folders"] if not is_narrowed or own in link.targets]
        chosen += packages(link, folders, variant["tags"]) if folders else []
    seen: dict[str, set[str]] = {}
    if link.step == "build":
        build_for_later(link, chosen)
    for package in [] if link.step else chosen:
        if package.has_tests:
            run_package(link, package, seen)
        elif package.name:
            build_package(link, package)
    link.finish()


if __name__ == "__main__":
    main()
