//! Reading Go source: its package and its imports.

use crate::language::syntax::{Source, Syntax, children, walk};

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_go::LANGUAGE.into(),
    other_grammar: None,
    disguise: None,
    functions: &["function_declaration", "method_declaration"],
    types: &["type_spec"],
    name_of: |source, node| source.field(node, "name"),
    decorated: &[],
    string_texts: &["interpreted_string_literal_content", "raw_string_literal_content"],
    whole_strings: &["interpreted_string_literal", "raw_string_literal"],
    before_name: r"type|func(?: \(.*?\))?",
    path_directives: &["//go:embed "],
    is_prose: |node, text| {
        node.kind() == "comment" && !text.starts_with("//go:") && !text.starts_with("// +build")
    },
    plainly_differ: |old, new| cgo_preamble(old) != cgo_preamble(new),
    logic_lines: |text| parse(text).body_lines(),
    inline_tests: None,
};

/// With cgo, a comment can be C code.
fn cgo_preamble(text: &str) -> Option<&str> {
    text.split_once("import \"C\"").map(|(before, _)| before)
}

pub fn parse(text: &str) -> Source<'_> {
    SYNTAX.parse(text)
}

pub fn package_of(text: &str) -> Option<String> {
    let source = parse(text);
    let clause =
        children(source.root()).into_iter().find(|unit| unit.kind() == "package_clause")?;
    Some(source.text(clause.named_child(0)?).into())
}

pub fn imports(text: &str) -> Vec<&str> {
    let (source, mut paths) = (parse(text), Vec::new());
    walk(source.root(), |node, depth| {
        if node.kind() == "import_spec" {
            paths.push(source.field(node, "path").trim_matches(['"', '`']));
        }
        depth == 0 || node.kind().starts_with("import_")
    });
    paths
}
