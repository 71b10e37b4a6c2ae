//! Imports run one way: within a crate, no circle of them spans two top-level modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tree_sitter::{Node, Parser};

use crate::support::checkout;

/// Stands for `lib.rs` or `main.rs`, which uses every module. So no module may use what it defines or
/// exports again, which also keeps an old path from hiding an import.
const ROOT: &str = "(root)";

/// For each top-level module, those that it names, each with one file that does so.
type Imports = BTreeMap<String, BTreeMap<String, String>>;

/// The words and signs of the code outside tests, each with the depth of the module that it is in.
fn tokens<'a>(node: Node, text: &'a str, depth: usize, all: &mut Vec<(&'a str, usize)>) {
    if node.child_count() == 0 {
        return all.push((&text[node.byte_range()], depth));
    }
    let mut is_for_tests = false;
    for child in node.children(&mut node.walk()) {
        match child.kind() {
            "attribute_item" => is_for_tests |= &text[child.byte_range()] == "#[cfg(test)]",
            "line_comment" | "block_comment" | "visibility_modifier" => {}
            _ if std::mem::take(&mut is_for_tests) => {}
            kind => tokens(child, text, depth + usize::from(kind == "mod_item"), all),
        }
    }
}

/// The names that a file takes from its crate's root. `depth` is that of its own module.
fn named_from_root(text: &str, depth: usize) -> BTreeSet<&str> {
    let (mut parser, mut all) = (Parser::new(), Vec::new());
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).unwrap();
    tokens(parser.parse(text, None).unwrap().root_node(), text, depth, &mut all);
    let mut names = BTreeSet::new();
    for (at, (_, depth)) in all.iter().enumerate() {
        let words = || all[at..].iter().map(|(word, _)| *word);
        let is_up = |pair: &&[(&str, usize)]| matches!(pair, [("super", _), ("::", _)]);
        let mut rest = match all[at..].chunks(2).take_while(is_up).count() {
            _ if words().take(2).eq(["crate", "::"]) => words().skip(2),
            steps if steps == *depth => words().skip(2 * steps),
            _ => continue,
        };
        let (mut open, mut previous) = (0, "{");
        for word in &mut rest {
            if open <= 1 && ["{", ","].contains(&previous) && !["{", "}"].contains(&word) {
                names.insert(word);
            }
            (open, previous) = (open + i32::from(word == "{") - i32::from(word == "}"), word);
            if open == 0 {
                break;
            }
        }
    }
    names
}

/// `files` are paths below `src`, with their text.
fn imports(files: &[(String, String)]) -> Imports {
    let module_of = |path: &str| path.split(['/', '.']).next().unwrap().to_owned();
    let is_module = |path: &str| !["lib", "main", "bin"].contains(&&*module_of(path));
    let files = files.iter().filter(|(path, _)| is_module(path) && !path.ends_with("tests.rs"));
    let modules = BTreeSet::from_iter(files.clone().map(|(path, _)| module_of(path)));
    let mut imports = Imports::new();
    for (path, text) in files {
        let (own, depth) = (module_of(path), path.trim_end_matches("/mod.rs").split('/').count());
        imports.entry(ROOT.into()).or_default().insert(own.clone(), ROOT.into());
        for name in named_from_root(text, depth).into_iter().filter(|name| *name != own) {
            let module = if modules.contains(name) { name } else { ROOT };
            imports.entry(own.clone()).or_default().insert(module.into(), path.clone());
        }
    }
    imports
}

/// The imports that are left once every module that cannot be in a circle has been taken away.
fn circles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.retain(|name, _| before.values().any(|used| used.contains_key(name)));
        imports.values_mut().for_each(|used| used.retain(|name, _| before.contains_key(name)));
        imports.retain(|_, used| !used.is_empty());
        if imports == before {
            return imports;
        }
    }
}

fn rust_files(folder: &Path) -> Vec<(String, String)> {
    let tree = slipway_shared::support::disk::read_tree(folder).unwrap();
    let rust = tree.iter().filter(|(path, _)| path.ends_with(".rs"));
    rust.map(|(path, file)| (path.to_owned(), file.text().into())).collect()
}

#[test]
fn no_import_circle_spans_two_top_level_modules() {
    for name in ["recipes", "shared", "worker", "producer"] {
        let imports = imports(&rust_files(&checkout().join(name).join("src")));
        assert!(imports.len() > 3, "few imports were found in {name}");
        let circles = circles(imports);
        assert!(circles.is_empty(), "in {name}, these import each other: {circles:#?}");
    }
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let has_circle = |path: &str, text: &str| {
        let files = [("a.rs", "use crate::b::B;"), ("b/mod.rs", "use crate::c;"), (path, text)];
        !circles(imports(&files.map(|(path, text)| (path.into(), text.into())))).is_empty()
    };
    for (path, text) in [
        ("c.rs", "use crate::a::A;"),
        ("c.rs", "use super::{c::{x, y}, a};"),
        ("c/d.rs", "fn f() { println!(\"{}\", super::super::a::f()); }"),
        ("c.rs", "mod inner { pub(crate) use super::super::a::*; }"),
        ("c.rs", "use crate::an_old_path_of_a::A;"),
    ] {
        assert!(has_circle(path, text), "{text}");
    }
    for (path, text) in [
        ("c/d.rs", "use super::a; use crate::c::{a, b};"),
        ("c.rs", "/// See [`crate::a`].\nconst S: &str = \"crate::a\";"),
        ("c.rs", "#[cfg(test)]\nmod tests { use crate::a; }"),
    ] {
        assert!(!has_circle(path, text), "{text}");
    }
}
