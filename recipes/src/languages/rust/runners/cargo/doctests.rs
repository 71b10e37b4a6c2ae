//! The examples in the source's documentation. The verifier runs its own copy of them.

use std::collections::BTreeMap;

use serde::Serialize;
use toml::Value;

use crate::base::tree::{FileTree, beside, is_within, join};
use crate::language::layout::Role;
use crate::language::runner::ExampleFinder;
use crate::language::states::States;
use crate::languages::rust::manifests::package_of;
use crate::pattern;

/// The unit of every doctest's id.
pub const DOCTESTS: &str = "doctests";

/// The documentation of one item.
#[derive(Debug, Serialize)]
pub struct Item {
    number: usize,
    name: String,
    /// As `///` lines.
    docs: String,
}

/// Those of the solved state that have examples, by the root file of their library.
pub fn items(states: &States) -> BTreeMap<String, Vec<Item>> {
    let (layout, solved, mut items) =
        (&states.layout, states.solved(), BTreeMap::<_, Vec<Item>>::new());
    let mut numbers = 0..;
    for path in
        solved.paths().filter(|path| layout.is_code(path) && layout.role(path) == Role::Source)
    {
        let documented = documented(path, &solved);
        let Some(root) = documented.first().and_then(|_| library_of(path, &solved)) else {
            continue;
        };
        let mut counts = BTreeMap::<_, usize>::new();
        for ((name, docs), number) in documented.into_iter().zip(&mut numbers) {
            let name = match counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1)
            {
                1 => format!("{path} - {name}"),
                count => format!("{path} - {name} ({count})"),
            };
            items.entry(root.clone()).or_default().push(Item { number, name, docs });
        }
    }
    items
}

pub fn examples(states: &States) -> ExampleFinder<'_> {
    let items = std::cell::LazyCell::new(|| items(states));
    Box::new(move |id| {
        let item = (id.unit == DOCTESTS)
            .then(|| items.values().flatten().find(|item| item.name == id.name))??;
        Some(item.docs.split("```").skip(1).step_by(2).collect())
    })
}

/// The root of the library that a file belongs to, if cargo runs that one's examples.
fn library_of(path: &str, tree: &FileTree) -> Option<String> {
    let (folder, manifest) = package_of(path, tree)?;
    let is_program =
        path == join(folder, "src/main.rs") || is_within(path, &join(folder, "src/bin"));
    let is_on = manifest.get("lib.doctest") != Some(&Value::Boolean(false));
    let root = manifest.get("lib.path").and_then(Value::as_str).unwrap_or("src/lib.rs");
    (is_on && !is_program).then(|| beside(&join(folder, "Cargo.toml"), root))
}

/// The name and the documentation of each item of a file that has an example.
fn documented(path: &str, tree: &FileTree) -> Vec<(String, String)> {
    let comment = pattern!(r"^\s*//(?:(!)|/)((?:[^/].*)?)$");
    let included = pattern!(r#"^\s*#(!)?\[doc *= *include_str!\("([^"]+)"\)\]"#);
    let named = pattern!(
        r"\b(?:fn|struct|enum|trait|type|mod|union|macro_rules!)\s+(\w+)|\b(?:const|static)\s+(\w+)\s*:|(\w+)\s*[:,({]"
    );
    let (mut found, mut docs, mut is_inner) = (Vec::new(), String::new(), false);
    let mut finish = |name: &str, docs: String| {
        found.extend(
            pattern!(r"```|~~~|(?m)^/// *\n/// {5}")
                .is_match(&docs)
                .then(|| (name.to_owned(), docs)),
        );
    };
    for line in tree.text(path).unwrap_or_default().lines().chain(["end"]) {
        let part = match (comment.captures(line), included.captures(line)) {
            (Some(own), _) => Some((own.get(1).is_some(), format!("///{}\n", &own[2]))),
            (_, Some(own)) => tree.text(&beside(path, &own[2])).map(|text| {
                (own.get(1).is_some(), text.lines().flat_map(|line| ["/// ", line, "\n"]).collect())
            }),
            _ => None,
        };
        let is_item = part.is_none() && !pattern!(r"^\s*(#|//|$)").is_match(line);
        if is_inner && (is_item || matches!(part, Some((false, _)))) {
            finish("module", std::mem::take(&mut docs));
        } else if is_item && !docs.is_empty() {
            let bare = pattern!(r"pub\s*\([^)]*\)").replace(line, "");
            let name = named
                .captures(&bare)
                .and_then(|own| Some(own.iter().skip(1).flatten().next()?.as_str()));
            finish(name.unwrap_or("item"), std::mem::take(&mut docs));
        }
        if let Some((inner, text)) = part {
            (is_inner, docs) = (inner, docs + &text);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn each_documented_item_of_a_library_is_found_and_named() {
        let example = "/// ```\n/// a();\n/// ```\n";
        let text = format!(
            "#![doc = include_str!(\"../README.md\")]\n{example}#[inline]\npub(crate) const fn new() {{}}\n\
             /// Prose.\nfn plain() {{}}\nimpl B {{\n{example}fn new() {{}} }}"
        );
        let found = |manifest| {
            let files = [
                ("Cargo.toml", manifest),
                ("README.md", "```\nb();\n```"),
                ("src/lib.rs", &*text),
                ("src/main.rs", &*text),
            ];
            Vec::from_iter(items(&states_of(&files, &[])).into_values().flatten())
        };
        let names = found("").into_iter().map(|item| item.name.replace("src/lib.rs - ", ""));
        assert_eq!(Vec::from_iter(names), ["module", "new", "new (2)"]);
        assert_eq!(found("")[1].docs, example);
        assert!(found("lib.doctest = false").is_empty());
    }
}
