//! Decoys for the languages whose checks are calls, each with an expected value among its arguments.

use std::ops::Range;

use super::checks::{Alteration, Edit, Kind};
use super::syntax::{Node, Source, all_of};
use super::values::{Spelt, Values};

/// One check that runs whatever the code under test does.
pub(crate) struct Assertion<'t> {
    pub statement: Range<usize>,
    /// What may be its expected value, the likeliest first.
    pub sides: Vec<Node<'t>>,
    /// The edits that make it claim the opposite.
    pub reversed: Option<Vec<Edit>>,
}

impl Assertion<'_> {
    pub fn alterations(&self, source: &Source, function: Node, values: &Values) -> Vec<Alteration> {
        let sides =
            self.sides.iter().rev().map(|side| value_of(source, function, *side).byte_range());
        let surest = sides.max_by_key(|value| values.spelt(source, value));
        let mut found = Vec::new();
        if let Some(value) = surest.filter(|value| values.spelt(source, value) != Spelt::No) {
            let others = values.others(source, &value).into_iter().take(3);
            found.extend(others.map(|other| Alteration::of_value(&self.statement, &value, other)));
        }
        let reversed = self.reversed.clone();
        found.extend(
            reversed
                .map(|edits| Alteration::of_check(Kind::Reversed, self.statement.clone(), edits)),
        );
        found
    }
}

/// Follows a variable that is set once, and used nowhere else. Any other may be an input too.
fn value_of<'t>(source: &Source, function: Node<'t>, side: Node<'t>) -> Node<'t> {
    let words = all_of(function, &["identifier"]).into_iter();
    let uses = Vec::from_iter(words.filter(|word| source.text(*word) == source.text(side)));
    let [set, _] = uses[..] else { return side };
    let holders = [Some(set), set.parent(), set.parent().and_then(|own| own.parent())];
    let sign = holders.into_iter().flatten().find_map(|own| own.next_sibling());
    sign.filter(|own| own.kind() == "=").and_then(|own| own.next_named_sibling()).unwrap_or(side)
}

/// The edits that put `not` before a condition.
pub(crate) fn negating(condition: Range<usize>) -> Vec<Edit> {
    vec![Edit::at(condition.start, "!("), Edit::at(condition.end, ")")]
}
