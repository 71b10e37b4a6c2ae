"""The build of a project for the JVM, with a scripted tool. The conformance suite has real ones."""

import json
import os
import sys

import jvm_build
import pytest

# It "compiles" by copying the source, and counts its runs.
TOOL = """import pathlib, shutil, sys
top = pathlib.Path(sys.argv[0]).parent
with open(top / "runs", "a") as runs:
    runs.write(".")
shutil.copyfile("src/main/A.kt", "out/A.class")
shutil.copyfile(top / "described.json", sys.argv[3])
"""


@pytest.fixture
def build(link, tmp_path, monkeypatch, write):
    top, workspace = tmp_path / "tool", tmp_path / "workspace"
    write(top, {"task-jvm": f"#!{sys.executable}\n{TOOL}", "real.jar": "", "runs": ""})
    write(workspace, {"src/main/A.kt": "old", "out/A.class": "old"})
    (top / "task-jvm").chmod(0o755)
    (top / "link.jar").symlink_to("real.jar")
    records = [
        ["javac", "-d", f"{workspace}/out"],
        ["javac", "-d", f"{workspace}/unbuilt/out"],
        ["module", str(workspace)],
        ["classpath", f"{workspace}/out", f"{top}/link.jar"],
    ]
    hashes = {"src/main/A.kt": jvm_build.digest(workspace / "src/main/A.kt")}
    described = {"plan": {"tool": "gradle"}, "records": records, "hashes": hashes}
    (top / "described.json").write_text(json.dumps(described))
    monkeypatch.setattr(jvm_build, "DESCRIBED", top / "described.json")
    monkeypatch.setenv("PATH", f"{top}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(workspace)
    link.workspace, link.options = str(workspace), {"private": []}
    return lambda: jvm_build.Build(link)


def test_a_jar_is_named_by_where_it_really_lies(build, tmp_path):
    assert build().modules[0]["classpath"][0][1] == f"{tmp_path}/tool/real.jar"


def test_a_module_that_did_not_build_is_not_compiled_again(build, tmp_path):
    assert [own.output for own in build().compilations] == [tmp_path / "workspace/out"]


@pytest.mark.parametrize(("is_kept", "runs"), [(True, 2), (False, 3)])
def test_only_runs_on_the_same_files_share_a_build(build, link, tmp_path, write, is_kept, runs):
    link.kept = str(tmp_path / "kept") if is_kept else ""
    for text in ("one", "two", "one"):
        write(tmp_path / "workspace", {"src/main/A.kt": text, "out/A.class": "old"})
        build().update(list)
        assert (tmp_path / "workspace/out/A.class").read_text() == text
    assert len((tmp_path / "tool/runs").read_text()) == runs
