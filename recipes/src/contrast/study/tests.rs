use super::cutting::edited;
use super::lab::Specimen;
use super::likeness::{Special, one_default_passes, withhold};
use super::outline::Outline;
use super::{Example, Old, page, twins};
use crate::change::Suite;
use crate::change::detect::states_of;
use crate::language::states::States;
use crate::languages;

const PYTHON: [&str; 4] =
    ["setup.py", "pkg/__init__.py", "tests/test_a.py", "tests/test_a.py::test_a"];
const GO: [&str; 4] = ["go.mod", "a.go", "a_test.go", ".::TestA"];
const RUST: [&str; 4] = ["Cargo.toml", "src/lib.rs", "tests/a.rs", "tests/a.rs::a"];

/// A test's outline, and the smaller size of each of its parts as a failing example.
fn cut(
    [manifest, source, path, id]: [&str; 4],
    fix: &str,
    code: &str,
) -> (States, [Outline; 1], Vec<Example>) {
    let states = states_of(&[(manifest, ""), (source, "")], &[(source, fix), (path, code)]);
    let checks = languages::of(states.layout.language()).checks;
    let test = (checks.finder)(&states)(Suite::of(&states).id(id)).unwrap();
    let outline = Outline::of(id, test, "", states.layout.syntax(), &checks.anatomy).unwrap();
    let example = |[part, _]: [_; 2]| Example {
        specimen: Specimen { test: 0, part, swap: Vec::new() },
        old: Old::Fails("no".into()),
        is_shown: true,
    };
    let examples = outline.parts().into_iter().map(example).collect();
    (states, [outline], examples)
}

fn last_example(language: [&str; 4], code: &str) -> String {
    let (states, tests, examples) = cut(language, "x", code);
    page::write(&tests, &[examples.last().unwrap()], &states, &states.divided()).unwrap()
}

#[test]
fn a_check_is_shown_with_only_what_it_needs_and_no_comment() {
    let code = "import os\nimport pkg\ndef unused(): pass\ndef test_a():\n    '''It strips.'''\n    a = pkg.A(1)\n    assert a.x\n    \
                a = pkg.A(2)  # By a guard.\n    b = 3\n    a.start()\n    assert a.y\n    assert a.z == '```'\n";
    assert_eq!(
        last_example(PYTHON, code),
        "````python\nimport pkg\n\ndef test_example_1():\n    a = pkg.A(2)\n    a.start()\n    assert a.z == '```'\n    # Fails now: no\n````"
    );
}

#[test]
fn a_statement_is_taken_out_with_its_semicolon() {
    let code = "def test_a():\n    a = 1; assert f(a); assert g(a)\n    assert f(2);\n    b = 3; c = 4\n    assert f(b) == c\n";
    assert_eq!(
        last_example(PYTHON, code),
        "```python\ndef test_example_1():\n    b = 3; c = 4\n    assert f(b) == c\n    # Fails now: no\n```"
    );
}

#[test]
fn a_file_of_the_build_is_no_data_if_it_only_lists_the_tests() {
    let (list, path) = ("test/CMakeLists.txt", "test/b_test.cc");
    let (_, tests, examples) = cut(
        ["CMakeLists.txt", "src/a.cc", path, "test/b_test.cc::B::c"],
        "x",
        "TEST(B, c) { EXPECT_EQ(f(1), 2); }",
    );
    for (added, is_shown) in
        [("b_test.cc)", true), ("b_test.cc)\nadd_definitions(-DLIMIT=3)", false)]
    {
        let states = states_of(
            &[("CMakeLists.txt", ""), ("src/a.cc", ""), (list, "set(ALL\na_test.cc)\n")],
            &[("src/a.cc", "x"), (path, "y"), (list, &format!("set(ALL\na_test.cc\n{added}\n"))],
        );
        assert_eq!(
            page::write(&tests, &[&examples[0]], &states, &states.divided()).is_ok(),
            is_shown
        );
    }
}

#[test]
fn a_row_is_shown_alone_in_every_language() {
    for (language, code) in [
        (
            PYTHON,
            "@mark.parametrize('n', [11, 22], ids=['one', 'two'])\ndef test_a(n):\n    assert f(n)",
        ),
        (
            PYTHON,
            "ROWS = {11: 1, 22: 2}\ndef test_a():\n    for n, m in ROWS.items():\n        assert f(n) == m",
        ),
        (
            GO,
            "package a\nvar rows = []int{11, 22}\nfunc TestA(t *testing.T) {\n\tfor _, n := range rows {\n\t\tif F(n) { t.Fail() }\n\t}\n}",
        ),
        (
            GO,
            "package a\nfunc TestA(t *testing.T) {\n\trows := []struct{ n int }{{11}, {22}}\n\tfor _, c := range rows {\n\t\tif F(c.n) { t.Fail() }\n\t}\n}",
        ),
        (
            RUST,
            "#[test]\nfn a() {\n    for n in [11, 22].iter() {\n        assert!(f(n));\n    }\n}",
        ),
        (
            RUST,
            "#[test]\nfn a() {\n    let rows = vec![(11, 1), (22, 2)];\n    for (n, m) in rows {\n        assert_eq!(f(n), m);\n    }\n}",
        ),
    ] {
        let page = last_example(language, code);
        assert!(
            page.contains("22")
                && page.contains("Fails now")
                && !page.contains("11")
                && !page.contains("one"),
            "{page}"
        );
    }
}

