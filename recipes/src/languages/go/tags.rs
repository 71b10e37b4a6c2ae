//! The build tags without which some of a project's tests would not be compiled.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::modules::{dependants, is_in_own_package};
use crate::base::text::words;
use crate::base::tree::{FileTree, file_name, folder_of};
use crate::language::ci::workflows;
use crate::language::states::States;
use crate::pattern;

/// The toolchain sets these, or else they keep a file out of every build.
const NOT_OURS_TO_SET: &str = "ignore tools generate gofuzz cgo gc gccgo race msan asan tinygo unix \
    aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 solaris wasip1 \
    windows zos 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x wasm";

#[derive(Debug, PartialEq, Serialize)]
pub struct Variant {
    /// As `-tags` takes them.
    tags: String,
    folders: BTreeSet<String>,
}

/// The further runs that a change needs: under its own tests' tags, and under those that the
/// project's automation sets, for the packages that it can affect.
pub fn variants(states: &States) -> Vec<Variant> {
    let solved = states.solved();
    let code = solved.iter().filter(|(path, _)| path.ends_with(".go") && is_in_own_package(path));
    let tagged = code.map(|(path, file)| (path, tags_of(&file.text())));
    let tagged = Vec::from_iter(tagged.filter(|(_, tags)| !tags.is_empty()));
    if tagged.is_empty() {
        return Vec::new();
    }
    let changed = states.fix.paths().chain(states.private.paths()).map(folder_of);
    let (affected, automated) =
        (dependants(&solved, changed.collect()), set_by_automation(&solved));
    let mut folders = BTreeMap::<_, BTreeSet<_>>::new();
    for (path, own) in tagged.iter().filter(|(path, _)| affected.contains(&folder_of(path))) {
        let mut sets = Vec::from_iter(automated.iter().filter(|set| !set.is_disjoint(own)));
        let is_changed = states.private.get(path).or(states.fix.get(path)).is_some();
        if is_changed && !sets.iter().any(|set| set.is_superset(own)) {
            sets.push(own);
        }
        for set in sets {
            let tags = Vec::from_iter(set.iter().cloned()).join(",");
            folders.entry(tags).or_default().insert(folder_of(path).to_owned());
        }
    }
    folders.into_iter().map(|(tags, folders)| Variant { tags, folders }).collect()
}

fn is_own(tag: &&str) -> bool {
    !["go1", "goexperiment"].iter().any(|start| tag.starts_with(start))
        && tag.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !NOT_OURS_TO_SET.split(' ').any(|known| known == *tag)
}

/// The project's own tags that a file asks for.
fn tags_of(text: &str) -> BTreeSet<String> {
    let head = text.split("\npackage ").next().unwrap_or(text);
    let lines = pattern!(r"(?m)^//(?:go:build| \+build) (.*)").captures_iter(head);
    let mut tags = BTreeSet::new();
    for line in lines {
        let asked = pattern!(r"!\s*(?:[\w.]+|\([^)]*\))|\.\w+").replace_all(&line[1], "");
        tags.extend(words(&asked).filter(is_own).map(String::from));
    }
    tags
}

fn set_by_automation(tree: &FileTree) -> BTreeSet<BTreeSet<String>> {
    let is_script =
        |path: &str| ["Makefile", "justfile", "Taskfile.yml"].contains(&file_name(path));
    let scripts =
        tree.iter().filter(|(path, _)| is_script(path)).map(|(_, file)| file.text().into_owned());
    let option = pattern!(r#"\btest\b.*?\s--?tags[= ]+(?:"([^"$]*)"|'([^'$]*)'|([\w,]+))"#);
    let mut sets = BTreeSet::new();
    for script in workflows(tree).map(|workflow| workflow.commands).chain(scripts) {
        for found in option.captures_iter(&script) {
            let lists = found.iter().skip(1).flatten();
            sets.insert(
                lists
                    .flat_map(|list| words(list.as_str()))
                    .filter(is_own)
                    .map(String::from)
                    .collect(),
            );
        }
    }
    sets
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn tags_come_from_the_changed_files_and_from_automation() {
        let file = |condition| format!("//go:build {condition}\n\npackage a\n");
        let (old, apart) = (file("slow"), file("slow"));
        let start = [
            ("go.mod", "module m.test/a"),
            (".github/workflows/ci.yml", "run: go test -race -tags 'slow db' ./..."),
            ("a/old_test.go", &*old),
            ("apart/old_test.go", &*apart),
        ];
        for (condition, expected) in [
            ("linux && go1.21 && !race", "db,slow"),
            ("db", "db,slow"),
            ("mine && !(a || b)", "db,slow mine"),
        ] {
            let found = variants(&states_of(&start, &[("a/new_test.go", &file(condition))]));
            assert!(found.iter().all(|variant| variant.folders == ["a".to_owned()].into()));
            assert_eq!(
                Vec::from_iter(found.into_iter().map(|variant| variant.tags)).join(" "),
                expected
            );
        }
    }
}
