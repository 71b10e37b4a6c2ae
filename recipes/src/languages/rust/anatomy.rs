//! The parts of Rust's tests.

use super::syntax::{attributes, start_of};
use crate::base::text::words;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::syntax::{Node, Source, between};
use crate::pattern;

pub const ANATOMY: Anatomy = Anatomy {
    fence: |_| "rust",
    comment: "//",
    example_name: "example_",
    titled: None,
    named: None,
    start_of,
    is_check: |text| {
        !pattern!(r"^(let|fn|impl|macro_rules)\b").is_match(text)
            && pattern!(r"assert|panic!|^(check|verify|expect|test|t)\w*!?\(").is_match(text)
    },
    binds: |source, statement| {
        let pattern = if statement.kind() == "let_declaration" {
            source.field(statement, "pattern")
        } else {
            ""
        };
        words(pattern)
            .filter(|word| *word != "mut" && word.starts_with(char::is_lowercase))
            .collect()
    },
    iterated: |_, node| {
        node.child_by_field_name("value").filter(|_| node.kind() == "for_expression")
    },
    lists: &["array_expression", "token_tree"],
    is_label,
    defines,
    owners: &[],
    before_copy: "#[allow(warnings)] ",
    before_unused: None,
    gist: |message| {
        pattern!(r"(?s:.*)thread '.*panicked at .*\n|note: run with.*")
            .replace_all(message, "")
            .into()
    },
};

fn is_label(source: &Source, node: Node) -> bool {
    let Some(above) = node.parent() else { return false };
    let before = source.slice(&(above.start_byte()..node.start_byte()));
    let caller = || between(node, source.root()).nth(1).map_or("", |call| source.text(call));
    let commas = || {
        above
            .children(&mut above.walk())
            .filter(|part| part.kind() == "," && part.end_byte() <= node.start_byte())
            .count()
    };
    match above.kind() {
        _ if before == "(" && source.whole()[..above.start_byte()].ends_with(".expect") => true,
        "token_tree" if node.kind() == "string_literal" => {
            caller().starts_with("panic!")
                || (caller().starts_with("assert!") && commas() >= 1)
                || (pattern!("^assert_(eq|ne)!").is_match(caller()) && commas() >= 2)
        }
        _ => false,
    }
}

fn defines<'a>(source: &Source<'a>, node: Node) -> Option<(Defined, Vec<&'a str>)> {
    let name = source.field(node, "name");
    let is_test =
        attributes(node).any(|own| pattern!(r"^#\[(\w+::)*\w*test").is_match(source.text(own)));
    Some(match node.kind() {
        // A trait is used without being named.
        "use_declaration" => (Defined::SetUp, Vec::new()),
        "const_item" | "static_item" => (Defined::Value, vec![name]),
        "impl_item" => (Defined::Helper, Vec::from_iter(words(source.field(node, "type")).next())),
        "mod_item" => return None,
        _ if name.is_empty() || is_test => return None,
        _ => (Defined::Helper, vec![name]),
    })
}
