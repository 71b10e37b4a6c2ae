"""Installing a JavaScript project's packages."""

import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "recipes/src/languages/javascript/environment/modules.py"


def test_an_install_that_npm_gives_up_fails_whatever_its_status(tmp_path):
    run = runpy.run_path(str(SCRIPT))["run"]
    assert run("echo", "added 1 package", folder=tmp_path)
    with pytest.raises(SystemExit, match="1"):
        run("echo", "npm error Exit handler never called!", folder=tmp_path)


def test_npm_is_stopped_when_it_places_peers_for_ever(tmp_path, monkeypatch, capfd):
    npm = tmp_path / "npm"
    npm.write_text(
        """#!/bin/sh
case "$*" in *--legacy-peer-deps*) echo "npm error code ETARGET"; exit 3; esac
while :; do echo "npm silly placeDep ROOT a@ REPLACE for:  want: ^2.0.1"; done
"""
    )
    npm.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="3"):
        runpy.run_path(str(SCRIPT))["lock"](tmp_path, "2026-01-01")
    assert capfd.readouterr().err == "npm error code ETARGET\n"
