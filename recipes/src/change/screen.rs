//! Decides from the change alone, at no sandbox or model cost, whether a pull request is worth
//! trying.

use crate::base::diff::FileChange;
use crate::base::text::some_of;
use crate::base::tree::FileKind;
use crate::language::layout::{Layout, Role};
use crate::language::states::Divided;
use crate::pattern;
use crate::vocabulary::SkipReason::{NoSourceChange, NoTestChange, TooLarge, UnsupportedChange};
use crate::vocabulary::{Accept, Recipe, Rules, TestScope, Verdict};

/// The checks that need only the changed paths. Most pull requests end here, unread.
pub fn screen_paths(paths: &[&str], layout: &Layout, rules: &Rules) -> Verdict<()> {
    let count = |role| paths.iter().filter(|path| layout.role(path) == role).count();
    if layout.source_roots.is_empty() {
        return Err(
            NoSourceChange.because("no project in a supported language was found in this commit")
        );
    }
    let is_hidden_source =
        |path: &&&str| layout.role(path) == Role::Source && rules.profile.hides_from_learner(path);
    if let Some(path) = paths.iter().find(is_hidden_source) {
        return Err(UnsupportedChange.because(format!("source file {path} is in public_exclude")));
    }
    match count(Role::Source) {
        // Only their contents can tell which of them are changes to tests.
        1.. if layout.syntax().has_tests_in_source() => Ok(()),
        source_files => check_counts(source_files, count(Role::Test), layout, rules),
    }
}

/// For a change with no test by its paths: the layout in which those of its files that may be the
/// tests' data are. Only the whole tree shows whether they are.
pub fn hoping_for_tests(mut layout: Layout, paths: &[&str]) -> Layout {
    let hint = pattern!(r"(?i)test|fixture|spec|case|golden|expect|sample|corpus");
    let data = Vec::from_iter(
        paths.iter().filter(|path| layout.may_be_test_data(path) && hint.is_match(path)),
    );
    if paths.iter().all(|path| layout.role(path) != Role::Test) {
        layout.roles.extend(data.into_iter().map(|path| (path.to_string(), Role::Test)));
    }
    layout
}

/// The checks that read the changed files.
pub fn screen_contents(changes: &[FileChange], layout: &Layout, rules: &Rules) -> Verdict<()> {
    let Divided { source, tests } = layout.divide(changes.iter().cloned());
    check_counts(source.len(), tests.len(), layout, rules)?;
    source.iter().try_for_each(|change| check_supported(change, layout, rules.accept))?;

    let lines = source.iter().map(|change| change.edited_lines()).sum();
    let max_lines = rules.max_non_test_edited_lines;
    within("edited source lines", lines, "max_non_test_edited_lines", max_lines)?;
    let bounded = if rules.bounds_source_alone() { &source } else { changes };
    let length = bounded.iter().map(|change| change.unified().len()).sum();
    within("bytes of patch", length, "max_patch_length", rules.max_patch_length)?;

    let alters = |change: &FileChange| {
        !layout.is_code(&change.path)
            || layout.syntax().behaviour_differs(&change.old_text(), &change.new_text())
    };
    if rules.recipe == Recipe::SweNext && !source.iter().any(alters) {
        return Err(NoSourceChange.because("only comments, docstrings or layout changed"));
    }
    // In a test's data even a comment may be what is tested, so only a run can tell.
    if rules.accept == Accept::Wide {
        return match tests.iter().any(|change| change.new.is_some()) {
            false if rules.recipe == Recipe::SweNext || rules.test_scope == TestScope::Changed => {
                Err(NoTestChange.because("it only deletes tests"))
            }
            _ => Ok(()),
        };
    }
    let tests = || tests.iter().filter(|change| layout.holds_tests(change));
    if rules.recipe == Recipe::SweNext && !tests().any(alters) {
        return Err(NoTestChange.because("no test was added or altered"));
    }
    if rules.test_scope == TestScope::Changed && tests().next().is_none() {
        return Err(NoTestChange.because("no changed file holds tests that could be run"));
    }
    Ok(())
}

fn check_counts(source: usize, tests: usize, layout: &Layout, rules: &Rules) -> Verdict<()> {
    if source == 0 {
        let roots = some_of(&layout.source_roots);
        return Err(NoSourceChange.because(format!("no source file changed under {roots}")));
    }
    if tests == 0 {
        return Err(NoTestChange.because("no test file changed"));
    }
    within("source files", source, "max_non_test_files", rules.max_non_test_files)
}

fn check_supported(change: &FileChange, layout: &Layout, accept: Accept) -> Verdict<()> {
    let mut sides = [&change.old, &change.new].into_iter().flatten();
    let problem = match (&change.old, &change.new) {
        _ if sides.any(|file| file.kind == FileKind::Link) => "is a link",
        _ if layout.could_configure_tests(&change.path) => "could configure the tests",
        _ if accept == Accept::Wide => return Ok(()),
        (None, _) => "is added",
        (_, None) => "is deleted or renamed",
        _ if layout.is_compiled_in(&change.path) => return Ok(()),
        _ if !layout.is_code(&change.path) => "is not code",
        _ => return Ok(()),
    };
    Err(UnsupportedChange.because(format!("source file {} {problem}", change.path)))
}

