//! The parts of a test that each check one thing: a row of a table, or a check with what it needs.

use std::collections::BTreeSet;
use std::ops::Range;

use super::outline::{Literal, Outline, Role};
use crate::base::text::words;
use crate::language::checks::{Edit, Kind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The statements that it keeps.
    pub steps: BTreeSet<usize>,
    /// The table, and the one row of it that it keeps.
    pub row: Option<(usize, usize)>,
}

impl Outline {
    pub fn all_of_it(&self) -> Part {
        Part { steps: (0..self.steps.len()).collect(), row: None }
    }

    /// Each in two sizes: with the statements that it seems to need, and with all that come before it.
    pub fn parts(&self) -> Vec<[Part; 2]> {
        let rows = |step: Option<usize>| {
            let tables =
                self.tables.iter().enumerate().filter(move |(_, table)| table.step == step);
            Vec::from_iter(
                tables
                    .flat_map(|(at, table)| (0..table.rows.len()).map(move |row| Some((at, row)))),
            )
        };
        if self.steps.is_empty() || !rows(None).is_empty() {
            let rows = Some(rows(None)).filter(|rows| !rows.is_empty()).unwrap_or(vec![None]);
            return rows
                .into_iter()
                .map(|row| [(); 2].map(|()| Part { row, ..self.all_of_it() }))
                .collect();
        }
        let mut parts = Vec::new();
        for at in (0..self.steps.len()).filter(|at| self.steps[*at].is_check) {
            let rows = Some(rows(Some(at))).filter(|rows| !rows.is_empty()).unwrap_or(vec![None]);
            let sizes = [self.needed_by(at), (0..=at).collect()];
            parts
                .extend(rows.into_iter().map(|row| sizes.clone().map(|steps| Part { steps, row })));
        }
        parts
    }

    fn needed_by(&self, last: usize) -> BTreeSet<usize> {
        let locals =
            BTreeSet::from_iter(self.steps.iter().flat_map(|step| &step.binds).map(|name| &**name));
        let (mut kept, mut needed) = (BTreeSet::new(), BTreeSet::<&str>::new());
        for (at, step) in self.steps[..=last].iter().enumerate().rev() {
            let used =
                Vec::from_iter(words(self.text(&step.range)).filter(|word| locals.contains(word)));
            let touches = used.iter().any(|word| needed.contains(word));
            let sets_up = !step.is_check && step.binds.is_empty() && (touches || used.is_empty());
            let is_kept =
                at == last || sets_up || step.binds.iter().any(|name| needed.contains(&**name));
            if is_kept {
                kept.insert(at);
                needed.extend(&used);
                // What it sets without reading is needed of no earlier statement.
                needed.retain(|name| {
                    !step.binds.iter().any(|own| own == name)
                        || (!step.is_check && used.iter().filter(|word| *word == name).count() > 1)
                });
            }
        }
        kept
    }

    /// Whether the pull request wrote any of it.
    pub fn is_new_part(&self, part: &Part) -> bool {
        let holds_table = |range: &Range<usize>| {
            part.row.is_some_and(|(table, _)| range.contains(&self.tables[table].inside.start))
        };
        let mut steps = part.steps.iter().map(|at| &self.steps[*at]);
        self.is_new
            || part.row.is_some_and(|(table, row)| self.tables[table].rows[row].is_new)
            || steps.any(|step| step.is_new && !holds_table(&step.range))
            || self
                .definitions
                .iter()
                .any(|own| own.is_new && !holds_table(&own.range) && self.uses(part, &own.names))
    }

    pub fn uses(&self, part: &Part, names: &[String]) -> bool {
        let header =
            self.whole.start..self.steps.first().map_or(self.whole.end, |step| step.range.start);
        let ranges = part.steps.iter().map(|at| &self.steps[*at].range).chain([&header]);
        ranges
            .flat_map(|range| words(self.text(range)))
            .any(|word| names.iter().any(|name| name == word))
    }

    pub fn keeps(&self, part: &Part, place: usize) -> bool {
        let is_in_other_step = self
            .steps
            .iter()
            .enumerate()
            .any(|(at, step)| step.range.contains(&place) && !part.steps.contains(&at));
        let is_in_other_row = part.row.is_some_and(|(table, row)| {
            self.tables[table].inside.contains(&place)
                && !self.tables[table].rows[row].range.contains(&place)
        });
        let is_in_unused_value = self
            .definitions
            .iter()
            .any(|own| own.range.contains(&place) && !self.uses(part, &own.names));
        !is_in_other_step && !is_in_other_row && !is_in_unused_value
    }

    pub fn literals_of<'a>(
        &'a self,
        part: &'a Part,
        role: Role,
    ) -> impl Iterator<Item = &'a Literal> {
        self.literals
            .iter()
            .filter(move |own| own.role == role && self.keeps(part, own.range.start))
    }

    /// Ways to make its last checks fail on the reference, whose messages then show what they compare.
    pub fn probes(&self, part: &Part) -> Vec<Vec<Edit>> {
        let within = match (part.row, part.steps.last()) {
            (None, Some(last)) => &self.steps[*last].range,
            _ => &self.whole,
        };
        let is_inside =
            |Edit(start, ..): &Edit| self.whole.contains(start) && self.keeps(part, *start);
        let mut usable = Vec::from_iter(self.test.alterations.iter().filter(|own| {
            let is_of_a_text = own.kind == Kind::Value && own.word.is_none();
            (own.kind == Kind::Reversed || is_of_a_text)
                && within.contains(&own.check.start)
                && own.edits.iter().all(is_inside)
        }));
        usable.sort_by_key(|own| (std::cmp::Reverse(own.check.start), own.kind != Kind::Reversed));
        usable.dedup_by_key(|own| own.check.start);
        usable.into_iter().take(2).map(|own| own.edits.clone()).collect()
    }
}
