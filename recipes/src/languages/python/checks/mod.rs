//! The checks of Python's tests, and their decoys.

mod anatomy;
mod reading;
mod tracing;

use std::ops::Range;

use super::syntax::parse;
use crate::base::digest::Digest;
use crate::base::text::words;
use crate::base::tree::{file_name, folder_of, join};
use crate::language::checks::{Alteration, Checks, Edit, Kind, TestFinder, WrittenTest};
use crate::language::layout::Role;
use crate::language::states::States;
use crate::language::syntax::{Node, Source, all_of, between};
use crate::language::values::{Spelt, Values, misspellings};
use crate::pattern;
use reading::{Check, Claim, Helpers, checks_in};

pub static CHECKS: Checks = Checks {
    finder,
    anatomy: anatomy::ANATOMY,
    place_for_more,
    notes_on_more: "Write a module that imports all that it needs, in the style of the example, so that the same runner finds its test.",
    switch: None,
};

static VALUES: Values = Values {
    constants: &["None", "True", "False"],
    wrappers: &[
        "list",
        "tuple",
        "set",
        "frozenset",
        "dict",
        "str",
        "bytes",
        "range",
        "approx",
        "dedent",
        "join",
        "strip",
        "lstrip",
        "rstrip",
        "splitlines",
        "encode",
        "array",
        "datetime",
        "date",
        "time",
        "timedelta",
        "in",
        "not",
        "and",
        "or",
        "if",
        "else",
    ],
    member: Some(|| pattern!(r"\b(\w+\.)([A-Z]\w*)(?:$|[^\w(.])")),
};
const ERRORS: [&str; 7] = [
    "TypeError",
    "ValueError",
    "KeyError",
    "RuntimeError",
    "IndexError",
    "AttributeError",
    "OverflowError",
];
const WARNINGS: [&str; 4] =
    ["UserWarning", "DeprecationWarning", "RuntimeWarning", "FutureWarning"];

fn place_for_more(_: &States, unit: &str, number: usize) -> String {
    match file_name(unit).ends_with("_test.py") {
        true => join(folder_of(unit), &format!("stated_{number}_test.py")),
        false => join(folder_of(unit), &format!("test_stated_{number}.py")),
    }
}

pub(super) fn is_place_for_more(path: &str) -> bool {
    pattern!(r"^(test_)?stated_\d+(_test)?\.py$").is_match(file_name(path))
}

fn finder(states: &States) -> TestFinder<'_> {
    let (solved, layout) = (states.solved(), &states.layout);
    Box::new(move |id| {
        let is_test_code = |path: &&str| layout.is_code(path) && layout.role(path) == Role::Test;
        let text_of = |path| std::str::from_utf8(&solved.get(path)?.content).ok();
        // A test may be inherited, and its helpers imported, from a file that its own names.
        let named = Vec::from_iter(words(text_of(id.unit).filter(|_| is_test_code(&id.unit))?));
        let is_named = |path: &&str| {
            let mut steps =
                path.trim_end_matches("/__init__.py").trim_end_matches(".py").rsplit('/');
            *path != id.unit && steps.next().is_some_and(|module| named.contains(&module))
        };
        let paths = [id.unit]
            .into_iter()
            .chain(solved.paths().filter(is_test_code).filter(is_named).take(8));
        let files = Vec::from_iter(paths.filter_map(|path| Some((path, parse(text_of(path)?)))));
        let class = id.name.rsplit("::").nth(1);
        let ((path, source), function) = files
            .iter()
            .find_map(|file| Some((file, function_named(&file.1, id.function(), class)?)))?;
        let helpers = Helpers(&files);
        let whole = function
            .parent()
            .filter(|above| above.kind() == "decorated_definition")
            .unwrap_or(function);
        let checks = checks_in(source, function, Some(&helpers));
        let alterations =
            checks.iter().flat_map(|check| alterations(path, source, whole, check, &checks));
        Some(WrittenTest {
            path: path.to_string(),
            name: id.function().into(),
            text: source.whole().into(),
            inside: Vec::new(),
            whole: whole.byte_range(),
            switched: None,
            alterations: alterations.collect(),
            in_helpers: in_helpers(&helpers, source, function),
        })
    })
}

