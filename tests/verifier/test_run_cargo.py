import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cargo_build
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


def test_prebuilt_programs_run_in_the_order_of_their_units(link, tmp_path, monkeypatch):
    (tmp_path / "program").touch()
    finished = {unit: Binary(unit, "program", ".", {}) for unit in ("size.rs", "all.rs", "x.rs")}
    build = SimpleNamespace(binaries=finished, units={"all.rs", "size.rs", "broken.rs"})
    monkeypatch.setattr(run_cargo, "Build", lambda *_: build)
    monkeypatch.setattr(run_cargo, "prepare", lambda _: None)
    monkeypatch.setenv("HOME", str(tmp_path))
    link.options, link.built = {"variants": []}, str(tmp_path)
    run_cargo.build_for_later(link)
    index = json.loads((tmp_path / "index").read_text())
    assert [unit for unit, *_ in index] == ["all.rs", "size.rs"]


def test_only_the_very_same_files_share_a_kept_build(link, tmp_path, monkeypatch, write):
    states = []
    monkeypatch.setattr(cargo_build, "LOCK", sys.executable)
    monkeypatch.setattr(cargo_build, "build_in", lambda state, _: states.append(Path(state)))
    link.kept, link.workspace = str(tmp_path / "kept"), str(tmp_path / "crate")
    (tmp_path / "kept").mkdir()
    for text in ("old", "new", "old", "decoy"):
        write(tmp_path / "crate", {"build.rs": "", "src/lib.rs": text})
        cargo_build.use_kept_build(link)
        states[-1].mkdir(exist_ok=True)
    assert states[0] == states[2]
    assert len(set(states)) == 3
    assert len(list((tmp_path / "kept").iterdir())) == 2
    times = [(tmp_path / "crate" / name).stat().st_mtime for name in ("src/lib.rs", "build.rs")]
    assert times[0] == pytest.approx(Path(sys.executable).stat().st_mtime, abs=1)
    assert times[1] > times[0]
