//! The parts of a suite that are run before the whole, or in its place.

use std::collections::BTreeSet;

use super::focus::Focus;
use super::lists::Cut;
use crate::base::tree::is_within;
use crate::change::Suite;
use crate::language::layout::Role;
use crate::language::states::States;
use crate::vocabulary::{Ending, TestScope};

/// Where every test imports the whole package, all are affected. A cut takes only the nearest.
const MAX_AFFECTED: usize = 20;

/// The changed tests, if they are worth running before the suite. They are not if they are all of it,
/// or if the change also touches a fixture or a helper, which any test may use.
pub fn glance(suite: Suite) -> Option<Cut> {
    let states = suite.states;
    let (layout, targets) = (&states.layout, suite.targets(TestScope::Changed));
    let serves_others =
        |path: &str| layout.role(path) == Role::Test && !layout.is_test_module(path);
    let is_unchanged = |path: &str| !targets.contains(&suite.target_of(path));
    let has_more =
        states.start.paths().any(|path| layout.is_test_module(path) && is_unchanged(path));
    (has_more && !targets.is_empty() && !states.private.paths().any(serves_others))
        .then_some(Cut { because: Ending::Finished, targets })
}

/// What to try in place of a suite that did not finish, the larger first.
pub fn cuts(suite: Suite, ending: Ending) -> Vec<Cut> {
    let changed = suite.targets(TestScope::Changed);
    if ending == Ending::Finished || (changed.is_empty() && !Focus::is_needed(suite.states)) {
        return Vec::new();
    }
    let with_affected =
        BTreeSet::from_iter(affected(suite, &changed).into_iter().chain(changed.clone()));
    let mut choices = vec![Vec::from_iter(with_affected), changed];
    choices.dedup();
    choices.into_iter().map(|targets| Cut { because: ending, targets }).collect()
}

/// The targets of the suite, besides the `changed` ones, that the fix can affect.
fn affected(suite: Suite, changed: &[String]) -> Vec<String> {
    let (states, layout) = (suite.states, &suite.states.layout);
    let fixed = Vec::from_iter(states.fix.paths().chain(states.deleted.iter().map(String::as_str)));
    let modules = layout.rules.tests_affected(layout, &states.solved(), &fixed);
    // A suite that names no place in the tree is left to its runner, which finds every test.
    let names_places = states.start.paths().any(|path| is_in_suite(states, path));
    let modules = modules
        .iter()
        .filter(|path| suite.can_run(path) && (!names_places || is_in_suite(states, path)));
    let mut seen = BTreeSet::from_iter(changed.iter().cloned());
    let targets = modules.map(|path| suite.target_of(path));
    targets.filter(|target| seen.insert(target.clone())).take(MAX_AFFECTED).collect()
}

fn is_in_suite(states: &States, path: &str) -> bool {
    states.layout.suite.iter().any(|place| is_within(path, place))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    const CHANGED: (&str, &str) = ("tests/test_a.py", "def test_new(): pass");

    fn cut_to(states: &States, ending: Ending) -> Vec<String> {
        let cuts = cuts(Suite::of(states), ending);
        cuts.into_iter().map(|cut| cut.targets.join(" ")).collect()
    }

    #[test]
    fn a_cut_keeps_the_changed_tests_and_those_that_import_the_fix() {
        let start = [
            ("pkg/__init__.py", ""),
            ("pkg/low.py", ""),
            ("pkg/high.py", "from . import low"),
            ("pkg/apart.py", ""),
            ("tests/test_low.py", "import pkg.low"),
            ("tests/test_high.py", "from pkg.high import name"),
            ("tests/test_apart.py", "from pkg import apart"),
        ];
        let states = states_of(&start, &[("pkg/low.py", "A = 1"), CHANGED]);
        assert_eq!(
            cut_to(&states, Ending::TimedOut),
            ["tests/test_a.py tests/test_high.py tests/test_low.py", "tests/test_a.py"]
        );
        assert!(cut_to(&states, Ending::Finished).is_empty());
    }

    #[test]
    fn a_cut_keeps_the_packages_that_depend_on_the_fix() {
        let go = [
            ("go.mod", "module m.test/a"),
            ("low/a.go", "package low"),
            ("mid/a.go", "package mid\nimport \"m.test/a/low\""),
            ("a_test.go", "package a\nimport \"m.test/a/mid\""),
            ("apart/a_test.go", "package apart\nimport \"m.test/a\""),
        ];
        let states =
            states_of(&go, &[("low/a.go", "package low\nvar A int"), ("low/a_test.go", "")]);
        assert_eq!(cut_to(&states, Ending::TimedOut), [". low", "low"]);
        let rust = [
            ("Cargo.toml", "package.name = 'top'\ndependencies.other = { package = 'low' }"),
            ("src/lib.rs", ""),
            ("low/Cargo.toml", "package.name = 'low'"),
            ("low/src/lib.rs", ""),
            ("low/tests/old.rs", ""),
            ("apart/Cargo.toml", "package.name = 'apart'"),
            ("apart/src/lib.rs", ""),
        ];
        let states = states_of(&rust, &[("low/src/lib.rs", "fn f() {}"), ("low/tests/new.rs", "")]);
        assert_eq!(
            cut_to(&states, Ending::TimedOut)[0],
            "low/src/lib.rs low/tests/new.rs low/tests/old.rs src/lib.rs"
        );
    }

    #[test]
    fn of_many_affected_tests_the_nearest_are_kept() {
        let far = Vec::from_iter((0..2 * MAX_AFFECTED).map(|at| format!("tests/test_{at}.py")));
        let mut start = Vec::from_iter(far.iter().map(|path| (path.as_str(), "import pkg")));
        start.extend([("pkg/__init__.py", "from .low import *"), ("pkg/low.py", "")]);
        start.push(("tests/test_z.py", "import pkg.low"));
        let cut =
            &cut_to(&states_of(&start, &[("pkg/low.py", "A = 1"), CHANGED]), Ending::TimedOut)[0];
        assert_eq!((cut.split(' ').count(), cut.ends_with("test_z.py")), (MAX_AFFECTED + 1, true));
    }

    #[test]
    fn the_changed_tests_go_first_only_where_they_can_speak_for_the_suite() {
        let (package, other) = (("pkg/__init__.py", ""), ("tests/test_b.py", ""));
        let first = |start: &[_], change: &[_]| {
            glance(Suite::of(&states_of(start, change))).map(|cut| cut.targets)
        };
        assert_eq!(first(&[package, other], &[CHANGED]), Some(vec![CHANGED.0.into()]));
        assert_eq!(first(&[package, (CHANGED.0, "")], &[CHANGED]), None);
        for helper in ["tests/conftest.py", "tests/cases/one.txt"] {
            assert_eq!(first(&[package, other], &[CHANGED, (helper, "a")]), None);
        }
    }
}
