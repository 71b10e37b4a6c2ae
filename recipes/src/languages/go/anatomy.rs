//! The parts of Go's tests.

use crate::base::text::words;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::syntax::{Node, Source, all_of, between};
use crate::pattern;

pub const ANATOMY: Anatomy = Anatomy {
    fence: |_| "go",
    comment: "//",
    example_name: "TestExample",
    titled: None,
    named: None,
    start_of: |node| node.start_byte(),
    is_check: |text| {
        !pattern!(r"^(\w+ :?= func|defer |var )").is_match(text)
            && pattern!(r"\bt\.(Error|Fatal|Fail|Run)|\b(assert|require)\.|^[\w.]+\(t[,)]")
                .is_match(text)
    },
    binds,
    iterated: |_, node| node.child_by_field_name("right").filter(|_| node.kind() == "range_clause"),
    lists: &["literal_value"],
    is_label,
    defines,
    owners: &[],
    before_copy: "",
    before_unused: Some("; _ = "),
    gist: |message| {
        let noise = pattern!(
            r"(?m)^\s*(--- (FAIL|PASS|SKIP)|\[signal |Error Trace:|Test:).*|^\s*\w+\.go:\d+: ?| \[recovered.*|(?s:\n\s*(goroutine \d|Diff:|\tpanic: ).*)"
        );
        noise.replace_all(message, "").into()
    },
};

fn binds<'a>(source: &Source<'a>, statement: Node) -> Vec<&'a str> {
    let mut names = Vec::from_iter(match statement.kind() {
        "short_var_declaration" => words(source.field(statement, "left")),
        _ => words(""),
    });
    if ["var_declaration", "const_declaration"].contains(&statement.kind()) {
        let specs = all_of(statement, &["var_spec", "const_spec"]).into_iter();
        for spec in specs.filter(|spec| between(*spec, statement).count() < 2) {
            let mut cursor = spec.walk();
            let own = spec.children_by_field_name("name", &mut cursor);
            names.extend(own.flat_map(|name| words(source.text(name))));
        }
    }
    names.retain(|name| *name != "_");
    names
}

fn is_label(source: &Source, node: Node) -> bool {
    let is_name_of_a_run = |arguments: Node| {
        arguments.named_child(0) == Some(node)
            && arguments
                .parent()
                .is_some_and(|call| source.field(call, "function").ends_with("t.Run"))
    };
    match node.kind() {
        "call_expression" => {
            pattern!(r"^t\.(Error|Fatal|Log|Skip)f?$").is_match(source.field(node, "function"))
        }
        "keyed_element" => pattern!(r"(?i)^(name|title|desc\w*)\s*:").is_match(source.text(node)),
        "literal_element" if node.prev_named_sibling().is_none() => {
            let table =
                between(node, source.root()).nth(3).map_or("", |table| source.field(table, "type"));
            pattern!(r"(?i)^\[\]struct\s*\{\s*(name|title|desc\w*)\b").is_match(table)
        }
        _ => node.parent().is_some_and(is_name_of_a_run),
    }
}

fn defines<'a>(source: &Source<'a>, node: Node) -> Option<(Defined, Vec<&'a str>)> {
    let name = source.field(node, "name");
    Some(match node.kind() {
        "package_clause" => (Defined::SetUp, Vec::new()),
        "var_declaration" | "const_declaration" => (Defined::Value, binds(source, node)),
        "function_declaration" if !name.starts_with("Test") => (Defined::Helper, vec![name]),
        "method_declaration" => {
            (Defined::Helper, Vec::from_iter(words(source.field(node, "receiver")).last()))
        }
        "type_declaration" => {
            let specs = all_of(node, &["type_spec", "type_alias"]).into_iter();
            (Defined::Helper, specs.map(|spec| source.field(spec, "name")).collect())
        }
        _ => return None,
    })
}
