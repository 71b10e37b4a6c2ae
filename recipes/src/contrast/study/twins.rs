//! Twins: the examples of a test with another word or number in their input. An instruction that shows
//! the twins leaves the real checks unseen.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::cutting::edited;
use super::lab::Specimen;
use super::likeness::Special;
use super::outline::{Outline, Role};
use super::{Example, Old};
use crate::base::text::words;
use crate::language::checks::Edit;
use crate::language::values::parts;
use crate::pattern;

const MAX_WORDS: usize = 6;
const MAX_WORDS_AT_ONCE: usize = 4;
const MAX_TOUCHED: usize = 10;
const MAX_NUMBERS: usize = 3;
const PLACEHOLDERS: &str = "foo bar baz qux spam eggs abc xyz hello world example test value name";
/// Several of each length, since a test may depend on that.
const OTHER_WORDS: &str = "k m p w ko mu pa zo oak elm fig yew kelp dock pier reed cedar maple hazel birch walnut poplar quince willow \
    juniper hemlock rhubarb hawthorn magnolia sycamore buckthorn persimmon hackberry blackthorn \
    elderberry whortleberry huckleberry boysenberry";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Twin {
    pub is_of_a_word: bool,
    /// One for each example of the test, in order. An example that it does not touch has no edits.
    pub specimens: Vec<Specimen>,
    /// The last of them that it touches and that the old source fails.
    telling: usize,
}

impl Twin {
    pub fn touched(&self) -> impl Iterator<Item = &Specimen> {
        self.specimens.iter().filter(|own| !own.swap.is_empty())
    }

    /// With each altered string left empty. If that makes no difference, those strings are only names.
    pub fn control(&self, test: &Outline) -> Option<Specimen> {
        let first = Some(&self.specimens[self.telling]).filter(|_| self.is_of_a_word)?;
        let altered = test
            .literals_of(&first.part, Role::Input)
            .filter(|own| first.swap.iter().any(|edit| own.range.contains(&edit.0)));
        Some(Specimen {
            swap: altered.map(|own| Edit::over(own.range.clone(), "")).collect(),
            ..first.clone()
        })
    }
}

/// The likeliest first. `originals` are all of one test.
pub fn of(
    test: &Outline,
    originals: &[&Example],
    special: &Special,
    may_change_numbers: bool,
) -> Vec<Twin> {
    let twin = |is_of_a_word, edits: Vec<Edit>| {
        let own = |Example { specimen, .. }: &&Example| Specimen {
            swap: edits.iter().filter(|edit| test.keeps(&specimen.part, edit.0)).cloned().collect(),
            ..specimen.clone()
        };
        let specimens = Vec::from_iter(originals.iter().map(own));
        let telling = (0..specimens.len())
            .rfind(|at| !specimens[*at].swap.is_empty() && originals[*at].old != Old::Passes)?;
        Some(Twin { is_of_a_word, specimens, telling })
            .filter(|twin| twin.touched().count() <= MAX_TOUCHED)
    };
    let (texts, numbers) = free_pieces(test, originals, special);
    let code = test.text(&test.whole).to_lowercase();
    let mut others = Vec::from_iter(
        OTHER_WORDS.split(' ').filter(|other| !words(&code).any(|own| own == *other)),
    );
    let renamings = texts.into_iter().filter_map(|(word, place)| {
        let other = others.iter().position(|other| other.len() == word.len())?;
        Some((place, renaming(test, word, others.remove(other))))
    });
    let renamings = Vec::from_iter(renamings.take(MAX_WORDS));
    // A submission may know an example by any one of its strings, so the best twin alters several.
    let mut places = BTreeSet::new();
    let apart = Vec::from_iter(
        renamings.iter().filter(|(place, _)| places.insert(*place)).take(MAX_WORDS_AT_ONCE),
    );
    let together =
        (apart.len() > 1).then(|| apart.iter().flat_map(|(_, edits)| edits.clone()).collect());
    let by_word = together
        .into_iter()
        .chain(renamings.iter().map(|(_, edits)| edits.clone()))
        .filter_map(|edits| twin(true, edits));
    let numbers = numbers.into_iter().filter(|_| may_change_numbers).take(MAX_NUMBERS);
    by_word.chain(numbers.filter_map(|number| twin(false, renumbering(test, number)))).collect()
}

