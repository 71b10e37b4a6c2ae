"""Builds a Cargo workspace's tests, runs each target, and sends each result to the parent."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

import inline_tests
from cargo_build import LOCK, Binary, Build, cargo, use_kept_build
from verifier_link import Link, lines_from

DOCTESTS = "doctests"
OWN_HARNESS = "main"
OUTCOMES = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
STATUS = re.compile(r"(ok|failed|ignored)\b")
FAILURE = re.compile(r"(?ms)^---- (\S+) stdout ----$(.*?)(?=^---- |^failures:|^note: run with)")
PLACE = re.compile(r"panicked at (\S+?):(\d+):")
# How a harness ends if any test failed.
SOME_FAILED = 101
MAX_CRASHES = 50


class Harness:
    """One run of a test harness, whose log nothing that a test prints can enter."""

    def __init__(self, command: list[str], folder: str, variables: dict[str, str]) -> None:
        self.command, self.folder, self.variables = command, folder, variables
        self.printed, self.status = "", 0

    def log(self) -> Iterator[str]:
        log_in, log_out = os.pipe()
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                [*self.command, "--test-threads=1", "--logfile", f"/dev/fd/{log_out}"],
                cwd=self.folder,
                env=self.variables,
                stdout=output,
                stderr=output,
                pass_fds=[log_out],
            )
            yield from lines_from(process, log_in)
            output.seek(max(0, output.seek(0, os.SEEK_END) - (8 << 20)))
            self.printed, self.status = output.read().decode(errors="replace"), process.returncode
        os.close(log_in)
        os.close(log_out)
        print(self.printed, flush=True)

    def results(self, names: set[str]) -> Iterator[tuple[str, str]]:
        """A record begins with its status and ends with its test's name, perhaps lines later."""
        status = None
        for line in self.log():
            status = status or STATUS.match(line)
            name = line.rpartition(" ")[2]
            if status and name in names:
                yield name, OUTCOMES[status.group()]
                status = None


def listed_tests(binary: Binary) -> list[str]:
    command = [binary.path, "--list", "--format=terse"]
    ran = subprocess.run(command, cwd=binary.package, env=binary.variables, stdout=subprocess.PIPE)
    return re.findall(r"(?m)^(\S+): test$", ran.stdout.decode(errors="replace"))


def run_tests(link: Link, binary: Binary, ids: dict[str, str], is_all: bool) -> None:
    """`ids` are by name, in the order in which the tests run."""
    pending = dict(ids)
    for _ in range(MAX_CRASHES):
        chosen = [] if is_all and pending == ids else ["--exact", *pending]
        harness = Harness([binary.path, *chosen], binary.package, binary.variables)
        failed = []
        link.running(list(pending.values())[:1])
        for name, outcome in harness.results(set(pending)):
            link.result(ids[name], outcome)
            failed += [name] if outcome == "failed" else []
            pending.pop(name, None)
            link.running([next(iter(pending.values()))] if pending else [])
        messages = dict(FAILURE.findall(harness.printed))
        for name in failed:
            link.result(ids[name], "failed", messages.get(name, "").strip())
            for file, line in PLACE.findall(messages.get(name, ""))[:1]:
                link.failed_at(ids[name], file, int(line))
        if pending:
            # Tests run in the order listed, so the first with no result ended the process.
            link.result(pending.pop(next(iter(pending))), "error", harness.printed[-500:])
        elif harness.status != (SOME_FAILED if failed else 0):
            why = f"{harness.printed[-500:]}\nexit status {harness.status}"
            link.failed_outside_tests(binary.unit, why)
        if not pending:
            return
    sys.exit(f"{binary.unit} crashed {MAX_CRASHES} times")


def run_own_harness(link: Link, binary: Binary) -> None:
    """Such a target is one test, which its exit status decides."""
    test = f"{binary.unit}::{OWN_HARNESS}"
    if link.wants(test):
        link.running([test])
        with tempfile.TemporaryFile() as output:
            status = subprocess.call(
                [binary.path],
                cwd=binary.package,
                env=binary.variables,
                stdout=output,
                stderr=output,
            )
            output.seek(max(0, output.seek(0, os.SEEK_END) - 1000))
            printed = output.read().decode(errors="replace")
        link.result(test, "failed" if status else "passed", printed if status else "")
        link.running()


