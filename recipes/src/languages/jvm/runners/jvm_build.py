"""Brings the classes of a workspace up to date, by compiling only what has changed.

The install has left the hash of each file, and these records of its build:

- `javac` has the arguments of one compilation. They come in order.
- `module` has a folder, and the records after it say how that module's tests are run: `classpath`,
  `tests` (the folders of their classes), `include` and `exclude` (patterns), `groups` (those to
  run, and those not to), `directory`, `line` and `options` (of the JVM), `property`, `variable`,
  and `apart` (whether each class gets its own JVM).
- `resources` has a folder, where it is copied to, and whether that is all that happens to it.
- `release` has a module's name and version, and `made` a folder that the build writes.

A change to anything but Java and plain resources is left to the project's own build tool.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, List

import class_files
from verifier_link import Link, is_within

HERE = Path(__file__).parent
DESCRIBED = Path("/opt/venv/described.json")
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
PROCESSORS = "META-INF/services/javax.annotation.processing.Processor"
# Every class lies on the class path here, so nothing that concerns modules is passed on.
WITH_VALUES = [
    "-d",
    "-s",
    "-classpath",
    "-cp",
    "--class-path",
    "-sourcepath",
    "-processorpath",
    "--processor-path",
    "--module-path",
    "--processor-module-path",
    "--patch-module",
    "--module-version",
    "--add-reads",
]
OTHER_LANGUAGES = re.compile(r"(^|/)src/.*\.(kt|groovy|scala)$")
BUILD_FILES = re.compile(
    r"(^|/)(pom\.xml|[^/]*\.gradle(\.kts)?|gradle\.properties|src/.*|[^/]*\.toml)$"
)
# In the messages of Kotlin's compiler, Maven and javac.
FAULTY_FILE = re.compile(
    r"(?m)^(?:e: (?:file://)?|\[ERROR\] (?:file://)?|)/workspace/(\S+?\.\w+):(.*(?:\n +.*)*)"
)
MAX_BUILDS = 4

# The values of each key, once for each of its records.
Module = Dict[str, List[List[str]]]


class BrokenError(Exception):
    """The source does not compile."""


def digest(name: str | Path) -> str | None:
    path = Path(name)
    return hashlib.sha1(path.read_bytes()).hexdigest() if path.is_file() else None


def copy_all(names: Iterable[str], source: Path, target: Path) -> None:
    """Each is a folder or a jar, and replaces what is there."""
    for name in sorted(names):
        shutil.rmtree(target / name, ignore_errors=True)
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name)
        elif (source / name).exists():
            shutil.copyfile(source / name, target / name)


def without_the_clock() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


@functools.lru_cache(maxsize=None)
def names_in(entry: str) -> frozenset[str]:
    if not zipfile.is_zipfile(entry):
        return frozenset()
    with zipfile.ZipFile(entry) as jar:
        return frozenset(jar.namelist())


class Compiler:
    """`Compile.java`, which is started when it is first needed."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[str] | None = None

    def errors(self, kind: str, words: Iterable[str]) -> list[list[str]]:
        if not self.process:
            path = "/opt/venv/helpers:/opt/venv/jdk/lib/tools.jar"
            self.process = subprocess.Popen(
                ["java", *QUICK_START, "-Xss8m", "-Xmx1g", "-cp", path, "Compile"],
                env=without_the_clock(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
        assert self.process.stdin and self.process.stdout
        options = ["-g", "-nowarn", "-Xlint:none", "-Xmaxerrs", "1000", "-implicit:none"]
        print(kind, *words, *options, sep="\t", file=self.process.stdin, flush=True)
        errors: list[list[str]] = []
        for line in self.process.stdout:
            if line == "\n":
                return errors
            errors.append(line.rstrip("\n").split("\t", 2))
        raise BrokenError("the compiler's process ended")

    def close(self) -> None:
        if self.process:
            self.process.communicate()


class Compilation:
    def __init__(self, words: list[str]) -> None:
        given: dict[str, str] = defaultdict(str)
        self.options: list[str] = []
        self.sources: set[str] = set()
        rest = iter(words)
        for word in rest:
            name, _, value = word.partition("=")
            if name in WITH_VALUES:
                given[name.replace("-", "")] += os.pathsep + (value or next(rest))
            elif word.endswith(".java"):
                self.sources.add(word)
            elif not re.match(r"-g(:|$)|-Werror|-Xlint|-Xplugin|-Xep|-XD|-J", word):
                self.options.append(word)

        def paths(*names: str) -> list[str]:
            return [own for name in names for own in given[name].split(os.pathsep) if own]

        self.output, self.generated = Path(paths("d")[0]), paths("s")
        self.roots = [root for root in paths("sourcepath") if root not in self.generated]
        self.path = paths("classpath", "cp", "modulepath")
        self.path += [own.rpartition("=")[2] for own in paths("patchmodule")]
        self.searched = paths("processorpath", "processormodulepath") or self.path

    def holds(self, path: str) -> bool:
        return path.endswith(".java") and is_within(path, *self.roots)

    def processors(self) -> list[str]:
        """A submission cannot add one, since the file that names them is not its to add."""
        has_one = "-processor" in self.options or any(
            PROCESSORS in names_in(own) or Path(own, PROCESSORS).exists() for own in self.searched
        )
        if not has_one or "-proc:none" in self.options:
            return []
        folder = self.generated[0] if self.generated else tempfile.mkdtemp()
        return ["-processorpath", os.pathsep.join(self.searched), "-s", folder]

    def classes_of(self, source: str) -> Iterator[tuple[Path, class_files.Class]]:
        name, text = os.path.basename(source), b""
        if os.path.exists(source):
            text = Path(source).read_bytes()
        packages = [
            own.decode().replace(".", "/") for own in re.findall(rb"(?m)^package +([\w.]+)", text)
        ]
        packages += [os.path.relpath(os.path.dirname(source), root) for root in self.roots]
        for package in {own for own in packages if not own.startswith("..")}:
            for path in (self.output / package).glob("*.class"):
                if name.encode() in path.read_bytes():
                    read = class_files.read(path)
                    if read.source == name:
                        yield path, read

    def users_of(self, types: set[bytes]) -> set[str]:
        """The files that name one of these, or one that extends them. Those join `types`."""
        contents = {path: path.read_bytes() for path in self.output.rglob("*.class")}
        users: dict[Path, class_files.Class] = {}
        while True:
            named = re.compile(b"(?:%s)(?![\\w/])" % b"|".join(map(re.escape, types)))
            found = (
                path for path, own in contents.items() if path not in users and named.search(own)
            )
            users.update({path: class_files.read(path) for path in list(found)})
            heirs = {own.name for own in users.values() if types.intersection(own.parents)}
            if heirs <= types:
                break
            types |= heirs
        names = {own.source for own in users.values()}
        # A constant is copied into its users, and leaves no trace of its class.
        simple = (re.escape(re.split(rb"[/$]", own)[-1]) for own in types)
        mention = re.compile(rb"\b(?:%s)\b" % b"|".join(simple))
        return {
            source
            for source in filter(os.path.exists, self.sources)
            if os.path.basename(source) in names or mention.search(Path(source).read_bytes())
        }


class Build:
    def __init__(self, link: Link) -> None:
        self.link, self.compiler = link, Compiler()
        described = json.loads(DESCRIBED.read_bytes())
        self.plan, self.hashes = described["plan"], described["hashes"]
        self.read(described["records"])
        # Why each file of tests, or each test in one, is left out.
        self.silenced: dict[tuple[str, str], list[str]] = defaultdict(list)

    def read(self, records: list[list[str]]) -> None:
        self.records = records
        self.modules: list[Module] = []
        for key, *values in records:
            if key == "module":
                self.modules.append(defaultdict(list))
            # The jars in Gradle's home are links, which do not outlast the build.
            if key == "classpath":
                values = [os.path.realpath(own) if os.path.islink(own) else own for own in values]
            if key != "javac":
                self.modules[-1][key].append(values)
        # A module that did not build is not described, and no submission need mend it.
        built = {own for module in self.modules for own in module["classpath"][0]}
        tried = (Compilation(values) for key, *values in records if key == "javac")
        self.compilations = [one for one in tried if is_within(str(one.output), *built)]

    def files(self) -> set[str]:
        return {*self.hashes, *self.link.submitted, *self.link.options["private"]}

    def changed(self) -> set[str]:
        return {name for name in self.files() if digest(name) != self.hashes.get(name)}

    def copy_resource(self, path: str) -> bool:
        """False if it is none, or if the build does more than copy it."""
        for folder, output, plain in (
            own for module in self.modules for own in module["resources"]
        ):
            if not is_within(path, folder) or path.endswith(".java"):
                continue
            copy, known = Path(output, os.path.relpath(path, folder)), os.path.relpath(path)
            if copy.is_file() and known in self.hashes:
                plain = "plain" * (digest(copy) == self.hashes[known])
            if plain:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                if os.path.exists(path):
                    shutil.copyfile(path, copy)
                return True
        return False

    def update(self, tested: Any) -> None:
        """`tested` picks the modules whose tests will run."""
        changed = {os.path.abspath(name) for name in self.changed()}
        folders = [module["module"][0][0] for module in self.modules]
        inside = [own for own in map(os.path.abspath, self.files()) if "/buildSrc/" not in own]
        inside = [own for own in inside if "/resources/" not in own and OTHER_LANGUAGES.search(own)]
        is_mixed = any(is_within(own, f"{folder}/src") for own in inside for folder in folders)
        others = [path for path in changed if not any(own.holds(path) for own in self.compilations)]
        others = [path for path in others if not self.copy_resource(path)]
        built = [path for path in others if is_within(path, *folders)]
        if (is_mixed and changed) or any(BUILD_FILES.search(os.path.relpath(own)) for own in built):
            self.use_the_tool_once()
        else:
            self.compile_all(changed, tested(self.modules))

    def compile_all(self, changed: set[str], tested: list[Module]) -> None:
        tests = {own for module in self.modules for own in module["tests"][0]}
        needed = {own for module in tested for own in module["classpath"][0]}
        types: set[bytes] = set()
        for one in self.compilations:
            for path in one.output.glob("module-info.class"):
                path.unlink()
            if str(one.output) in needed or str(one.output) not in tests:
                self.compile(one, set(filter(one.holds, changed)), types, str(one.output) in tests)

    def compile(
        self, one: Compilation, stale: set[str], types: set[bytes], are_tests: bool
    ) -> None:
        """`types` are those whose face has changed so far."""
        done: set[str] = set()
        new = stale - one.sources
        one.sources |= stale
        while True:
            stale = (stale | (one.users_of(types) if types else set())) - done
            stale = {own for own in stale if not own.endswith("module-info.java")}
            if not stale:
                break
            processors = one.processors()
            if processors:
                # What they write may depend on every file.
                stale |= {own for own in one.sources if one.holds(own) and "module-info" not in own}
            before = {path: read for own in stale for path, read in one.classes_of(own)}
            # A module may be compiled a second time, with the processor that the first time made.
            for path in [] if processors and (one.output / PROCESSORS).exists() else before:
                path.unlink()
            path_option = ["-classpath", os.pathsep.join([str(one.output), *one.path])]
            options = [*one.options, "-d", str(one.output), *path_option]
            files = sorted(filter(os.path.exists, stale))
            words = [*options, *(processors or ["-proc:none"]), *files]
            self.take(self.compiler.errors("tests" if are_tests else "source", words), are_tests)
            done |= stale
            changed = {
                old.name
                for path, old in before.items()
                if not re.search(rb"\$\d", old.name)
                and not (path.exists() and class_files.read(path).face == old.face)
            }
            if changed <= types:
                break
            types |= changed
        if not are_tests:
            self.drop_shadows(path for own in new for path, _ in one.classes_of(own))

    def take(self, errors: list[list[str]], are_tests: bool) -> None:
        if errors and not (are_tests and all(path for path, _, _ in errors)):
            raise BrokenError("\n".join(f"{path}: {message}" for path, _, message in errors))
        for path, test, message in errors:
            if test != "import":
                self.silenced[os.path.relpath(path), test].append(message)

    def drop_shadows(self, classes: Iterable[Path]) -> None:
        """A submitted class must not take the place of a dependency's."""
        jars = {own for module in self.modules for own in module["classpath"][0]}
        outputs = [str(own.output) for own in self.compilations]
        for path in list(classes):
            names = {os.path.relpath(path, output) for output in outputs}
            if any(names & names_in(jar) for jar in jars):
                path.unlink()

    def use_the_tool_once(self) -> None:
        """While a task is made, runs on the same files share one build."""
        if not self.link.kept:
            self.use_the_tool()
            return
        kept = Path(self.link.kept_for(self.files()))
        notes = kept / "notes.json"
        if not notes.exists():
            self.use_the_tool()
            kept.mkdir(parents=True, exist_ok=True)
            copy_all(self.outputs(), Path(self.link.workspace), kept)
            notes.write_text(json.dumps([self.records, list(self.silenced.items())]))
            return
        records, silenced = json.loads(notes.read_bytes())
        self.read(records)
        copy_all(self.outputs(), kept, Path(self.link.workspace))
        for (path, test), why in silenced:
            self.silenced[path, test] = why
            os.remove(path)

    def outputs(self) -> set[str]:
        entries = (own for module in self.modules for own in module["classpath"][0])
        return {os.path.relpath(own) for own in entries if is_within(own, self.link.workspace)}

    def use_the_tool(self) -> None:
        """A file of tests that does not compile is taken out, so that it silences only itself."""
        if self.plan["tool"] == "maven":
            # It goes by the times of files, which say nothing here.
            for module in self.modules:
                for folder in module["classpath"][0][:2]:
                    shutil.rmtree(folder, ignore_errors=True)
        result = Path(tempfile.mkdtemp(), "described.json")
        for _ in range(MAX_BUILDS):
            command = ["task-jvm", "build", json.dumps(self.plan), str(result)]
            ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            output = ran.stdout.decode(errors="replace")
            if ran.returncode == 0:
                self.read(json.loads(result.read_bytes())["records"])
                return
            faults = [
                (path, why)
                for path, why in FAULTY_FILE.findall(output)
                if "warning" not in why[:20]
            ]
            roots = self.link.options["test_roots"]
            if not faults or not all(is_within(own, *roots) for own, _ in faults):
                break
            for path, why in faults:
                self.silenced[path, ""].append(why)
            for path in {path for path, _ in faults}:
                os.remove(path)
        raise BrokenError(output[-6000:])
