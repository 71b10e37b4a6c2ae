"""What one layer compiled, in the hands of the next."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

LANGUAGES = Path(__file__).parents[2] / "recipes/src/languages"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kept").mkdir()

    def run(script, *words, **variables):
        variables = {**os.environ, "REUSE_FROM": "kept", "REUSE_TO": "kept", **variables}
        command = [sys.executable, "-B", LANGUAGES / script, *words]
        subprocess.run(command, cwd=tmp_path, env=variables, check=True)

    return run


@pytest.fixture
def crate(run, tmp_path):
    (tmp_path / "lib.rs").write_text('pub const MODE: Option<&str> = option_env!("MODE");')
    (tmp_path / ".cargo-checksum.json").write_text("1")
    (tmp_path / "out").mkdir()

    def build(**variables):
        words = "rustc lib.rs --crate-type lib --emit dep-info,metadata -C extra-filename=-1"
        words += " --out-dir out"
        run("rust/reuse_crates.py", *words.split(), CARGO_MANIFEST_DIR=".", **variables)
        return (tmp_path / "out/liblib-1.rmeta").read_bytes()

    build()
    (stored,) = tmp_path.glob("kept/*/*.rmeta")
    stored.write_bytes(b"reused")
    return build


def test_a_crate_is_reused_only_for_the_same_input(crate, tmp_path):
    assert crate() == b"reused"
    assert crate(MODE="other") != b"reused"
    assert crate(CARGO_FEATURE_MORE="1") != b"reused"
    assert crate(REUSE_FROM="nowhere") != b"reused"
    (tmp_path / ".cargo-checksum.json").write_text("2")
    assert crate() != b"reused"


def test_a_crate_of_the_project_s_own_is_never_kept(crate, tmp_path):
    (tmp_path / ".cargo-checksum.json").unlink()
    assert crate() != b"reused"
    assert len(list(tmp_path.glob("kept/*/messages"))) == 1


def test_a_go_layer_keeps_only_the_entries_that_it_used(run, tmp_path):
    for path in ("kept/aa/used-d", "kept/bb/later-d", "cache/cc/library-d"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(path)
    build = "test -s cache/aa/used-d && touch cache/aa/used-d cache/aa/new-a"
    run("go/reuse_packages.py", "cache", "sh", "-c", build)

    def names(folder):
        return sorted(file.name for file in tmp_path.glob(f"{folder}/*/*"))

    assert names("cache") == ["library-d", "new-a", "used-d"]
    assert names("kept") == ["new-a", "used-d"]
