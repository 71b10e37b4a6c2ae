//! Decoys for the languages whose checks are calls, each with an expected value among its arguments.

use std::ops::Range;

use super::checks::{Alteration, Edit, Kind};
use super::syntax::{Node, Source, all_of, children};
use super::values::{Spelt, Values};
use crate::pattern;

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
            let others = values.rivals(source, &value).into_iter();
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

/// The old way to expect an error is to catch it, and to fail if there was none. Its opposite fails
/// if there was one.
pub(crate) fn expecting_no_error(source: &Source, attempt: Node) -> Option<Alteration> {
    let failing = pattern!(
        r"^(?:[\w.]+\.)?(?:fail|failBecause\w+|FAIL(?:_CHECK)?|ADD_FAILURE|unreachable)\("
    );
    let parts = children(attempt);
    let failure =
        *children(*parts.iter().find(|own| source.text(**own).starts_with('{'))?).last()?;
    let call =
        Some(source.text(failure).trim_end_matches(';')).filter(|own| failing.is_match(own))?;
    let handlers = parts.iter().filter(|own| own.kind().starts_with("catch"));
    let bodies = handlers.filter_map(|own| children(*own).pop());
    let mut edits =
        Vec::from_iter(bodies.map(|own| Edit::at(own.start_byte() + 1, format!(" {call}; "))));
    edits.extend((!edits.is_empty()).then(|| Edit::over(failure.byte_range(), "")));
    (!edits.is_empty()).then(|| Alteration::of_check(Kind::Reversed, failure.byte_range(), edits))
}
