"""One run of a real compiler, as the launcher for C and C++ makes it."""

import json

import compiling
import pytest


@pytest.fixture
def embed(tmp_path, write, monkeypatch):
    def compile_with(path, source="a.c"):
        code = f"__asm__({json.dumps(f'.incbin {json.dumps(path)}')});"
        write(tmp_path, {source: code, "test.c": "private", "data.bin": ""})
        words = ["cc", "-o", f"{source}.o", "-c", source]
        return compiling.compile_file(words, [str(tmp_path.resolve() / "test.c")])

    monkeypatch.chdir(tmp_path)
    return compile_with


@pytest.mark.parametrize("folder", ["plain", "a b", "a\tb", "a\nb", "a$b", "a \\\n b"])
def test_no_name_of_a_folder_lets_a_test_be_embedded(embed, tmp_path, folder):
    (tmp_path / folder).mkdir()
    status, printed = embed(f"{folder}/../test.c")
    assert status == 1
    assert printed.startswith("error: ")
    assert "cannot be embedded" in printed


def test_other_data_may_be_embedded_in_a_file_of_any_name(embed):
    assert embed("data.bin", "my folder/my file.c") == (0, "")
