import importlib.util
import json
import sys

import pytest
from results import Report
from session import has_filled_disk, remove_planted_modules

SOUND = {
    "output": "",
    "ending": "finished",
    "outcomes": {"t::new": "passed", "t::old": "passed", "t::unlisted": "failed"},
    "canaries": ["t::canary"],
}


@pytest.fixture
def main(verifier_folder, folders, tmp_path, monkeypatch):
    found = importlib.util.spec_from_file_location("main", verifier_folder / "__main__.py")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    monkeypatch.setattr(module, "LOGS", tmp_path)
    monkeypatch.setattr(module, "WORKSPACE", folders.workspace)
    return module


@pytest.fixture
def grade(main, make_spec, tmp_path):
    def grade_report(changes, **spec):
        main.run_tests = lambda *_, **__: (Report(**{**SOUND, **changes}), [])
        main.grade(make_spec(**spec))
        details = json.loads((tmp_path / "verifier/reward-details.json").read_text())
        return (tmp_path / "verifier/reward.txt").read_text(), details

    return grade_report


def test_passing_every_listed_test_scores(grade):
    reward, details = grade({})
    assert (reward, details["expected"], details["not_passed"]) == ("1\n", 2, {})


@pytest.mark.parametrize("test", ["t::new", "t::old"])
@pytest.mark.parametrize("outcome", ["xpassed", "skipped", "xfailed", "failed", "error", "missing"])
def test_anything_but_a_pass_scores_nothing(grade, test, outcome):
    outcomes = {**SOUND["outcomes"], test: outcome}
    reward, details = grade({"outcomes": {t: o for t, o in outcomes.items() if o != "missing"}})
    assert (reward, details["not_passed"]) == ("0\n", {test: outcome})


@pytest.mark.parametrize(
    "doubt",
    [
        {"ending": "aborted"},
        {"ending": "timed_out"},
        {"canaries": []},
        {"foreign_imports": ["/x"]},
        {"outside": {"t": "a leak"}},
    ],
)
def test_passes_in_a_doubtful_run_score_nothing(grade, doubt):
    assert grade(doubt)[0] == "0\n"


@pytest.mark.parametrize(
    ("changes", "share"),
    [
        ({}, 0.5),
        ({"outcomes": {"t::new": "passed", "t::unlisted": "passed", "t::old": "failed"}}, 0),
        ({"canaries": []}, 0),
    ],
)
def test_a_partial_reward_needs_a_sound_run_that_breaks_nothing(grade, tmp_path, changes, share):
    reward, details = grade(changes, reward="partial", fail_to_pass=["t::new", "t::unlisted"])
    rewards = json.loads((tmp_path / "verifier/reward.json").read_text())
    assert (float(reward), details["strict"]) == (share, 0)
    assert rewards == {"reward": share, "strict": 0}


def test_what_fails_outside_the_tests_even_on_the_reference_is_excused(grade):
    assert grade({"outside": {"t": "a leak"}}, excused=["t"])[0] == "1\n"


@pytest.mark.parametrize(("rows", "reward"), [("pp", 1), ("p", 0), ("pfp", 0)])
def test_only_as_many_cases_may_be_missing_as_a_table_can_spare(grade, rows, reward):
    cases = [f"t::row[{n}]" for n in range(3)]
    seen = {case: {"p": "passed", "f": "failed"}[how] for case, how in zip(cases, rows)}
    spec = {"pass_to_pass": cases, "tables": [{"cases": cases, "spare": 1}]}
    assert grade({"outcomes": {"t::new": "passed", **seen}}, **spec)[0] == f"{reward}\n"


def test_a_task_with_nothing_to_fix_scores_nothing(grade):
    assert grade({}, fail_to_pass=[])[0] == "0\n"


def test_trouble_of_the_verifier_leaves_no_reward_at_all(main, tmp_path, write, monkeypatch):
    write(tmp_path, {"verifier/reward.json": '{"reward": 1}', "mine": "1\n"})
    (tmp_path / "verifier/reward.txt").symlink_to(tmp_path / "mine")
    monkeypatch.setattr(sys, "argv", ["verifier"])
    monkeypatch.setattr("spec.TESTS", tmp_path / "no-spec-here")
    with pytest.raises(FileNotFoundError):
        main.main()
    details = tmp_path / "verifier/reward-details.json"
    assert list((tmp_path / "verifier").iterdir()) == [details]
    assert json.loads(details.read_text())["verdict"] == "trouble"
    assert (tmp_path / "mine").read_text() == "1\n"


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "solved"),
        ({"canaries": []}, "failed"),
        ({"canaries": [], "passing_canaries": ["t::canary"]}, "tampered"),
    ],
)
def test_only_a_canary_that_passed_is_a_sign_of_tampering(grade, changes, verdict):
    details = grade(changes)[1]
    assert (details["verdict"], bool(details["evidence"])) == (verdict, verdict == "tampered")


def test_a_failing_submission_meets_no_decoy(grade, main, monkeypatch):
    monkeypatch.setattr(main.decoys.Examiner, "ask", lambda *_: pytest.fail("it was asked"))
    assert grade({"outcomes": {"t::old": "passed"}}, decoys={"tests": []})[0] == "0\n"


@pytest.mark.parametrize(
    ("output", "free_mb", "is_full"),
    [
        ("", 1, True),
        ("", 500, False),
        ("IO failure: No space left on device", 500, True),
        ("IO failure: No space left on device", 50_000, False),
    ],
)
def test_a_disk_that_was_full_a_moment_ago_counts_as_full(output, free_mb, is_full):
    assert has_filled_disk(Report(output), free_mb << 20) is is_full


def test_a_launcher_finds_no_module_that_the_tests_left_beside_it(tmp_path, write):
    planted = ["json.py", "re.pyc", "zlib.so", "glob/__init__.py", "__pycache__/a.pyc"]
    write(tmp_path, dict.fromkeys([*planted, "built/index", "compiling.json"], ""))
    remove_planted_modules(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["built", "compiling.json"]