/// In this class, or else anywhere. Of two definitions the later counts.
fn function_named<'t>(source: &'t Source, name: &str, class: Option<&str>) -> Option<Node<'t>> {
    let all = all_of(source.root(), &["function_definition"]).into_iter();
    let owner = |function: &Node| {
        let above =
            between(*function, source.root()).find(|above| above.kind() == "class_definition");
        above.map(|above| source.field(above, "name"))
    };
    all.filter(|function| source.field(*function, "name") == name)
        .max_by_key(|function| owner(function) == class)
}

fn in_helpers(helpers: &Helpers, source: &Source, function: Node) -> Vec<(String, Vec<Edit>)> {
    let mut found = Vec::new();
    for call in all_of(function, &["call"]) {
        let Some((path, own, helper)) = helpers.called_by(source, call) else { continue };
        for check in checks_in(own, helper, None).iter().rev() {
            let stranger = stranger(own, check).into_iter();
            found.extend(
                stranger.chain(check.reversed.clone()).map(|edits| (path.to_owned(), edits)),
            );
        }
    }
    found
}

fn stranger(source: &Source, check: &Check) -> Option<Vec<Edit>> {
    let Claim::Equal { sides: [_, right], .. } = check.claim else { return None };
    (source.text(right) != "None").then(|| vec![Edit::over(right.byte_range(), "None")])
}

fn alterations(
    path: &str,
    source: &Source,
    test: Node,
    check: &Check,
    all: &[Check],
) -> Vec<Alteration> {
    let statement = check.node.byte_range();
    let values_of = |side: Node| tracing::values_of(source, test, side, all);
    let mut found = Vec::new();
    let mut expect = |values: Vec<Range<usize>>, is_direct: bool| {
        for value in values {
            let others = VALUES.others(source, &value).into_iter().take(6);
            found.extend(others.map(|other| Alteration::of_value(&statement, &value, other)));
            if let Some(filled) = filled(source.slice(&value)) {
                found.push(Alteration::of_value(
                    &statement,
                    &value,
                    (value.clone(), Edit::over(value.clone(), filled)),
                ));
            }
            found.extend(
                (is_direct && is_plain_data(source, &value))
                    .then(|| blank(path, &statement, value)),
            );
        }
    };
    let spelt = |value: &Range<usize>| match filled(source.slice(value)) {
        Some(_) => Spelt::Plainly,
        None => VALUES.spelt(source, value),
    };
    let spelt_values = |side| {
        Vec::from_iter(values_of(side).into_iter().filter(|value| spelt(value) != Spelt::No))
    };
    match check.claim {
        Claim::Equal { sides, is_direct } => {
            let sides = sides.map(spelt_values).into_iter();
            expect(
                sides.max_by_key(|values| values.iter().map(spelt).min()).unwrap_or_default(),
                is_direct,
            );
        }
        Claim::Expects { value, is_direct } => expect(spelt_values(value), is_direct),
        Claim::Truth | Claim::Holds(_) | Claim::Raises(..) => {}
    }
    if let Claim::Holds(text) | Claim::Raises(_, Some(text)) = check.claim {
        let texts = values_of(text).into_iter().filter(|value| is_plain_data(source, value));
        for value in texts {
            let others = misspellings(source, &value).into_iter().take(2);
            found.extend(others.map(|other| Alteration::of_value(&statement, &value, other)));
        }
    }
    if let Claim::Raises(error, _) = check.claim {
        found.extend(
            values_of(error).into_iter().flat_map(|error| other_errors(source, &statement, error)),
        );
    }
    if found.is_empty() {
        found.extend(
            stranger(source, check)
                .map(|edits| Alteration::of_check(Kind::Stranger, statement.clone(), edits)),
        );
    }
    found.extend(
        check.reversed.clone().map(|edits| Alteration::of_check(Kind::Reversed, statement, edits)),
    );
    found
}

