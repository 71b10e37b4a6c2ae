"""The launcher, as a process, on the real pytest."""

import datetime
import os
import subprocess
import sys

import pytest
import results
from confine import Run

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
def launch(verifier_folder, tmp_path, write, job):
    def run(files, beside=None, **changes):
        project = tmp_path / "project"
        write(project, {"pytest.ini": "", **files})
        options = {"arguments": ["-p", "no:cacheprovider"], "canaries_beside": beside}
        with open(tmp_path / "records", "wb") as records:
            variables = {
                "VERIFIER_JOB": job(options=options, **changes),
                "VERIFIER_RECORDS": str(records.fileno()),
                "PYTHONDONTWRITEBYTECODE": "1",
            }
            ran = subprocess.run(
                [sys.executable, verifier_folder / "run_pytest.py"],
                cwd=project,
                env=variables,
                pass_fds=[records.fileno()],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        run = Run(False, (tmp_path / "records").read_bytes(), 0, ran.stdout)
        return results.read(run, collect_only=changes.get("later", False))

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


def test_a_later_run_only_collects_and_in_a_later_year(launch):
    year = datetime.datetime.now(datetime.timezone.utc).year
    tests = f"""
import datetime, time, pytest
YEARS = [datetime.date.today().year, datetime.datetime.now().year, int(time.strftime("%Y"))]
@pytest.mark.parametrize("is_later", [min(YEARS) > {year}])
def test_a(is_later): assert 0
"""
    report = launch({"test_a.py": tests}, later=True)
    assert report.outcomes == {"test_a.py::test_a[True]": "skipped"}
