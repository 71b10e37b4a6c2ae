//! The role of each file, and a change divided into source and tests, by the layout's language.

use crate::base::diff::FileChange;
use crate::base::tree::{File, FileKind, FileTree, below, file_name, join};
use crate::languages::{self, Support};
use crate::project::layout::{Layout, Role, outermost};
use crate::project::projects::Projects;
use crate::vocabulary::language::Language;
use crate::vocabulary::rules::Profile;

/// A change's two halves. A file that holds both code and tests may have a part in each.
#[derive(Default)]
pub struct Divided {
    pub source: Vec<FileChange>,
    pub tests: Vec<FileChange>,
}

impl Layout {
    /// The files at the top of a tree that [`Self::detect`] needs as its `settings`.
    pub fn settings_files(profile: &Profile) -> Vec<&'static str> {
        let is_possible = |language: &Language| profile.language.is_none_or(|l| l == *language);
        let possible = languages::ALL.into_iter().filter(is_possible);
        possible
            .flat_map(|language| languages::of(language).layout.settings_files())
            .copied()
            .collect()
    }

    pub fn detect(paths: &[&str], settings: &FileTree, profile: &Profile) -> Self {
        let language = profile.language.unwrap_or_else(|| Language::detect(paths));
        languages::of(language).layout.detect(paths, settings, profile)
    }

    /// [`Self::detect`], for projects anywhere in a repository. `settings` are the main one's.
    pub fn of_projects(
        projects: &Projects,
        paths: &[&str],
        settings: &FileTree,
        profile: &Profile,
    ) -> Self {
        let of_project = |folder: &str, settings: &FileTree| {
            // A profile's paths may be written from the top, or from the project's folder.
            let inside = |roots: &Vec<String>| {
                Vec::from_iter(
                    roots.iter().map(|root| below(folder, root).unwrap_or(root).to_owned()),
                )
            };
            let profile = Profile {
                language: projects.language,
                source_paths: profile.source_paths.as_ref().map(inside),
                test_paths: profile.test_paths.as_ref().map(inside),
                test_selectors: inside(&profile.test_selectors),
                ..profile.clone()
            };
            let paths = Vec::from_iter(paths.iter().filter_map(|path| below(folder, path)));
            let mut layout = Self::detect(&paths, settings, &profile);
            for path in [&mut layout.source_roots, &mut layout.test_roots, &mut layout.suite]
                .into_iter()
                .flatten()
            {
                *path = if path == "." { folder.into() } else { join(folder, path) };
            }
            layout
        };
        let mut layout = of_project(&projects.main, settings);
        layout.nested_in = Some(projects.main.clone()).filter(|folder| folder != ".");
        for other in projects.others.iter().map(|folder| of_project(folder, &FileTree::default())) {
            for (roots, more) in [
                (&mut layout.source_roots, other.source_roots),
                (&mut layout.test_roots, other.test_roots),
            ] {
                *roots = outermost(roots.iter().chain(&more).map(String::as_str));
            }
        }
        let private = profile.private_test_paths.iter();
        layout.roles.extend(private.map(|path| (path.clone(), Role::Test)));
        layout
    }

    /// The rules of its language.
    pub(crate) fn support(&self) -> Support {
        languages::of(self.language)
    }

    pub fn role(&self, path: &str) -> Role {
        self.support().layout.role(self, path)
    }

    pub fn is_test_module(&self, path: &str) -> bool {
        self.support().layout.is_test_module(self, path)
    }

    pub(crate) fn is_code(&self, path: &str) -> bool {
        self.support().layout.is_code(path)
    }

    pub(crate) fn could_configure_tests(&self, path: &str) -> bool {
        self.support().layout.settings_files().contains(&file_name(path))
    }

    /// Whether one of [`Divided::tests`] leaves tests that can be run.
    pub fn holds_tests(&self, change: &FileChange) -> bool {
        change.new.is_some()
            && (self.is_test_module(&change.path) || self.role(&change.path) == Role::Source)
    }

    /// Tests inside an added file are dropped: the learner may well lay new code out otherwise.
    pub fn divide(&self, changes: impl IntoIterator<Item = FileChange>) -> Divided {
        let (syntax, mut divided) = (self.support().syntax, Divided::default());
        for change in changes {
            let may_hold_both = syntax.has_tests_in_source()
                && self.is_code(&change.path)
                && [&change.old, &change.new]
                    .into_iter()
                    .flatten()
                    .all(|f| f.kind != FileKind::Link);
            match self.role(&change.path) {
                Role::Source if may_hold_both => {
                    let halves = |file: &Option<File>| {
                        let halves = file.as_ref().map(|file| {
                            let split = syntax.split(&file.text());
                            let code = File { kind: file.kind, content: split.code.into() };
                            (code, File::regular(split.tests))
                        });
                        halves.unzip()
                    };
                    let (old, new, path) = (halves(&change.old), halves(&change.new), change.path);
                    if old.1.is_some() && new.1.is_some() && old.1 != new.1 {
                        divided.tests.push(FileChange {
                            path: path.clone(),
                            old: old.1,
                            new: new.1,
                        });
                    }
                    if old.0 != new.0 {
                        divided.source.push(FileChange { path, old: old.0, new: new.0 });
                    }
                }
                Role::Source => divided.source.push(change),
                Role::Test => divided.tests.push(change),
                Role::Docs | Role::Other => {}
            }
        }
        divided
    }
}

#[cfg(test)]
pub(crate) fn layout_of(tree: &FileTree) -> Layout {
    Layout::detect(&tree.paths().collect::<Vec<_>>(), tree, &Profile::default())
}
