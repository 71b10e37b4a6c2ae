"""Compiles a project for the JVM, runs its tests module by module, and reports each."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import class_files
from jvm_build import HERE, QUICK_START, BrokenError, Build, Module
from verifier_link import Link, is_within, lines_from

CHANNEL, JOB = HERE / "jvm_events", HERE / "jvm_job"
# A launch that ends early is followed by another, for the tests that are left.
MAX_LAUNCHES = 40
# By the class that runs each: the jar that shows it, one that runs it instead, and its annotation.
FRAMEWORKS = {
    "OnPlatform": (r"junit-platform-launcher-", r"$^", "org.junit.jupiter.api.Test"),
    "OnJUnit4": (r"junit(-dep)?-4", r"junit-vintage-engine", "org.junit.Test"),
    "OnTestNg": (r"testng-\d", r"testng-engine", "org.testng.annotations.Test"),
}
CANARY = (
    'public class {name} {{ @{mark} public void fails() {{ throw new AssertionError("no"); }} }}'
)


class Suite(NamedTuple):
    """The tests of one module, ready to run."""

    # The file of each class of tests.
    classes: dict[str, str]
    canaries: list[str]
    path: list[str]
    # The folders of data, which the parent may change between rounds.
    data: list[str]
    options: list[str]
    variables: dict[str, str]
    folder: str
    job: list[list[str]]
    is_apart: bool


def matcher(patterns: list[list[str]]) -> re.Pattern[str]:
    """For the path of a class, without its ending."""
    choices = ["$^"]
    for pattern in (part.strip() for (own,) in patterns for part in own.split(",")):
        written = re.fullmatch(r"%regex\[(.*?)(\\?\.class)?\]", pattern)
        plain = re.escape(re.sub(r"\.(java|class|kt|\*)$", "", pattern))
        for sign, meaning in (
            (r"\*\*/", "(.*/)?"),
            (r"\*\*", ".*"),
            (r"\*", "[^/]*"),
            (r"\?", "."),
        ):
            plain = plain.replace(sign, meaning)
        choices.append(written[1] if written else f"(.*/)?{plain}")
    return re.compile("|".join(f"(?:{own})" for own in choices))


def test_classes(module: Module, files: set[str]) -> Iterator[tuple[str, str]]:
    folder = os.path.relpath(module["module"][0][0])
    by_name: dict[str, list[str]] = {}
    for file in sorted(own for own in files if is_within(own, folder) and os.path.exists(own)):
        by_name.setdefault(os.path.basename(file), []).append(file)
    included, excluded = matcher(module["include"]), matcher(module["exclude"])
    for output in map(Path, module["tests"][0]):
        for path in sorted(output.rglob("*.class")):
            name = str(path.relative_to(output).with_suffix(""))
            if "$" not in name and included.fullmatch(name) and not excluded.fullmatch(name):
                found = by_name.get(f"{path.stem}.java") or by_name.get(
                    class_files.read(path).source
                )
                package = f"/{os.path.dirname(name)}/"
                for file in sorted(
                    found or [], key=lambda own: (package not in own, "/main/" in own)
                )[:1]:
                    yield name.replace("/", "."), file


def jvm_options(module: Module) -> list[str]:
    given = [word for (line,) in module["line"] for word in shlex.split(line)]
    given += [word for own in module["options"] for word in own]
    given += [f"-D{name}={value}" for name, value in module["property"] if name]
    # An agent whose path a plugin for coverage would have given, and a collector that clashes.
    return [word for word in given if not re.fullmatch(r"-javaagent:(=.*)?|-XX:\+Use\w+GC", word)]


def prepare(link: Link, build: Build, module: Module, number: int) -> Suite:
    path, folder = module["classpath"][0], Path(link.built, f"runner{number}")
    names = [os.path.basename(entry) for entry in path]

    def has(pattern: str) -> bool:
        return any(re.match(pattern, name) for name in names)

    used = [name for name, (jar, other, _) in FRAMEWORKS.items() if has(jar) and not has(other)]
    classes = dict(test_classes(module, build.files())) if used else {}
    chosen = [name for name, file in classes.items() if is_within(file, *link.targets or ["."])]
    folder.mkdir()
    canaries = []
    for name in used if chosen and not link.only else []:
        mark = FRAMEWORKS[name][2]
        if name != "OnPlatform" or has("junit-jupiter-api"):
            canaries.append(f"Canary{name}{link.nonce}")
            (folder / f"{canaries[-1]}.java").write_text(
                CANARY.format(name=canaries[-1], mark=mark)
            )
    if chosen:
        sources = [HERE / f"{name}.java" for name in ["Tests", *used]] + list(folder.iterdir())
        jars = os.pathsep.join(sorted(path, key=os.path.isdir))
        words = ["-proc:none", "-d", str(folder), "-cp", jars, *map(str, sources)]
        build.take(build.compiler.errors("source", words), are_tests=False)
    job = [["known", name] for name in classes] + [["framework", name] for name in used]
    for key, groups in zip(("with", "without"), module["groups"][0]):
        job += [[key, group.strip()] for group in groups.split(",") if group.strip()]
    home = module["module"][0][0]
    return Suite(
        classes={name: classes[name] for name in chosen},
        canaries=canaries,
        path=[str(folder), *path],
        data=[own for own, _, plain in module["resources"] if plain and "/main/" not in own],
        options=jvm_options(module),
        variables={own[0]: own[1] for own in module["variable"]},
        folder=os.path.join(home, module["directory"][0][0]),
        job=job,
        is_apart=bool(module["apart"][0][0]),
    )


def tested(link: Link, modules: list[Module]) -> list[Module]:
    """Those that hold a target, or else those that the fix is in or that use one of them."""
    folders = [os.path.relpath(module["module"][0][0]) for module in modules]

    def holder(path: str) -> str:
        return max((own for own in folders if is_within(path, own)), key=len, default="")

    if link.targets:
        holders = set(map(holder, link.targets))
        holders.update(own for own in folders if is_within(own, *link.targets))
        return [module for module, folder in zip(modules, folders) if folder in holders]
    touched = set(link.options["modules"])
    return [
        module
        for module in modules
        if any(
            holder(os.path.relpath(entry)) in touched
            for entry in module["classpath"][0]
            if is_within(entry, link.workspace)
        )
    ]


def report_silenced(link: Link, build: Build) -> None:
    for (file, test), messages in build.silenced.items():
        print(f"{file}: {test or 'it'} does not compile: {messages[0]}", flush=True)
        text = Path(file).read_text(errors="replace") if test else ""
        # It may lie in an inner class, whose name is then a part of its id.
        inner = re.findall(r"(?m)^[ \t]+(?:\w+ )*class (\w+)", text.partition(f" {test}(")[0])
        stem = Path(file).stem
        for owner in {"", *(f"{name}::" for name in inner if name != stem)} if test else [""]:
            link.cannot_collect(f"{file}::{owner}{test}" if test else file, "\n".join(messages))


def build_suites(link: Link) -> list[Suite]:
    build = Build(link)
    try:
        with link.building():
            build.update(lambda modules: tested(link, modules))
            chosen = enumerate(tested(link, build.modules))
            suites = [prepare(link, build, module, number) for number, module in chosen]
    except BrokenError as why:
        print(why, flush=True)
        link.cannot_collect("", str(why))
        return []
    finally:
        build.compiler.close()
    report_silenced(link, build)
    return suites


def kept_for_later(link: Link, suites: list[Suite]) -> list[Suite]:
    """The workspace is laid out anew before the rounds, so its classes move out of it."""
    entries = {entry for suite in suites for entry in suite.path}
    made = sorted(own for own in entries if is_within(own, link.workspace) and os.path.exists(own))
    moved = {
        entry: shutil.move(entry, os.path.join(link.built, f"{number}-{os.path.basename(entry)}"))
        for number, entry in enumerate(reversed(made))
    }
    shutil.rmtree(Path.home() / ".task-gradle", ignore_errors=True)
    return [
        own._replace(path=own.data + [moved.get(one, one) for one in own.path]) for own in suites
    ]


class Run:
    """The tests of one suite, in however many launches."""

    def __init__(self, link: Link, suite: Suite, chosen: set[str]) -> None:
        self.link, self.suite = link, suite
        self.files = {**suite.classes, **{name: name for name in suite.canaries}}
        self.only = {self.key_of(test) for test in chosen} - {""}
        self.done = {self.key_of(test) for test in link.done}
        self.running: set[str] = set()
        self.launched, self.has_ended = "", False

    def key_of(self, test: str) -> str:
        file, *names = re.sub(r"\[\d+\]$", "", test).split("::")
        for name in (name for name, own in self.suite.classes.items() if own == file):
            simple = name.rpartition(".")[2]
            if simple == Path(file).stem or simple == names[0]:
                inner = names[simple != Path(file).stem : -1]
                return "$".join([name, *inner]) + f"#{names[-1]}"
        return ""

    def id_of(self, key: str) -> str:
        owner, _, method = key.partition("#")
        outermost = owner.partition("$")[0]
        file = self.files.get(outermost) or self.files[self.launched]
        names = owner.rpartition(".")[2].split("$")
        return "::".join([file, *names[names[0] == Path(file).stem :], method])

    def launch(self, classes: list[str]) -> None:
        suite, self.has_ended = self.suite, False
        job = [*suite.job, *(["class", name] for name in classes)]
        job += [["only", key] for key in self.only] + [["done", key] for key in self.done if key]
        JOB.write_bytes("".join("\t".join(line) + "\n" for line in job).encode())
        with contextlib.suppress(FileNotFoundError):
            CHANNEL.unlink()
        os.mkfifo(CHANNEL)
        events = os.open(CHANNEL, os.O_RDWR)
        options = [*QUICK_START, "-ea", "-Xmx1g", f"-Duser.home={Path.home()}"]
        options.append(f"-Djava.io.tmpdir={os.environ['TMPDIR']}")
        if "VERIFIER_CORES" in os.environ:
            options.append(f"-XX:ActiveProcessorCount={os.environ['VERIFIER_CORES']}")
        os.makedirs(suite.folder, exist_ok=True)
        with subprocess.Popen(
            ["java", *options, *suite.options, "Tests", str(JOB), str(CHANNEL)],
            cwd=suite.folder,
            env={**suite.variables, **os.environ, "CLASSPATH": os.pathsep.join(suite.path)},
            start_new_session=True,
        ) as process:
            for line in lines_from(process, events):
                self.take(*line.replace("\x1f", "\n").split("\t"))
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        os.close(events)

    def take(self, kind: str, subject: str = "", *more: str) -> None:
        if kind == "class":
            self.launched = subject
        elif kind == "start":
            self.running.add(subject)
        elif kind == "result":
            self.report(subject, *more)
        elif kind in ("broken", "outside"):
            print(f"{subject} failed outside its tests: {more[0]}", flush=True)
            self.link.cannot_collect(self.files[subject], more[0])
            self.link.failed_outside_tests(self.files[subject], more[0])
        self.has_ended |= kind == "end"
        self.link.running(map(self.id_of, self.running))

    def report(self, key: str, outcome: str, message: str, lines: str = "") -> None:
        test = self.id_of(key)
        self.running.discard(key)
        self.done.add(re.sub(r"\[\d+\]$", "", key))
        if not self.link.repeated or test in self.link.repeated:
            self.link.result(test, outcome, message)
        if message and self.link.nonce not in test:
            print(f"{outcome}: {test}\n{message[:500]}", flush=True)
            for line in lines.split():
                self.link.failed_at(test, test.partition("::")[0], int(line))

    def finish(self, classes: list[str]) -> bool:
        """Whether the JVM got through them."""
        for _ in range(MAX_LAUNCHES):
            self.launched = ""
            self.launch(classes)
            if self.has_ended or not self.launched:
                break
            classes = classes[classes.index(self.launched) :]
            if not self.running:
                self.take("broken", classes.pop(0), "its process ended outside any test")
            for key in list(self.running):
                self.report(key, "error", "its process ended before it did")
        return self.has_ended

    def all(self, is_narrowed: bool) -> bool:
        owners = {re.split("[#$]", key)[0] for key in self.only}
        classes = [name for name in self.files if not is_narrowed or name in owners]
        groups = [[name] for name in classes] if self.suite.is_apart else [classes]
        endings = [self.finish(group) for group in groups if group]
        return all(endings)


def main() -> None:
    link = Link()
    index = Path(link.built, "index")
    if link.is_first and link.step != "prebuilt":
        suites = build_suites(link)
        index.write_text(json.dumps(kept_for_later(link, suites) if link.step else suites))
    stored: list[Any] = json.loads(index.read_bytes())
    chosen, has_finished = {*link.only, *link.repeated}, True
    for _ in link.each_round() if link.step != "build" else []:
        for suite in (Suite(*own) for own in stored):
            has_finished &= Run(link, suite, chosen).all(bool(chosen))
    if has_finished:
        link.finish()


if __name__ == "__main__":
    main()