fn within(what: &str, found: usize, option: &str, limit: usize) -> Verdict<()> {
    if found > limit {
        return Err(TooLarge.because(format!("{found} {what}; {option} is {limit}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::{File, tree_of};
    use crate::change::detect::{layout_in, states_of};
    use crate::vocabulary::SkipReason;

    const FIX: (&str, &str) = ("pkg/a.py", "x = 2\n");
    const TEST: (&str, &str) = ("tests/test_a.py", "def test_a():\n    assert 2\n");

    fn strict(recipe: Recipe) -> Rules {
        Rules { accept: Accept::Strict, ..Rules::defaults(recipe) }
    }

    fn reason(rules: &Rules, edits: &[(&str, &str)]) -> Option<SkipReason> {
        let old = tree_of(&[
            ("pkg/__init__.py", ""),
            ("pkg/a.py", "x = 1\n"),
            ("pkg/data.json", "1"),
            ("tests/test_a.py", "def test_a():\n    assert 1\n"),
        ]);
        let mut new = old.clone();
        edits.iter().for_each(|(path, text)| new.insert(*path, File::regular(text.to_string())));
        let (layout, changes) = (layout_in(&new), FileChange::between(&old, &new));
        let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
        let verdict = screen_paths(&paths, &layout, rules);
        verdict.and_then(|()| screen_contents(&changes, &layout, rules)).err().map(|s| s.reason)
    }

    #[test]
    fn each_rule_gives_its_reason() {
        let rules = strict(Recipe::SweNext);
        let commented_test = ("tests/test_a.py", "def test_a():\n    assert 1  # why\n");
        assert_eq!(reason(&rules, &[FIX, TEST]), None);
        assert_eq!(reason(&rules, &[TEST]), Some(NoSourceChange));
        assert_eq!(reason(&rules, &[("pkg/a.py", "'Doc.'\nx = 1\n"), TEST]), Some(NoSourceChange));
        assert_eq!(reason(&rules, &[FIX]), Some(NoTestChange));
        assert_eq!(reason(&rules, &[FIX, commented_test]), Some(NoTestChange));
        assert_eq!(reason(&rules, &[FIX, ("pkg/b.py", "y = 1"), TEST]), Some(UnsupportedChange));
        assert_eq!(reason(&rules, &[FIX, ("pkg/data.json", "2"), TEST]), Some(UnsupportedChange));
    }

    #[test]
    fn wide_admits_added_files_and_data_but_no_settings() {
        let rules = Rules::defaults(Recipe::SweNext);
        assert_eq!(reason(&rules, &[("pkg/b.py", "y = 1"), TEST]), None);
        assert_eq!(reason(&rules, &[("pkg/data.json", "2"), TEST]), None);
        assert_eq!(reason(&rules, &[FIX, ("pkg/tox.ini", ""), TEST]), Some(UnsupportedChange));
        assert_eq!(reason(&rules, &[FIX, ("pkg/tox.toml", ""), TEST]), Some(UnsupportedChange));
    }

    #[test]
    fn a_settings_file_of_pytest_is_plain_data_in_another_language() {
        let rules = Rules::defaults(Recipe::SweGen);
        for (manifest, test) in [("Cargo.toml", "tests/a.rs"), ("go.mod", "a_test.go")] {
            let states = states_of(&[(manifest, "")], &[("src/tox.ini", "a"), (test, "")]);
            let changes = FileChange::between(&states.start, &states.solved());
            assert_eq!(screen_contents(&changes, &states.layout, &rules), Ok(()));
            assert!(states.editable_files().contains("src/tox.ini"), "{manifest}");
        }
    }

    #[test]
    fn changed_test_data_is_enough_for_swe_gen_alone() {
        let edits = [FIX, ("tests/cases.txt", "2")];
        assert_eq!(reason(&strict(Recipe::SweGen), &edits), None);
        assert_eq!(reason(&strict(Recipe::SweNext), &edits), Some(NoTestChange));
    }

    #[test]
    fn under_wide_any_change_to_tests_counts_and_only_a_given_bound_measures_them() {
        let rules = Rules::defaults(Recipe::SweNext);
        let long = "case\n".repeat(5000);
        let edits = [FIX, ("tests/cases.txt", &*long), ("docs/use.rst", &*long)];
        assert_eq!(reason(&rules, &edits), None);
        assert_eq!(reason(&rules, &[FIX, ("tests/input.py", "# noqa")]), None);
        let given = Rules { is_patch_length_default: false, ..rules };
        assert_eq!(reason(&given, &edits), Some(TooLarge));
    }

    #[test]
    fn bounds_are_inclusive() {
        let base = Rules::defaults(Recipe::SweNext);
        let exact = Rules { max_non_test_files: 1, max_non_test_edited_lines: 2, ..base.clone() };
        assert_eq!(reason(&exact, &[FIX, TEST]), None);
        assert_eq!(reason(&exact, &[FIX, ("pkg/__init__.py", "y = 1"), TEST]), Some(TooLarge));
        assert_eq!(reason(&exact, &[("pkg/a.py", "x = 2\ny = 3\n"), TEST]), Some(TooLarge));
        assert_eq!(reason(&Rules { max_patch_length: 50, ..base }, &[FIX, TEST]), Some(TooLarge));
    }
}
