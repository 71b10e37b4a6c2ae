//! Correcting the roles that paths suggest by how each file is used.
//!
//! The grader must supply no part of the fix, and the learner must control no part of the tests. A
//! changed file that could be either makes the pull request a skip.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::diff::FileChange;
use crate::base::tree::{FileTree, ancestors, file_name, folder_of, is_within};
use crate::language::layout::{Layout, Packaged, Role, Usage, has_doc_name};
use crate::language::mentions::{Mentions, Naming};
use crate::language::states::States;
use crate::vocabulary::SkipReason::UnsupportedChange;
use crate::vocabulary::{Profile, Skip, Verdict};

/// The layout as both trees of a change show it to be used.
pub fn settled(
    mut layout: Layout,
    old: &FileTree,
    new: &FileTree,
    profile: &Profile,
) -> Verdict<Layout> {
    let changes = FileChange::between(old, new);
    let mut both = old.clone();
    both.graft(".", new);
    let mut usage = layout.rules.usage(&layout, &both);
    // What a profile calls source is source, and so is a script with a test of its own.
    let is_given = |path: &String| {
        profile.source_paths.iter().flatten().any(|root| root == path)
            || layout.roles.get(path) == Some(&Role::Source)
    };
    usage.test_helpers.retain(|(path, _)| !is_given(path));
    usage.tooling.retain(|path| !is_given(path));
    settle_code(&mut layout, usage, &changes)?;
    settle_data(&mut layout, &both, &changes)?;
    settle_outside_data(&mut layout, &both, &changes);
    Ok(layout)
}

fn settle_code(layout: &mut Layout, usage: Usage, changes: &[FileChange]) -> Verdict<()> {
    for path in usage.needed_by_source {
        let is_in_test_folder =
            ancestors(&path).any(|folder| layout.test_roots.iter().any(|root| root == folder));
        let alters = |change: &FileChange| {
            !layout.is_code(&path)
                || layout.syntax().behaviour_differs(&change.old_text(), &change.new_text())
        };
        if is_in_source_root(layout, &path) && !is_in_test_folder {
            layout.suite.retain(|target| *target != path);
            layout.roles.insert(path, Role::Source);
        } else if changes.iter().any(|change| change.path == path && alters(change)) {
            return Err(not_graded(&path));
        }
    }
    layout.roles.extend(usage.tooling.into_iter().map(|path| (path, Role::Other)));
    let (packaged, private): (Vec<_>, _) =
        usage.test_helpers.into_iter().partition(|(_, packaged)| *packaged == Packaged::Yes);
    layout.roles.extend(private.into_iter().map(|(path, _)| (path, Role::Test)));
    for (helper, _) in packaged {
        let source = changes.iter().filter(|change| layout.role(&change.path) == Role::Source);
        match source.partition::<Vec<_>, _>(|change| is_within(&change.path, &helper)) {
            (own, _) if own.is_empty() => drop(layout.roles.insert(helper, Role::Test)),
            // Users test their own code with it, and here it is what the pull request mends.
            (_, others) if others.is_empty() => {}
            (own, _) => {
                return Err(doubtful(&own[0].path, "users get it, but only tests import it"));
            }
        }
    }
    let roles = &layout.roles;
    layout.source_roots.retain(|root| roles.get(root).is_none_or(|role| *role == Role::Source));
    Ok(())
}

/// A file among the source that is not code belongs to the side that names it more exactly.
fn settle_data(layout: &mut Layout, tree: &FileTree, changes: &[FileChange]) -> Verdict<()> {
    let is_open = |path: &&str| {
        is_in_source_root(layout, path)
            && !layout.is_code(path)
            && !layout.is_settings(path)
            && !layout.is_generated(path)
            && layout.role(path) != Role::Test
    };
    let open = Vec::from_iter(tree.paths().filter(is_open));
    if open.is_empty() {
        return Ok(());
    }
    let code = Code::of(layout, tree);
    for path in open {
        let folder = code.data_folder(path);
        let by_source = code.source.naming(path, folder);
        let by_tests = code.tests.naming(path, folder);
        let is_beside_tests = code.test_folders.contains(folder_of(folder.unwrap_or(path)));
        let suggested = layout.role(path);
        let is_plainly_other = suggested == Role::Other || has_doc_name(file_name(path));
        if suggested != Role::Source {
            let is_read = match is_plainly_other || !layout.rules.may_be_source(path) {
                true => by_source == Naming::Fully,
                false => by_source > Naming::Not && (by_source >= by_tests || !is_beside_tests),
            };
            layout.roles.extend(is_read.then(|| (path.into(), Role::Source)));
        } else if is_beside_tests && by_tests > by_source {
            if by_source == Naming::Partly && changes.iter().any(|change| change.path == path) {
                return Err(doubtful(path, "both the source and the tests name it"));
            }
            layout.roles.insert(path.into(), Role::Test);
        }
    }
    Ok(())
}

