"""Builds a Cargo workspace's tests, runs each target, and sends each result to the parent."""

from __future__ import annotations

import json
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
from typing import Iterator, NamedTuple

import inline_tests
from verifier_link import Link

DOCTESTS = "doctests"
OUTCOMES = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
STATUS = re.compile(r"(ok|failed|ignored)\b")
DOCTEST = re.compile(r"(?m)^(ok|failed|ignored)\b.*?(\S+ - .*?) ?\(line \d+\)")
FAILURE = re.compile(r"(?ms)^---- (\S+) stdout ----$(.*?)(?=^---- |^failures:|^note: run with)")
MAX_CRASHES = 50


class Binary(NamedTuple):
    path: str
    package: str


def cargo(link: Link, command: str, *options: str) -> list[str]:
    features = [f"--features={name}" for name in link.options.get("features", [])]
    return ["cargo", command, "--workspace", *features, *options]


def chosen_targets(link: Link) -> dict[str, str]:
    """Each unit that is to be run, and the option that makes cargo build it."""
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    options = {}
    for package in json.loads(subprocess.check_output(command))["packages"]:
        for target in filter(lambda target: target["test"], package["targets"]):
            kind, unit = target["kind"][0], os.path.relpath(target["src_path"], link.workspace)
            is_named = kind in ("test", "bin", "example", "bench")
            options[unit] = f"--{kind}={target['name']}" if is_named else "--lib"
    return {unit: options[unit] for unit in options if is_chosen(unit, set(options), link.targets)}


def build_chosen(link: Link, chosen: dict[str, str]) -> tuple[dict[str, Binary], dict[str, str]]:
    if link.targets and chosen:
        binaries, errors = build(link, cargo(link, "test", "--no-run", *sorted({*chosen.values()})))
        if all(unit in binaries or unit in errors for unit in chosen):
            return binaries, errors
    # This one goes on after an error, but it builds every test.
    return build(link, cargo(link, "build", "--tests", "--keep-going"))


def build(link: Link, command: list[str]) -> tuple[dict[str, Binary], dict[str, str]]:
    """The test binary of each target that compiles, and the errors of each other one."""
    command = [*command, "--message-format=json"]
    binaries: dict[str, Binary] = {}
    errors: dict[str, str] = {}
    for line in subprocess.run(command, stdout=subprocess.PIPE).stdout.splitlines():
        event = json.loads(line) if line.startswith(b'{"reason"') else {}
        unit = os.path.relpath(event.get("target", {}).get("src_path", "."), link.workspace)
        if event.get("executable") and event["profile"]["test"]:
            binaries[unit] = Binary(event["executable"], os.path.dirname(event["manifest_path"]))
        elif event.get("message", {}).get("level") == "error":
            print(event["message"]["rendered"], flush=True)
            notes = (note["message"] for note in event["message"]["children"])
            gates = [note for note in notes if "gated behind" in note]
            error = "; ".join([event["message"]["message"], *gates]) + "\n"
            errors[unit] = errors.get(unit, "").replace(error, "") + error
    return binaries, errors


def is_chosen(unit: str, units: set[str], targets: list[str]) -> bool:
    """A target that is no unit's root file stands for the units of the folders above it."""
    modules = (target + "/" for target in targets if target not in units)
    folder = os.path.dirname(unit) + "/"
    return not targets or unit in targets or any(module.startswith(folder) for module in modules)


def run_logged(command: list[str], folder: str, environment: dict[str, str]) -> tuple[str, str]:
    """The harness's log, which nothing that a test prints can enter, and what was printed."""
    log_in, log_out = os.pipe()
    log = b""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*command, "--logfile", f"/dev/fd/{log_out}"],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            pass_fds=[log_out],
        )
        # The pipe's end is no sign: a test may leave a process behind that holds it.
        while True:
            has_ended = process.poll() is not None
            if select.select([log_in], [], [], 0 if has_ended else 0.01)[0]:
                log += os.read(log_in, 1 << 16)
            elif has_ended:
                break
        output.seek(max(0, output.seek(0, os.SEEK_END) - (8 << 20)))
        printed = output.read().decode(errors="replace")
    os.close(log_in)
    os.close(log_out)
    print(printed, flush=True)
    return log.decode(errors="replace"), printed


def read_log(log: str, names: set[str]) -> Iterator[tuple[str, str]]:
    """A record begins with its status and ends with its test's name, perhaps lines later."""
    status = None
    for line in log.splitlines():
        status = status or STATUS.match(line)
        name = line.rpartition(" ")[2]
        if status and name in names:
            yield name, OUTCOMES[status.group()]
            status = None


def run_binary(link: Link, unit: str, binary: Binary, libraries: str) -> None:
    environment = dict(os.environ, CARGO_MANIFEST_DIR=binary.package, LD_LIBRARY_PATH=libraries)
    command = [binary.path, "--list", "--format=terse"]
    listing = subprocess.run(command, cwd=binary.package, env=environment, stdout=subprocess.PIPE)
    pending = re.findall(r"(?m)^(\S+): test$", listing.stdout.decode(errors="replace"))
    if unit in link.options["test_files"] and not any(link.nonce in name for name in pending):
        return  # It has a harness of its own.
    chosen: list[str] = []
    for _ in range(MAX_CRASHES):
        command = [binary.path, "--test-threads=1", *chosen]
        log, printed = run_logged(command, binary.package, environment)
        messages, results = dict(FAILURE.findall(printed)), list(read_log(log, set(pending)))
        for name, outcome in results:
            link.result(f"{unit}::{name}", outcome, messages.get(name, "").strip())
        done = {name for name, _ in results}
        pending = [name for name in pending if name not in done]
        if pending:
            # Tests run in the order listed, so the first with no result ended the process.
            link.result(f"{unit}::{pending.pop(0)}", "error", printed[-500:])
        if not pending:
            return
        chosen = ["--exact", *pending]
    sys.exit(f"{unit} crashed {MAX_CRASHES} times")


def run_doctests(link: Link) -> None:
    command = cargo(link, "test", "--doc", "--no-fail-fast", "--")
    # Line numbers move with any edit, so the examples of one item share an id.
    for status, name in DOCTEST.findall(run_logged(command, ".", dict(os.environ))[0]):
        link.result(f"{DOCTESTS}::{name.rstrip(' -')}", OUTCOMES[status])


def main() -> None:
    link = Link()
    private, test_files = link.options["inline_tests"], link.options["test_files"]
    inline_tests.plant(
        link.submitted, private, test_files, link.options["test_attribute"], link.nonce
    )
    os.chdir(link.project_dir)
    shutil.copyfile("/opt/venv/skeleton/Cargo.lock", "Cargo.lock")
    # Only an error in the tests is a finding. The source itself must build on either side.
    if subprocess.run(cargo(link, "build", "--quiet")).returncode:
        sys.exit("the source does not build")
    chosen = chosen_targets(link)
    binaries, errors = build_chosen(link, chosen)
    link.send("compiled")
    libraries = subprocess.check_output(["rustc", "--print", "target-libdir"], text=True).strip()
    for unit in sorted(chosen.keys() & {*binaries, *errors}):
        if unit in binaries:
            run_binary(link, unit, binaries[unit], libraries)
        else:
            link.cannot_collect(unit, errors[unit])
    if not link.targets or DOCTESTS in link.targets:
        run_doctests(link)
    link.finish()


if __name__ == "__main__":
    main()
