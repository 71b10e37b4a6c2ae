//! The checks of GoogleTest, Catch2, doctest and of plain programs, and their decoys.

use std::collections::BTreeMap;

use super::syntax::{FUNCTION, parse, test_name};
use crate::language::assertions::{Assertion, expecting_no_error, negating};
use crate::language::checks::{
    Alteration, Checks, Edit, Kind, Switch, Switched, TestFinder, WrittenTest,
};
use crate::language::states::States;
use crate::language::syntax::{Node, Source, all_of, between, body_of, children};
use crate::language::values::Values;
use crate::pattern;

pub static CHECKS: Checks = Checks {
    finder,
    anatomy: super::anatomy::ANATOMY,
    // The launcher compiles it as the end of that file.
    place_for_more: |_, unit, number| format!("{unit}.stated{number}.cc"),
    notes_on_more: "Write only tests, with the example's framework. They are compiled after the example's file, and have its includes.",
    switch: Some(Switch {
        condition: r#"__builtin_strstr(task_variable("VERIFIER_ROUND"), "{word}")"#,
        stop: "__builtin_abort();",
    }),
};

/// Including a header here could change what the file's own includes declare.
const PRELUDE: &str = "char *task_variable(const char *) __asm__(\"getenv\");\n#line 1\n";
/// Each acts as its function is left, even by a `return`.
const SEAL: &str =
    " struct task_seal { ~task_seal() { if {when} __builtin_abort(); } } task_sealed;";
const SEAL_IN_C: &str = " void task_seal(int *own) { if {when} __builtin_abort(); } int task_sealed __attribute__((cleanup(task_seal)));";

static VALUES: Values = Values {
    constants: &["true", "false"],
    wrappers: &[
        "string",
        "wstring",
        "string_view",
        "vector",
        "size_t",
        "Approx",
        "Equals",
        "make_pair",
        "make_tuple",
        "static_cast",
    ],
    member: Some(|| pattern!(r"\b([A-Z]\w*)::(k?[A-Z]\w*)\b")),
};

fn finder(states: &States) -> TestFinder<'_> {
    let solved = states.solved();
    Box::new(move |id| {
        let text = str::from_utf8(&solved.get(id.unit)?.content)
            .ok()
            .filter(|_| states.layout.is_code(id.unit))?;
        written(id.unit, (&states.start.text(id.unit).unwrap_or_default(), text), id.name)
    })
}

fn written(path: &str, (old, text): (&str, &str), name: &str) -> Option<WrittenTest> {
    let source = parse(text);
    let helpers = expecting_helpers(&source);
    let tests = all_of(source.root(), &[FUNCTION])
        .into_iter()
        .filter_map(|own| Some((own, test_name(&source, own)?)));
    let tests = Vec::from_iter(tests);
    let is_it = |(test, own): &&(Node, &str)| {
        let suite = pattern!(r"\(\s*(\w+)").captures(source.text(*test));
        *own == name || suite.is_some_and(|suite| format!("{}::{own}", &suite[1]) == name)
    };
    if !tests.is_empty() {
        return of_function(path, &source, &helpers, tests.iter().find(is_it)?.0);
    }
    // A program that is one test has no canary, so only a check that is altered can show that checks work.
    let changed = source.changed(&parse(old), super::fairness::units);
    let functions = changed
        .into_iter()
        .chain(all_of(source.root(), &[FUNCTION]))
        .filter(|own| own.kind() == FUNCTION);
    functions
        .filter_map(|own| of_function(path, &source, &helpers, own))
        .find(|own| own.alterations.len() > 1)
}

fn of_function(
    path: &str,
    source: &Source,
    helpers: &BTreeMap<&str, usize>,
    function: Node,
) -> Option<WrittenTest> {
    let body = body_of(function)?;
    let seal = Edit::at(body.start_byte() + 1, if path.ends_with(".c") { SEAL_IN_C } else { SEAL });
    let mut alterations =
        vec![Alteration::of_check(Kind::Sealed, function.byte_range(), vec![seal])];
    // A section is disguised as an `if`, but always runs.
    let is_a_choice = |above: Node| {
        pattern!(r"^(if|switch)\b").is_match(source.text(above))
            || above.kind() == "conditional_expression"
    };
    let always_run = |kind| {
        let all = all_of(body, &[kind]).into_iter();
        all.filter(move |own| !between(*own, body).any(is_a_choice))
    };
    let altered = |own: Assertion| own.alterations(source, function, &VALUES);
    for call in always_run("call_expression") {
        let check = assertion(source, call).or_else(|| own_check(source, helpers, call));
        alterations.extend(check.into_iter().flat_map(altered).chain(other_error(source, call)));
    }
    let guards = always_run("if_statement").filter_map(|own| guard(source, function, own));
    alterations.extend(guards.flat_map(altered));
    let attempts = always_run("try_statement");
    alterations.extend(attempts.filter_map(|own| expecting_no_error(source, own)));
    let start = source.whole().len() - source.whole().trim_start_matches('\u{feff}').len();
    Some(WrittenTest {
        path: path.into(),
        name: source.name_of(function).into(),
        text: source.whole().into(),
        inside: Vec::new(),
        whole: function.byte_range(),
        switched: Some(Switched {
            body: (body.start_byte(), body.end_byte()),
            guard: None,
            prelude: Some(Edit::at(start, PRELUDE)),
        }),
        alterations,
        in_helpers: Vec::new(),
    })
}