#[test]
fn only_an_input_like_a_shown_one_is_withheld() {
    for (fix, checks, withheld) in [
        ("x", ["f('box') == 1", "f('fox') == 1"], true),
        ("x", ["f('box') == 1", "f('Fox') == 1"], false),
        ("x", ["f(3) == 1", "f(-3) == 1"], false),
        ("x", ["f('box') is True", "f('fox') is False"], false),
        ("x", ["f('box')[1] == 'a'", "f('box')[2] == 'b'"], false),
        ("ON = 't', 'y'", ["f('t') == 1", "f('y') == 1"], false),
        ("if n > 99: pass", ["f(200) == 1", "f(100) == 1"], false),
    ] {
        let (states, tests, mut examples) =
            cut(PYTHON, fix, &format!("def test_a():\n assert {}\n", checks.join("\n assert ")));
        withhold(&tests, &mut examples, &Special::of(&states, &states.divided()));
        assert_eq!([examples[0].is_shown, examples[1].is_shown], [true, !withheld], "{checks:?}");
    }
}

#[test]
fn the_unseen_checks_of_a_new_name_do_not_all_want_the_same_answer() {
    let [one, other] = ["Ta1bb22ccc333dddd4444eeeee", "T55555fffff666gggg77hh8iii"]
        .map(|token| format!("f('{token}')"));
    for (checks, is_too_easy) in [
        (["f('a1')", "f('A')", "not f('box')", "not f('fox')"], true),
        ([&one, &other, "not f('box')", "not f('fox')"], false),
        (["f('a1') == 1", "f('A') == 2", "f('box') == 3", "f('fox') == 4"], false),
    ] {
        let (states, tests, mut examples) =
            cut(PYTHON, "x", &format!("def test_a():\n assert {}\n", checks.join("\n assert ")));
        examples.iter_mut().for_each(|example| example.old = Old::DoesNotRun);
        withhold(&tests, &mut examples, &Special::of(&states, &states.divided()));
        assert_eq!(one_default_passes(&tests, &examples), is_too_easy, "{checks:?}");
    }
}

#[test]
fn a_twin_changes_an_input_with_its_echo_and_never_a_label_or_a_word_of_the_fix() {
    for (language, fix, code, expected) in [
        (
            PYTHON,
            "K = 'let'",
            "def test_a(): assert f('let foo')[1] == 'FOO', 'bar'",
            "f('let oak')[1] == 'OAK', 'bar'",
        ),
        (PYTHON, "x", "def test_a(): assert f(0, 24) == [24]", "f(0, 25) == [25]"),
        (
            GO,
            "x",
            "package a\nfunc TestA(t *testing.T) { if F(\"foo\") != 1 { t.Error(\"bar\") } }",
            "F(\"oak\") != 1 { t.Error(\"bar\")",
        ),
        (
            RUST,
            "x",
            "#[test]\nfn a() { assert_eq!(f(\"foo\").expect(\"baz\"), 1, \"bar\"); }",
            "f(\"oak\").expect(\"baz\"), 1, \"bar\"",
        ),
    ] {
        let (states, [test], examples) = cut(language, fix, code);
        let all = twins::of(&test, &[&examples[0]], &Special::of(&states, &states.divided()), true);
        let texts = Vec::from_iter(
            all.iter().map(|twin| edited(&test.test.text, &test.whole, &twin.specimens[0].swap)),
        );
        assert!(texts.len() == 1 && texts[0].contains(expected), "{texts:?}");
    }
}

#[test]
fn a_failure_keeps_what_happened_and_loses_where() {
    for (language, message, gist) in [
        (PYTHON, "AssertionError: assert 'a' == 'b'\n  \n  - b", "assert 'a' == 'b'"),
        (
            PYTHON,
            "assert False\n +  where False = f(1)\n +    where",
            "assert False, where False = f(1)",
        ),
        (GO, "a_test.go:9: got 1\n--- FAIL: TestA (0.01s)", "got 1"),
        (RUST, "thread 'a' panicked at src/lib.rs:1:2:\nleft: 1\nnote: run with it", "left: 1"),
    ] {
        let states = states_of(
            &[(language[0], ""), (language[1], "")],
            &[(language[1], "x"), (language[2], "y")],
        );
        assert_eq!(
            (languages::of(states.layout.language()).checks.anatomy.gist)(message).trim(),
            gist
        );
    }
}
