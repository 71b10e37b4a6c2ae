//! What Rust source declares, and which parts of it are tests.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::fairness::{Compiled, Declaration};
use crate::language::{Language, Split};
use crate::syntax::{Node, Source, children};
use crate::text::{code_span, words};

/// Matches an attribute, less its white space, that keeps an item for tests. The verifier uses it too.
pub const TEST_ATTRIBUTE: &str =
    r"^#\[(cfg\(test\)|cfg\(all\(([^()]*,)?test[,)]|(\w+::)*test[\](])";

const MISSING: &str = r"(?:cannot find [\w ,]+?|(?:no|have a) [\w ,]+? named|no field|unresolved imports?|undeclared type|could not find) `(?:\w+::)*(\w+)`";

pub static READER: LazyLock<Compiled> = LazyLock::new(|| Compiled {
    language: Language::Rust,
    declarations,
    units,
    is_test: |source, item| item.kind() == "function_item" && is_for_tests(source, item),
    place: code_span,
    missing: Regex::new(MISSING).unwrap(),
});

/// The attributes that stand before an item, nearest first.
fn attributes(item: Node) -> impl Iterator<Item = Node> {
    let before = std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling);
    before
        .filter(|node| !node.kind().ends_with("comment"))
        .take_while(|n| n.kind() == "attribute_item")
}

fn is_for_tests(source: &Source, item: Node) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(TEST_ATTRIBUTE).unwrap());
    if item.kind() == "attribute_item" {
        return false;
    }
    let texts = attributes(item).map(|node| source.text(node).replace(char::is_whitespace, ""));
    let texts: Vec<String> = texts.collect();
    // Private tests go at the end of their file, and a macro must be defined before its use.
    let gives_macros = item.kind() == "macro_definition"
        || (item.kind() == "mod_item" && texts.iter().any(|text| text == "#[macro_use]"));
    !gives_macros && texts.iter().any(|text| MARK.is_match(text))
}

/// Takes out the outermost items that only tests have.
pub fn split(text: &str) -> Split {
    let source = Source::parse(Language::Rust, text);
    let (mut split, mut kept_to) = (Split { code: String::new(), tests: String::new() }, 0);
    for item in children(source.root()).into_iter().filter(|item| is_for_tests(&source, *item)) {
        let start = attributes(item).last().unwrap_or(item).start_byte();
        split.code += text[kept_to..start].trim_end();
        split.tests += &text[start..item.end_byte()];
        split.tests.push('\n');
        kept_to = item.end_byte();
    }
    split.code += text[kept_to..].trim_end();
    split.code.push('\n');
    split
}

/// A file's items, with each inner module replaced by its own.
fn units<'s>(source: &'s Source) -> Vec<Node<'s>> {
    let (mut pending, mut units) = (children(source.root()), Vec::new());
    while let Some(item) = pending.pop() {
        match item.child_by_field_name("body").filter(|_| item.kind() == "mod_item") {
            Some(body) => pending.extend(children(body)),
            None => units.push(item),
        }
    }
    units
}

pub fn declarations(text: &str) -> Vec<Declaration> {
    let source = Source::parse(Language::Rust, text);
    let mut found = Vec::new();
    let mut pending =
        Vec::from_iter(children(source.root()).into_iter().rev().map(|i| (i, String::new())));
    while let Some((item, owner)) = pending.pop() {
        let mut declare = |name: &str, shown| {
            found.push(Declaration { owner: owner.clone(), name: name.into(), shown });
        };
        let (name, header) = (source.field(item, "name"), source.header(item, "body"));
        let body =
            item.child_by_field_name("body").filter(|body| source.text(*body).starts_with('{'));
        let mut members = body.map(children).unwrap_or_default();
        match item.kind() {
            "function_item" | "function_signature_item" | "field_declaration" => {
                members.clear();
                declare(name, code_span(&header));
            }
            "struct_item" | "enum_item" | "union_item" | "trait_item" | "mod_item" => {
                let derives = attributes(item).map(|node| source.header(node, "") + " ");
                let derives: String = derives.filter(|text| text.starts_with("#[derive")).collect();
                let header = if body.is_some() { header.clone() } else { source.header(item, "") };
                declare(name, code_span(&(derives + &header)));
            }
            "enum_variant" | "type_item" | "associated_type" => {
                members.clear();
                declare(name, code_span(&source.header(item, "")));
            }
            "const_item" | "static_item" => declare(name, code_span(&source.header(item, "value"))),
            "macro_definition" => declare(name, format!("the macro `{name}!`")),
            // The trait gives its methods' names. Tests may mention either the trait or the type.
            "impl_item" if item.child_by_field_name("trait").is_some() => {
                let types = members.drain(..).filter(|member| member.kind() == "type_item");
                let types: String =
                    types.map(|member| format!("; {}", source.header(member, ""))).collect();
                let sides = [source.field(item, "trait"), source.field(item, "type")];
                let names = sides.map(|side| words(side.split('<').next().unwrap_or(side)).last());
                for name in names.into_iter().flatten() {
                    declare(name, code_span(&format!("{header}{types}")));
                }
            }
            "use_declaration" => {
                let paths = source.field(item, "argument").split([',', '}']);
                let names =
                    paths.filter(|path| !path.ends_with('*')).filter_map(|p| words(p).last());
                names.for_each(|name| declare(name, format!("the importable name `{name}`")));
            }
            // What a macro is given with a capital, it very likely defines.
            "macro_invocation" | "expression_statement" => {
                let names =
                    words(source.text(item)).filter(|word| word.starts_with(char::is_uppercase));
                for name in names.collect::<BTreeSet<_>>() {
                    declare(name, format!("the name `{name}`"));
                }
            }
            _ => {}
        }
        pending.extend(members.into_iter().rev().map(|member| (member, header.clone())));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_outermost_test_items_that_can_move_are_taken_out() {
        let kept = "#[cfg(not(test))] fn a() {}\n#[cfg(test)] #[macro_use] mod help;\n\
                    const S: &str = \"#[test] fn b() {}\";\nmod inner { #[test] fn c() {} }\n";
        let tests = "#[allow(x)]\n// why\n#[cfg( all(unix, test) )]\nmod tests {}\n#[tokio::test] async fn d() {}\n";
        let split = split(&format!("{kept}\n{tests}"));
        assert_eq!((&*split.code, &*split.tests), (kept, tests));
    }
}
