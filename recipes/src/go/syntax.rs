//! What Go source declares and imports.

use std::sync::LazyLock;

use regex::Regex;

use crate::fairness::{Compiled, Declaration};
use crate::language::Language;
use crate::syntax::{Node, Source, children, walk};
use crate::text::{code_span, words};
use crate::tree::folder_of;

pub static READER: LazyLock<Compiled> = LazyLock::new(|| Compiled {
    language: Language::Go,
    declarations,
    units,
    is_test,
    place: |path| match folder_of(path) {
        "." => "the top package".into(),
        folder => format!("the package in {}", code_span(folder)),
    },
    missing: Regex::new(r"(?:undefined:|no field or method|unknown field) (?:\w+\.)?(\w+)")
        .unwrap(),
});

fn units<'s>(source: &'s Source) -> Vec<Node<'s>> {
    children(source.root())
}

fn is_test(source: &Source, unit: Node) -> bool {
    ["Test", "Example", "Fuzz"].iter().any(|start| source.field(unit, "name").starts_with(start))
}

pub fn package_of(text: &str) -> Option<String> {
    let source = Source::parse(Language::Go, text);
    let clause = units(&source).into_iter().find(|unit| unit.kind() == "package_clause")?;
    Some(source.text(clause.named_child(0)?).into())
}

pub fn imports(text: &str) -> Vec<&str> {
    let (source, mut paths) = (Source::parse(Language::Go, text), Vec::new());
    walk(source.root(), |node, depth| {
        if node.kind() == "import_spec" {
            paths.push(source.field(node, "path").trim_matches(['"', '`']));
        }
        depth == 0 || node.kind().starts_with("import_")
    });
    paths
}

pub fn declarations(text: &str) -> Vec<Declaration> {
    let source = Source::parse(Language::Go, text);
    let (mut found, mut owner) = (Vec::new(), String::new());
    walk(source.root(), |node, _| {
        let kind = node.kind();
        let members = node.child_by_field_name("type").and_then(|t| t.kind().strip_suffix("_type"));
        let members =
            members.filter(|of| kind == "type_spec" && ["struct", "interface"].contains(of));
        let header = match (kind, members) {
            (_, Some(of)) => format!("type {} {of}", source.header(node, "type")),
            ("type_spec" | "type_alias", _) => format!("type {}", source.header(node, "")),
            ("const_spec" | "var_spec", _) => {
                format!("{} {}", kind.trim_end_matches("_spec"), source.header(node, "value"))
            }
            ("function_declaration" | "method_declaration", _) => source.header(node, "body"),
            ("package_clause" | "field_declaration" | "method_elem", _) => source.header(node, ""),
            _ => return true,
        };
        let mut cursor = node.walk();
        let named = node.children_by_field_name("name", &mut cursor).filter(Node::is_named);
        let mut names: Vec<&str> = named.map(|name| source.text(name)).collect();
        // A package, or an embedded field.
        names.extend(words(&header).last().filter(|_| names.is_empty()));
        let is_member = matches!(kind, "field_declaration" | "method_elem");
        found.extend(names.into_iter().map(|name| Declaration {
            owner: if is_member { owner.clone() } else { String::new() },
            name: name.into(),
            shown: code_span(&header),
        }));
        if members.is_some() {
            owner = header;
        }
        members.is_some()
    });
    found
}
