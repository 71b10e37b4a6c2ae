from pathlib import Path

import inline_tests
import pytest
import rust_text

# A task brings its own pattern. This one is enough to try the scanner.
MARK = r"#\[(cfg\(test\)|test)\]"
OFF = "#[cfg(any())] "


@pytest.mark.parametrize(
    "marked",
    [
        "fn a() {}\n@#[cfg(test)]\nmod tests { #[test] fn b() {} }\n@#[test] fn c() {}",
        "@#[allow(x)]\n// why\n# [ cfg( test ) ] mod tests {}",
        "fn a<'a>(x: &'a u8) -> char { '{' }\n@#[test] fn b() {}",
        'const A: &str = r#"" { #[test] "#;\n@#[test] fn b() {}',
        'const A: &str = "\\" {";\n@#[test] fn b() {}',
        "/* /* */ #[test] { */ fn a() {}\n@#[test] fn b() {}",
        "// #[test]\nfn a() {}",
        "#[cfg(not(test))] fn a() {}",
        "@#[cfg(test)] macro_rules! aid { () => {} }",
        "@#[cfg(test)] #[macro_use] pub(crate) mod aid;",
        "/* never closed #[test] fn a() {}",
    ],
)
def test_exactly_the_outermost_test_items_are_switched_off(marked):
    """An @ stands before each item that must go."""
    assert rust_text.without_tests(marked.replace("@", ""), MARK) == marked.replace("@", OFF)


def plant(submitted, private, test_files=()):
    blank = {"macros": "", "methods": [], "imports": "", "defines": [], "module": ""}
    options = {
        "test_attribute": MARK,
        "test_files": [*test_files],
        "test_macros": [],
        "doctests": {},
    }
    options["inline_tests"] = {path: {**blank, **own} for path, own in private.items()}
    inline_tests.plant(submitted, options, "n0")
    return options["inline_tests"]


def test_tests_follow_their_code_and_keep_their_ids(tmp_path, write, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"src/lib.rs": "mod sizes;", "src/sizes.rs": "fn size() {}"})
    own = {"tests": "#[test] fn big() {}", "defines": ["size"], "module": "size::"}
    private = plant(["src/lib.rs", "src/sizes.rs"], {"src/size.rs": own})
    assert "fn big" in Path("src/sizes.rs").read_text()
    assert inline_tests.listed_name("sizes::moved_tests_0::big", private) == "size::big"


def test_a_name_that_the_learner_has_taken_is_given_up():
    tests = "use a::{abs, b};\nfn half() { half(x.half()) }"
    expected = "use a::{abs as _, b};\nfn half_2() { half_2(x.half()) }"
    assert rust_text.avoiding(tests, {"abs", "half"}, "_2") == expected


def test_private_tests_and_canaries_take_the_place_of_submitted_ones(tmp_path, write, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = "#[test] fn mine() {}"
    write(tmp_path, dict.fromkeys(["other.rs", "api.rs", "notes.txt"], mine))
    Path("lib.rs").symlink_to("notes.txt")
    private = {"lib.rs": "#[test] fn hidden() {}", "deleted.rs": "#[test] fn lost() {}"}
    submitted = ["lib.rs", "other.rs", "notes.txt"]
    plant(submitted, {path: {"tests": text} for path, text in private.items()}, ["api.rs"])

    library, api = Path("lib.rs").read_text(), Path("api.rs").read_text()
    assert library.startswith(OFF + mine)
    assert library.index("GUARD_n0") < library.index("fn hidden") < library.index("mod canary_n0")
    assert api.startswith(mine) and "mod canary_n0" in api
    assert Path("other.rs").read_text() == OFF + mine
    assert Path("notes.txt").read_text() == mine
    assert not Path("deleted.rs").exists()