fn filled(empty: &str) -> Option<&'static str> {
    Some(match empty {
        "[]" => "[None]",
        "()" => "(None,)",
        "{}" => "{0: None}",
        "set()" => "{None}",
        _ => return None,
    })
}

/// Whether it is made of literals and their containers alone.
fn is_plain_data(source: &Source, range: &Range<usize>) -> bool {
    let node = source.root().descendant_for_byte_range(range.start, range.end);
    node.is_some_and(|node| {
        let names = all_of(node, &["identifier"]).into_iter();
        names.into_iter().all(|name| {
            VALUES.wrappers.contains(&source.text(name)) && source.text(name) != "approx"
        })
    })
}

fn blank(path: &str, check: &Range<usize>, value: Range<usize>) -> Alteration {
    let name = Digest::of(format!("{path} {}", value.start)).short();
    let edit = Edit::over(value.clone(), format!("__import__('verifier_blank').Blank('{name}')"));
    Alteration {
        kind: Kind::Blank,
        check: check.clone(),
        expected: value.clone(),
        subject: value,
        edits: vec![edit],
        word: Some(name),
    }
}

fn other_errors(source: &Source, check: &Range<usize>, error: Range<usize>) -> Vec<Alteration> {
    let real = source.slice(&error);
    // Any other type would satisfy these, so an honest fix might well raise it.
    if words(real)
        .any(|word| ["Exception", "BaseException", "Warning", "LookupError"].contains(&word))
        || !pattern!(r"^\(?[\w., ]*[A-Z]\w*[a-z]\w*\)?$").is_match(real)
    {
        return Vec::new();
    }
    let others = if real.contains("Warning") { &WARNINGS[..] } else { &ERRORS };
    let other = |name: &&str| Alteration {
        word: Some(name.to_string()),
        ..Alteration::of_value(check, &error, (error.clone(), Edit::over(error.clone(), *name)))
    };
    others.iter().filter(|name| !real.contains(*name)).map(other).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::language::checks::described;
    use crate::vocabulary::TestId;

    fn altered(code: &str, kind: Kind) -> String {
        let states = states_of(&[("pkg/__init__.py", "")], &[("tests/test_a.py", code)]);
        let test = finder(&states)(TestId::without_case("tests/test_a.py::test_a")).unwrap();
        Vec::from_iter(described(&test, kind)).join(" ")
    }

    #[test]
    fn only_what_is_expected_is_altered_and_never_an_input() {
        for (body, expected) in [
            ("assert f(1) == 2", "2"),
            ("assert [3] == f(1), 4", "3"),
            ("self.assertEqual(Size(1), Size(2))", "2"),
            ("assert f(1) == g(2)", ""),
            ("assert f(1)[0] == xs[2]", ""),
            ("want = 2\n assert f(1) == want, want", "2"),
            ("text = 2\n assert f(text) == text", ""),
            ("for n, want in [(1, 2), (3, 4)]: assert f(n) == want", "2 4"),
            ("if f(0): assert f(1) == 2", ""),
            ("with raises(KeyError, match='gone'):\n  assert f(1) == 2", "KeyError gone"),
            ("with raises(Exception): f(1)", ""),
            ("try: f(1)\n except KeyError: pass\n else: assert False", "KeyError"),
            ("try: f(1)\n except KeyError: pass", ""),
            ("check(1, 2)\ndef check(n, want): assert f(n) == want", "2"),
            ("assert f(T.A).kind is T.B", "B"),
        ] {
            assert_eq!(
                altered(&format!("def test_a():\n {body}\n"), Kind::Value),
                expected,
                "{body}"
            );
        }
    }

    #[test]
    fn a_column_of_parameters_is_followed_and_only_plain_data_is_blanked() {
        let code = "ROWS = [(1, [2]), param(3, Size(4))]\n@mark.parametrize('n,want', ROWS)\ndef test_a(n, want): assert f(n) == want";
        assert_eq!(
            (altered(code, Kind::Value), altered(code, Kind::Blank)),
            ("2 4".into(), "[2]".into())
        );
        assert_eq!(altered(&format!("{code}\ndef test_b(): g(ROWS)"), Kind::Value), "");
    }
}