/// Where a change has no other test, a file outside the source that only tests name is its test.
fn settle_outside_data(layout: &mut Layout, tree: &FileTree, changes: &[FileChange]) {
    let paths = || changes.iter().map(|change| change.path.as_str());
    let open = Vec::from_iter(
        paths().filter(|path| layout.role(path) == Role::Other && layout.may_be_test_data(path)),
    );
    if open.is_empty() || !layout.divide(changes.iter().cloned()).tests.is_empty() {
        return;
    }
    let code = Code::of(layout, tree);
    let is_of_tests = |path: &&str| {
        let folder = code.data_folder(path);
        code.source.naming(path, folder) == Naming::Not
            && code.tests.naming(path, folder) > Naming::Not
    };
    layout.roles.extend(open.into_iter().filter(is_of_tests).map(|path| (path.into(), Role::Test)));
}

fn is_in_source_root(layout: &Layout, path: &str) -> bool {
    layout.source_roots.iter().any(|root| is_within(path, root))
}

/// What a project's code says of the files around it.
#[derive(Default)]
pub(super) struct Code<'a> {
    pub source: Mentions,
    pub tests: Mentions,
    /// The folders that hold source code, at any depth.
    folders: BTreeSet<&'a str>,
    /// The folders that hold tests themselves.
    test_folders: BTreeSet<&'a str>,
}

impl<'a> Code<'a> {
    /// The outermost folder above a file that holds no source code.
    pub fn data_folder<'p>(&self, path: &'p str) -> Option<&'p str> {
        ancestors(path).find(|folder| !self.folders.contains(folder))
    }

    pub fn of(layout: &Layout, tree: &'a FileTree) -> Self {
        let (syntax, mut code) = (layout.syntax(), Self::default());
        for (path, file) in tree.iter().filter(|(path, _)| layout.is_code(path)) {
            let text = file.text();
            match layout.role(path) {
                Role::Source if syntax.has_tests_in_source() && text.contains("test") => {
                    let split = syntax.split(&text);
                    code.source.add(syntax, &split.code);
                    code.tests.add(syntax, &split.tests);
                    code.test_folders.extend((!split.tests.is_empty()).then(|| folder_of(path)));
                }
                Role::Source => code.source.add(syntax, &text),
                Role::Test => {
                    code.tests.add(syntax, &text);
                    // Snapshots are often named after their test's file.
                    code.tests.add(
                        syntax,
                        &format!("'{}'", file_name(path).split('.').next().unwrap_or("")),
                    );
                    code.test_folders.insert(folder_of(path));
                    continue;
                }
                Role::Docs | Role::Other => continue,
            }
            code.folders.extend(ancestors(path));
        }
        code
    }
}

/// The changed files whose role a test run should confirm, by showing who opens them.
pub(crate) fn files_to_watch(states: &States) -> Vec<&str> {
    let layout = &states.layout;
    let is_supplied = |path: &&str| match layout.role(path) {
        // The source can find by itself a file that lies beside it.
        Role::Test => {
            let is_neighbour = |other: &str| {
                folder_of(other) == folder_of(path)
                    && layout.role(other) == Role::Source
                    && layout.is_code(other)
            };
            layout.roles.contains_key(*path)
                && !layout.is_code(path)
                && states.start.paths().any(is_neighbour)
        }
        _ => !layout.is_settings(path),
    };
    let is_data = |path: &&str| !layout.is_code(path) && !layout.is_compiled_in(path);
    let data = states.fix.paths().filter(is_data);
    states.private.paths().filter(is_supplied).chain(data).collect()
}

