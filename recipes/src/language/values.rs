//! Expected values as tests write them, and other values that look as likely.

use std::ops::Range;

use regex::Regex;

use super::checks::Edit;
use super::syntax::{Source, walk};
use crate::base::digest::Digest;
use crate::pattern;

/// How a language writes values.
pub(crate) struct Values {
    /// Any of these can stand in another's place.
    pub constants: &'static [&'static str],
    /// The functions that only wrap or arrange a value.
    pub wrappers: &'static [&'static str],
    /// Finds a member of an enumeration. Its groups are the enumeration's part, and the member's.
    pub member: Option<fn() -> &'static Regex>,
}

/// How surely an expression is a value that the test spells out, the surest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spelt {
    No,
    WithConstructors,
    Plainly,
}

/// The range of a literal, and an edit within it.
type Altered = (Range<usize>, Edit);

struct Token<'a> {
    range: Range<usize>,
    text: &'a str,
    is_string: bool,
}

impl Values {
    pub fn spelt(&self, source: &Source, range: &Range<usize>) -> Spelt {
        let tokens = tokens(source, range);
        let word =
            |at: usize| tokens.get(at).filter(|own| !own.is_string).map_or("", |own| own.text);
        let is_name = |text: &str| text.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let is_type = |text: &str| text.starts_with(char::is_uppercase);
        let mut spelt = Spelt::Plainly;
        for at in (0..tokens.len()).filter(|at| !self.wrappers.contains(&word(*at))) {
            let (before, own) = (word(at.wrapping_sub(1)), word(at));
            let next = word(at + 1 + usize::from(word(at + 1) == "!"));
            let is_of_a_type = before == "::" && is_type(word(at.wrapping_sub(2)));
            match next {
                "(" | "{" if is_type(own) || is_of_a_type => spelt = Spelt::WithConstructors,
                "(" if is_name(own) => return Spelt::No,
                "[" if (is_name(own) || own == ")") && word(at + 2) != "]" => return Spelt::No,
                _ if before == "." && word(at.wrapping_sub(2)) == ")" => return Spelt::No,
                _ => {}
            }
        }
        if self.others(source, range).is_empty() { Spelt::No } else { spelt }
    }

    /// The ways to change one literal in `range`, in an order that only the text decides.
    pub fn others(&self, source: &Source, range: &Range<usize>) -> Vec<Altered> {
        let mut found = self.other_members(source, range);
        for Token { range, text, is_string } in tokens(source, range) {
            let edits = match text {
                _ if is_string => other_texts(text, source),
                _ if text.starts_with(|c: char| c.is_ascii_digit()) => other_numbers(text, 0),
                _ if self.constants.contains(&text) => {
                    let others = self.constants.iter().filter(|other| **other != text);
                    others.map(|other| Edit(0, text.len(), other.to_string())).collect()
                }
                _ => Vec::new(),
            };
            let placed =
                |Edit(start, end, text)| Edit(range.start + start, range.start + end, text);
            found.extend(edits.into_iter().map(|edit| (range.clone(), placed(edit))));
        }
        if pattern!(r#"^[bu]?(""|'')$"#).is_match(source.slice(range)) {
            found
                .extend(["0", " ", "-"].map(|text| (range.clone(), Edit::at(range.end - 1, text))));
        }
        found.sort_by_cached_key(|(_, Edit(start, _, text))| Digest::of(format!("{start} {text}")));
        found
    }

    /// Up to three of the [`Self::others`], all at one place. Where one program holds every form, the
    /// real one would otherwise be that which the rest agree on.
    pub fn rivals(&self, source: &Source, range: &Range<usize>) -> Vec<Altered> {
        let others = self.others(source, range);
        let at = |place: usize| others.iter().filter(move |(_, edit)| edit.0 == place);
        let places = others.iter().map(|(_, edit)| edit.0);
        let place = places.min_by_key(|place| at(*place).count() < 2);
        place.into_iter().flat_map(at).take(3).cloned().collect()
    }

    fn other_members(&self, source: &Source, range: &Range<usize>) -> Vec<Altered> {
        let Some(member) = self.member.map(|pattern| pattern()) else { return Vec::new() };
        let mut found = Vec::new();
        let strings = Vec::from_iter(tokens(source, range).into_iter().filter(|own| own.is_string));
        for own in member.captures_iter(source.slice(range)) {
            let name = own.get(2).expect("it has two groups").range();
            let name = range.start + name.start..range.start + name.end;
            let kin = member.captures_iter(source.whole());
            let kin = kin.filter(|other| other[1] == own[1] && other[2] != own[2]);
            let kin = std::collections::BTreeSet::from_iter(kin.map(|other| other[2].to_owned()));
            if !strings.iter().any(|string| string.range.contains(&name.start)) {
                found
                    .extend(kin.into_iter().map(|to| (name.clone(), Edit::over(name.clone(), to))));
            }
        }
        found
    }
}

/// For a text that must occur in a result. Another real word might occur there too, so this misspells it.
pub(crate) fn misspellings(source: &Source, range: &Range<usize>) -> Vec<Altered> {
    let mut found = Vec::new();
    for token in tokens(source, range).into_iter().filter(|token| token.is_string) {
        for word in parts(token.text).filter(|word| word.len() >= 4) {
            let (text, middle) = (word.as_str(), word.len() / 2);
            let place = token.range.start + word.start() + middle;
            found.push((token.range.clone(), Edit::at(place, &text[middle..=middle])));
        }
    }
    found
}

