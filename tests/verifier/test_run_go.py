"""The launcher, on scripted `go test -json` events. The e2e tests run it on the real Go."""

import json
import subprocess

import pytest
import run_go


def ran(test, action=None, output=""):
    events = [{"Action": "run"}, {"Action": "output", "Output": f"=== RUN   {test}\n"}]
    events += [{"Action": "output", "Output": output}] + ([{"Action": action}] if action else [])
    return "".join(json.dumps({**event, "Test": test}) + "\n" for event in events)


@pytest.fixture
def run_package(link, tmp_path, monkeypatch):
    """Gives the `-skip` pattern of each round."""
    monkeypatch.chdir(tmp_path)

    def run(*rounds):
        skipped = []

        def go(command, **_):
            assert f"TestCanary{link.nonce}" in next(tmp_path.glob("*_test.go")).read_text()
            skipped.append(command[-2] if "-skip" in command else "")
            return subprocess.CompletedProcess(command, 1, rounds[len(skipped) - 1].encode())

        monkeypatch.setattr(subprocess, "run", go)
        run_go.run_package(link, ".", "calc")
        assert not list(tmp_path.glob("*_test.go"))
        return skipped

    return run


def test_tests_that_a_crash_cut_short_run_again_and_the_culprit_is_an_error(link, run_package):
    first = ran("TestA", "pass") + ran("TestA/sub", "skip") + ran("TestB")
    last = ran("TestC", "fail", "wrong\n") + ran(f"TestCanary{link.nonce}", "fail")
    skipped = run_package(first, ran("TestB", output="exit\n"), last)
    assert skipped == ["", "^(TestA)$", "^(TestA|TestB)$"]
    assert link.records() == [
        ("test", ".::TestA", "passed", ""),
        ("test", ".::TestA/sub", "skipped", ""),
        ("test", ".::TestB", "error", "exit"),
        ("test", ".::TestC", "failed", "wrong"),
        ("canary", ".::TestCanary", "", ""),
    ]


def test_a_package_that_does_not_compile_cannot_be_collected(link, run_package):
    run_package("./a_test.go:3:1: undefined: Loud")
    assert link.records() == [("collection_error", ".", "", "./a_test.go:3:1: undefined: Loud\n")]