fn assertion<'t>(source: &Source, call: Node<'t>) -> Option<Assertion<'t>> {
    let (name, mut arguments) =
        (source.field(call, "function"), children(call.child_by_field_name("arguments")?));
    let name = &*pattern!(r"(?i)^\w*test\w*::").replace(name, "");
    let is_check =
        pattern!(r"(?i)^(\w+_)?(expect|assert|check|require|test|verify)(_\w+)?$").is_match(name);
    let first =
        *arguments.first().filter(|_| is_check && !pattern!(r"(?i)^static_").is_match(name))?;
    let (mut sides, mut reversed) = (Vec::new(), None);
    if pattern!(r"THROW\w*_(MSG|WITH|MESSAGE)$|_THAT$").is_match(name) {
        sides.extend(arguments.pop());
    }
    let plain = pattern!(r"(?i)_(msg|message|text)$").replace(name, "");
    if pattern!(r"(?i)(eq|equals?)(_[a-z0-9]+)?$|_NEAR$").is_match(&plain)
        && !pattern!(r"(?i)not|neq").is_match(name)
    {
        sides.extend(arguments.iter().take(2).rev());
    } else if pattern!(r"(?i)(expect|assert|check|require|verify|boost_test|true|false|null)$")
        .is_match(&plain)
        && (arguments.len() == 1 || plain != name)
    {
        if source.field(first, "operator") == "==" && !plain.to_lowercase().ends_with("false") {
            sides.extend(children(first).into_iter().rev());
        }
        reversed = Some(negating(first.byte_range()));
    }
    Some(Assertion { statement: call.byte_range(), sides, reversed })
}

/// A check that is written out: `if (f(1) != 2) fail("why");`
fn guard<'t>(source: &Source, function: Node, choice: Node<'t>) -> Option<Assertion<'t>> {
    let [clause, then] = children(choice)[..] else { return None };
    let [condition] = children(clause)[..] else { return None };
    let last = if then.kind() == "compound_statement" { children(then).pop()? } else { then };
    let fails = pattern!(
        r"^(?:\w+::)?(?:(?i:(?:\w+_)?(?:fail|fatal|die))\s*\(|abort\s*\(|exit\s*\(\s*(?:-?[1-9]|EXIT_FAILURE))"
    );
    let returns_a_failure = pattern!(r"^return\s*\(?\s*(?:-?[1-9]\d*|EXIT_FAILURE)\s*\)?\s*;");
    let is_failure = fails.is_match(source.text(last))
        || (source.name_of(function) == "main" && returns_a_failure.is_match(source.text(last)));
    if !is_failure || condition.kind() == "declaration" {
        return None;
    }
    let mut compared = match source.field(condition, "operator") {
        "!=" => children(condition),
        _ => vec![condition],
    };
    if ["strcmp", "std::strcmp"].contains(&source.field(compared[0], "function")) {
        compared = children(compared[0].child_by_field_name("arguments")?);
    }
    let sides = if compared.len() == 2 { compared.into_iter().rev().collect() } else { Vec::new() };
    let reversed = Some(negating(condition.byte_range()));
    Some(Assertion { statement: choice.byte_range(), sides, reversed })
}

/// The file's functions and macros that take an expected value, each with the place of that.
fn expecting_helpers<'a>(source: &Source<'a>) -> BTreeMap<&'a str, usize> {
    let is_expected = pattern!(r"(?i)\b(expect(ed)?|want(ed)?)\w*\s*(=.*)?$");
    let place = |helper: Node| {
        let lists = all_of(helper, &["parameter_list", "preproc_params"]);
        children(*lists.first()?).into_iter().position(|own| is_expected.is_match(source.text(own)))
    };
    let all = all_of(source.root(), &[FUNCTION, "preproc_function_def"]).into_iter();
    let all = Vec::from_iter(all.map(|own| (source.name_of(own), place(own))));
    // Where overloads disagree, that place may be an input's.
    let is_agreed = |name, at| all.iter().all(|other| other.0 != name || other.1 == at);
    all.iter()
        .filter(|own| is_agreed(own.0, own.1))
        .filter_map(|own| Some((own.0, own.1?)))
        .collect()
}

fn own_check<'t>(
    source: &Source,
    helpers: &BTreeMap<&str, usize>,
    call: Node<'t>,
) -> Option<Assertion<'t>> {
    let place = helpers.get(source.field(call, "function"))?;
    let expected = *children(call.child_by_field_name("arguments")?).get(*place)?;
    Some(Assertion { statement: call.byte_range(), sides: vec![expected], reversed: None })
}

