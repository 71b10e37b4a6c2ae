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
