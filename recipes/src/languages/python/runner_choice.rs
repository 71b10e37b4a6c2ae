//! Telling a project that pytest cannot test from one that it can.
//!
//! pytest runs plain `unittest` cases, so the other runners are chosen only for what it lacks:
//! Django's databases, `load_tests`, and test files under other names.

use super::pytest_settings::PytestSettings;
use super::requirement_text::package_name;
use super::requirements::Requirements;
use crate::base::tree::{File, FileTree, file_name, folder_of};
use crate::builds::spec::Adjustment;
use crate::language::layout::Layout;
use crate::vocabulary::{Profile, RunnerName};

pub const PYTEST: RunnerName = RunnerName("pytest");
pub const UNITTEST: RunnerName = RunnerName("unittest");
pub const DJANGO: RunnerName = RunnerName("django");
pub const DJANGO_SETTINGS: &str = "DJANGO_SETTINGS_MODULE";
const OWN_SCRIPTS: [&str; 6] =
    ["runtests.py", "run_tests.py", "runtest.py", "test_all.py", "alltests.py", "all_tests.py"];
const DJANGO_SCRIPTS: [&str; 4] = ["runtests.py", "run_tests.py", "runtest.py", "manage.py"];

/// The runner, and what follows `python` in its command.
pub fn runner(
    project: &FileTree,
    layout: &Layout,
    needs: &Requirements,
    profile: &Profile,
) -> (RunnerName, Vec<String>) {
    let runner = profile.test_runner.unwrap_or_else(|| detect(project, layout, needs, profile));
    let arguments = match runner {
        _ if !profile.test_args.is_empty() => profile.test_args.clone(),
        DJANGO => django_command(project).unwrap_or_default(),
        _ => Vec::new(),
    };
    (runner, arguments)
}

pub fn change_to_runner(runner: RunnerName, project: &FileTree) -> Adjustment {
    let words = django_command(project).filter(|_| runner == DJANGO);
    Adjustment::Runner(runner, words.unwrap_or_default())
}

/// The scripts by which the project may run its tests itself, those for Python 3 first.
pub fn own_runners(project: &FileTree) -> Vec<Adjustment> {
    let is_runner = |(path, file): &(&str, &File)| {
        OWN_SCRIPTS.contains(&file_name(path))
            && file.text().contains("__main__")
            && !file.text().contains("pytest")
    };
    let mut scripts = Vec::from_iter(project.iter().filter(is_runner).map(|(path, _)| path));
    scripts.sort_by_key(|path| (!path.contains('3'), path.len()));
    scripts.into_iter().map(|path| Adjustment::Runner(UNITTEST, vec![path.into()])).collect()
}

fn detect(
    project: &FileTree,
    layout: &Layout,
    needs: &Requirements,
    profile: &Profile,
) -> RunnerName {
    let is_test =
        |path: &str| path.ends_with(".py") && path.split('/').any(|part| part.contains("test"));
    let tests = || project.iter().filter(|(path, _)| is_test(path));
    let has = |text: &str| tests().any(|(_, file)| file.text().contains(text));
    let mut wanted = needs.test.iter().chain(profile.dependencies.iter().flatten());
    let uses_pytest = wanted.any(|item| package_name(item).starts_with("pytest"))
        || !profile.pytest_args.is_empty()
        || PytestSettings::read(project).exist()
        || tests().any(|(path, _)| file_name(path) == "conftest.py")
        || has("\nimport pytest")
        || has("\nfrom pytest");
    let is_missed_by_pytest = |(path, file): (&str, &File)| {
        let name = file_name(path);
        (name.starts_with("test") || layout.is_test_name(name))
            && !name.starts_with("test_")
            && !name.ends_with("_test.py")
            && path.contains('/')
            && file.text().contains("TestCase)")
    };
    // Most use this hook only to add doctests, which are not graded.
    let makes_own_tests = |(_, file): (&str, &File)| {
        file.text().contains("\ndef load_tests(") && !file.text().contains("doctest")
    };
    if uses_pytest {
        PYTEST
    } else if has("django.test") && django_command(project).is_some() {
        DJANGO
    } else if !has("\ndef test_")
        && (tests().any(makes_own_tests) || tests().any(is_missed_by_pytest))
    {
        UNITTEST
    } else {
        PYTEST
    }
}

fn django_command(project: &FileTree) -> Option<Vec<String>> {
    let is_script = |path: &&str| {
        DJANGO_SCRIPTS.contains(&file_name(path))
            && (folder_of(path) == "."
                || folder_of(path).starts_with("test") && path.matches('/').count() == 1)
            && project.text(path).is_some_and(|text| text.contains("django"))
    };
    let script = project
        .paths()
        .filter(is_script)
        .min_by_key(|path| (file_name(path) == "manage.py", path.len()));
    let words = match script {
        Some(script) if file_name(script) == "manage.py" => vec![script.into(), "test".into()],
        Some(script) => vec![script.into()],
        None => vec![
            "-m".into(),
            "django".into(),
            "test".into(),
            format!("--settings={}", settings_module(project)?),
        ],
    };
    Some(words)
}

/// The module that holds Django's settings for the tests.
pub fn settings_module(project: &FileTree) -> Option<String> {
    let is_settings = |path: &&str| {
        path.ends_with(".py")
            && path.contains("settings")
            && project.text(path).is_some_and(|text| text.contains("INSTALLED_APPS ="))
    };
    let path = project
        .paths()
        .filter(is_settings)
        .min_by_key(|path| (!path.contains("test"), path.len()))?;
    Some(
        path.trim_start_matches("src/")
            .trim_end_matches(".py")
            .trim_end_matches("/__init__")
            .replace('/', "."),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;
    use crate::change::detect::layout_in;

    #[test]
    fn another_runner_is_chosen_only_where_pytest_would_not_do() {
        let (case, django) = ("class A(TestCase): pass", "from django.test import TestCase");
        let settings = ("tests/settings.py", "INSTALLED_APPS = []");
        for (files, expected) in [
            (vec![("tests/test_a.py", case)], "pytest "),
            (vec![("tests/testa.py", case)], "unittest "),
            (vec![("a/tests/b_tests.py", case)], "unittest "),
            (
                vec![
                    ("tests/b_t.py", case),
                    ("tox.ini", "commands = python -m unittest discover -p '*_t.py'"),
                ],
                "unittest ",
            ),
            (vec![("tests/test_a.py", "\ndef load_tests(): pass")], "unittest "),
            (
                vec![("tests/test_a.py", django), settings],
                "django -m django test --settings=tests.settings",
            ),
            (vec![("app/tests.py", django), ("manage.py", "django")], "django manage.py test"),
            (
                vec![("tests/test_a.py", django), ("tests/runtests.py", "django")],
                "django tests/runtests.py",
            ),
            (vec![("tests/test_a.py", django), settings, ("tests/conftest.py", "")], "pytest "),
        ] {
            let tree = tree_of(&files);
            let (runner, arguments) =
                runner(&tree, &layout_in(&tree), &Requirements::default(), &Profile::default());
            assert_eq!(format!("{runner} {}", arguments.join(" ")), expected);
        }
    }
}
