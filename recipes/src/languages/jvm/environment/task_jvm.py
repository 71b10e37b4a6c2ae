"""Runs Maven and Gradle offline, and learns from them how a project is compiled and tested.

Under the names `mvn` and `gradle` it is that tool, and as `task-javac` Maven's compiler. Otherwise:

    task-jvm prepare             links the JDK, and compiles the helpers
    task-jvm fetch PLAN FILE...  downloads what the build files in each FILE need
    task-jvm build PLAN RESULT   builds the workspace, and describes it

A PLAN has the `tool`, the project's `folder`, the `modules` that must build, and whether the others
are tried too. A build adds lines to the file in TASK_RECORDS, each a key and its values between
tabs. `jvm_build.py` describes them.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Dict, List, Tuple
from urllib.parse import urlsplit

VENV, TOOLS, WORKSPACE = Path("/opt/venv"), Path("/opt/tools"), Path("/workspace")
JDK, HELPERS = VENV / "jdk", VENV / "helpers"
# Code that starts quickly needs more stack, and a compiler recurses deeply on a long expression.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xss8m"]
LINTS = re.compile(r"-Werror|-Xlint|-Xdoclint|-Xplugin:ErrorProne|-Xep|-XD(compileP|should)")
FAILED_GOAL = re.compile(r"Failed to execute goal [^: ]+:([^:]+):\S+ \(([^)]+)\) on project(.*)")
NOT_FETCHED = re.compile(r"could not be resolved|Could not (transfer|find artifact|resolve)")
MAX_FETCHES = 12

# Its words, and its variables.
Command = Tuple[List[str], Dict[str, str]]


def java_options(is_online: bool) -> list[str]:
    """Java heeds neither HOME, nor TMPDIR, nor the usual variables for proxies and certificates."""
    options = [*QUICK_START, f"-Duser.home={Path.home()}", "-Dfile.encoding=UTF-8"]
    options.append(f"-Djava.io.tmpdir={tempfile.gettempdir()}")
    if is_online:
        bundle = os.environ.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")
        store = os.path.join(tempfile.mkdtemp(), "trusted.jks")
        subprocess.run(["java", "-cp", str(HELPERS), "Trust", bundle, store], check=True)
        options += [f"-Djavax.net.ssl.trustStore={store}", "-Djavax.net.ssl.trustStoreType=JKS"]
        for scheme, host, port in proxies():
            options += [f"-D{scheme}.proxyHost={host}", f"-D{scheme}.proxyPort={port}"]
    return options


def proxies() -> list[tuple[str, str, int]]:
    given = ((own, urlsplit(os.environ.get(f"{own}_proxy", ""))) for own in ("http", "https"))
    return [(scheme, url.hostname, url.port or 80) for scheme, url in given if url.hostname]


def maven(words: list[str], is_online: bool = False) -> Command:
    command = [str(TOOLS / "maven/bin/mvn"), f"-Dmaven.repo.local={VENV}/m2"]
    command.append(f"-Dmaven.ext.class.path={HELPERS}")
    if is_online:
        entry = (
            "<proxy><id>{0}</id><protocol>{0}</protocol><host>{1}</host><port>{2}</port></proxy>"
        )
        entries = "".join(entry.format(*own) for own in proxies())
        settings = Path(tempfile.mkdtemp(), "settings.xml")
        settings.write_text(f"<settings><proxies>{entries}</proxies></settings>")
        command += ["--global-settings", str(settings)]
    command += words if is_online else ["--offline", *words]
    return command, {"MAVEN_OPTS": " ".join(java_options(is_online))}


def gradle_home() -> Path:
    """Gradle must write in its home, so a user gets a copy, with links for the jars."""
    seed, own = VENV / "gradle", Path.home() / ".task-gradle"
    if os.access(VENV, os.W_OK):
        return seed

    def copy(source: str, target: str) -> None:
        (os.symlink if source.endswith(".jar") else shutil.copy2)(source, target)

    if not own.exists():
        shutil.copytree(seed, own, copy_function=copy, ignore=shutil.ignore_patterns("*.lock"))
    return own


def gradle(words: list[str], is_online: bool = False) -> Command:
    options = ["-Xmx1g", *java_options(is_online)]
    off = "caching parallel configuration-cache unsafe.configuration-cache vfs.watch"
    off += " unsafe.isolated-projects java.installations.auto-download configureondemand"
    command = [str(TOOLS / "gradle/bin/gradle"), "--init-script", str(HELPERS / "task.gradle")]
    command += [f"-Dorg.gradle.{name}=false" for name in off.split()]
    command += ["-Dorg.gradle.dependency.verification=off", "-Dorg.gradle.warning.mode=none"]
    command += [f"-Dorg.gradle.jvmargs={' '.join(options)}", "--max-workers=1"]
    command += ["-Pkotlin.compiler.execution.strategy=in-process"]
    command += words if is_online else ["--offline", *words]
    return command, {"GRADLE_USER_HOME": str(gradle_home()), "GRADLE_OPTS": " ".join(options)}


def environment(more: dict[str, str]) -> dict[str, str]:
    # A moved clock would be wrong for the times of files.
    kept = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    return {**kept, "JAVA_HOME": os.path.realpath(JDK), **more}


def become(tool: Callable[[list[str]], Command]) -> None:
    command, variables = tool(sys.argv[1:])
    os.execve(command[0], command, environment(variables))


def record(*values: str) -> None:
    with open(os.environ.get("TASK_RECORDS", os.devnull), "a") as records:
        print(*values, sep="\t", file=records)


def compile_for_maven() -> None:
    words = []
    for word in sys.argv[1:]:
        words += shlex.split(Path(word[1:]).read_text()) if word.startswith("@") else [word]
    words = [word for word in words if not LINTS.match(word) and not word.startswith("-J")]
    if "-d" in words:
        record("javac", *words)
    with tempfile.NamedTemporaryFile("w") as listed:
        print(*(json.dumps(word, ensure_ascii=False) for word in words), file=listed, flush=True)
        quick = [f"-J{option}" for option in QUICK_START]
        command = [str(JDK / "bin/javac"), *quick, f"@{listed.name}"]
        ran = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
    print(ran.stderr, end="", file=sys.stderr)
    # Maven passes on only the messages that it can read, and a crash is not one.
    for line in ran.stderr.splitlines()[:20] if ran.returncode > 1 else []:
        record("crash", line)
    sys.exit(ran.returncode)


def prepare() -> None:
    JDK.symlink_to((TOOLS / "openjdk/bin/javac").resolve().parent.parent)
    for program in (JDK / "bin").iterdir():
        (VENV / "bin" / program.name).symlink_to(program)
    name = "mvn" if (TOOLS / "maven").exists() else "gradle"
    for own in (name, "task-javac"):
        (VENV / "bin" / own).symlink_to("task-jvm")
    libraries = (TOOLS / "maven/bin/mvn").resolve().parent.parent / "lib/*"
    sources = map(str, HELPERS.glob("*.java"))
    subprocess.run(["javac", "-nowarn", "-proc:none", "-cp", str(libraries), *sources], check=True)


class Run:
    """One run of the build tool, on the project below `top`."""

    def __init__(self, plan: dict[str, Any], top: Path, words: list[str], is_online: bool) -> None:
        folder = top / plan["folder"]
        wanted = [os.path.normpath(top / module) for module in plan["modules"]]
        if plan["tool"] == "maven":
            paths = ",".join(os.path.relpath(module, folder) for module in wanted)
            chosen = ["--also-make", f"--projects={paths}"]
            words = ["--batch-mode", "--quiet", "--fail-at-end", *words]
            command, variables = maven(words + ([] if plan["is_whole"] else chosen), is_online)
        else:
            words = ["--no-daemon", "--quiet", "--console=plain", "--continue", *words]
            command, variables = gradle(words, is_online)
            variables["TASK_MODULES"] = "" if plan["is_whole"] else "\t".join(wanted)
        with tempfile.NamedTemporaryFile("r") as records:
            variables = environment({**variables, "TASK_RECORDS": records.name})
            ran = subprocess.run(
                command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            lines = [line.rstrip("\n").split("\t") for line in records]
        self.records = [own for own in lines if own[0] != "crash"]
        crash = "".join("\t".join(own[1:]) + "\n" for own in lines if own[0] == "crash")
        self.output = ran.stdout.decode(errors="replace") + crash
        described = {values[0] for key, *values in self.records if key == "module"}
        self.lacking = [module for module in wanted if module not in described]

    def require(self) -> None:
        if self.lacking:
            advice = re.compile(
                r"^(\[ERROR\] *($|-> |To see|Re-run|For more|\[Help)|> Run with|\s+at )"
            )
            print(*(line for line in self.output.splitlines() if not advice.match(line)), sep="\n")
            sys.exit(f"these modules were not built: {' '.join(self.lacking)}")


def fetch_for_maven(plan: dict[str, Any], top: Path) -> None:
    """A plugin may fail for want of the source. It has been fetched by then, and is passed over."""
    skipped: set[str] = set()
    for _ in range(MAX_FETCHES):
        run = Run(plan, top, [f"-Dtask.skipped={','.join(skipped)}", "test"], is_online=True)
        goals = FAILED_GOAL.findall(run.output)
        failed = {f"{plugin}:{name}" for plugin, name, why in goals if not NOT_FETCHED.search(why)}
        if failed <= skipped:
            break
        skipped |= failed
    run.require()
    # By these, a file from one repository counts as absent under another's name.
    for pattern in ("_remote.repositories", "*.lastUpdated"):
        for path in (VENV / "m2").rglob(pattern):
            path.unlink()


def fetch(plan: dict[str, Any], sides: list[str]) -> None:
    for side in sides:
        top = Path(tempfile.mkdtemp()).resolve()
        for name, text in json.loads(Path(side).read_bytes()).items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(text.encode())
        if plan["tool"] == "maven":
            fetch_for_maven(plan, top)
        else:
            # Compiling a little fetches the compilers. Whether that succeeds does not matter.
            Run(plan, top, ["taskFetch", "taskDescribe"], is_online=True).require()
        shutil.rmtree(top)
        os.remove(side)


def build(plan: dict[str, Any], result: str) -> None:
    files = (path for path in WORKSPACE.rglob("*") if path.is_file())
    hashes = {
        str(path.relative_to(WORKSPACE)): hashlib.sha1(path.read_bytes()).hexdigest()
        for path in files
    }
    goal = "test-compile" if plan["tool"] == "maven" else "taskDescribe"
    run = Run(plan, WORKSPACE, [goal], is_online=False)
    run.require()
    Path(result).write_text(json.dumps({"plan": plan, "records": run.records, "hashes": hashes}))
    # The learner's repository must not hold what a build writes.
    made = [Path(values[0]) for key, *values in run.records if key == "made"]
    for folder in filter(Path.is_dir, made):
        if not any(name.startswith(f"{os.path.relpath(folder, WORKSPACE)}/") for name in hashes):
            (folder / ".gitignore").write_text("*\n")


def main() -> None:
    name = os.path.basename(sys.argv[0])
    if name == "task-javac":
        compile_for_maven()
    elif name != "task-jvm":
        become(maven if name == "mvn" else gradle)
    elif sys.argv[1] == "prepare":
        prepare()
    elif sys.argv[1] == "fetch":
        fetch(json.loads(sys.argv[2]), sys.argv[3:])
    else:
        build(json.loads(sys.argv[2]), sys.argv[3])


if __name__ == "__main__":
    main()
