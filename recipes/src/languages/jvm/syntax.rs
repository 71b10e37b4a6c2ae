//! Reading Java and Kotlin.

use crate::language::syntax::{Grammar, Node, Source, Syntax, all_of, children};
use crate::pattern;

pub const FUNCTIONS: [&str; 3] =
    ["method_declaration", "constructor_declaration", "function_declaration"];
pub const TYPES: [&str; 6] = [
    "class_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
    "annotation_type_declaration",
    "object_declaration",
];
pub const CALLS: [&str; 2] = ["method_invocation", "call_expression"];

pub static SYNTAX: Syntax = Syntax {
    grammar: |text| if is_kotlin(text) { kotlin() } else { tree_sitter_java::LANGUAGE.into() },
    other_grammar: Some(kotlin),
    disguise: None,
    functions: &FUNCTIONS,
    types: &TYPES,
    name_of: |source, node| source.field(node, "name").trim_matches('`'),
    decorated: &[],
    string_texts: &["string_fragment", "multiline_string_fragment", "string_content"],
    whole_strings: &["string_literal", "multiline_string_literal"],
    before_name: "class|interface|enum|fun",
    path_directives: &[],
    is_prose: |node, _| node.kind().ends_with("comment"),
    plainly_differ: |_, _| false,
    logic_lines: |text| parse(text).body_lines(),
    inline_tests: None,
};

fn kotlin() -> Grammar {
    tree_sitter_kotlin_ng::LANGUAGE.into()
}

pub fn is_kotlin(text: &str) -> bool {
    !pattern!(r"(?m)^(package|import) [\w. *]+;").is_match(text)
        && pattern!(r"(?m)^(package|import) [\w.*]+\s*$|\bfun [\w<`]|^\s*(\w+ )*val \w+")
            .is_match(text)
}

pub fn parse(text: &str) -> Source<'_> {
    SYNTAX.parse(text)
}

/// The word that names what a call calls, and the values that it passes.
pub fn parts_of_call(call: Node) -> Option<(Node, Vec<Node>)> {
    if let Some(arguments) = call.child_by_field_name("arguments") {
        return Some((call.child_by_field_name("name")?, children(arguments)));
    }
    let parts = children(call);
    let name = match *parts.first()? {
        callee if callee.kind() == "navigation_expression" => children(callee).pop()?,
        callee => callee,
    };
    let arguments =
        parts.iter().filter(|own| own.kind() == "value_arguments").flat_map(|own| children(*own));
    Some((name, arguments.filter_map(|own| children(own).pop()).collect()))
}

/// The braces around a function's statements. In Kotlin they may be those of `= runTest { … }`.
pub fn block_of(function: Node) -> Option<Node> {
    let body = crate::language::syntax::body_of(function)?;
    let block = *all_of(body, &["block", "lambda_literal"]).first()?;
    let has_parameters = children(block).iter().any(|own| own.kind() == "lambda_parameters");
    (block.end_byte() == body.end_byte() && !has_parameters).then_some(block)
}

pub fn is_test(source: &Source, node: Node) -> bool {
    let modifiers = children(node).into_iter().find(|own| own.kind() == "modifiers");
    let modifiers = modifiers.map_or("", |own| source.text(own));
    let is_by_name = source.name_of(node).starts_with("test")
        && modifiers.contains("public")
        && source.field(node, "parameters") == "()"
        && !source.whole().contains("@Test");
    FUNCTIONS.contains(&node.kind())
        && (is_by_name
            || pattern!(r"@[\w.]*(Test|TestFactory|TestTemplate|Theory|Property)\b")
                .is_match(modifiers))
}

/// The names that a declaration of fields, properties or variables brings in.
pub fn variables_of<'a>(source: &Source<'a>, node: Node) -> Vec<&'a str> {
    let parts = children(node).into_iter().flat_map(|own| match own.kind() {
        "multi_variable_declaration" => children(own),
        _ => vec![own],
    });
    let named =
        parts.filter(|own| ["variable_declarator", "variable_declaration"].contains(&own.kind()));
    named
        .filter_map(|own| children(own).into_iter().find(|part| part.kind() == "identifier"))
        .map(|own| source.text(own))
        .collect()
}
