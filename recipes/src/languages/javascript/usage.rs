//! Which files the source is made from, and which only its tests use.

use super::imports::{Resolver, specifiers};
use crate::base::tree::{FileTree, below};
use crate::language::layout::{Layout, Packaged, Role, Usage};
use crate::pattern;

pub fn read(layout: &Layout, tree: &FileTree) -> Usage {
    let (resolver, mut usage) = (Resolver::new(tree, layout.project_dir()), Usage::default());
    for (path, importers) in resolver.importers() {
        let is_used_by = |role| importers.iter().any(|own| layout.role(own) == role);
        if layout.role(&path) != Role::Source {
            let is_needed = is_used_by(Role::Source)
                && !layout.is_settings(&path)
                && !layout.is_generated(&path);
            usage.needed_by_source.extend(is_needed.then_some(path));
        } else if is_used_by(Role::Test) && !is_used_by(Role::Source) && serves_tests(&path, tree) {
            let holder = resolver.workspace.holder_of(&path);
            let own = below(&holder.folder, &path).unwrap_or(&path).trim_start_matches("src/");
            let name = own.split(['/', '.']).next().unwrap_or(own);
            let is_listed =
                ["main", "exports"].iter().any(|key| holder.json[key].to_string().contains(name));
            let is_packaged = is_listed || name == "index";
            usage.test_helpers.push((path, if is_packaged { Packaged::Yes } else { Packaged::No }));
        }
    }
    usage
}

/// An entry point is imported by tests alone too, so there must be another sign.
fn serves_tests(path: &str, tree: &FileTree) -> bool {
    let is_framework = |own: &str| {
        pattern!(r"^(vitest|chai|sinon|ava|tape|node:test|@jest/.*|@testing-library/.*)$")
            .is_match(own)
    };
    let text = tree.text(path).unwrap_or_default();
    pattern!(r"(^|/)(test(ing)?([-_./A-Z]|$)|setup[-_]?[tT]ests)").is_match(path)
        || specifiers(&text).any(is_framework)
        || pattern!(r"\bexpect\(.*\)\.to").is_match(&text)
}
