//! The product's source, without its tests.

use tree_sitter::{Node, Parser};

use crate::support::checkout;

pub const CRATES: [&str; 4] = ["recipes", "shared", "worker", "producer"];

/// The paths below `folder` that end in `ending`, with their text.
pub fn files(folder: &str, ending: &str) -> Vec<(String, String)> {
    let tree = slipway_shared::support::disk::read_tree(&checkout().join(folder)).unwrap();
    let is_for_tests = |path: &str| path.ends_with("/tests.rs") || path.contains("tests/");
    let found = tree.iter().filter(|(path, _)| path.ends_with(ending) && !is_for_tests(path));
    found.map(|(path, file)| (path.to_owned(), file.text().into())).collect()
}

pub struct Token<'a> {
    pub text: &'a str,
    pub is_comment: bool,
    /// How many modules of the file itself it lies in.
    pub depth: usize,
}

/// The words, signs, strings and comments of a Rust file, but for what only tests compile.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut parser, mut all) = (Parser::new(), Vec::new());
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).unwrap();
    collect(parser.parse(text, None).unwrap().root_node(), text, 0, &mut all);
    all
}

fn collect<'a>(node: Node, text: &'a str, depth: usize, all: &mut Vec<Token<'a>>) {
    let is_comment = node.kind().ends_with("_comment");
    let is_whole = is_comment
        || node.kind().ends_with("string_literal")
        || node.kind() == "visibility_modifier";
    if is_whole || node.child_count() == 0 {
        return all.push(Token { text: &text[node.byte_range()], is_comment, depth });
    }
    let mut is_for_tests = false;
    for child in node.children(&mut node.walk()) {
        is_for_tests |= &text[child.byte_range()] == "#[cfg(test)]";
        let leads_an_item = child.kind() == "attribute_item" || child.kind().ends_with("_comment");
        if !is_for_tests {
            collect(child, text, depth + usize::from(child.kind() == "mod_item"), all);
        }
        is_for_tests &= leads_an_item;
    }
}
