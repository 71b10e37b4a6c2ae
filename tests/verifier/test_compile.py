import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "worker/src/sandbox/local"
DRIVER = f"""import sys; sys.path.insert(0, {str(FOLDER)!r})
from compile import Path, compile_with
sys.exit(compile_with(Path("/usr/bin/cc"), sys.argv[1:], Path("objects")))"""


@pytest.fixture
def build(tmp_path):
    (tmp_path / "objects").mkdir()
    (tmp_path / "a.c").write_text('#include "a.h"\nint value(void) { return VALUE; }')

    def run(header, *flags):
        (tmp_path / "a.h").write_text(header)
        command = [sys.executable, "-B", "-c", DRIVER, "-c", "a.c", "-o", "a.o", *flags]
        subprocess.run(command, cwd=tmp_path, check=True)
        return (tmp_path / "a.o").read_bytes()

    return run


def test_the_same_input_is_not_compiled_again(build, tmp_path):
    build("#define VALUE 1", "-I/first")
    (stored,) = (tmp_path / "objects").iterdir()
    stored.write_bytes(b"from the cache")
    assert build("#define VALUE 1", "-I/second") == b"from the cache"


def test_another_header_or_flag_gives_another_object(build):
    one, two = "#define VALUE 1", "#define VALUE 2"
    assert len({build(one), build(two), build(one, "-O2"), build(one)}) == 3


def test_a_reused_object_still_gets_its_list_of_headers(build, tmp_path):
    for name in ("first.d", "second.d"):
        build("#define VALUE 1", "-MD", "-MQ", "a.o", "-MF", name)
        assert "a.h" in (tmp_path / name).read_text()
    assert len(list((tmp_path / "objects").iterdir())) == 1


def test_a_failure_is_passed_on_and_not_kept(build, tmp_path):
    with pytest.raises(subprocess.CalledProcessError):
        build("")
    assert not list((tmp_path / "objects").iterdir())


def test_the_image_s_own_compiler_is_used_and_not_the_system_s(tmp_path, write):
    script = (FOLDER / "compile.py").read_text()
    write(tmp_path, {"first/cc": script, "image/cc": "#!/bin/sh\necho own"})
    (tmp_path / "image/cc").chmod(0o755)
    variables = {"PATH": f"{tmp_path}/first:{tmp_path}/image:/usr/bin"}
    ran = subprocess.run(
        [sys.executable, tmp_path / "first/cc"], env=variables, capture_output=True
    )
    assert ran.stdout == b"own\n"
