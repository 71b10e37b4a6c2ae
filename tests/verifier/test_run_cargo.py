import subprocess

import pytest
import run_cargo
from cargo_build import Binary, is_chosen

TESTS = """
#[test] fn a_prints() { println!("ok b_fails"); }
#[test] fn b_fails() { panic!("out of luck"); }
#[test] fn c_exits() { std::process::exit(0); }
#[test] #[ignore = "needs\\nmore"] fn d_ignored() {}
#[test] fn e_passes() {}
"""


def test_a_real_harness_is_read_and_goes_on_after_a_test_ends_it(link, tmp_path):
    binary = str(tmp_path / "tests")
    subprocess.run(["rustc", "--test", "-o", binary, "-"], input=TESTS.encode(), check=True)
    link.options = {"own_harnesses": [], "inline_tests": {}, "changed_tests": []}
    run_cargo.run_binary(link, Binary("lib.rs", binary, str(tmp_path), {}), set())
    assert sorted({record[1:3] for record in link.records()}) == [
        ("lib.rs::a_prints", "passed"),
        ("lib.rs::b_fails", "failed"),
        ("lib.rs::c_exits", "error"),
        ("lib.rs::d_ignored", "skipped"),
        ("lib.rs::e_passes", "passed"),
    ]


@pytest.mark.parametrize(
    ("targets", "chosen"),
    [
        ([], ["a/src/lib.rs", "a/tests/api.rs", "a/tests/cli.rs", "ab/src/lib.rs"]),
        (["a/tests/api.rs"], ["a/tests/api.rs"]),
        (["a/src/deep/module.rs"], ["a/src/lib.rs"]),
        (["a/tests/common/mod.rs"], ["a/tests/api.rs", "a/tests/cli.rs"]),
        (["doctests"], []),
    ],
)
def test_a_target_chooses_the_units_that_could_hold_it(targets, chosen):
    units = {"a/src/lib.rs", "a/tests/api.rs", "a/tests/cli.rs", "ab/src/lib.rs"}
    assert sorted(unit for unit in units if is_chosen(unit, units, targets)) == chosen
