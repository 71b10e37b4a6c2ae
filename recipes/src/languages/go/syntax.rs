//! Reading Go source: its package and its imports.

use crate::project::syntax::{Grammar, Node, Source, Syntax, children, walk};

pub struct GoSyntax;

impl Syntax for GoSyntax {
    fn grammar(&self) -> Grammar {
        tree_sitter_go::LANGUAGE.into()
    }

    /// With cgo, a comment can be C code.
    fn plainly_differ(&self, old: &str, new: &str) -> bool {
        let preamble =
            |text: &'_ str| text.split_once("import \"C\"").map(|(before, _)| before.to_owned());
        preamble(old) != preamble(new)
    }

    fn is_prose(&self, node: Node, text: &str) -> bool {
        node.kind() == "comment" && !text.starts_with("//go:") && !text.starts_with("// +build")
    }

    fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str> {
        parse(text).body_lines(&["function_declaration", "method_declaration"])
    }
}

pub fn parse(text: &str) -> Source<'_> {
    Source::new(&GoSyntax, text)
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