/// The words of the failing inputs that may mean nothing to the code, each with the place of its
/// string, and such numbers.
fn free_pieces<'a>(
    test: &'a Outline,
    originals: &[&Example],
    special: &Special,
) -> (Vec<(&'a str, usize)>, Vec<&'a str>) {
    let failing = Vec::from_iter(
        originals.iter().filter(|own| own.old != Old::Passes).map(|own| &own.specimen.part),
    );
    let pieces = |role| {
        let literals = failing.iter().flat_map(|part| test.literals_of(part, role));
        Vec::from_iter(literals.flat_map(|own| {
            let text = test.text(&own.range);
            let pieces = if own.is_string {
                parts(text).map(|part| part.as_str()).collect()
            } else {
                vec![text]
            };
            pieces.into_iter().map(|piece| (piece, own.range.start))
        }))
    };
    let (mut inputs, expected, mut seen) =
        (pieces(Role::Input), pieces(Role::Expected), BTreeSet::new());
    inputs.retain(|(piece, _)| !special.has(piece) && seen.insert(piece.to_lowercase()));
    let value = |piece: &str| {
        piece.parse::<f64>().ok().filter(|_| piece.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut numbers = Vec::from_iter(
        inputs.iter().map(|(piece, _)| *piece).filter(|piece| value(piece) > Some(0.0)),
    );
    numbers.sort_by_key(|number| Reverse(value(number).unwrap_or(0.0) as u64));

    let is_placeholder = |word: &str| PLACEHOLDERS.split(' ').any(|own| own == word);
    // Capitals are mostly keywords, and a string that is a name in the code may stand for it.
    let blanks = Vec::from_iter(test.literals.iter().map(|own| Edit::over(own.range.clone(), "")));
    let code = edited(&test.test.text, &test.whole, &blanks);
    inputs.retain(|(word, _)| {
        word.starts_with(char::is_alphabetic)
            && word.contains(char::is_lowercase)
            && (!special.is_keyword(word) || is_placeholder(word))
            && !(word.len() < 3 && words(&code).any(|name| name == *word))
    });
    inputs.sort_by_key(|(word, _)| {
        let is_echoed = expected.iter().any(|(own, _)| own.eq_ignore_ascii_case(word));
        (!is_placeholder(word), word.len() < 3, !is_echoed)
    });
    (inputs, numbers)
}

/// A longer word is also replaced within others, as a result may join it to something.
fn renaming(test: &Outline, word: &str, other: &str) -> Vec<Edit> {
    let (word, mut edits) = (word.to_lowercase(), Vec::new());
    for literal in test.literals.iter().filter(|own| own.is_string && own.role != Role::Label) {
        for part in parts(test.text(&literal.range))
            .filter(|part| part.len() == word.len() || word.len() > 3)
        {
            if let Some(at) = part.as_str().to_lowercase().find(&word) {
                let cased = other.chars().zip(part.as_str()[at..].chars()).map(|(new, old)| {
                    if old.is_uppercase() { new.to_ascii_uppercase() } else { new }
                });
                let start = literal.range.start + part.start() + at;
                edits.push(Edit(start, start + word.len(), cased.collect()));
            }
        }
    }
    edits
}

/// Changes the last digit that is not 0. A long number gets smaller, so that it still fits its type.
fn renumbering(test: &Outline, number: &str) -> Vec<Edit> {
    let place = number.rfind(|c: char| ('1'..='9').contains(&c)).unwrap_or(0);
    let digit = number.as_bytes()[place];
    let is_taken = |other: u8| {
        let other = format!("{}{}{}", &number[..place], char::from(other), &number[place + 1..]);
        test.literals.iter().any(|own| test.text(&own.range) == other)
    };
    let (larger, smaller) = (digit + 1..=b'9', (b'1'..digit).rev());
    let others: Vec<u8> = if number.len() > 2 {
        smaller.chain(larger).collect()
    } else {
        larger.chain(smaller).collect()
    };
    let other = others.iter().copied().find(|other| !is_taken(*other)).unwrap_or(others[0]);
    let literals =
        test.literals.iter().filter(|own| [Role::Input, Role::Expected].contains(&own.role));
    let places = literals.flat_map(|own| match (own.is_string, test.text(&own.range)) {
        (true, text) => Vec::from_iter(
            parts(text)
                .filter(|part| part.as_str() == number)
                .map(|part| own.range.start + part.start()),
        ),
        (false, text) => Vec::from_iter((text == number).then_some(own.range.start)),
    });
    places.map(|start| Edit(start + place, start + place + 1, char::from(other).into())).collect()
}

/// A twin that the reference fails, now expecting one of the values that the failure shows.
pub fn mended(test: &Outline, failed: &Specimen, gist: &str) -> Vec<Specimen> {
    let [expected] = Vec::from_iter(test.literals_of(&failed.part, Role::Expected))[..] else {
        return Vec::new();
    };
    let values = match expected.is_string {
        true => pattern!(r#"'([^'"\\]*)'|"([^'"\\]*)""#),
        false => pattern!(r"\b(\d+(?:\.\d+)?)\b"),
    };
    let values = values.captures_iter(gist).filter_map(|found| found.get(1).or(found.get(2)));
    let expecting = |value: regex::Match| {
        let mut mended = failed.clone();
        mended.swap.retain(|edit| !expected.range.contains(&edit.0));
        mended.swap.push(Edit::over(expected.range.clone(), value.as_str()));
        mended
    };
    // Where a number must be whole, a fraction would not compile.
    let is_of_its_type = |value: &regex::Match| {
        expected.is_string
            || value.as_str().contains('.') == test.text(&expected.range).contains('.')
    };
    values.filter(is_of_its_type).take(3).map(expecting).collect()
}
