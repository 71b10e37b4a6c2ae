//! The checks of Rust's tests, and their decoys.

use std::ops::Range;

use super::manifests::package_of;
use super::runners::cargo::inline_tests;
use super::syntax::{attributes, parse};
use crate::base::text::words;
use crate::base::tree::{folder_of, is_within, join};
use crate::language::checks::{
    Alteration, Checks, Edit, Kind, Switch, Switched, TestFinder, WrittenTest,
};
use crate::language::states::States;
use crate::language::syntax::{Node, Source, all_of, between, children};
use crate::language::values::{Spelt, Values};
use crate::pattern;
use crate::vocabulary::TestId;

/// The paths begin at `std_`, which no macro of the submission's can shadow.
pub static CHECKS: Checks = Checks {
    finder,
    anatomy: super::anatomy::ANATOMY,
    place_for_more,
    notes_on_more: "Write an integration test: a whole file for the package's `tests` folder. It can use only what the crate exports, by the crate's name, and none of the example's helpers.",
    switch: Some(Switch {
        condition: r#"{ extern crate std as std_; std_::env::var("VERIFIER_ROUND").map_or(false, |key| key.contains("{word}")) }"#,
        stop: "extern crate std as std_; std_::process::abort()",
    }),
};

static VALUES: Values = Values {
    constants: &["true", "false"],
    wrappers: &[
        "vec",
        "to_string",
        "to_owned",
        "to_vec",
        "into",
        "unwrap",
        "as_bytes",
        "json",
        "indoc",
    ],
    member: Some(|| pattern!(r"\b([A-Z]\w*::)([A-Z][a-z]\w*)(?:$|\s*[,)\]}])")),
};
/// A panic that prints nothing.
const FAIL: &str =
    "{ extern crate std as std_; std_::panic::resume_unwind(std_::boxed::Box::new(())) }";

struct Text {
    path: String,
    text: String,
    /// For the tests inside a source file: how the names of its tests begin.
    module: Option<String>,
}

fn place_for_more(states: &States, unit: &str, number: usize) -> String {
    let folder =
        package_of(unit, &states.start).map_or(states.layout.project_dir(), |(folder, _)| folder);
    join(folder, &format!("tests/stated_{number}.rs"))
}

fn finder(states: &States) -> TestFinder<'_> {
    let inline = inline_tests(states).into_iter().map(|(path, own)| Text {
        path,
        text: own.tests,
        module: Some(own.module),
    });
    let solved = states.solved();
    let files = solved.iter().filter(|(path, _)| states.layout.is_test_module(path)).filter_map(
        |(path, file)| {
            Some(Text {
                path: path.into(),
                text: std::str::from_utf8(&file.content).ok()?.into(),
                module: None,
            })
        },
    );
    let texts = Vec::from_iter(inline.chain(files));
    Box::new(move |id| {
        let mut near = Vec::from_iter(texts.iter().filter(|own| {
            is_within(&own.path, folder_of(id.unit))
                && own.module.as_ref().is_none_or(|module| id.name.starts_with(module))
        }));
        let steps_named = |own: &Text| {
            words(&own.path).filter(|step| id.name.split("::").any(|part| part == *step)).count()
        };
        near.sort_by_key(|own| std::cmp::Reverse((steps_named(own), own.path == id.unit)));
        // An attribute that makes many tests of one function puts them in a module of its name.
        let names = id.name.rsplit("::").take(2);
        names.flat_map(|name| near.iter().map(move |own| (*own, name))).find_map(|(own, name)| {
            words(&own.text).any(|word| word == name).then(|| written(own, id, name))?
        })
    })
}