def run_binary(link: Link, binary: Binary, seen: set[str]) -> None:
    """Of the tests that were `seen` under other features, only the changed ones run again."""
    if binary.unit in link.options["own_harnesses"]:
        run_own_harness(link, binary)
        return
    private, changed = link.options["inline_tests"], set(link.options["changed_tests"])
    names = listed_tests(binary)
    ids = {name: f"{binary.unit}::{inline_tests.listed_name(name, private)}" for name in names}
    wanted = {
        name: test
        for name, test in ids.items()
        if link.wants(test) and (test not in seen or not changed.isdisjoint(test.split("::")))
    }
    seen.update(ids.values())
    for _ in link.each_round() if wanted else []:
        run_tests(link, binary, wanted, is_all=wanted == ids)


def run_doctests(link: Link) -> None:
    """Each example is compiled as it runs, so its time counts as shared."""
    items = [item for own in link.options["doctests"].values() for item in own]
    ids = {str(item["number"]): f"{DOCTESTS}::{item['name']}" for item in items}
    planted = re.compile(rf"doctests_{link.nonce}::Item(\d+)_ \(line \d+\)")
    wanted = [f"{link.nonce}::Item{number}_" for number, test in ids.items() if link.wants(test)]
    if not wanted:
        return
    command = [*cargo(link, "test", "--doc", "--no-fail-fast"), "--"]
    command += [link.nonce] if len(wanted) == len(ids) else wanted
    with link.building():
        listing = subprocess.run([*command, "--list"], stdout=subprocess.PIPE).stdout.decode()
    pending = [ids[number] for number in planted.findall(listing)]
    link.running(pending[:1], is_shared=True)
    for line in Harness(command, ".", dict(os.environ)).log():
        status, found = STATUS.match(line), planted.search(line)
        if status and found:
            # The examples of one item share an id.
            link.result(ids[found[1]], OUTCOMES[status.group()])
            pending = pending[1:]
            link.running(pending[:1], is_shared=True)


def run_build(link: Link, build: Build, seen: set[str]) -> None:
    for unit in sorted(build.units):
        if unit in build.binaries:
            run_binary(link, build.binaries[unit], seen)
        elif unit in build.errors and not build.variant:
            link.cannot_collect(unit, build.errors[unit])
        elif unit in build.errors:
            link.failed_outside_tests(f"{unit} {' '.join(build.variant)}", build.errors[unit])
            # Tests that only these features have would otherwise be missing for no reason.
            names = {name for test in seen for name in test.split("::")}
            if not names.issuperset(link.options["changed_tests"]):
                link.cannot_collect(unit, build.errors[unit])


def prepare(link: Link) -> None:
    if link.is_first:
        inline_tests.plant(link.submitted, link.options, link.nonce)
    os.chdir(link.project_dir)
    shutil.copyfile(LOCK, "Cargo.lock")
    if link.kept and link.is_first:
        use_kept_build(link)


def build_for_later(link: Link) -> None:
    with link.building():
        prepare(link)
        builds = [Build(link, []), *(Build(link, own) for own in link.options["variants"])]
    # In the order of an ordinary run, and not that in which cargo happened to finish them.
    binaries = [
        build.binaries[unit]
        for build in builds
        for unit in sorted(build.units.intersection(build.binaries))
    ]
    Path(link.built, "index").write_text(json.dumps(binaries))
    # The parent searches this folder for the tests' text.
    for number, binary in enumerate(binaries):
        shutil.copyfile(binary.path, Path(link.built, str(number)))
    # These keep the warnings, which quote the tests.
    for messages in Path.home().glob(".task-cargo/target/*/.fingerprint/*/output-*"):
        messages.unlink()


def run_prebuilt(link: Link) -> None:
    seen: set[str] = set()
    for fields in json.loads(Path(link.built, "index").read_text()):
        binary = Binary(*fields)
        binary.variables["VERIFIER_ROUND"] = os.environ["VERIFIER_ROUND"]
        run_binary(link, binary, seen)


def build_and_run(link: Link) -> None:
    seen: set[str] = set()
    with link.building():
        prepare(link)
        # Only an error in the tests is a finding. The source itself must build on either side.
        if subprocess.run(cargo(link, "build", "--quiet")).returncode:
            sys.exit("the source does not build")
        build = Build(link, [])
    run_build(link, build, seen)
    if not link.targets or DOCTESTS in link.targets:
        run_doctests(link)
    for variant in link.options["variants"]:
        with link.building():
            build = Build(link, variant)
        run_build(link, build, seen)


def main() -> None:
    link = Link()
    {"": build_and_run, "build": build_for_later, "prebuilt": run_prebuilt}[link.step](link)
    link.finish()


if __name__ == "__main__":
    main()
