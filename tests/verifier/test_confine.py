"""Supervising a run. The change of user or namespace is tested in a sandbox, by the e2e tests."""

import ast
import os
import subprocess
import sys

import pytest

# In a process of its own, because a run ends every child of its caller.
SUPERVISOR = """
import contextlib, os, sys, confine
confine.WORKSPACE = os.getcwd()
confine.closed_to_nobody = contextlib.nullcontext
confine.confine = (lambda _: None) if sys.argv[3] == "True" else (lambda _: 1 / 0)
is_up = lambda _: sys.argv[2] == "0"
run = confine.run(["bash", "-c", sys.argv[1]], {"PATH": os.defpath}, confine.Bounds(), is_up)
print(run._asdict())
"""


@pytest.fixture
def run(verifier_folder, tmp_path):
    def supervise(script, timeout=600, can_confine=True):
        command = [sys.executable, "-Bc", SUPERVISOR, script, str(timeout), str(can_confine)]
        variables = {"PYTHONPATH": str(verifier_folder), "SECRET": "planted"}
        ran = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        return ast.literal_eval(ran.stdout) if ran.returncode == 0 else ran.stderr

    return supervise


def test_records_and_output_are_apart_and_no_variable_is_inherited(run):
    ran = run('echo record >&"$VERIFIER_RECORDS"; echo "out$SECRET"; echo err >&2')
    assert (ran["timed_out"], ran["records"], ran["output"]) == (False, b"record\n", b"out\nerr\n")


def test_only_the_end_of_long_output_is_kept(run):
    output = run("yes | head -c 1000000; echo end")["output"]
    assert (len(output), output[-6:]) == (64 * 1024, b"y\nend\n")


def test_a_run_that_never_ends_is_stopped(run):
    assert run("sleep 600", timeout=0)["timed_out"]


def test_a_daemon_does_not_outlive_the_run(run):
    daemon = "setsid sh -c 'echo $$ >pid; exec sleep 600' &"
    pid = int(run(f"{daemon} until test -s pid; do sleep 0.01; done; cat pid")["output"])
    assert not os.path.exists(f"/proc/{pid}")


def test_nothing_runs_if_it_cannot_be_confined(run, tmp_path):
    assert "cannot be confined" in run("touch ran", can_confine=False)
    assert not (tmp_path / "ran").exists()


def test_a_write_hint_cannot_be_read_and_other_requests_can(verifier_folder, tmp_path):
    script = """
import confine, fcntl
def hint(file):
    try:
        return fcntl.fcntl(file, confine.F_GET_RW_HINT, bytes(8))[0]
    except OSError:
        return None
with open("note", "w") as file:
    fcntl.fcntl(file, confine.F_GET_RW_HINT + 1, (3).to_bytes(8, "little"))
    before = hint(file)
    confine.libc.prctl(confine.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    confine.hide_write_hints()
    print(before, hint(file), fcntl.fcntl(file, fcntl.F_GETFD))
"""
    variables = {"PYTHONPATH": str(verifier_folder)}
    printed = subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, env=variables)
    assert printed.split() == [b"3", b"None", b"1"]