fn written(own: &Text, id: TestId, name: &str) -> Option<WrittenTest> {
    let source = parse(&own.text);
    let (whole, body, guard) = match function_named(&source, id, name) {
        Some(function) => (function, function.child_by_field_name("body")?, None),
        None => made_by_macro(&source, name)?,
    };
    let mut alterations =
        vec![Alteration::of_check(Kind::Sealed, whole.byte_range(), seal(&source, whole, body))];
    let checks = Vec::from_iter(
        all_of(body, &["token_tree"]).into_iter().filter_map(|tree| Check::of(&source, tree, body)),
    );
    for check in &checks {
        let sides = check.sides.iter().filter_map(|side| value_of(&source, body, side, &checks));
        let value = sides
            .max_by_key(|value| VALUES.spelt(&source, value))
            .filter(|value| VALUES.spelt(&source, value) != Spelt::No);
        if let Some(value) = value {
            let others = VALUES.rivals(&source, &value).into_iter();
            alterations
                .extend(others.map(|other| Alteration::of_value(&check.range, &value, other)));
        }
        alterations.push(Alteration::of_check(
            Kind::Reversed,
            check.range.clone(),
            check.reversed.clone(),
        ));
    }
    Some(WrittenTest {
        path: own.path.clone(),
        name: name.into(),
        text: own.text.clone(),
        inside: own
            .module
            .iter()
            .flat_map(|_| ["inline_tests", &own.path, "tests"])
            .map(String::from)
            .collect(),
        whole: whole.byte_range(),
        switched: Some(Switched {
            body: (body.start_byte(), body.end_byte()),
            guard,
            prelude: None,
        }),
        alterations,
        in_helpers: Vec::new(),
    })
}

fn function_named<'t>(source: &'t Source, id: TestId, name: &str) -> Option<Node<'t>> {
    let is_test = |function: &Node| {
        source.field(*function, "name") == name && attributes(*function).next().is_some()
    };
    let modules_named = |function: &Node| {
        let modules = between(*function, source.root()).filter(|above| above.kind() == "mod_item");
        modules
            .map(|module| {
                if id.name.split("::").any(|part| part == source.field(module, "name")) {
                    1
                } else {
                    -1
                }
            })
            .sum::<i32>()
    };
    all_of(source.root(), &["function_item"]).into_iter().filter(is_test).max_by_key(modules_named)
}

/// The call of a macro of the file's own that makes this test, the body that it gives it, and how to
/// tell this test from the others that it makes.
fn made_by_macro<'t>(
    source: &'t Source,
    name: &str,
) -> Option<(Node<'t>, Node<'t>, Option<String>)> {
    let names_it = |call: &Node| {
        all_of(*call, &["identifier"]).iter().skip(1).any(|word| source.text(*word) == name)
    };
    let definitions = all_of(source.root(), &["macro_definition"]);
    all_of(source.root(), &["macro_invocation"]).into_iter().filter(names_it).find_map(|call| {
        let definition = definitions
            .iter()
            .find(|own| source.field(**own, "name") == source.field(call, "macro"))?;
        let header =
            pattern!(r"\bfn\s+(\$\w+)\s*\(\s*\)[^{;]*\{").captures(source.text(*definition))?;
        let start = definition.start_byte() + header.get(0)?.end() - 1;
        let body = all_of(*definition, &["token_tree"])
            .into_iter()
            .find(|tree| tree.start_byte() == start)?;
        Some((call, body, Some(format!("stringify!({}) == \"{name}\"", &header[1]))))
    })
}

fn seal(source: &Source, function: Node, body: Node) -> Vec<Edit> {
    let around = |before: &str, after: String| {
        vec![Edit::at(body.start_byte(), before), Edit::at(body.end_byte(), after)]
    };
    if attributes(function).any(|own| source.text(own).contains("should_panic")) {
        around(
            "{ extern crate std as std_; if let Err(panic_) = std_::panic::catch_unwind(|| ",
            ") { if !({when}) { std_::panic::resume_unwind(panic_) } } }".into(),
        )
    } else if words(source.text(body)).any(|word| word == "return") {
        let seal = format!(
            "{{ struct Seal_; impl Drop for Seal_ {{ fn drop(&mut self) {{ extern crate std as std_; \
             if !std_::thread::panicking() && {{when}} {FAIL} }} }} let _seal = Seal_; "
        );
        around(&seal, " }".into())
    } else {
        around("{ let result_ = ", format!("; if {{when}} {FAIL} result_ }}"))
    }
}

struct Check {
    range: Range<usize>,
    /// What it finds equal, if anything.
    sides: Vec<Range<usize>>,
    reversed: Vec<Edit>,
    message: Range<usize>,
}