fn tokens<'a>(source: &Source<'a>, range: &Range<usize>) -> Vec<Token<'a>> {
    let mut found = Vec::new();
    walk(source.root(), |node, _| {
        let is_string = source.is_string_text(node);
        let is_inside = range.start <= node.start_byte() && node.end_byte() <= range.end;
        if is_inside && (is_string || node.child_count() == 0) && !node.kind().ends_with("comment")
        {
            found.push(Token { range: node.byte_range(), text: source.text(node), is_string });
        }
        !is_string && node.start_byte() < range.end && range.start < node.end_byte()
    });
    found
}

/// The words, numbers and spaces of a string's text, without its escapes and placeholders.
pub(crate) fn parts(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    let part = pattern!(
        r"(?s)\\(?:[Nu]\{[^}]*\}|[xuU][0-9a-fA-F]+|[0-7]+|.)|%\S|\{\w*[:!]?\S*\}|([A-Za-z]+|[0-9]+| +)"
    );
    part.captures_iter(text).filter_map(|found| found.get(1))
}

fn other_texts(text: &str, source: &Source) -> Vec<Edit> {
    let mut edits = Vec::new();
    for part in parts(text).take(40) {
        let (own, range) = (part.as_str(), part.range());
        if own.starts_with(' ') {
            edits.push(if own.len() > 1 {
                Edit(range.start, range.start + 1, "".into())
            } else {
                Edit::at(range.start, " ")
            });
        } else if own.starts_with(|c: char| c.is_ascii_digit()) {
            edits.extend(other_numbers(own, range.start));
        } else {
            edits.extend(words_like(own, source).map(|word| Edit::over(range.clone(), word)));
        }
    }
    // A doubled space is seldom meant, so it is the last resort.
    let is_doubling = |edit: &Edit| edit.2 == " ";
    if !edits.iter().all(is_doubling) {
        edits.retain(|edit| !is_doubling(edit));
    }
    if edits.is_empty() {
        edits.extend(["0", "a", "."].map(|end| Edit::at(text.len(), end)));
    }
    edits
}

/// Two words from the file's strings that are of the same shape, or else the word in another case.
fn words_like(word: &str, source: &Source) -> impl Iterator<Item = String> {
    let shape = |word: &str| {
        let is_upper = |letter: Option<char>| letter.is_some_and(char::is_uppercase);
        (word.len() == 1, is_upper(word.chars().next()), is_upper(word.chars().last()))
    };
    let mut others = Vec::from_iter(
        source
            .string_words(|text| parts(text).map(|part| part.as_str()).collect())
            .iter()
            .copied()
            .filter(|other| {
                other.starts_with(char::is_alphabetic)
                    && shape(other) == shape(word)
                    && !other.eq_ignore_ascii_case(word)
            }),
    );
    others.sort_by_key(|other| other.len().abs_diff(word.len()));
    let others = Vec::from_iter(others.into_iter().take(2).map(String::from));
    let fallback = others.is_empty().then(|| format!("{word}{}", &word[word.len() - 1..]));
    others.into_iter().chain(fallback)
}

/// Changes one digit, so that a round number stays round. A fraction changes by more than any tolerance.
fn other_numbers(text: &str, offset: usize) -> Vec<Edit> {
    let Some(digits) = pattern!(r"^0[xX][0-9a-fA-F_]+|^0[bo]|^[0-9][0-9_]*(\.[0-9]+)?").find(text)
    else {
        return Vec::new();
    };
    let digits = digits.as_str();
    let mut places = digits.match_indices(|c: char| ('1'..='9').contains(&c)).map(|(at, _)| at);
    let place = if digits.contains('.') { places.next() } else { places.next_back() };
    let place = place.unwrap_or(digits.len() - 1);
    let Some(digit) = digits[place..=place].parse::<i32>().ok() else { return Vec::new() };
    let least = i32::from(place == 0 && digits.len() > 1);
    // A larger number might not fit its type.
    let most = if digits.len() > 2 && digit > least { digit } else { 9 };
    let others = [-1, 1, -2, 2, 3].map(|step| digit + step).into_iter();
    let others = others.filter(|other| (least..=most).contains(other)).take(3);
    others.map(|other| Edit(offset + place, offset + place + 1, other.to_string())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_number_is_as_round_and_fits_where_the_real_one_does() {
        let others = |text: &str| {
            let edits = other_numbers(text, 0).into_iter();
            Vec::from_iter(
                edits.map(|Edit(start, end, new)| [&text[..start], &new, &text[end..]].concat()),
            )
            .join(" ")
        };
        assert_eq!(others("5400"), "5300 5200");
        assert_eq!(others("255u8"), "254u8 253u8");
        assert_eq!(others("0"), "1 2 3");
        assert_eq!(others("0.125"), "0.025");
        assert_eq!(others("10"), "20 30 40");
        assert_eq!(others("0b11"), "");
    }

    #[test]
    fn escapes_and_placeholders_are_never_touched() {
        let found = Vec::from_iter(parts(r"a\nb\x41 %d{x}\N{DASH}7").map(|part| part.as_str()));
        assert_eq!(found[..3], ["a", "b", " "]);
        assert!(!found.iter().any(|part| ["n", "d", "x", "DASH"].contains(part)));
    }
}
