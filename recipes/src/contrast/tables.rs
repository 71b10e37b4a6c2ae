//! Tests whose cases are the rows of a table in the source. Where the reference mends a row, a
//! learner may as well delete it, and a case is then missing.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::lists::Contrast;
use crate::base::text::words;
use crate::change::Suite;
use crate::language::syntax::{Node, Source, children};
use crate::languages;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Table {
    cases: Vec<String>,
    /// How many of them may be missing.
    spare: usize,
}

impl Contrast {
    pub(crate) fn tables(&self, suite: Suite) -> Vec<Table> {
        let mut cases = BTreeMap::<_, Vec<_>>::new();
        for id in self.fail_to_pass.iter().chain(&self.pass_to_pass).map(|id| suite.id(id)) {
            id.case.inspect(|_| {
                cases
                    .entry((id.unit, id.test(), id.function()))
                    .or_default()
                    .push(id.text.to_owned())
            });
        }
        let mended = if cases.is_empty() && !has_titles(suite) {
            BTreeMap::new()
        } else {
            mended_tables(suite)
        };
        if mended.is_empty() {
            return Vec::new();
        }
        let (layout, solved) = (&suite.states.layout, suite.states.solved());
        let mut tables = self.titled_tables(&mended, suite);
        let modules = solved.iter().filter(|(path, _)| layout.is_test_module(path));
        for (path, text) in modules.map(|(path, file)| (path, file.text())) {
            if !mended.keys().any(|name| text.contains(name)) {
                continue;
            }
            let source = layout.syntax().parse(&text);
            let names = with_aliases(&mended, &source, suite);
            for part in source.named_parts().iter().filter(|part| part.is_function) {
                // One that takes no argument has its cases from its class.
                let owner = part.owner.filter(|_| part.text.contains(&format!("{}()", part.name)));
                let Some(rows) =
                    words(part.text).chain(owner).filter_map(|word| names.get(word)).max()
                else {
                    continue;
                };
                cases.retain(|(unit, _, name), cases| {
                    let is_its = *name == part.name && *unit == suite.target_of(path);
                    tables.extend(is_its.then(|| Table {
                        spare: (*rows).min(cases.len() - 1),
                        cases: cases.clone(),
                    }));
                    !is_its
                });
            }
        }
        // Deleting a row must never be enough by itself.
        if self.fail_to_pass.iter().all(|id| tables.iter().any(|table| table.cases.contains(id))) {
            tables
                .iter_mut()
                .for_each(|table| table.cases.retain(|id| !self.fail_to_pass.contains(id)));
        }
        tables.retain(|table| table.spare > 0 && !table.cases.is_empty());
        tables
    }

    /// Where tests have titles, each row is a test of its own, and one loop declares them all.
    fn titled_tables(&self, mended: &BTreeMap<String, usize>, suite: Suite) -> Vec<Table> {
        let find = (languages::of(suite.states.layout.language()).checks.finder)(suite.states);
        let (solved, mut loops) =
            (suite.states.solved(), BTreeMap::<_, (usize, Vec<String>)>::new());
        let mut names_one = BTreeMap::new();
        for id in self.fail_to_pass.iter().chain(&self.pass_to_pass).filter(|_| has_titles(suite)) {
            let unit = suite.id(id).unit;
            let is_worth_reading = names_one.entry(unit).or_insert_with(|| {
                words(&solved.text(unit).unwrap_or_default()).any(|word| mended.contains_key(word))
            });
            let Some(test) = is_worth_reading.then(|| find(suite.id(id))).flatten() else {
                continue;
            };
            let header = test.text[test.whole.clone()].lines().next().unwrap_or("");
            if let Some(rows) = words(header).filter_map(|word| mended.get(word)).max() {
                loops
                    .entry((unit, test.whole.start))
                    .or_insert((*rows, Vec::new()))
                    .1
                    .push(id.clone());
            }
        }
        loops
            .into_values()
            .map(|(rows, cases)| Table { spare: rows.min(cases.len() - 1), cases })
            .collect()
    }
}

fn has_titles(suite: Suite) -> bool {
    languages::of(suite.states.layout.language()).checks.anatomy.titled.is_some()
}

fn outermost<'s>(source: &'s Source) -> Vec<Node<'s>> {
    children(source.root())
}

/// The names of the data that the fix alters, each with the number of its lines that go.
fn mended_tables(suite: Suite) -> BTreeMap<String, usize> {
    let (layout, mut mended) = (&suite.states.layout, BTreeMap::new());
    for change in suite.states.source_changes().iter().filter(|change| layout.is_code(&change.path))
    {
        let (old_text, new_text) = (change.old_text(), change.new_text());
        let (old, new) = (layout.syntax().parse(&old_text), layout.syntax().parse(&new_text));
        let kept = BTreeSet::from_iter(new_text.lines());
        for text in old.changed(&new, outermost).into_iter().map(|unit| old.text(unit)) {
            let parts = layout.syntax().parse(text).named_parts();
            let functions = Vec::from_iter(parts.iter().filter(|part| part.is_function));
            // A class may hold a table beside its methods.
            let is_a_row = |line: &&str| {
                functions.is_empty()
                    || (line.trim_end().ends_with(',')
                        && functions.iter().all(|own| !own.text.contains(line.trim())))
            };
            let gone = text.lines().filter(|line| !kept.contains(line)).filter(is_a_row).count();
            if gone > 0 {
                mended.extend(
                    suite.fairness().defined_names(text).into_iter().map(|name| (name, gone)),
                );
            }
        }
    }
    mended
}

/// Adds the names that a test module makes from those, such as a fixture or a sorted copy.
fn with_aliases(
    mended: &BTreeMap<String, usize>,
    source: &Source,
    suite: Suite,
) -> BTreeMap<String, usize> {
    let mut names = mended.clone();
    for unit in outermost(source).into_iter().filter(|unit| !unit.kind().contains("import")) {
        if let Some(rows) = words(source.text(unit)).filter_map(|word| mended.get(word)).max() {
            let defined = suite.fairness().defined_names(source.text(unit));
            names.extend(defined.into_iter().take(1).map(|name| (name, *rows)));
        }
    }
    for method in source.named_parts().iter().filter(|own| own.is_function && own.owner.is_some()) {
        names.extend(
            words(method.text)
                .filter_map(|word| mended.get(word))
                .max()
                .map(|rows| (method.name.into(), *rows)),
        );
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn only_a_table_that_the_fix_mends_has_cases_to_spare() {
        let old = "ROWS = [\n 1,\n -2,\n 3,\n]\nOTHER = [1, 2]\ndef f(): return 1\n";
        let tests = "SORTED = sorted(ROWS)\n@each(SORTED)\ndef test_rows(r): f()\n@each(OTHER)\ndef test_other(r): f()\n";
        let states = states_of(
            &[("pkg/__init__.py", old), ("tests/test_a.py", tests)],
            &[("pkg/__init__.py", &old.replace('-', "").replace("return 1", "return 2"))],
        );
        let ids =
            |name| Vec::from_iter((0..3).map(|row| format!("tests/test_a.py::test_{name}[{row}]")));
        let contrast = Contrast {
            fail_to_pass: vec!["t::new".into()],
            pass_to_pass: [ids("rows"), ids("other")].concat(),
            ..Contrast::default()
        };
        assert_eq!(contrast.tables(Suite::of(&states)), [Table { cases: ids("rows"), spare: 1 }]);
    }
}
