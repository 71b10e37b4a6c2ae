//! What Rust source declares.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::layout::FILES;
use super::syntax::{attributes, is_for_tests, parse};
use crate::base::text::{code_span, words};
use crate::language::compiled::{Compiled, Declared};
use crate::language::fairness::function_names_in;
use crate::language::syntax::{Node, Source, children};

/// What a number of unknown type lacks only follows from an earlier error.
const MISSING: &str = r"no method named `\w+` found for \w+ `[&mut ]*\{\w+\}`|(?:cannot find [\w ,]+?|(?:no|have a) [\w ,]+? named|no field|unresolved imports?|undeclared type|could not find) `(?:\w+::)*(\w+)`";

/// What stands in an `Err`, or a variant of a type that is named as errors are.
const EXPECTED_ERROR: &str =
    r"\bErr\(\s*(?:\w+::)*([A-Z]\w+)\s*[)({]|\b\w*Error(?:Kind)?::([A-Z]\w+)";

pub static RUST_FAIRNESS: Compiled = Compiled {
    files: &FILES,
    declarations,
    units,
    is_test: |source, item| item.kind() == "function_item" && is_for_tests(source, item),
    is_one_test: |_, _| false,
    place: |path| Some(code_span(path)),
    names_in: function_names_in,
    missing: LazyLock::new(|| Regex::new(MISSING).unwrap()),
    expected_error: LazyLock::new(|| Regex::new(EXPECTED_ERROR).unwrap()),
    compiled_reader: None,
};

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

fn declarations(text: &str) -> Vec<Declared> {
    let source = parse(text);
    let mut found = Vec::new();
    let mut pending =
        Vec::from_iter(children(source.root()).into_iter().rev().map(|i| (i, String::new())));
    while let Some((item, owner)) = pending.pop() {
        let mut declare = |name: &str, shown| {
            found.push(Declared {
                owner: owner.clone(),
                name: name.into(),
                shown,
                is_hidden: false,
            });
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
            // A macro very likely defines the capitalised names that it is given.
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
    use crate::change::detect::states_of;
    use crate::contrast::Contrast;
    use crate::language::states::States;
    use crate::vocabulary::{SkipReason, Verdict};

    const OLD: &str =
        "pub struct Pad { pub left: u8 }\n#[cfg(test)]\nmod tests { #[test] fn old() {} }\n";

    fn states(new: &str) -> States {
        states_of(&[("Cargo.toml", ""), ("src/lib.rs", OLD)], &[("src/lib.rs", new)])
    }

    #[test]
    fn what_the_tests_need_to_compile_is_stated_and_no_more() {
        let states = states(
            "pub struct Pad { pub left: u8, pub side: Side }\n#[derive(Debug)]\npub enum Side { Up, Down }\n\
             impl Pad { pub fn flip(&self,\n times: u8,) -> Side { secret() } }\nfn secret() -> Side { Side::Up }\n\
             #[cfg(test)]\nmod tests { #[test] fn new() { pad().flip(1); } }",
        );
        let stated = |error: &str| {
            let collection_errors = [("src/lib.rs".into(), error.into())].into();
            let names = Contrast { collection_errors, ..Contrast::default() }
                .new_names(crate::change::Suite::of(&states), &states.divided())?;
            Verdict::Ok(Vec::from_iter(names.into_iter().map(|name| name.statement)))
        };
        assert_eq!(
            stated("no method named `flip` found").unwrap(),
            [
                "In `src/lib.rs`: `#[derive(Debug)] pub enum Side`",
                "In `src/lib.rs`, in `impl Pad`: `pub fn flip(&self, times: u8) -> Side`"
            ]
        );
        assert!(stated("no method named `abs` found for reference `&{integer}` in").is_ok());
        assert!(stated("no method named `abs` found for reference `&Pad` in").is_err());
        assert_eq!(stated("cannot find function `pad` in").unwrap_err().reason, SkipReason::Unfair);
        assert_eq!(
            Contrast::default().new_names(crate::change::Suite::of(&states), &states.divided()),
            Ok(Vec::new())
        );
    }
}
