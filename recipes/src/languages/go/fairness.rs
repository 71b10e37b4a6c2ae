//! What Go source declares.

use std::sync::LazyLock;

use regex::Regex;

use super::layout::FILES;
use super::syntax::parse;
use crate::base::text::{code_span, words};
use crate::base::tree::folder_of;
use crate::language::compiled::{Compiled, Declared};
use crate::language::fairness::function_names_in;
use crate::language::syntax::{Node, Source, children, walk};

const MISSING: &str = r"(?:undefined:|no field or method|unknown field) (?:\w+\.)?(\w+)";

/// By custom, the name of an error's value begins with `Err`, and that of its type ends in `Error`.
const EXPECTED_ERROR: &str = r"\b(Err[A-Z]\w*|EOF)\b|[*&](?:\w+\.)?([A-Z]\w*Error)\b";

pub static GO_FAIRNESS: Compiled = Compiled {
    files: &FILES,
    declarations,
    units,
    is_test,
    is_one_test: |_, _| false,
    place: |path| match folder_of(path) {
        "." => Some("the top package".into()),
        folder => Some(format!("the package in {}", code_span(folder))),
    },
    names_in: function_names_in,
    missing: LazyLock::new(|| Regex::new(MISSING).unwrap()),
    expected_error: LazyLock::new(|| Regex::new(EXPECTED_ERROR).unwrap()),
    compiled_reader: None,
};

fn units<'s>(source: &'s Source) -> Vec<Node<'s>> {
    children(source.root())
}

fn is_test(source: &Source, unit: Node) -> bool {
    ["Test", "Example", "Fuzz"].iter().any(|start| source.field(unit, "name").starts_with(start))
}

fn declarations(text: &str) -> Vec<Declared> {
    let source = parse(text);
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
        let is_picked = is_member || kind == "method_declaration";
        found.extend(names.into_iter().filter(|name| *name != "_").map(|name| Declared {
            is_hidden: is_picked && !name.starts_with(char::is_uppercase),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::contrast::Contrast;
    use crate::language::fairness::Fairness;
    use crate::vocabulary::{SkipReason, Verdict};

    #[test]
    fn what_the_tests_need_to_compile_is_stated_and_no_more() {
        let new = "package a\ntype Pad struct {\n Left int\n Up, Down int `json:\"up\"`\n}\n\
                   func (p *Pad) Flip(times int) error { return secret }\nvar secret error\nvar _ Flipper = Pad{}\nfunc (p Pad) set() {}\nconst (\n Most = 3\n)\n";
        let test = "package a_test\nfunc TestFlip(t *T) { set := 1; _ = Pad{Up: Most}.Flip(set) }\nfunc help() {}\n";
        let states = states_of(
            &[("go.mod", ""), ("a/a.go", "package a\ntype Pad struct { Left int }\n")],
            &[("a/a.go", new), ("a/a_test.go", test)],
        );
        assert_eq!(
            GO_FAIRNESS.changed_tests(&states.test_changes()),
            ["TestFlip".to_owned()].into()
        );
        let stated = |error: &str| {
            let collection_errors = [("a".into(), error.into())].into();
            let names = Contrast { collection_errors, ..Contrast::default() }
                .new_names(crate::change::Suite::of(&states), &states.divided())?;
            Verdict::Ok(Vec::from_iter(names.into_iter().map(|name| name.statement)))
        };
        assert_eq!(
            stated("undefined: a.Most").unwrap(),
            [
                "In the package in `a`, in `type Pad struct`: `` Up, Down int `json:\"up\"` ``",
                "In the package in `a`: `func (p *Pad) Flip(times int) error`",
                "In the package in `a`: `const Most`"
            ]
        );
        assert_eq!(stated("undefined: Least").unwrap_err().reason, SkipReason::Unfair);
    }
}
