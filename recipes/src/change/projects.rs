//! Which of a repository's projects a change belongs to.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::tree::{ancestors, file_name, folder_of, join};
use crate::language::layout::{Files, is_side_folder};
use crate::languages;
use crate::vocabulary::{Language, Profile};

/// The projects that a change touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Projects {
    /// The folder of the one whose tests are run.
    pub main: String,
    /// Its language, if the changed files show that.
    pub language: Option<Language>,
    /// The folders of others whose source changes too.
    pub others: Vec<String>,
}

/// The place in the list of the language that a file's name shows, and what that says of files.
fn language_of(path: &str) -> Option<(usize, &'static Files)> {
    let mut all = languages::ALL.iter().map(|own| own.layout.files()).enumerate();
    all.find(|(_, files)| files.code.iter().chain(files.dialects).any(|end| path.ends_with(end)))
}

fn package_markers() -> impl Iterator<Item = &'static &'static str> {
    languages::ALL.iter().flat_map(|own| own.layout.files().package_markers)
}

fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    ["."].into_iter().chain(ancestors(path).take_while(|folder| !is_side_folder(folder)))
}

impl Projects {
    /// The files whose presence [`Self::of`] needs to know.
    pub fn signs(changed: &[&str]) -> BTreeSet<String> {
        let code = changed.iter().filter_map(|path| Some((path, language_of(path)?.1.manifests)));
        let signs = code.flat_map(|(path, manifests)| {
            folders_above(path).flat_map(move |folder| {
                manifests.iter().chain(package_markers()).map(move |name| join(folder, name))
            })
        });
        signs.collect()
    }

    /// `present` are those of [`Self::signs`] that exist.
    pub fn of(changed: &[&str], present: &BTreeSet<String>, profile: &Profile) -> Self {
        // A profile that was written without `project_dir` describes the top of the repository.
        let is_for_top = profile.source_paths.is_some() || profile.install_command.is_some();
        if let Some(main) = profile.project_dir.clone().or(is_for_top.then(|| ".".into())) {
            return Self { main, language: profile.language, others: Vec::new() };
        }
        let name_of = |at: usize| languages::ALL[at].layout.0;
        // How many tests and other files change in each.
        let mut counts: BTreeMap<(&str, usize), (usize, usize)> = BTreeMap::new();
        for path in changed {
            let Some((language, files)) = language_of(path) else { continue };
            let has = |folder: &str, name: &str| present.contains(&join(folder, name));
            let outside_packages = folders_above(path).take_while(|folder| {
                *folder == "." || !package_markers().any(|name| has(folder, name))
            });
            let mut projects = outside_packages
                .filter(|folder| files.manifests.iter().any(|name| has(folder, name)));

            let folder = if files.has_workspaces { projects.next() } else { projects.last() };
            if let Some(folder) =
                folder.filter(|_| profile.language.is_none_or(|given| given == name_of(language)))
            {
                let (tests, others) = counts.entry((folder, language)).or_default();
                *if file_name(path).contains("test") || is_side_folder(folder_of(path)) {
                    tests
                } else {
                    others
                } += 1;
            }
        }
        // The first language's projects may hold code in the others.
        let rank = |(key, (tests, others)): &(&(&str, usize), &(usize, usize))| {
            (*tests > 0 && *others > 0, *tests, key.1 == 0, *others)
        };
        let Some((&(main, language), _)) = counts.iter().max_by_key(rank) else {
            // The first language needs no manifest, and another's may be there only for tools.
            let is_first =
                changed.iter().any(|path| language_of(path).is_some_and(|(at, _)| at == 0));
            let language = profile.language.or(is_first.then(|| name_of(0)));
            return Self { main: ".".into(), language, others: Vec::new() };
        };
        let others = counts.iter().filter(|((folder, other), (_, files))| {
            *folder != main && *other == language && *files > 0
        });
        Self {
            main: main.into(),
            language: Some(name_of(language)),
            others: others.map(|((folder, _), _)| folder.to_string()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_belongs_to_the_project_whose_tests_it_changes() {
        for (files, changed, expected) in [
            ("setup.py", "a/b.py tests/test_b.py", ". python []"),
            ("", "a/b.py tests/test_b.py", ". python []"),
            (
                "pyproject.toml libs/a/setup.py",
                "libs/a/a/b.py libs/a/tests/b.py",
                "libs/a python []",
            ),
            (
                "libs/a/setup.py libs/b/setup.py",
                "libs/a/a.py libs/b/b.py libs/b/test_b.py",
                r#"libs/b python ["libs/a"]"#,
            ),
            ("setup.py a/__init__.py a/b/setup.py", "a/b/c.py a/b/test_c.py", ". python []"),
            ("setup.py tests/data/setup.py", "a.py tests/data/a.py", ". python []"),
            ("Cargo.toml a/Cargo.toml", "a/src/lib.rs a/tests/b.rs", ". rust []"),
            ("Cargo.toml pyproject.toml", "src/lib.rs tests/test_a.py", ". python []"),
            ("go.mod v2/go.mod", "v2/a.go v2/a_test.go", "v2 go []"),
        ] {
            let changed = Vec::from_iter(changed.split(' '));
            let mut present = Projects::signs(&changed);
            present.retain(|sign| files.split(' ').any(|file| file == sign));
            let Projects { main, language, others } =
                Projects::of(&changed, &present, &Profile::default());
            let language = language.map_or("None", |language| language.0);
            assert_eq!(format!("{main} {language} {others:?}"), expected);
        }
    }
}
