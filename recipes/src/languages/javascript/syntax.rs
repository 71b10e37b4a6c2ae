//! Reading JavaScript and TypeScript. One grammar serves both.

use crate::language::syntax::{Node, Source, Syntax, children};

pub const FUNCTIONS: [&str; 6] = [
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
    "function_expression",
    "generator_function",
    "arrow_function",
];

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_typescript::LANGUAGE_TSX.into(),
    // `<T>x` is a cast there, and not the start of an element.
    other_grammar: Some(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()),
    disguise: None,
    functions: &FUNCTIONS,
    types: &["class_declaration", "abstract_class_declaration", "interface_declaration"],
    name_of,
    decorated: &["variable_declarator", "pair", "assignment_expression"],
    string_texts: &["string_fragment", "regex_pattern"],
    whole_strings: &["string", "regex"],
    before_name: r"(?:export )?(?:default )?(?:async )?(?:function|class|const)",
    path_directives: &[],
    is_prose: |node, _| node.kind() == "comment",
    plainly_differ: |_, _| false,
    logic_lines: |text| parse(text).body_lines(),
    inline_tests: None,
};

pub fn parse(text: &str) -> Source<'_> {
    SYNTAX.parse(text)
}

/// A function without a name goes by that of what holds it, or by the title that it is given with.
fn name_of<'a>(source: &Source<'a>, node: Node) -> &'a str {
    let Some(holder) = node.parent().filter(|_| node.child_by_field_name("name").is_none()) else {
        return source.field(node, "name");
    };
    match holder.kind() {
        "variable_declarator" | "public_field_definition" => source.field(holder, "name"),
        "pair" => source.field(holder, "key"),
        "assignment_expression" => source.field(holder, "left").rsplit('.').next().unwrap_or(""),
        _ => "",
    }
}

pub fn is_function(node: Node) -> bool {
    FUNCTIONS.contains(&node.kind())
}

/// A tagged template has none.
pub fn arguments_of(call: Node) -> Vec<Node> {
    let list = call.child_by_field_name("arguments").filter(|list| list.kind() == "arguments");
    list.map(children).unwrap_or_default()
}

/// The name or the pattern of each parameter.
pub fn parameters_of(function: Node) -> Vec<Node> {
    let listed = function.child_by_field_name("parameters").map(children).unwrap_or_default();
    let patterns = listed.into_iter().filter_map(|own| own.child_by_field_name("pattern"));
    patterns
        .filter(|own| own.kind() != "this")
        .chain(function.child_by_field_name("parameter"))
        .collect()
}

/// One name of an expression such as `expect(x).to.equal(1)`, with its arguments if it is called.
pub struct Link<'a, 't> {
    pub name: &'a str,
    pub word: Node<'t>,
    /// The expression as far as this name and its arguments.
    pub upto: Node<'t>,
    pub arguments: Option<Vec<Node<'t>>>,
}

/// From the left. What is no name, such as a literal, is a link whose name is empty.
pub fn chain_of<'a, 't>(source: &Source<'a>, whole: Node<'t>) -> Vec<Link<'a, 't>> {
    let (mut links, mut next, mut call) = (Vec::new(), Some(whole), None);
    while let Some(node) = next {
        if node.kind() == "call_expression" {
            (next, call) = (node.child_by_field_name("function"), Some(node));
            continue;
        }
        let property = node.child_by_field_name("property");
        let word = property.unwrap_or(node);
        let name = if word.kind().ends_with("identifier") { source.text(word) } else { "" };
        links.push(Link {
            name,
            word,
            upto: call.unwrap_or(node),
            arguments: call.map(arguments_of),
        });
        (next, call) = (property.and(node.child_by_field_name("object")), None);
    }
    links.reverse();
    links
}

/// Whether nothing is called on a call or a member, or read from it.
pub fn ends_a_chain(node: Node) -> bool {
    let goes_on = |above: Node| {
        ["object", "function"].iter().any(|field| above.child_by_field_name(field) == Some(node))
    };
    ["call_expression", "member_expression"].contains(&node.kind())
        && !node.parent().is_some_and(goes_on)
}