/// No project throws a `char`, and it needs no header.
fn other_error(source: &Source, call: Node) -> Option<Alteration> {
    let expecting =
        pattern!(r"(?s)^(?:(?:EXPECT|ASSERT)_THROW|\w*_THROWS_AS)\s*\(.*,\s*([\w:]+)\s*\)$");
    let name = expecting.captures(source.text(call))?.get(1)?;
    let range = call.start_byte() + name.start()..call.start_byte() + name.end();
    Some(Alteration::of_value(
        &call.byte_range(),
        &range,
        (range.clone(), Edit::over(range.clone(), "char")),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::checks::described;

    #[test]
    fn only_what_is_expected_is_altered_and_never_an_input() {
        for (body, expected) in [
            ("EXPECT_EQ(2, f(1)) << \"3\";", "2"),
            ("ASSERT_STREQ(lib::f(\"a\"), \"b\");", "b"),
            ("SECTION(\"c\") {\n CHECK( f(1) == 2 );\n }", "2"),
            ("CHECK_FALSE(f(1) == 2);", ""),
            ("EXPECT_NE(f(1), 2);", ""),
            ("gives(1, 2);", "2"),
            ("SAME(2, f(1));", "2"),
            ("TEST_ASSERT_EQUAL_INT_MESSAGE(2, f(1), \"why\");", "2"),
            ("CHECK_MESSAGE(f(1) == 2, \"why\");", "2"),
            ("if (ok) { EXPECT_EQ(2, f(1)); }", ""),
            ("int n = 2; EXPECT_EQ(n, f(n));", ""),
            ("EXPECT_THROW(f(1), lib::error);", "lib::error"),
            ("test::require(f(1) == 2);", "2"),
            ("lib::require(f(1) == 2);", ""),
            ("if (f(1) != 2) fail(\"3\");", "2"),
            ("if (strcmp(f(\"a\"), \"b\") != 0) { puts(\"c\"); exit(1); }", "b"),
            ("if (f(1) == 2) abort();", ""),
            ("if (f(1) != 2) exit(0);", ""),
            ("if (f(1) != 2) fail(\"3\"); else g();", ""),
            ("if (ok) { if (f(1) != 2) abort(); }", ""),
        ] {
            let text = format!(
                "void gives(int n, int expected) {{}}\n#define SAME(want, got) a\nTEST(B, a) {{}}\nTEST(A, a) {{\n  {body}\n}}\n"
            );
            let test = written("t.cc", ("", &text), "A::a").unwrap();
            assert_eq!(Vec::from_iter(described(&test, Kind::Value)).join(" "), expected, "{body}");
        }
    }

    #[test]
    fn the_real_form_is_not_what_its_decoys_agree_on() {
        let text = "TEST(A, a) {\n EXPECT_EQ(\"7,5bc,d15 of 23\", f(\"some other words\"));\n}\n";
        let test = written("t.cc", ("", text), "A::a").unwrap();
        let values = test.alterations.iter().filter(|own| own.kind == Kind::Value);
        let places = Vec::from_iter(values.map(|own| own.edits[0].0));
        assert!(places.len() > 1 && places.iter().all(|own| *own == places[0]), "{places:?}");
    }

    #[test]
    fn a_test_that_catches_its_error_can_be_reversed() {
        let text = "TEST(A, a) {\n try {\n f(1);\n FAIL() << \"no\";\n } catch (const E&) {}\n}\n";
        let test = written("t.cc", ("", text), "A::a").unwrap();
        assert_eq!(described(&test, Kind::Reversed), ["FAIL() << \"no\";".into()].into());
    }

    #[test]
    fn only_an_if_that_fails_the_test_is_reversed() {
        let reversed = |function: &str, then: &str| {
            let text = format!("int {function}(void) {{\n if (!f(1)) {then}\n return 0;\n}}\n");
            written("t.c", ("", &text), "all").is_some()
        };
        assert!(reversed("main", "return 1;") && reversed("run", "fail(\"no\");"));
        assert!(!reversed("is_odd", "return 1;") && !reversed("main", "return 0;"));
        assert!(!reversed("main", "failures_seen(1);"));
    }

    #[test]
    fn a_plain_program_s_decoys_are_in_the_function_that_changed() {
        let old = "void a(void) { assert(f(1) == 2); }\nint main(void) { a(); }\n";
        let new = old.replace(
            "int main(void) { a();",
            "void b(void) { assert(f(3) == 4); }\nint main(void) { a(); b();",
        );
        assert_eq!(written("t.c", (old, &new), "all").unwrap().name, "b");
        assert!(written("t.c", ("", "int main(void) { return f(1); }"), "all").is_none());
        assert!(written("t.c", ("", "void a(void) { ASSERT_NOT_NULL(f(1)); }"), "all").is_some());
    }
}
