//! The parts of the tests in Java and Kotlin.

use super::syntax::{FUNCTIONS, TYPES, block_of, is_test, parts_of_call, variables_of};
use crate::base::text::words;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::syntax::{Node, Source, children};
use crate::pattern;

pub const ANATOMY: Anatomy = Anatomy {
    fence: |path| if path.ends_with(".kt") { "kotlin" } else { "java" },
    comment: "//",
    example_name: "testExample",
    titled: None,
    named: Some(|source, test| {
        let name = test.child_by_field_name("name")?;
        let quote = usize::from(source.text(name).starts_with('`'));
        Some((name.start_byte() + quote..name.end_byte() - quote, block_of(test)?))
    }),
    start_of: |node| node.start_byte(),
    is_check: |text| {
        pattern!(r"\b_?(assert|verify|check|expect|fail)\w*[(<]|^assert |\bshould[A-Z]")
            .is_match(text)
    },
    binds: variables_of,
    iterated: |source, node| match node.kind() {
        "enhanced_for_statement" => node.child_by_field_name("value"),
        "annotation" if pattern!(r"^@(Csv|Value)Source").is_match(source.text(node)) => {
            crate::language::syntax::all_of(node, &["element_value_array_initializer"]).pop()
        }
        _ => None,
    },
    lists: &["array_initializer", "element_value_array_initializer"],
    is_label,
    defines,
    owners: &[],
    before_copy: "",
    before_unused: None,
    gist: |message| {
        let noise = pattern!(
            r"\b(org\.(opentest4j|junit)|junit\.framework|java\.lang)\.(Assertion\w+|ComparisonFailure):? ?|@[0-9a-f]{6,8}\b"
        );
        noise.replace_all(message, "").into()
    },
};

/// A check's message, and a test's title.
fn is_label(source: &Source, node: Node) -> bool {
    let call = parts_of_call(node).filter(|_| super::syntax::CALLS.contains(&node.kind()));
    match call {
        Some((name, _)) => source.text(name) == "fail",
        None => {
            node.kind() == "annotation" && !pattern!(r"^@\w+Source").is_match(source.text(node))
        }
    }
}

fn defines<'a>(source: &Source<'a>, node: Node) -> Option<(Defined, Vec<&'a str>)> {
    let (kind, text) = (node.kind(), source.text(node));
    let modifiers = children(node)
        .first()
        .filter(|own| own.kind() == "modifiers")
        .map_or("", |own| source.text(*own));
    Some(match kind {
        "import_declaration" | "import" if node.is_named() => {
            (Defined::Import, Vec::from_iter(words(text).last()))
        }
        _ if is_test(source, node) => return None,
        _ if pattern!(r"@(Before\w*|Rule|RegisterExtension)\b").is_match(modifiers)
            || source.name_of(node) == "setUp" =>
        {
            (Defined::SetUp, variables_of(source, node))
        }
        "field_declaration" | "property_declaration" => {
            (Defined::Helper, variables_of(source, node))
        }
        _ if FUNCTIONS.contains(&kind) || TYPES.contains(&kind) => {
            (Defined::Helper, vec![source.name_of(node)])
        }
        _ => return None,
    })
}
