"""The launcher, on a scripted runner. The conformance suite runs it on the real ones."""

import json
import sys

import node_launch
import pytest

# Each launch sends the events of the first script that has a test which is not done.
RUNNER = """import json, sys
job = json.load(open(sys.argv[1]))
for events in json.loads(sys.argv[2]):
    subjects = {own.get("id") or own.get("file") for own in events}
    if subjects.isdisjoint(job["done"] + job["passedOver"]):
        with open(job["channel"], "a") as channel:
            channel.writelines(json.dumps(own) + "\\n" for own in events)
        break
"""


def result(test, outcome):
    return {"kind": "result", "id": test, "outcome": outcome}


@pytest.fixture
def run(link, tmp_path, monkeypatch):
    monkeypatch.setattr(node_launch, "JOB", tmp_path / "node_job.json")
    monkeypatch.setattr(node_launch, "CHANNEL", tmp_path / "events")
    link.options = {"modules": []}

    def launches(*scripts):
        words = [sys.executable, "-c", RUNNER, str(tmp_path / "node_job.json"), json.dumps(scripts)]
        command, own = node_launch.Command(".", [], [], [], {}, []), node_launch.Run(link)
        has_finished = own.finish(command, node_launch.Start(words), [])
        own.report_rounds()
        return has_finished, [record[:3] for record in link.records()]

    return launches


def test_a_test_that_ends_its_process_is_an_error_and_the_rest_still_run(run):
    first = [result("a::one", "passed"), {"kind": "start", "id": "a::two"}]
    assert run(first, [result("a::three", "failed"), {"kind": "end"}]) == (
        True,
        [("test", "a::one", "passed"), ("test", "a::two", "error"), ("test", "a::three", "failed")],
    )


def test_a_file_that_ends_its_process_as_it_loads_is_passed_over(run):
    assert run(
        [{"kind": "loading", "file": "a"}], [result("b::one", "passed"), {"kind": "end"}]
    ) == (
        True,
        [("collection_error", "a", ""), ("test", "b::one", "passed")],
    )


def test_a_runner_that_dies_without_a_word_has_not_finished(run):
    assert run([]) == (False, [])


def test_the_repeats_of_one_launch_become_rounds(run, link):
    link.repeated = {"a::one"}
    _, records = run([result("a::one", "passed"), result("a::one", "failed"), {"kind": "end"}])
    assert [record[2] or record[0] for record in records] == ["round", "passed", "round", "failed"]
