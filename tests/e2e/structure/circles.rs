//! Imports run one way, at every depth of a crate.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;

use super::source::{CRATES, files, tokens};

/// From the crate's root.
type Path<'a> = Vec<&'a str>;
/// For each module, those beside it that it names, each with one file that does so.
type Imports = BTreeMap<String, BTreeMap<String, String>>;

fn module_of(file: &str) -> Path<'_> {
    let parts = file.trim_end_matches(".rs").split('/');
    parts.filter(|part| !["mod", "lib"].contains(part)).collect()
}

/// Reads a path, or a tree of them as `use` has it.
fn expand<'a>(
    mut path: Path<'a>,
    words: &mut Peekable<impl Iterator<Item = &'a str>>,
    all: &mut Vec<Path<'a>>,
) {
    while let Some(word) = words.next() {
        if word == "{" {
            while words.next_if_eq(&"}").is_none() {
                expand(path.clone(), words, all);
                while words.next_if(|word| *word != "}").is_some_and(|word| word != ",") {}
            }
            return;
        }
        match word {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            name => path.push(name),
        }
        if words.next_if_eq(&"::").is_none() {
            return all.push(path);
        }
    }
}

/// The paths that a file names, each with whether it only passes that on with `pub use`.
fn named<'a>(file: &'a str, text: &'a str) -> Vec<(Path<'a>, bool)> {
    let (mut code, mut found) = (tokens(text), Vec::new());
    code.retain(|token| !token.is_comment);
    let word = |at: usize| code.get(at).map_or("", |token| token.text);
    let mut in_use = false;
    for (at, token) in code.iter().enumerate() {
        let before = |steps| word(at.wrapping_sub(steps));
        if word(at + 1) == "::" && before(1) != "::" && (!in_use || before(1) == "use") {
            let (mut paths, mut words) = (Vec::new(), code[at..].iter().map(|t| t.text).peekable());
            expand([module_of(file), vec!["inner"; token.depth]].concat(), &mut words, &mut paths);
            let is_passed_on = before(1) == "use" && before(2).starts_with("pub");
            found.extend(paths.into_iter().map(|path| (path, is_passed_on)));
        }
        in_use = token.text != ";" && (in_use || token.text == "use");
    }
    found
}

/// What a folder's `mod.rs` itself defines counts as one more module beside its children.
fn imports(files: &[(String, String)]) -> Imports {
    let modules = BTreeSet::from_iter(files.iter().map(|(file, _)| module_of(file)));
    let named = Vec::from_iter(files.iter().map(|(file, text)| (file, named(file, text))));
    let mut passed_on = BTreeMap::new();
    for (file, paths) in &named {
        for (path, _) in paths.iter().filter(|(_, is_passed_on)| *is_passed_on) {
            passed_on.insert([&module_of(file), &path[path.len() - 1..]].concat(), path.clone());
        }
    }
    let mut imports = Imports::new();
    for (file, paths) in &named {
        let own = module_of(file);
        for (path, _) in paths.iter().filter(|(_, is_passed_on)| !is_passed_on) {
            let mut used = (1..=path.len())
                .find_map(|end| passed_on.get(&path[..end]))
                .unwrap_or(path)
                .clone();
            while !modules.contains(&used) && used.pop().is_some() {}
            let shared = own.iter().zip(&used).take_while(|(one, other)| one == other).count();
            let [from, to] = [&own, &used].map(|path| path[..path.len().min(shared + 1)].join("/"));
            let [from, to] = [(from, &own), (to, &used)]
                .map(|(name, path)| if path.len() == shared { name + "/mod.rs" } else { name });
            if from != to {
                imports.entry(from).or_default().insert(to, file.to_string());
            }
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

#[test]
fn no_modules_import_each_other() {
    let mut found = BTreeMap::new();
    for name in CRATES {
        let imports = imports(&files(&format!("{name}/src"), ".rs"));
        assert!(imports.len() > 20, "few imports were found in {name}");
        found.extend(Some((name, circles(imports))).filter(|(_, circles)| !circles.is_empty()));
    }
    assert!(found.is_empty(), "these import each other: {found:#?}");
}

/// A lower layer could call such a method, and no import would show it.
#[test]
fn no_layer_adds_methods_to_another_s_type() {
    let own_impl = regex::Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    for name in CRATES {
        let files = files(&format!("{name}/src"), ".rs");
        for (file, text) in &files {
            let layer = files
                .iter()
                .filter(|(other, _)| module_of(other).first() == module_of(file).first());
            for found in own_impl.captures_iter(text) {
                let definitions = ["struct", "enum"].map(|kind| format!("{kind} {}", &found[1]));
                let is_own = layer
                    .clone()
                    .any(|(_, text)| definitions.iter().any(|line| text.contains(line)));
                assert!(is_own, "{name}/src/{file} adds methods to {}", &found[1]);
            }
        }
    }
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let has_circle = |path: &str, text: &str| {
        let files = [
            ("lib.rs", "pub use a::A;"),
            ("a.rs", "use crate::b::B;"),
            ("b/mod.rs", "pub use e::E; use crate::c; fn f() { g::f() }"),
            ("b/e.rs", "use super::g::G;"),
            ("b/g.rs", ""),
            ("c.rs", ""),
            (path, text),
        ];
        !circles(imports(&files.map(|(path, text)| (path.into(), text.into())))).is_empty()
    };
    for (path, text) in [
        ("c.rs", "use crate::a::A;"),
        ("c.rs", "use super::{c::{x as z, y}, a};"),
        ("c/d.rs", "fn f() { println!(\"{}\", super::super::a::f()); }"),
        ("c.rs", "mod inner { use super::super::a::*; }"),
        ("c.rs", "use crate::A;"),
        ("b/g.rs", "use super::E;"),
        ("b/g.rs", "use super::B;"),
    ] {
        assert!(has_circle(path, text), "{text}");
    }
    for (path, text) in [
        ("c/d.rs", "use super::a; use crate::c::{a, b};"),
        ("c.rs", "/// See [`crate::a`].\nconst S: &str = \"crate::a\";"),
        ("c.rs", "#[cfg(test)]\nmod tests { use crate::a; }"),
        ("b/h.rs", "use super::{B, E};"),
    ] {
        assert!(!has_circle(path, text), "{text}");
    }
}
