"""Runs `go test -json` on each package, and sends each result to the parent."""

from __future__ import annotations

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

from verifier_link import Link

OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
WITH_TESTS = "{{if or .TestGoFiles .XTestGoFiles}}{{.Name}} {{.Dir}}{{end}}"
CANARY = """package {package}

import "testing"

func TestCanary{nonce}(t *testing.T) {{ t.Fail() }}
"""


class Round:
    """One run of a package's test binary, which a panic or an exit may end early."""

    def __init__(self, folder: str, done: set[str]) -> None:
        self.started: list[str] = []
        self.outcomes: dict[str, str] = {}
        # By test. What belongs to none, such as a compiler's errors, has the empty name.
        self.printed: dict[str, str] = defaultdict(str)
        # An old commit's tests need not satisfy today's vet, and the parent keeps the time.
        command = ["go", "test", "-json", "-count=1", "-vet=off", "-timeout=0", "-gcflags=-e"]
        command += ["-skip", f"^({'|'.join(sorted(done))})$"] if done else []
        ran = subprocess.run(
            [*command, f"./{folder}"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        for line in ran.stdout.decode(errors="replace").split("\n"):
            self.read(json.loads(line) if line.startswith('{"') else {"Output": line + "\n"})

    def read(self, event: dict[str, str]) -> None:
        test, action, text = event.get("Test", ""), event.get("Action"), event.get("Output", "")
        if not text.startswith("=== "):
            self.printed[test] += text
            print(text, end="", flush=True)
        if test and action == "run":
            self.started.append(test)
        elif test and action in OUTCOMES:
            self.outcomes[test] = OUTCOMES[action]


def run_package(link: Link, folder: str, package: str) -> None:
    # Tests run in the order of their files, so the canary shows that the run reached its end.
    canary = Path(folder, f"zzz{link.nonce}_test.go")
    canary.write_text(CANARY.format(package=package, nonce=link.nonce))
    unit = os.path.relpath(folder, link.workspace)
    done: set[str] = set()
    while True:
        run = Round(folder, done)
        started = {test for test in run.started if "/" not in test} - done
        if not started:
            if not done:
                link.cannot_collect(unit, run.printed[""])
            break
        # Those that another's crash cut short run again. If none finished, they are to blame.
        settled = started.intersection(run.outcomes) or started
        for test in run.started:
            if test.partition("/")[0] in settled:
                outcome = run.outcomes.get(test, "error")
                message = "" if outcome in ("passed", "skipped") else run.printed[test].strip()
                link.result(f"{unit}::{test}", outcome, message)
        done |= settled
        if settled == started and f"TestCanary{link.nonce}" in done:
            break
    canary.unlink()


def main() -> None:
    link = Link()
    targets = [os.path.relpath(target, link.project_dir) for target in link.targets]
    patterns = [f"./{target}" for target in targets or ["..."]]
    os.chdir(link.project_dir)
    # A private go.mod may have replaced the one that the install edited.
    for module, folder in link.options["siblings"].items():
        subprocess.check_call(["go", "mod", "edit", f"-replace={module}={link.workspace}/{folder}"])
    listing = subprocess.check_output(["go", "list", "-e", "-f", WITH_TESTS, *patterns], text=True)
    for line in filter(None, listing.split("\n")):
        package, _, folder = line.partition(" ")
        run_package(link, os.path.relpath(folder), package)
    link.finish()


if __name__ == "__main__":
    main()
