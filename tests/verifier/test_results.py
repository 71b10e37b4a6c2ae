import itertools
import json

import pytest
import results
from confine import Run

EXIT = ("exit", "", "0", "")


def encode(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def report_of(run, is_listing=False):
    report = results.Report("")
    report.read(run, is_listing)
    return report


def read(*records, timed_out=False, output=b"", is_listing=False, status=0):
    return report_of(Run(timed_out, encode(*records), output, status), is_listing)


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


@pytest.mark.parametrize(("exits", "ending"), [(0, "aborted"), (1, "finished"), (2, "aborted")])
def test_only_one_complete_session_is_finished(exits, ending):
    assert read(*[EXIT] * exits).ending == ending


def test_a_process_that_fails_after_its_last_test_fails_outside_them():
    assert (read(EXIT).outside, list(read(EXIT, status=3).outside)) == ({}, [""])


def test_a_collected_test_that_never_ran_aborts_the_run():
    collected = [("collected", test, "", "") for test in ("t::a", "t::b")]
    assert read(*collected, passed("t::a"), EXIT).ending == "aborted"
    report = read(*collected, EXIT, is_listing=True)
    assert (report.ending, report.outcomes) == ("finished", {"t::a": "skipped", "t::b": "skipped"})


@pytest.mark.parametrize("line", [b"{", b"7", b'["test"]', b'["test", "t::a", "won", ""]', b"\xff"])
def test_a_damaged_record_aborts_the_run(line):
    assert report_of(Run(False, encode(EXIT) + line, b"")).ending == "aborted"


def test_a_timeout_outranks_an_exit():
    assert read(passed("a::1"), EXIT, timed_out=True).ending == "timed_out"


def test_a_runner_that_never_started_is_an_error_of_the_whole_suite():
    report = read(("no_session", "", "", ""), output=b"ImportError")
    assert (report.ending, report.collection_errors) == ("finished", {"": "ImportError"})
