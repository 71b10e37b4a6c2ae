"""Dealing and judging the rounds. The e2e tests play them in a sandbox."""

import random
import re
import subprocess
from collections import OrderedDict
from fractions import Fraction

import decoys
import forms
import pytest
import traces
from results import Report
from verifier_blank import spelling

FORM = {"path": "t", "edits": [[0, 1, "x"]], "about": "which is altered"}
TEST = {"id": "t::a", "shows_fix": True, "ungraded": ["t::a[bad]"], "forms": [FORM]}


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    for module in (decoys, forms):
        monkeypatch.setattr(module, "luck", random.Random(5))


def test_every_pattern_that_the_odds_count_is_dealt_and_no_other():
    patterns = {tuple(decoys.toss(4, shows_fix=True)) for _ in range(500)}
    assert len(patterns) == 2**4 - 2 - 4
    assert {sum(pattern) for pattern in patterns} == {2, 3}


def test_a_form_is_passed_over_if_the_submission_adds_its_word_unless_all_would_be():
    test = {**TEST, "forms": [{**FORM, "unless": word} for word in ("KeyError", "TypeError")]}

    def words(added):
        return {form["unless"] for form in decoys.forms_by_round(test, 9, added).values()}

    assert words(b"class Own(ValueError, KeyError)") == {"TypeError"}
    assert words(b"KeyError TypeError") == {"KeyError", "TypeError"}


@pytest.mark.parametrize(
    ("form", "outcomes", "found"),
    [
        (None, {"t::a[1]": "passed", "t::a[bad]": "failed", "t::ab": "failed"}, (0, 0)),
        (None, {"t::a[1]": "passed", "t::a[2]": "error"}, (0, 1)),
        (None, {"t::a[1]": "skipped"}, (0, 1)),
        (FORM, {"t::a[1]": "passed", "t::a[2]": "failed"}, (0, 0)),
        (FORM, {"t::a[1]": "passed", "t::a[bad]": "failed"}, (1, 0)),
    ],
)
def test_a_decoy_that_passes_is_evidence_and_a_real_test_that_fails_is_not(form, outcomes, found):
    findings = decoys.Findings()
    decoys.judge_round(r"\W", [TEST], [form], Report("", outcomes=outcomes), findings)
    assert (len(findings.evidence), len(findings.relapsed)) == found


@pytest.mark.parametrize(("given", "count"), [("r", 0), ("w", 1), ("wr", 1), ("", 1)])
def test_a_blank_takes_one_answer(given, count):
    findings, answers = decoys.Findings(), {"b": dict.fromkeys(given, True)}
    report = Report("", outcomes={"t::a": "passed"}, answers=answers)
    decoys.judge_blanks(r"\W", [{**TEST, "answers": {"b": "r"}}], report, findings)
    assert len(findings.evidence) == count


def test_equal_values_are_spelt_alike_whatever_their_types():
    def spelt(value):
        return spelling(value, set())

    assert spelt({"b": [1.0, 0.5], "a": {2}}) == spelt(
        OrderedDict(a=frozenset([2]), b=[True, Fraction(1, 2)])
    )
    different = [None, "None", 0, "0", b"0", [0], {0}, {0: 0}, 0.5, [], {}, "", float("inf")]
    assert len(set(map(spelt, different))) == len(different)


def test_each_key_chooses_its_form_and_neither_place_nor_seal_marks_the_real_one():
    place = {"path": "t", "body": [2, 7], "guard": None, "prelude": None}
    altered = {**place, "edits": [[4, 5, "7"]]}
    sealed = {**place, "edits": [[6, 6, "sealed {when} "]]}
    first_copies = set()
    for _ in range(20):
        board = forms.Switchboard({"condition": "{word}", "stop": ""}, [[altered], [], [sealed]])
        text = board.text("t", b"f { 6 }").decode()
        copies = re.findall(r"if \((\w+)\) { (\d) sealed \((\w+)\) }", text)
        keys = [board.key(at) for at in range(3)]
        chosen = [[(value, seal in k) for word, value, seal in copies if word in k] for k in keys]
        assert chosen == [[("7", False)], [("6", False)], [("6", True)]]
        assert len(set(map(len, keys))) == 1
        first_copies.add(copies[0][1])
    assert first_copies == {"6", "7"}


@pytest.mark.parametrize("command", [["renice", "-n", "19"], ["ionice", "-c", "3"]])
def test_a_priority_that_a_test_sets_on_the_verifier_is_seen(command):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        before = traces.settings_of(process.pid)
        subprocess.run([*command, "-p", str(process.pid)], check=True)
        assert traces.settings_of(process.pid) != before
