//! Reading C and C++, as they are before the preprocessor.

use regex::Regex;

use crate::language::syntax::{Node, Source, Syntax};
use crate::pattern;

pub const FUNCTION: &str = "function_definition";
pub const TYPES: [&str; 4] =
    ["class_specifier", "struct_specifier", "union_specifier", "enum_specifier"];

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_cpp::LANGUAGE.into(),
    other_grammar: None,
    disguise: Some(disguise),
    functions: &[FUNCTION],
    types: &TYPES,
    name_of,
    decorated: &["template_declaration"],
    string_texts: &["string_content", "raw_string_content"],
    whole_strings: &["string_literal", "raw_string_literal"],
    before_name: r"\w+[*&>]*",
    path_directives: &["#include"],
    is_prose: |node, _| node.kind() == "comment",
    // The grammar does not see the macros that are disguised.
    plainly_differ: |old, new| !tokens(old).eq(tokens(new)),
    logic_lines: |text| parse(text).body_lines(),
    inline_tests: None,
};

pub fn parse(text: &str) -> Source<'_> {
    SYNTAX.parse(text)
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let all = pattern!(
        r#"(?s)//[^\n]*|/\*.*?\*/|R"(?:\(.*?\)|\w+\(.*?\)\w+)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S"#
    );
    all.find_iter(text)
        .map(|own| own.as_str())
        .filter(|own| !own.starts_with("//") && !own.starts_with("/*"))
}

/// A macro with a block after it. Its groups are the indentation, the name and the arguments.
fn block_macro() -> &'static Regex {
    pattern!(
        r#"(?m)^([ \t]*)([A-Z][A-Z0-9_]{2,})\s*\(((?:"(?:\\.|[^"\\\n])*"|\((?:"[^"\n]*"|[^()"]|\([^()]*\))*\)|[^()";{])*)\)\s*(?://[^\n]*\s*)?\{"#
    )
}

/// Makes a test look like a function and a section like an `if`, and blanks the macros that stand
/// for a keyword or for nothing.
fn disguise(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let alone = pattern!(r"(?m)^[ \t]*([A-Z][A-Z0-9]*_[A-Z0-9_]+)[ \t\r]*$");
    let as_keyword = pattern!(
        r"(?m)(?:^[ \t]*|\b(?:class|struct|static|inline|explicit|extern|friend) |> )((?:[A-Z][A-Z0-9]*_[A-Z0-9_]+ +)+)[a-zA-Z_~]"
    );
    for found in alone.captures_iter(text).chain(as_keyword.captures_iter(text)) {
        bytes[found.get(1).map_or(0..0, |own| own.range())].fill(b' ');
    }
    for found in block_macro().captures_iter(text) {
        let [name, arguments] = [2, 3].map(|at| found.get(at).map_or(0..0, |own| own.range()));
        bytes[arguments].fill(b'a');
        if !is_test_macro(&found[2]) && !found[1].is_empty() {
            bytes[name.clone()].fill(b' ');
            bytes[name.start..name.start + 2].copy_from_slice(b"if");
        }
    }
    String::from_utf8(bytes).expect("only whole characters are replaced")
}

fn is_test_macro(name: &str) -> bool {
    pattern!(r"^((TYPED_)?TEST(_[FP])?|(CATCH_|DOCTEST_)?((TEMPLATE_(\w+_)?)?TEST_CASE|SCENARIO)(_\w+)?)$").is_match(name)
}

/// What a test's id ends in: its title, or else the second of its two names.
pub fn test_name<'a>(source: &Source<'a>, node: Node) -> Option<&'a str> {
    let text = source.text(node);
    let head = block_macro()
        .captures(text)
        .filter(|own| node.kind() == FUNCTION && own.get(2).is_some_and(|name| name.start() == 0));
    let arguments = head.filter(|own| is_test_macro(&own[2]))?.get(3)?.as_str();
    let name = pattern!(r#""((?:\\.|[^"\\])*)"|^\s*\w+\s*,\s*(\w+)\s*$"#).captures(arguments)?;
    Some(name.get(1).or(name.get(2))?.as_str())
}

/// The word that a declarator brings in.
pub fn declared<'t>(declarator: Node<'t>) -> Node<'t> {
    let inner = |node: &Node<'t>| match node.kind() {
        "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
        _ => node.child_by_field_name("declarator").or(node.child_by_field_name("name")),
    };
    std::iter::successors(Some(declarator), inner).last().unwrap_or(declarator)
}

fn name_of<'a>(source: &Source<'a>, node: Node) -> &'a str {
    let name = Some(declared(node)).filter(|own| *own != node);
    test_name(source, node).unwrap_or_else(|| name.map_or("", |own| source.text(own)))
}

/// The names that a declaration brings in.
pub fn variables_of<'a>(source: &Source<'a>, node: Node) -> Vec<&'a str> {
    let mut cursor = node.walk();
    node.children_by_field_name("declarator", &mut cursor)
        .map(|own| source.text(declared(own)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macros_do_not_hide_what_a_file_defines() {
        let text = "LIB_BEGIN_NAMESPACE\nclass LIB_API Pad { LIB_CONSTEXPR auto flip() -> int { return 1; } };\n\
            int *Pad::turn(int n) { return 0; }\nLIB_END_NAMESPACE\nTEST_F(PadTest,\n  flips) { f(); }\n\
            TEST_CASE( \"pads (é)\", \"[a]\" )\n{\n  SECTION(\"b\") { CHECK(f() == 1); }\n}\n";
        let source = parse(text);
        assert!(!source.root().has_error());
        assert_eq!(
            Vec::from_iter(source.named_parts().iter().map(|own| own.name)),
            ["Pad", "flip", "turn", "flips", "pads (é)"]
        );
        assert!(SYNTAX.behaviour_differs(text, &text.replace("LIB_CONSTEXPR", "LIB_CONSTEVAL")));
        assert!(
            !SYNTAX.behaviour_differs(text, &text.replace("return 1;", "\n return /* why */ 1;"))
        );
    }
}
