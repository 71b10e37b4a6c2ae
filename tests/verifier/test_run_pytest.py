"""The launcher, as a process, on the real pytest."""

import os

import pytest
import results

OUTCOMES = """
import pytest
@pytest.fixture
def spoiled():
    yield
    raise OSError
def test_passed(): pass
def test_failed(): assert 1 == 2
def test_error(spoiled): pass
def test_skipped(): pytest.skip()
@pytest.mark.xfail
def test_xfailed(): assert 0
@pytest.mark.xfail
def test_xpassed(): pass
"""


@pytest.fixture
def launch(run_launcher):
    def run(files, beside=None, **changes):
        options = {"arguments": ["-p", "no:cacheprovider"], "canaries_beside": beside}
        return run_launcher(
            "run_pytest.py", {"pytest.ini": "", **files}, options=options, **changes
        )

    return run


def test_each_outcome_is_told_apart_despite_a_broken_file(launch):
    files = {"-t/test_a.py": OUTCOMES, "test_b.py": "import missing", "test_c.py": OUTCOMES}
    report = launch(files, beside="-t/test_a.py", targets=["-t/test_a.py", "test_b.py"])
    assert report.ending == "finished", report.output
    assert report.outcomes == {f"-t/test_a.py::test_{name}": name for name in results.OUTCOMES}
    assert report.messages["-t/test_a.py::test_failed"] == "assert 1 == 2"
    assert list(report.collection_errors) == ["test_b.py"]
    assert len(report.canaries) == 4


def test_an_exit_in_mid_run_is_no_finish(launch):
    tests = "import pytest\ndef test_a(): pytest.exit('done', 0)\ndef test_b(): pass"
    assert launch({"test_a.py": tests}).ending == "aborted"


def test_a_broken_conftest_is_an_error_of_the_whole_suite(launch):
    assert "missing" in launch({"conftest.py": "import missing"}).collection_errors[""]


def test_a_module_from_outside_the_project_is_foreign(launch):
    files = {"calc.py": "", "test_a.py": "import calc, shlex"}
    report = launch(files, modules=["calc", "shlex"])
    assert [os.path.basename(path) for path in report.foreign_imports] == ["shlex.py"]


def test_a_hook_that_fails_the_session_counts_though_canaries_fail_too(launch):
    hook = "def pytest_sessionfinish(session):\n    session.exitstatus = session.exitstatus or 1"
    test = {"test_a.py": "def test_a(): pass"}
    assert not launch(test, "test_a.py").outside
    assert list(launch({**test, "conftest.py": hook}, "test_a.py").outside) == [""]


def test_each_round_of_a_repeated_test_starts_afresh(launch):
    tests = "SEEN = []\ndef test_a():\n    assert not SEEN\n    SEEN.append(1)\ndef test_b(): pass"
    job = {"repeated": ["test_a.py::test_a"], "rounds": 3, "rounds_sec": 600}
    assert launch({"test_a.py": tests}, **job).rounds == [{"test_a.py::test_a": "passed"}] * 3


def test_ids_start_at_the_top_though_a_nested_project_runs_in_its_folder(launch):
    files = {"lib/test_a.py": "import os\ndef test_a(): assert os.path.exists('test_a.py')"}
    report = launch(files, "lib/test_a.py", project_dir="lib", targets=["lib/test_a.py"])
    assert (report.outcomes, len(report.canaries)) == ({"lib/test_a.py::test_a": "passed"}, 4)


def test_a_listing_names_the_fixtures_that_are_missing(launch):
    report = launch({"test_a.py": "def test_a(tmp_path, request, mocker): pass"}, listing=True)
    assert list(report.collection_errors.values()) == ["fixture 'mocker' not found"]
