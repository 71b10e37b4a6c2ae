"""The launcher, as a process, on the real unittest."""

import pytest

CASES = """
import unittest
class A(unittest.TestCase):
    def test_passed(self): pass
    def test_failed(self):
        for n in (1, 2):
            with self.subTest(n): self.assertEqual(n, 2)
    def test_skipped(self): self.skipTest("needs x")
    @unittest.expectedFailure
    def test_xfailed(self): assert 0
    @unittest.expectedFailure
    def test_xpassed(self): pass
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_error(self): pass
"""
FILES = {
    "t/__init__.py": "",
    "t/testa.py": CASES,
    "t/testb.py": "import missing",
    "t/testc.py": CASES,
    "run.py": "import unittest\nunittest.main(None, argv=['run', 'discover', '--failfast'])",
}


@pytest.mark.parametrize("command", [[], ["run.py"], ["-m", "unittest"]])
def test_each_outcome_of_the_chosen_files_is_told_apart(run_launcher, command):
    job = {"options": {"command": command}, "targets": ["t/testa.py", "t/testb.py"]}
    report = run_launcher("run_unittest.py", FILES, **job)
    assert report.ending == "finished", report.output
    outcomes = ["passed", "failed", "skipped", "xfailed", "xpassed"]
    expected = {f"t/testa.py::A::test_{name}": name for name in outcomes}
    assert report.outcomes == {**expected, "t/testa.py::B::test_error": "error"}
    assert list(report.collection_errors) == ["t/testb.py"]
    assert len(report.canaries) == 3


def test_a_command_that_runs_no_test_is_an_error_of_the_whole_suite(run_launcher):
    files, options = {"run.py": "import missing"}, {"command": ["run.py"]}
    assert (
        "missing" in run_launcher("run_unittest.py", files, options=options).collection_errors[""]
    )


def test_a_runner_of_the_project_s_own_is_followed_call_by_call(run_launcher):
    script = "import test_a\nfor n in (1, 2):\n  try: test_a.test_even(n)\n  except Exception: pass"
    files = {"run.py": script, "test_a.py": "def test_even(n): assert n % 2 == 0"}
    report = run_launcher("run_unittest.py", files, options={"command": ["run.py"]})
    outcomes = {"test_a.py::test_even[1]": "failed", "test_a.py::test_even[2]": "passed"}
    assert (report.ending, report.outcomes) == ("finished", outcomes)
