"""Compiles a workspace's test targets, and finds what cargo would tell each when it runs it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from verifier_link import Link, build_in

LOCK = "/opt/venv/skeleton/Cargo.lock"
# The fields of a package that its tests get as variables.
FIELDS = ("name", "version", "description", "homepage", "repository", "license", "rust_version")


class Binary(NamedTuple):
    unit: str
    path: str
    package: str
    variables: dict[str, str]


def cargo(link: Link, command: str, *options: str) -> list[str]:
    features = [f"--features={name}" for name in link.options["features"]]
    return ["cargo", command, "--workspace", *features, *options]


def use_kept_build(link: Link) -> None:
    """Runs on the very same files share a build. Cargo goes by the files' times, so all get one."""
    paths = [str(path) for path in Path(link.workspace).rglob("*")]
    state = link.kept_for(paths)
    # One for each side is enough, and each is as large as all the dependencies.
    others = sorted(Path(link.kept).iterdir(), key=os.path.getctime)
    for old in [] if os.path.exists(state) else others[:-1]:
        shutil.rmtree(old)
    build_in(state, "cargo")
    built_at = os.stat(LOCK).st_mtime
    # A build script may write into the tree, so it must run again.
    for path in (own for own in paths if not own.endswith("/build.rs")):
        # The tests' data is read-only, and costs a build only if it is compiled in.
        with contextlib.suppress(OSError):
            os.utime(path, (built_at, built_at), follow_symlinks=False)


def is_chosen(unit: str, units: set[str], targets: list[str]) -> bool:
    """A target that is no unit's root file stands for the units of the folders above it."""
    modules = (target + "/" for target in targets if target not in units)
    folder = os.path.dirname(unit) + "/"
    return not targets or unit in targets or any(module.startswith(folder) for module in modules)


def variables_of(package: dict[str, Any]) -> dict[str, str]:
    numbers = re.match(r"(\d+)\.(\d+)\.(\d+)-?([^+]*)", package["version"])
    parts = zip(("MAJOR", "MINOR", "PATCH", "PRE"), numbers.groups() if numbers else ())
    return {
        **{f"CARGO_PKG_{name.upper()}": package.get(name) or "" for name in FIELDS},
        **{f"CARGO_PKG_VERSION_{name}": value for name, value in parts},
        "CARGO_PKG_AUTHORS": ":".join(package["authors"]),
        "CARGO_MANIFEST_PATH": package["manifest_path"],
        "CARGO_MANIFEST_DIR": os.path.dirname(package["manifest_path"]),
        "CARGO": shutil.which("cargo") or "",
    }


class Build:
    """With the usual features, or else with those options of a `variant`."""

    def __init__(self, link: Link, variant: list[str]) -> None:
        self.link, self.variant = link, variant
        # The test binary of each target that compiles, and the errors of each other one.
        self.binaries: dict[str, Binary] = {}
        self.errors: dict[str, str] = {}
        self.variables: dict[str, dict[str, str]] = defaultdict(dict)
        options = self.chosen_targets()
        self.units = set(options)
        if link.targets and options and not variant:
            self.compile(cargo(link, "test", "--no-run", *sorted({*options.values()})))
        if not all(unit in self.binaries or unit in self.errors for unit in self.units):
            # This one goes on after an error, but it builds every test.
            command = ["cargo", "build", *variant] if variant else cargo(link, "build")
            self.compile([*command, "--tests", "--keep-going"])

    def chosen_targets(self) -> dict[str, str]:
        """Each unit that is to be run, and the option that makes cargo build it."""
        command, options = ["cargo", "metadata", "--no-deps", "--format-version=1"], {}
        for package in json.loads(subprocess.check_output(command))["packages"]:
            self.variables[package["id"]].update(variables_of(package))
            for target in filter(lambda target: target["test"], package["targets"]):
                kind = target["kind"][0]
                is_named = kind in ("test", "bin", "example", "bench")
                options[self.unit_of(target)] = (
                    f"--{kind}={target['name']}" if is_named else "--lib"
                )
        targets = self.link.targets
        return {unit: options[unit] for unit in options if is_chosen(unit, set(options), targets)}

    def unit_of(self, target: dict[str, Any]) -> str:
        return os.path.relpath(str(target.get("src_path", ".")), self.link.workspace)

    def compile(self, command: list[str]) -> None:
        ran = subprocess.run([*command, "--message-format=json"], stdout=subprocess.PIPE)
        lines = (line for line in ran.stdout.splitlines() if line.startswith(b'{"reason"'))
        libraries = [subprocess.getoutput("rustc --print target-libdir")]
        tests = []
        for event in map(json.loads, lines):
            variables, target = self.variables[event.get("package_id")], event.get("target", {})
            if event.get("executable") and event["profile"]["test"]:
                tests.append(event)
            elif event.get("executable") and "bin" in target["kind"]:
                variables[f"CARGO_BIN_EXE_{target['name']}"] = event["executable"]
            elif "out_dir" in event:
                variables.update(event["env"], OUT_DIR=event["out_dir"])
                libraries += [path.rpartition("=")[2] for path in event["linked_paths"]]
            elif event.get("message", {}).get("level") == "error":
                self.note_error(self.unit_of(target), event["message"])
        for event in tests:
            unit, path = self.unit_of(event["target"]), event["executable"]
            search = ":".join([*libraries, os.path.dirname(path)])
            variables = {**self.link.options["variables"], **os.environ, "LD_LIBRARY_PATH": search}
            variables.update(self.variables[event["package_id"]])
            self.binaries[unit] = Binary(unit, path, variables["CARGO_MANIFEST_DIR"], variables)

    def note_error(self, unit: str, message: dict[str, Any]) -> None:
        print(message["rendered"], flush=True)
        gates = [
            note["message"] for note in message["children"] if "gated behind" in note["message"]
        ]
        error = "; ".join([message["message"], *gates]) + "\n"
        self.errors[unit] = self.errors.get(unit, "").replace(error, "") + error
