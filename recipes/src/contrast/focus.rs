//! The tests that read a change's test data, for when the whole suite is not run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::tree::{ancestors, file_name, folder_of, is_within};
use crate::change::Suite;
use crate::language::layout::Role;
use crate::language::mentions::Mentions;
use crate::language::states::States;
use crate::vocabulary::{TestId, TestReport};

/// So many of the tests beside those are run too, so that a fix cannot break all but its own case.
const NEIGHBOURS: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Focus {
    /// What to run whole.
    pub targets: BTreeSet<String>,
    /// The units of which only those tests run whose case is one of these.
    pub cases: BTreeMap<String, BTreeSet<String>>,
}

impl Focus {
    /// Whether [`Self::new`] has anything to find.
    pub fn is_needed(states: &States) -> bool {
        changed_data(states).next().is_some()
    }

    /// Whether a listing of the suite would help [`Self::new`].
    pub fn can_use_listing(suite: Suite) -> bool {
        suite.runner.chooses_cases
    }

    /// `listing` has the ids of the whole suite on the new source, or none.
    pub fn new(suite: Suite, listing: &TestReport) -> Self {
        let states = suite.states;
        let (layout, solved, mut focus) = (&states.layout, states.solved(), Self::default());
        let modules = solved.iter().filter(|(path, _)| {
            layout.is_test_module(path) && is_within(path, layout.project_dir())
        });
        let modules = Vec::from_iter(modules.map(|(path, file)| {
            let mut mentions = Mentions::default();
            mentions.add(layout.syntax(), &file.text());
            (path, mentions)
        }));
        let naming = |name: &str| {
            let named = modules.iter().filter(|(_, mentions)| mentions.has(name));
            Vec::from_iter(named.map(|(path, _)| suite.target_of(path)))
        };
        let ids = Vec::from_iter(listing.outcomes.keys().map(|id| suite.id(id)));
        let (mut chosen, mut neighbours) = (BTreeSet::new(), BTreeSet::new());
        for path in changed_data(states) {
            let name = file_name(path);
            let stem = name.split('.').find(|part| !part.is_empty()).unwrap_or(name);
            let own = named_after(path, stem, &ids);
            let is_read = !own.is_empty();
            for &at in &own {
                let around =
                    at.saturating_sub(NEIGHBOURS / 2)..ids.len().min(at + NEIGHBOURS / 2 + 1);
                let room = NEIGHBOURS.saturating_sub(neighbours.len());
                let is_alike =
                    |other: &usize| *other != at && family(ids[*other]) == family(ids[at]);
                neighbours.extend(around.filter(is_alike).take(room));
            }
            chosen.extend(own);
            // A test that loops over a folder has no id for each file.
            let folders = Vec::from_iter(ancestors(path).map(file_name));
            let names = [name, stem].into_iter().chain(folders.into_iter().rev());
            let readers = names.map(naming).find(|found| !found.is_empty()).unwrap_or_default();
            // Where each case is a folder of like files, their names tell nothing. The test lies beside those.
            let beside = |folder: &str| {
                Vec::from_iter(
                    modules.iter().map(|(own, _)| *own).filter(|own| folder_of(own) == folder),
                )
            };
            let is_common = solved.paths().filter(|other| file_name(other) == name).count() > 1;
            match ancestors(path).map(beside).filter(|found| !found.is_empty()).last().as_deref() {
                _ if is_read => {}
                Some([only]) if is_common || readers.is_empty() => {
                    focus.targets.extend([suite.target_of(only)])
                }
                _ => focus.targets.extend(readers),
            }
        }
        for id in chosen.union(&neighbours).map(|at| ids[*at]) {
            match case_of(id) {
                Some(case) => focus.cases.entry(id.unit.into()).or_default().insert(case.into()),
                None => focus.targets.insert(id.unit.into()),
            };
        }
        focus
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.cases.is_empty()
    }

    /// Adds to the `targets` that are run anyway. Returns the units that are then run only in part.
    pub(crate) fn add_to(&self, targets: &mut Vec<String>) -> BTreeMap<String, BTreeSet<String>> {
        targets.extend(self.targets.iter().cloned());
        let mut cases = self.cases.clone();
        cases.retain(|unit, _| !targets.iter().any(|whole| is_within(unit, whole)));
        targets.extend(cases.keys().cloned());
        targets.sort();
        targets.dedup();
        cases
    }
}

/// The added and altered files that serve tests, and hold none that a runner would look for.
fn changed_data(states: &States) -> impl Iterator<Item = &str> {
    let (layout, files) = (&states.layout, states.layout.rules.files());
    states.private.paths().filter(|path| {
        layout.role(path) == Role::Test
            && !layout.is_test_module(path)
            && ![files.package_markers, files.test_hooks].concat().contains(&file_name(path))
    })
}

/// The positions of the tests that are a data file, or whose case is named after it. Where many
/// folders have a file of that name, the cases that say most of its path are meant.
fn named_after(path: &str, stem: &str, ids: &[TestId]) -> Vec<usize> {
    let closeness = |id: TestId| match case_of(id) {
        Some(case) => holds_word(case, stem).then(|| {
            (holds_word(case, file_name(folder_of(path))), case.contains(&format!("{stem}.")))
        }),
        None => {
            let end = path.strip_prefix(id.unit)?;
            (end.is_empty() || end.starts_with('.')).then_some((true, true))
        }
    };
    let named =
        Vec::from_iter(ids.iter().enumerate().filter_map(|(at, id)| Some((at, closeness(*id)?))));
    let closest = named.iter().map(|(_, closeness)| *closeness).max();
    named.into_iter().filter(|(_, own)| Some(*own) == closest).map(|(at, _)| at).collect()
}

/// What neighbours share: their test, or for files that are tests, their folder.
fn family(id: TestId<'_>) -> &str {
    case_of(id).map_or(folder_of(id.unit), |_| id.test())
}

fn case_of(id: TestId<'_>) -> Option<&str> {
    id.case.filter(|case| !case.is_empty())
}

/// Whether `word` stands in `text` with no letter or digit beside it.
fn holds_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::vocabulary::Outcome::Skipped;
    use crate::vocabulary::report_of;

    #[test]
    fn data_leads_to_the_cases_named_after_it_or_else_to_the_modules_that_name_it() {
        let states = states_of(
            &[
                ("pkg/__init__.py", ""),
                ("tests/test_a.py", "'cases'"),
                ("tests/test_b.py", "'loop'"),
            ],
            &[
                ("tests/cases/one.in", ""),
                ("tests/loop/two.txt", ""),
                ("tests/own/three.txt.out", ""),
            ],
        );
        let ids = [
            "tests/test_a.py::t[one-x]",
            "tests/test_a.py::t[zero]",
            "tests/test_c.py::t[stone]",
            "tests/own/three.txt::",
        ];
        let focus = Focus::new(Suite::of(&states), &report_of(&ids.map(|id| (id, Skipped))));
        let mut targets = Vec::new();
        assert_eq!(
            focus.add_to(&mut targets),
            [("tests/test_a.py".into(), ["one-x".into(), "zero".into()].into())].into()
        );
        assert_eq!(targets, ["tests/own/three.txt", "tests/test_a.py", "tests/test_b.py"]);
        let alike = ["t::a[x-one.in]", "t::a[cases-one.in]", "t::a[cases-one_more.in]"];
        assert_eq!(
            named_after("tests/cases/one.in", "one", &alike.map(|id| Suite::of(&states).id(id))),
            [1]
        );
        assert!(focus.add_to(&mut vec!["tests/test_a.py".into()]).is_empty());
    }
}
