import os

import pytest
import workspace

CORE = "src/calc/core.py"


@pytest.fixture
def build(folders, write, make_spec):
    """Builds the tree from whatever the test has left in the workspace."""
    write(folders.pristine, {CORE: "old", "setup.cfg": "theirs", "src/calc/data.txt": "theirs"})
    write(folders.tests, {"private/src/calc/tests/test_core.py": "private"})
    write(folders.workspace, {CORE: "fixed"})

    def build_tree(**changes):
        spec = make_spec(**changes)
        return workspace.build(workspace.read_submission(folders.workspace, spec), spec)

    return build_tree


def contents(folder):
    return {name: (folder / name).read_text() for name in workspace.files_below(folder)}


def test_only_source_comes_from_the_submission(folders, write, build):
    edited = ["setup.cfg", "notes.txt", "src/calc/data.txt", "src/calc/tests/test_core.py"]
    write(folders.workspace, dict.fromkeys([*edited, "src/calc/new.py"], "mine"))
    assert build() == ([CORE, "src/calc/new.py"], ["src/calc/tests/test_core.py"])
    assert contents(folders.workspace) == {
        CORE: "fixed",
        "setup.cfg": "theirs",
        "src/calc/data.txt": "theirs",
        "src/calc/new.py": "mine",
        "src/calc/tests/test_core.py": "private",
    }


@pytest.mark.parametrize(
    "name",
    [
        "src/calc/conftest.py",
        "src/calc/CONFTEST.py",
        "src/hook-1.dist-info/entry_points.txt",
        "src/calc/test_mine.py",
        "src/calc/tests/helper.py",
        "src/json.py",
        "src/pytest/__init__.py",
    ],
)
def test_hooks_tests_and_shadowing_modules_cannot_be_added(folders, write, build, name):
    write(folders.workspace, {name: "mine"})
    assert build() == ([CORE], [name])
    assert not (folders.workspace / name).exists()


@pytest.mark.parametrize("name", ["src/calc/json.py", "src/calc/tests_util.py", "src/own_aid.py"])
def test_an_ordinary_new_file_is_kept(folders, write, build, name):
    write(folders.workspace, {name: "mine"})
    assert build() == (sorted([CORE, name]), [])


def test_deleted_source_removed_files_and_bytecode_stay_away(folders, write, build):
    (folders.workspace / CORE).unlink()
    write(folders.workspace, {"src/calc/__pycache__/core.pyc": "stale"})
    assert build(removed=["setup.cfg"]) == ([], [])
    assert sorted(os.listdir(folders.workspace / "src/calc")) == ["data.txt", "tests"]
    assert not (folders.workspace / "setup.cfg").exists()


def test_a_link_is_kept_only_if_it_stays_within_the_source(folders, build):
    (folders.workspace / "src/calc/near.py").symlink_to("core.py")
    (folders.workspace / "src/calc/far").symlink_to(folders.tests)
    assert build() == ([CORE, "src/calc/near.py"], ["src/calc/far"])
    assert os.readlink(folders.workspace / "src/calc/near.py") == "core.py"
    assert not os.path.lexists(folders.workspace / "src/calc/far")
    assert contents(folders.tests) == {"private/src/calc/tests/test_core.py": "private"}


def test_private_tests_are_not_written_through_a_link(folders, write, build):
    write(folders.workspace, {"src/calc/mine/test_core.txt": "mine"})
    (folders.workspace / "src/calc/tests").symlink_to("mine")
    build(test_roots=[])
    assert not (folders.workspace / "src/calc/tests").is_symlink()
    assert os.listdir(folders.workspace / "src/calc/mine") == ["test_core.txt"]


def test_a_source_root_behind_a_link_is_not_read(folders, write, make_spec):
    write(folders.tests, {"calc/answer.py": "secret"})
    (folders.workspace / "src").symlink_to(folders.tests)
    assert workspace.read_submission(folders.workspace, make_spec(source_roots=["src/calc"])) == {}


@pytest.mark.parametrize(("given", "kept"), [(0o4700, 0o755), (0o600, 0o644)])
def test_of_a_mode_only_the_executable_bit_is_kept(folders, build, given, kept):
    (folders.workspace / CORE).chmod(given)
    build()
    assert (folders.workspace / CORE).stat().st_mode & 0o7777 == kept


def test_a_huge_submission_is_refused(monkeypatch, build):
    monkeypatch.setattr(workspace, "MAX_SUBMISSION_BYTES", len("fixed") - 1)
    with pytest.raises(workspace.UngradableError, match="too large"):
        build()
