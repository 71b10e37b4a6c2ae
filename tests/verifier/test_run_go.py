"""The launcher, on a scripted test binary. The e2e tests run it on the real Go."""

import sys

import pytest
import run_go

BINARY = """#!{python}
import re, sys
option, pattern = sys.argv[-1].split("=")
tests = [test for test in {tests} if bool(re.match(pattern, test[0])) == (option == "-test.run")]
for name, verdict in tests:
    print(f"\\x16=== RUN   {{name}}\\nsaid {{name}}")
    if not verdict:
        sys.exit(0)
    print(f"\\x16--- {{verdict}}: {{name}} (0.00s)")
has_failed = any(verdict == "FAIL" for _, verdict in tests)
print("\\x16FAIL" if has_failed else "\\x16PASS")
sys.exit(1 if has_failed else {status})
"""


@pytest.fixture
def run(link, tmp_path):
    def run_binary(*tests, status=0):
        tests = [*tests, (f"TestCanary{link.nonce}", "FAIL")]
        binary = tmp_path / "calc.test"
        binary.write_text(BINARY.format(python=sys.executable, tests=tests, status=status))
        binary.chmod(0o755)
        run_go.run_binary(link, ".", str(binary), set())
        return [record[:3] for record in link.records()]

    return run_binary


def test_tests_that_an_exit_cut_short_run_again_and_the_culprit_is_an_error(run):
    assert run(("TestA", "PASS"), ("TestB", ""), ("TestC", "FAIL")) == [
        ("test", ".::TestA", "passed"),
        ("test", ".::TestB", "error"),
        ("test", ".::TestC", "failed"),
        ("canary", ".::TestCanary", ""),
    ]


@pytest.mark.parametrize("other", ["PASS", "FAIL"])
def test_no_failing_test_hides_that_the_package_fails_by_itself(run, tmp_path, other):
    (tmp_path / "main_test.go").write_text("func TestMain(m *testing.M) {}")
    assert ("outside", ".", "") in run(("TestA", "PASS"), ("TestB", other), status=1)
