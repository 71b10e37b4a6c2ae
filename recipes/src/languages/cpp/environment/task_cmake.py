"""Builds a project with CMake, always in one folder, so that each build can start from the first.

    task-cmake build [TARGET...]   builds the workspace
    task-cmake test [WORD...]      also runs CTest, with these words

These serve the image and the verifier:

    task-cmake prepare             links the tools
    task-cmake fetch PLAN FILE     keeps what the build downloads, for each tree in FILE
    task-cmake install PLAN FILES  builds the programs made of these files, or all if that is null
    task-cmake configure           makes the build's folder, and describes the targets there
    task-cmake make TARGET...      builds in that folder, as it was configured
    task-cmake compile WORD...     runs the compiler

A PLAN has the `folder` that CMake starts in, and its `options`.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

VENV, TOOLS, WORKSPACE = Path("/opt/venv"), Path("/opt/tools"), Path("/workspace")
BUILD, SEED, FETCHED = Path("/tmp/task-build"), VENV / "build", VENV / "fetched"
PLAN, API = VENV / "plan.json", BUILD / ".cmake/api/v1"
# Without optimising and without debugging data a build is quickest, and `assert` still checks.
OPTIONS = [
    "-GNinja",
    "-Wno-dev",
    "-DBUILD_TESTING=ON",
    "-DCMAKE_BUILD_TYPE=Debug",
    "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF",
    "-DCMAKE_POLICY_DEFAULT_CMP0170=NEW",
    "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
    "-DCMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE=PRE_TEST",
    f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={VENV}/task.cmake",
    *(f"-DCMAKE_{language}_FLAGS_DEBUG=" for language in ("C", "CXX")),
    *(f"-DCMAKE_{own}_COMPILER_LAUNCHER={VENV}/bin/task-cmake;compile" for own in ("C", "CXX")),
]
JUDGING = re.compile(r"-Werror.*|-pedantic-errors|-Wfatal-errors|-fsanitize=.*|--coverage")
DOWNLOADING = re.compile(
    r"FETCHCONTENT_FULLY_DISCONNECTED|file DOWNLOAD|[Dd]ownload (step|failed)|CPM"
)


def prepare() -> None:
    """The compiler takes the system's C library, so that Debian's packages can be used with it."""
    machine, own = sysconfig.get_config_var("MULTIARCH"), VENV / "include"
    flags = f"--sysroot=/ -isystem {own} -idirafter /usr/include/{machine} -B/usr/lib/{machine}"
    flags += f" -Wl,-rpath,{TOOLS}/gxx/lib -Wl,-rpath-link,/usr/lib/{machine}"
    for name, real in (("cc", "gcc"), ("gcc", "gcc"), ("c++", "g++"), ("g++", "g++")):
        program = next((TOOLS / "gxx/bin").glob(f"*-linux-gnu-{real}"))
        (VENV / "bin" / name).write_text(f'#!/bin/sh\nexec {program} {flags} "$@"\n')
        (VENV / "bin" / name).chmod(0o755)
    for tool, name in (("cmake", "cmake"), ("cmake", "ctest"), ("ninja", "ninja")):
        (VENV / "bin" / name).symlink_to(TOOLS / tool / "bin" / name)
    # The real one makes the size of a signal's stack a variable, where old code needs a constant.
    (own / "bits").mkdir(parents=True)
    (own / "bits/sigstksz.h").write_text("#include <unistd.h>\n")


def run_cmake(plan: dict[str, Any], top: Path, *more: str) -> subprocess.CompletedProcess[str]:
    (API / "query").mkdir(parents=True, exist_ok=True)
    (API / "query/codemodel-v2").touch()
    command = [
        "cmake",
        f"-S{top / plan['folder']}",
        f"-B{BUILD}",
        *OPTIONS,
        *plan["options"],
        *more,
    ]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )


def fetch(plan: dict[str, Any], sides: Path) -> None:
    """It may well fail for want of the source, but most downloads come first."""
    FETCHED.mkdir()
    for side in json.loads(sides.read_bytes()):
        top = Path(tempfile.mkdtemp())
        for name, text in side.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(text.encode())
        output = run_cmake(plan, top).stdout
        if re.search(r"(Download|Build) step for \S+ failed|Failed to clone", output):
            sys.exit(output)
        for kept in [*BUILD.glob("_deps/*-src"), *BUILD.glob("cmake/CPM_*")]:
            copy = FETCHED / kept.relative_to(BUILD)
            shutil.rmtree(copy, ignore_errors=True)
            copy.parent.mkdir(exist_ok=True)
            shutil.move(str(kept), copy)
        for folder in (top, BUILD, *FETCHED.rglob(".git")):
            shutil.rmtree(folder, ignore_errors=True)
    sides.unlink()


def configure() -> None:
    """Every time, since Ninja knows nothing of what CMake itself copies, reads or lists."""
    seed = SEED if SEED.exists() else FETCHED
    if seed.exists() and not (BUILD / "build.ninja").exists():
        BUILD.mkdir(exist_ok=True)
        subprocess.run(["cp", "-RP", "--preserve=timestamps,mode", f"{seed}/.", BUILD], check=True)
    plan = json.loads(PLAN.read_bytes())
    ran = run_cmake(plan, WORKSPACE, "-DFETCHCONTENT_FULLY_DISCONNECTED=ON")
    if ran.returncode:
        is_lacking = bool(DOWNLOADING.search(ran.stdout))
        sys.exit(ran.stdout + "the build wants to download something" * is_lacking)


def targets() -> list[dict[str, Any]]:
    """Each with its `name`, `type`, `program` and `sources`."""

    def read(name: str) -> Any:
        return json.loads((API / "reply" / name).read_bytes())

    model = read(read(max(API.glob("reply/index-*")).name)["reply"]["codemodel-v2"]["jsonFile"])
    top = model["paths"]["source"]
    found = {own["id"]: read(own["jsonFile"]) for own in model["configurations"][0]["targets"]}

    def sources(target: dict[str, Any]) -> list[str]:
        needed = (found.get(own["id"]) for own in target.get("dependencies", []))
        parts = [target, *(own for own in needed if own and own["type"] == "OBJECT_LIBRARY")]
        files = (own for part in parts for own in part.get("sources", []))
        paths = (own["path"] for own in files if "compileGroupIndex" in own)
        return [os.path.relpath(os.path.join(top, path), WORKSPACE) for path in paths]

    return [
        {
            "name": own["name"],
            "type": own["type"],
            "program": str(BUILD / own["artifacts"][0]["path"]) if "artifacts" in own else "",
            "sources": sources(own),
        }
        for own in found.values()
    ]


def ninja(*words: str) -> int:
    cores = len(os.sched_getaffinity(0))
    return subprocess.call(["ninja", "--quiet", "-k0", f"-j{cores}", "-C", str(BUILD), *words])


def install(plan: str, files: list[str] | None) -> None:
    PLAN.write_text(plan)
    configure()
    programs = [own for own in targets() if own["type"] == "EXECUTABLE"]
    chosen = [own["name"] for own in programs if set(own["sources"]).intersection(files or [])]
    libraries = [own["name"] for own in targets() if own["type"].endswith("_LIBRARY")]
    # A program that does not build is left to fail in its tests, unless none does.
    has_failed = ninja(*(["all"] if files is None else chosen or libraries))
    tests = (own["program"] for own in programs if "test" in str(own).lower())
    if has_failed and not any(map(os.path.exists, tests)):
        sys.exit("no program of tests was built")
    shutil.move(str(BUILD), SEED)
    subprocess.run(["chmod", "-R", "a+rX", SEED], check=True)
    # CMake's copies are dated in whole seconds, and a later one must be newer than every object.
    time.sleep(1.05 - time.time() % 1)


def compile_one(words: list[str]) -> None:
    """The verifier may name a program of its own to run the compiler."""
    words = [word for word in words if not JUDGING.fullmatch(word)]
    if "TASK_COMPILING" in os.environ:
        words = [sys.executable, "-IS", os.environ["TASK_COMPILING"], *words]
    os.execvp(words[0], words)


def main() -> None:
    verb, *words = sys.argv[1:] or ["help"]
    if verb == "compile":
        compile_one(words)
    elif verb == "prepare":
        prepare()
    elif verb == "fetch":
        fetch(json.loads(words[0]), Path(words[1]))
    elif verb == "install":
        install(words[0], json.loads(words[1]))
    elif verb == "configure":
        configure()
        (BUILD / "task-targets.json").write_text(json.dumps(targets()))
    elif verb == "make":
        sys.exit(ninja(*words))
    elif verb in ("build", "test"):
        configure()
        status = ninja(*(words if verb == "build" else []))
        test = ["ctest", "--test-dir", str(BUILD), "--output-on-failure", *words]
        sys.exit(status or (verb == "test" and subprocess.call(test)))
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
