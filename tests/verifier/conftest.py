"""Unit tests of the verifier, with its fixed folders moved into a temporary one."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

RECIPES = Path(__file__).parents[2] / "recipes"
VERIFIER = RECIPES / "assets/verifier"
# A task has its runner's scripts in one folder with the verifier's.
SCRIPTS = {path.name: path for path in RECIPES.glob("src/languages/*/runner*/**/*.py")}
FOLDERS = sorted({str(VERIFIER), *(str(path.parent) for path in SCRIPTS.values())})
sys.dont_write_bytecode = True
sys.path[:0] = FOLDERS


@pytest.fixture
def verifier_folder():
    return VERIFIER


@pytest.fixture
def make_spec():
    from spec import Spec

    def make(**changes):
        fields = {
            "format": 1,
            "language": "python",
            "source_roots": ["src"],
            "source_files": ["src/calc/core.py"],
            "import_roots": ["src"],
            "modules": ["calc"],
            "test_roots": ["src/calc/tests"],
            "test_patterns": ["test_*.py"],
            "hooks": ["conftest.py", "*.dist-info"],
            "removed": [],
            "deleted_by_fix": [],
            "launcher": "run_pytest.py",
            "scripts": [],
            "options": None,
            "targets": [],
            "timeout_sec": 60,
            "fail_to_pass": ["t::new"],
            "pass_to_pass": ["t::old"],
            "canaries": ["t::canary"],
        }
        return Spec(**{**fields, **changes})

    return make


@pytest.fixture
def write():
    def write_files(folder, files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    return write_files


@pytest.fixture
def folders(tmp_path, monkeypatch):
    import workspace

    paths = {name: tmp_path.resolve() / name for name in ("workspace", "pristine", "tests")}
    for name, path in paths.items():
        path.mkdir()
        monkeypatch.setattr(workspace, name.upper(), path)
    return SimpleNamespace(**paths)


@pytest.fixture
def job(tmp_path):
    """Writes the file that tells a launcher what to run, and gives its path."""

    def write_job(**changes):
        fields = {
            "case_pattern": r"\W",
            "targets": [],
            "submitted": [],
            "modules": [],
            "options": {},
            "done": [],
        }
        fields.update(pristine=str(tmp_path / "pristine"), nonce="n0nce", is_first=True)
        (tmp_path / "job.json").write_text(json.dumps({**fields, **changes}))
        return str(tmp_path / "job.json")

    return write_job


@pytest.fixture
def link(tmp_path, monkeypatch, job):
    """A real link, whose `records()` are what it has sent."""
    from verifier_link import Link

    path = tmp_path / "records"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VERIFIER_JOB", job())
    monkeypatch.setenv("VERIFIER_RECORDS", str(os.open(path, os.O_CREAT | os.O_WRONLY)))
    link = Link(holds_the_tests=True)

    def records():
        sent = (tuple(json.loads(line)) for line in path.read_text().splitlines())
        return [record for record in sent if record[0] not in ("launched", "running")]

    link.records = records
    with link.stream:
        yield link


@pytest.fixture
def run_launcher(tmp_path, write, job):
    """Runs a launcher as a process, on a project of these files, and gives its report."""
    import results
    from confine import Run

    def run(launcher, files, **changes):
        write(tmp_path / "project", files)
        with open(tmp_path / "records", "wb") as records:
            variables = {
                "VERIFIER_JOB": job(**changes),
                "VERIFIER_RECORDS": str(records.fileno()),
                "PYTHONDONTWRITEBYTECODE": "1",
                "PYTHONPATH": os.pathsep.join(FOLDERS),
            }
            ran = subprocess.run(
                [sys.executable, SCRIPTS[launcher]],
                cwd=tmp_path / "project",
                env=variables,
                pass_fds=[records.fileno()],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        report = results.Report("")
        run = Run(False, (tmp_path / "records").read_bytes(), ran.stdout, ran.returncode)
        report.read(run, is_listing=changes.get("listing", False))
        return report

    return run
