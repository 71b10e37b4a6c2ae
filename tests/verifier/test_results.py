import itertools
import json

import pytest
import results
from confine import Run

EXIT = ("exit", "", "0", "")


def encode(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def read(*records, timed_out=False, output=b"", collect_only=False):
    return results.read(Run(timed_out, encode(*records), output), collect_only)


def passed(test):
    return ("test", test, "passed", "")


@pytest.mark.parametrize("order", [*itertools.permutations(["passed", "skipped", "failed"])])
def test_the_worst_outcome_of_an_id_decides_in_any_order(order):
    report = read(*(("test", "t::a", outcome, "") for outcome in order), EXIT)
    assert (report.outcomes, report.ending) == ({"t::a": "failed"}, "finished")


def test_ids_are_kept_exactly_and_the_first_message_is_kept():
    test = 't::a[ "é" \n] '
    report = read(("test", test, "failed", "first"), ("test", test, "error", "second"), EXIT)
    assert (report.outcomes, report.messages) == ({test: "error"}, {test: "first"})


def test_printed_text_counts_for_nothing():
    report = read(output=encode(passed("t::a"), EXIT) + b"\xff")
    assert (report.outcomes, report.ending) == ({}, "aborted")


@pytest.mark.parametrize(
    ("statuses", "ending"),
    [
        ("0", "finished"),
        ("1", "finished"),
        ("5", "finished"),
        ("2", "aborted"),
        ("", "aborted"),
        ("00", "aborted"),
    ],
)
def test_only_one_complete_session_is_finished(statuses, ending):
    assert read(*(("exit", "", status, "") for status in statuses)).ending == ending


def test_a_collected_test_that_never_ran_aborts_the_run():
    collected = [("collected", test, "", "") for test in ("t::a", "t::b")]
    assert read(*collected, passed("t::a"), EXIT).ending == "aborted"
    report = read(*collected, EXIT, collect_only=True)
    assert (report.ending, report.outcomes) == ("finished", {"t::a": "skipped", "t::b": "skipped"})


@pytest.mark.parametrize("line", [b"{", b"7", b'["test"]', b'["test", "t::a", "won", ""]', b"\xff"])
def test_a_damaged_record_aborts_the_run(line):
    assert results.read(Run(False, encode(EXIT) + line, b""), False).ending == "aborted"


def test_a_timeout_outranks_an_exit():
    assert read(passed("a::1"), EXIT, timed_out=True).ending == "timed_out"


def test_a_runner_that_never_started_is_an_error_of_the_whole_suite():
    report = read(("no_session", "", "", ""), output=b"ImportError")
    assert (report.ending, report.collection_errors) == ("finished", {"": "ImportError"})
