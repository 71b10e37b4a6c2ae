//! The parts of JavaScript's tests.

use super::reading::done_of;
use crate::base::text::words;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::syntax::{Node, Source, all_of, between, children};
use crate::languages::javascript::syntax::{arguments_of, is_function, parameters_of};
use crate::languages::javascript::titles::{looped, table_of, tests_in};
use crate::pattern;

pub const ANATOMY: Anatomy = Anatomy {
    fence: |_| "js",
    comment: "//",
    example_name: "example ",
    titled: Some(titled),
    named: None,
    start_of: |node| node.start_byte(),
    is_check: |text| {
        !pattern!(r"^(const|let|var|function|class) ").is_match(text)
            && pattern!(r"\b(expect|assert|check|verify)\w*[.(]|\.should\b|^(await )?t\.\w+\(|^\w*[eE]qual\(").is_match(text)
    },
    binds,
    iterated,
    lists: &["array"],
    is_label,
    defines,
    owners: &[],
    before_copy: ";",
    before_unused: None,
    gist: |message| {
        let noise = pattern!(
            r"(?m)^\s*(at .*|expect\(.*\)\.\w+\(.*|Expected values to be .*|[-+] (actual|Expected|Received).*|Snapshot name:.*|\^+)$|\\n +at .*| \(/workspace/\S*\)"
        );
        noise.replace_all(message, "").into()
    },
};

fn titled<'t>(source: &Source, whole: Node<'t>) -> Option<(Node<'t>, Option<Node<'t>>)> {
    let test = tests_in(source, whole).pop().filter(|_| whole.parent().is_some())?;
    // An example would not show what a loop or a helper around it gives it.
    let outer = between(whole, source.root()).flat_map(|above| match above.kind() {
        _ if is_function(above) => parameters_of(above),
        "for_in_statement" => Vec::from_iter(above.child_by_field_name("left")),
        _ => Vec::from_iter(above.child_by_field_name("initializer")),
    });
    if outer.into_iter().any(|own| {
        words(source.text(own)).any(|name| words(source.text(whole)).any(|word| word == name))
    }) {
        return None;
    }
    // A test that says itself when it is over cannot do without any statement.
    let is_divisible = |function: &Node| {
        test.whole(source) == test.call
            && done_of(source, *function).is_none()
            && !pattern!(r"\.(plan|assertions|end)\(").is_match(source.text(*function))
    };
    let body = test.function.filter(is_divisible).and_then(|own| own.child_by_field_name("body"));
    Some((test.title, body.filter(|own| own.kind() == "statement_block")))
}

fn binds<'a>(source: &Source<'a>, statement: Node) -> Vec<&'a str> {
    let targets = match statement.kind() {
        "lexical_declaration" | "variable_declaration" => children(statement),
        "function_declaration"
        | "class_declaration"
        | "interface_declaration"
        | "type_alias_declaration"
        | "enum_declaration" => vec![statement],
        _ => Vec::new(),
    };
    let names = targets.into_iter().filter_map(|own| own.child_by_field_name("name"));
    let kinds = ["identifier", "type_identifier", "shorthand_property_identifier_pattern"];
    names.flat_map(|own| all_of(own, &kinds)).map(|own| source.text(own)).collect()
}

fn iterated<'t>(source: &Source, node: Node<'t>) -> Option<Node<'t>> {
    let by_each = || {
        table_of(source, node).filter(|_| arguments_of(node).iter().any(|own| is_function(*own)))
    };
    looped(source, node).map(|(table, _)| table).or_else(by_each)
}

fn is_label(source: &Source, node: Node) -> bool {
    let is_title = || {
        let call = node
            .parent()
            .filter(|list| list.named_child(0) == Some(node))
            .and_then(|list| list.parent());
        call.is_some_and(|call| {
            pattern!(r"^(\w+\.)?(it|test|specify)\b").is_match(source.field(call, "function"))
                && arguments_of(call).iter().any(|own| is_function(*own))
        })
    };
    match node.kind() {
        "pair" => pattern!(r"^(title|desc\w*|label)$").is_match(source.field(node, "key")),
        "call_expression" if pattern!(r"\bfail$").is_match(source.field(node, "function")) => true,
        _ => node.is_named() && is_title(),
    }
}

fn defines<'a>(source: &Source<'a>, node: Node) -> Option<(Defined, Vec<&'a str>)> {
    let (text, names) = (source.text(node), binds(source, node));
    if node.kind() == "import_statement" {
        let names =
            Vec::from_iter(all_of(node, &["identifier"]).into_iter().map(|own| source.text(own)));
        return Some((if names.is_empty() { Defined::SetUp } else { Defined::Import }, names));
    }
    let value =
        node.named_child(0).and_then(|own| own.child_by_field_name("value")).map(|own| own.kind());
    let is_literal = matches!(
        value,
        Some("array" | "object" | "string" | "template_string" | "number" | "as_expression")
    );
    Some(match node.kind() {
        "export_statement" => {
            (Defined::Helper, binds(source, node.child_by_field_name("declaration")?))
        }
        "expression_statement" => {
            let sets_up =
                pattern!(r"^(test\.)?before(Each|All)?\(|^\w+\.(mock|extend|use|useFakeTimers)\(")
                    .is_match(text);
            (sets_up.then_some(Defined::SetUp)?, Vec::new())
        }
        _ if names.is_empty() => return None,
        _ if pattern!(r"^[^=]*= require\(").is_match(text) => (Defined::Import, names),
        _ if is_literal && names.len() == 1 && !text.starts_with("let") => (Defined::Value, names),
        _ => (Defined::Helper, names),
    })
}
