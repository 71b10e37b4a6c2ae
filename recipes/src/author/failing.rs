//! The fail-to-pass tests as a reader would look at them: one function at a time, with its code.

use std::collections::BTreeMap;

use crate::change::Suite;
use crate::contrast::Contrast;
use crate::language::states::Divided;

pub(crate) struct FailingTest {
    /// One for each of its cases that fails.
    pub ids: Vec<String>,
    /// Empty if no function of its name was found, as for a test that is a data file.
    pub code: String,
    /// Whether the pull request wrote any of that.
    pub is_changed: bool,
}

impl FailingTest {
    pub fn all(suite: Suite, changes: &Divided, contrast: &Contrast) -> Vec<Self> {
        let states = suite.states;
        let mut by_test = BTreeMap::<&str, Vec<String>>::new();
        contrast
            .fail_to_pass
            .iter()
            .for_each(|id| by_test.entry(suite.id(id).test()).or_default().push(id.clone()));
        let (solved, is_in_unit) = (states.solved(), suite.runner.has_a_file_for_a_unit);
        let mut functions = BTreeMap::<&str, Vec<(Option<String>, String, String)>>::new();
        let written = Vec::from_iter(changes.tests.iter().flat_map(|change| change.added_lines()));
        let checks = crate::languages::of(states.layout.language()).checks;
        let find = checks.anatomy.titled.map(|_| (checks.finder)(states));
        let titled = |test: &str| {
            let own =
                find.as_ref()?(suite.id(test)).filter(|own| own.whole.len() < own.text.len())?;
            Some(own.text[own.whole].to_owned())
        };
        let mut all = Vec::new();
        for (test, ids) in by_test {
            let (unit, function) = (suite.id(test).unit, suite.id(test).function());
            let known = functions.entry(unit).or_insert_with(|| {
                // Where a unit has several files, the changed ones are the likely ones.
                let near = changes.tests.iter().filter(|change| {
                    !(is_in_unit && states.layout.is_code(unit))
                        && states.layout.is_code(&change.path)
                });
                let own = solved.text(unit).filter(|_| states.layout.is_code(unit));
                let texts = own.into_iter().chain(near.map(|change| change.new_text()));
                Vec::from_iter(texts.flat_map(|text| {
                    let parts = states.layout.syntax().parse(&text).named_parts().into_iter();
                    Vec::from_iter(parts.map(|part| {
                        (part.owner.map(String::from), part.name.into(), part.text.into())
                    }))
                }))
            });
            let named = || known.iter().filter(|(_, name, _)| name == function);
            let is_in_its_class = |(owner, ..): &&(Option<String>, _, _)| {
                owner
                    .as_ref()
                    .is_some_and(|owner| test.ends_with(&format!("::{owner}::{function}")))
            };
            let code =
                named().find(is_in_its_class).or(named().next()).map(|(.., code)| code.clone());
            let code = titled(test).or(code).unwrap_or_default();
            let is_changed =
                code.lines().any(|line| written.iter().any(|own| own.trim() == line.trim()));
            all.push(Self { ids, code, is_changed });
        }
        all
    }
}