impl Check {
    /// `tree` may hold the arguments of an assertion that runs whatever the code under test does.
    fn of(source: &Source, tree: Node, body: Node) -> Option<Self> {
        let word = tree.prev_sibling().filter(|bang| source.text(*bang) == "!")?.prev_sibling()?;
        let is_sure = !between(tree, body).any(|above| {
            pattern!(r"^(if|match|while|closure)_expression$|^function_item$")
                .is_match(above.kind())
        });
        let commas = tree
            .children(&mut tree.walk())
            .filter(|part| source.text(*part) == ",")
            .map(|comma| comma.start_byte())
            .collect::<Vec<_>>();
        let edges = [&[tree.start_byte()], &commas[..], &[tree.end_byte() - 1]].concat();
        let trimmed = |start: usize, end: usize| {
            let text = source.slice(&(start..end));
            end - text.trim_start().len()..start + text.trim_end().len()
        };
        let arguments = Vec::from_iter(
            edges
                .windows(2)
                .map(|pair| trimmed(pair[0] + 1, pair[1]))
                .filter(|own| own.start < own.end),
        );
        let count = if source.text(word) == "assert" { 1 } else { 2 };
        // Any other comma belongs to a closure or a type.
        let is_plain =
            arguments.get(count).is_none_or(|own| source.slice(own).starts_with(['"', 'r']));
        let last = arguments.get(count - 1).filter(|_| is_sure && is_plain)?;
        let (sides, reversed) = match source.text(word) {
            "assert_eq" => {
                (arguments[..2].to_vec(), vec![Edit::over(word.byte_range(), "assert_ne")])
            }
            "assert_ne" => (Vec::new(), vec![Edit::over(word.byte_range(), "assert_eq")]),
            "assert" => (
                equal_sides(source, tree, last),
                vec![Edit::at(last.start, "!("), Edit::at(last.end, ")")],
            ),
            _ => return None,
        };
        Some(Self {
            range: word.start_byte()..tree.end_byte(),
            sides,
            reversed,
            message: last.end..tree.end_byte(),
        })
    }
}

fn equal_sides(source: &Source, tree: Node, condition: &Range<usize>) -> Vec<Range<usize>> {
    let parts = Vec::from_iter(
        tree.children(&mut tree.walk()).filter(|part| condition.contains(&part.start_byte())),
    );
    let operators = Vec::from_iter(
        parts.iter().filter(|part| ["==", "||", "&&"].contains(&source.text(**part))),
    );
    match operators[..] {
        [sign] if source.text(*sign) == "==" => {
            vec![condition.start..sign.start_byte(), sign.end_byte()..condition.end]
        }
        _ => Vec::new(),
    }
}

/// Follows a variable, unless it is also an input.
fn value_of(
    source: &Source,
    body: Node,
    side: &Range<usize>,
    checks: &[Check],
) -> Option<Range<usize>> {
    let name = source.slice(side).trim().trim_start_matches('&');
    if !pattern!(r"^[a-z_]\w*$").is_match(name) || VALUES.constants.contains(&name) {
        return Some(side.clone());
    }
    let bindings = Vec::from_iter(
        all_of(body, &["let_declaration"])
            .into_iter()
            .filter(|own| source.field(*own, "pattern") == name),
    );
    let is_spare = |used: Node| {
        let is_in = |range: &Range<usize>| range.contains(&used.start_byte());
        bindings.iter().any(|own| children(*own).first() == Some(&used))
            || checks.iter().any(|check| {
                is_in(&check.message)
                    || check.sides.iter().any(|side| {
                        is_in(side) && source.slice(side).trim().trim_start_matches('&') == name
                    })
            })
    };
    let mut uses =
        all_of(body, &["identifier"]).into_iter().filter(|used| source.text(*used) == name);
    let binding =
        bindings.iter().rfind(|own| own.end_byte() <= side.start).filter(|_| uses.all(is_spare))?;
    Some(binding.child_by_field_name("value")?.byte_range())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::checks::described;

    #[test]
    fn only_what_is_expected_is_altered_and_never_an_input() {
        for (body, expected) in [
            ("assert_eq!(f(1), Some(vec![2]), \"3\");", "2"),
            ("assert_eq!(Size::new(2), size.f(1));", "2"),
            ("assert!(f(1) == 2);", "2"),
            ("assert!(f(1) == 2 || g());", ""),
            ("let want = 2; assert_eq!(f(1), want);", "2"),
            ("let n = 2; assert_eq!(f(n), n);", ""),
            ("if g() { assert_eq!(f(1), 2); }", ""),
            ("assert_eq!(f(Kind::Full), Err(Kind::Empty));", "Empty"),
        ] {
            let own = Text {
                path: "tests/a.rs".into(),
                text: format!("#[test]\nfn a() {{ {body} }}"),
                module: None,
            };
            let test = written(&own, TestId::without_case("tests/a.rs::a"), "a").unwrap();
            assert_eq!(Vec::from_iter(described(&test, Kind::Value)).join(" "), expected, "{body}");
        }
    }
}
