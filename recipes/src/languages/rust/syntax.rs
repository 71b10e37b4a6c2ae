//! Reading Rust source, and telling which parts of it are tests.

use std::ops::Range;

use crate::language::syntax::{Node, Source, Syntax, children};
use crate::pattern;

/// Matches an attribute that marks an item as test-only, once its white space is removed. The
/// verifier uses it too.
pub const TEST_ATTRIBUTE: &str = r"^#\[(cfg\(test\)|cfg\(all\(([^()]*,)?test[,)]|(\w+::)*(\w+_test|test|test_case|test_matrix|rstest|quickcheck|proptest)[\](])";

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_rust::LANGUAGE.into(),
    other_grammar: None,
    disguise: None,
    functions: &["function_item"],
    types: &["struct_item", "enum_item", "trait_item"],
    name_of: |source, node| source.field(node, "name"),
    decorated: &[],
    string_texts: &["string_content"],
    whole_strings: &["string_literal", "raw_string_literal"],
    before_name: "fn|struct|enum|trait",
    path_directives: &[],
    is_prose: |node, _| node.kind().ends_with("_comment"),
    plainly_differ: |_, _| false,
    logic_lines: |text| parse(text).body_lines(),
    inline_tests: Some(test_ranges),
};

pub fn parse(text: &str) -> Source<'_> {
    SYNTAX.parse(text)
}

/// The attributes that stand before an item, nearest first.
pub fn attributes(item: Node) -> impl Iterator<Item = Node> {
    let before = std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling);
    before
        .filter(|node| !node.kind().ends_with("comment"))
        .take_while(|n| n.kind() == "attribute_item")
}

pub fn is_for_tests(source: &Source, item: Node) -> bool {
    let mark = pattern!(TEST_ATTRIBUTE);
    if item.kind() == "attribute_item" {
        return false;
    }
    attributes(item).any(|node| mark.is_match(&source.text(node).replace(char::is_whitespace, "")))
}

/// Where an item begins, with its attributes.
pub fn start_of(item: Node) -> usize {
    attributes(item).last().unwrap_or(item).start_byte()
}

/// The outermost items that only tests have, each with the white space before it.
pub fn test_ranges(text: &str) -> Vec<Range<usize>> {
    let source = parse(text);
    let items = children(source.root()).into_iter().filter(|item| is_for_tests(&source, *item));
    let range = |item: Node| text[..start_of(item)].trim_end().len()..item.end_byte();
    items.map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_outermost_test_items_are_taken_out() {
        let kept = "#[cfg(not(test))] fn a() {}\n\
                    const S: &str = \"#[test] fn b() {}\";\nmod inner { #[test] fn c() {} }\n";
        let tests = "#[cfg(test)] #[macro_use] mod help;\n#[allow(x)]\n// why\n#[cfg( all(unix, test) )]\nmod tests {}\n#[tokio::test] async fn d() {}\n";
        let split = SYNTAX.split(&format!("{kept}\n{tests}"));
        assert_eq!((&*split.code, &*split.tests), (kept, tests));
    }
}