/// `readers` has the files whose code opened each of [`files_to_watch`].
pub(crate) fn check_readers(
    states: &States,
    readers: &BTreeMap<String, BTreeSet<String>>,
) -> Verdict<()> {
    for (path, readers) in readers {
        let is_read_by = |role| readers.iter().any(|reader| states.layout.role(reader) == role);
        let is_named_by_source = || {
            let files = states.fix.iter().chain(states.start.iter());
            let mut code = files.filter(|(path, _)| {
                states.layout.is_code(path) && states.layout.role(path) == Role::Source
            });
            code.any(|(_, file)| file.text().contains(file_name(path)))
        };
        match (states.layout.role(path), is_read_by(Role::Source)) {
            (Role::Source, false) if is_read_by(Role::Test) && !is_named_by_source() => {
                return Err(doubtful(path, "it lies among the source, but only tests open it"));
            }
            (Role::Test, true) => {
                return Err(doubtful(path, "only tests name it, but the source opens it"));
            }
            (Role::Docs | Role::Other, true) => return Err(not_graded(path)),
            _ => {}
        }
    }
    Ok(())
}

fn doubtful(path: &str, why: &str) -> Skip {
    UnsupportedChange.because(format!("{path} could be part of the fix or of the tests: {why}"))
}

fn not_graded(path: &str) -> Skip {
    UnsupportedChange.because(format!(
        "the source needs {path}, which the pull request changes but a learner could not; \
         if it is source, add it to source_paths"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::{File, tree_of};
    use crate::change::detect::layout_in;
    use crate::language::layout::Role::{Docs, Other, Source, Test};
    use crate::vocabulary::Recipe;

    type Files<'a> = &'a [(&'a str, &'a str)];

    fn states(files: Files, changed: &str) -> Verdict<States> {
        let (new, mut old) = (tree_of(files), tree_of(files));
        changed.split(' ').for_each(|path| old.insert(path, File::regular("old")));
        let layout = settled(layout_in(&new), &old, &new, &Profile::default())?;
        States::new(Recipe::SweNext, layout, old, new)
    }

    /// The role of the last file, when the first has changed too. `None` is a skip.
    fn role(files: Files) -> Option<Role> {
        let path = files[files.len() - 1].0;
        Some(states(files, &format!("{} {path}", files[0].0)).ok()?.layout.role(path))
    }

    #[test]
    fn a_data_file_belongs_to_the_side_that_names_it() {
        for (source, test, path, expected) in [
            ("'card.md'", "'card.md'", "pkg/card.md", Some(Source)),
            ("f'{name}.md'", "", "pkg/card.md", Some(Source)),
            ("'templates'", "", "pkg/templates/mail/card.rst", Some(Source)),
            ("'*.md'", "", "pkg/README.md", Some(Docs)),
            ("", "", "pkg/notes.md", Some(Docs)),
            ("", "", "pkg/table.csv", Some(Source)),
            ("", "", "pkg/__snapshots__/a_test.txt", Some(Test)),
            ("", "", "pkg/a_test.txt", Some(Test)),
            ("", "'expected/one.txt'", "pkg/expected/two.txt", Some(Test)),
            ("'table.csv'", "'table.csv'", "pkg/table.csv", Some(Source)),
            ("'data'", "'one.txt'", "pkg/data/one.txt", None),
        ] {
            let files = [("pkg/__init__.py", source), ("pkg/a_test.py", test), (path, "")];
            assert_eq!(role(&files), expected, "{path} {source} {test}");
        }
    }

    #[test]
    fn python_code_is_judged_by_its_packaging_and_its_importers() {
        let listed = "[project]\nname = 'x'\n[tool.setuptools]\npackages = ['pkg', 'extra']";
        for (project, source, test, path, expected) in [
            (listed, "", "import kit", "kit/__init__.py", Some(Test)),
            (listed, "", "", "kit/__init__.py", Some(Other)),
            (listed, "import kit", "import kit", "kit/__init__.py", Some(Source)),
            (listed, "", "import extra", "extra/__init__.py", Some(Source)),
            ("", "", "from testkit import a", "testkit/__init__.py", Some(Test)),
            ("", "", "import second", "second/__init__.py", Some(Source)),
            ("", "", "from pkg import testing", "pkg/testing.py", None),
            ("", "from . import testing", "import pkg.testing", "pkg/testing.py", Some(Source)),
            ("", "from .tests import TESTS", "", "pkg/tests.py", Some(Source)),
            ("", "from pkg.t_test import p", "", "pkg/t_test.py", Some(Source)),
            ("", "def test():\n    from . import tests", "", "pkg/tests.py", Some(Test)),
            ("", "from .tests import help", "", "pkg/tests/help.py", None),
        ] {
            let files = [
                ("pkg/__init__.py", source),
                ("pyproject.toml", project),
                ("tests/test_a.py", test),
                (path, ""),
            ];
            assert_eq!(role(&files), expected, "{path} {source} {test}");
        }
    }

    #[test]
    fn a_packaged_helper_is_the_learner_s_only_if_the_change_is_about_it() {
        let files = [
            ("pkg/__init__.py", ""),
            ("pkg/testing.py", ""),
            ("tests/test_a.py", "import pkg.testing"),
        ];
        let role = |changed| states(&files, changed).unwrap().layout.role("pkg/testing.py");
        assert_eq!([role("pkg/__init__.py"), role("pkg/testing.py")], [Test, Source]);
    }

    #[test]
    fn rust_and_go_files_are_judged_alike() {
        let tested = "#[cfg(test)]\nmod help;\n#[test] fn a() { include_str!(\"want.txt\"); }";
        for (source, path, expected) in [
            ("const A: &str = include_str!(\"card.md\");", "src/card.md", Some(Source)),
            ("const A: &str = include_str!(\"../data/a.json\");", "data/a.json", None),
            ("#![doc = include_str!(\"../README.md\")]", "README.md", Some(Docs)),
            ("", "build.rs", None),
            ("", "src/snapshots/a__b.snap", Some(Test)),
            (tested, "src/want.txt", Some(Test)),
            (tested, "src/help/mod.rs", Some(Test)),
        ] {
            assert_eq!(
                role(&[("src/lib.rs", source), ("Cargo.toml", ""), (path, "")]),
                expected,
                "{path}"
            );
        }
        let import = "import \"a.b/c/internal/kit\"";
        for (source, test, path, expected) in [
            ("//go:embed table.json", "", "table.json", Some(Source)),
            ("//go:embed *.tmpl", "", "card.tmpl", Some(Source)),
            ("//go:embed all:docs", "", "docs/deep/use.md", Some(Source)),
            ("", "\"want/one.txt\"", "want/one.txt", Some(Test)),
            ("", import, "internal/kit/kit.go", Some(Test)),
            (import, import, "internal/kit/kit.go", Some(Source)),
        ] {
            let files =
                [("a.go", source), ("go.mod", "module a.b/c"), ("a_test.go", test), (path, "")];
            assert_eq!(role(&files), expected, "{path}");
        }
    }

    #[test]
    fn data_outside_the_source_is_a_change_s_test_if_only_tests_name_it() {
        let named = "open('samples/one.txt')";
        for (source, test, is_a_test) in [("", named, true), (named, named, false), ("", "", false)]
        {
            let files =
                [("pkg/__init__.py", source), ("tests/test_a.py", test), ("samples/one.txt", "")];
            assert_eq!(role(&files) == Some(Test), is_a_test, "{source} {test}");
        }
    }

    #[test]
    fn a_run_that_contradicts_a_role_is_a_skip() {
        let (source, test) = ("pkg/__init__.py", "pkg/a_test.py");
        for (path, reader, is_sound) in [
            ("templates/card.html", source, false),
            ("templates/card.html", test, true),
            ("pkg/table.csv", test, false),
            ("pkg/table.csv", source, true),
            ("pkg/named.txt", source, false),
        ] {
            let states = states(&[(source, ""), (test, "'named.txt'"), (path, "")], path).unwrap();
            assert_eq!(files_to_watch(&states), [path]);
            let readers = [(path.into(), [reader.into()].into())].into();
            assert_eq!(check_readers(&states, &readers).is_ok(), is_sound, "{path} {reader}");
        }
    }
}
