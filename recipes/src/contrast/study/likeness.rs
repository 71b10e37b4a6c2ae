//! Which examples differ only in values that do not matter, so that one can speak for another.

use std::collections::{BTreeMap, BTreeSet};

use super::cutting::edited;
use super::lab::Specimen;
use super::outline::{Literal, Outline, Role};
use super::parts::Part;
use super::{Example, Old};
use crate::base::text::{squeezed, words};
use crate::language::checks::Edit;
use crate::language::layout;
use crate::language::states::{Divided, States};
use crate::pattern;

const MAX_SHOWN_ALIKE: usize = 3;
const MIN_TOKEN_BYTES: usize = 24;

/// What the fix treats specially. An input that has any of it cannot be guessed from another.
#[derive(Default)]
pub struct Special {
    /// In lower case.
    words: BTreeSet<String>,
    bounds: Vec<f64>,
    /// The strings of one word in capitals, anywhere in the source.
    keywords: BTreeSet<String>,
}

impl Special {
    pub fn of(states: &States, changes: &Divided) -> Self {
        let (mut special, syntax) = (Self::default(), states.layout.syntax());
        for change in changes.source.iter().filter(|change| states.layout.is_code(&change.path)) {
            let (old, new) = (change.old_text(), change.new_text());
            let known =
                BTreeSet::from_iter(syntax.parse(&old).strings().into_iter().map(|(_, text)| text));
            let strings =
                syntax.parse(&new).strings().into_iter().filter(|(_, text)| !known.contains(text));
            special.words.extend(strings.flat_map(|(_, text)| pieces(text)).map(str::to_lowercase));
            for line in change.added_lines() {
                let bounds =
                    pattern!(r"(?:[<>]=?|[=!]=) -?([\d.]+)|([\d.]+) [<>]").captures_iter(&line);
                special.bounds.extend(bounds.filter_map(|found| {
                    found.get(1).or(found.get(2))?.as_str().parse::<f64>().ok()
                }));
            }
        }
        let layout = &states.layout;
        for (_, file) in states
            .start
            .iter()
            .filter(|(path, _)| layout.is_code(path) && layout.role(path) == layout::Role::Source)
        {
            let text = file.text();
            special.keywords.extend(
                pattern!(r#"["']([A-Z]{4,})["']"#)
                    .captures_iter(&text)
                    .map(|found| found[1].to_owned()),
            );
        }
        special
    }

    /// Without it an input may still run, and yet make no sense to a reader.
    pub fn is_keyword(&self, word: &str) -> bool {
        self.keywords.contains(&word.to_uppercase())
    }

    pub fn has(&self, piece: &str) -> bool {
        let is_near = |number: f64| self.bounds.iter().any(|bound| (bound - number).abs() <= 1.0);
        self.words.contains(&piece.to_lowercase()) || piece.parse().is_ok_and(is_near)
    }
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[A-Za-z]+|[0-9]+").find_iter(text).map(|found| found.as_str())
}

/// A text with its words and numbers made alike. Case, zero, signs and spacing still show.
pub fn skeleton(text: &str) -> String {
    let alike = |found: &regex::Captures| match found[0].as_bytes() {
        // A hash or an address is like any other of its length.
        token if token.len() >= MIN_TOKEN_BYTES => format!("<{}>", token.len()),
        [b'\\', ..] | b"0" => found[0].to_owned(),
        [b'0'..=b'9', ..] => "1".into(),
        [b'A'..=b'Z'] => "A".into(),
        [b'A'..=b'Z', ..] => "AA".into(),
        _ => "a".into(),
    };
    pattern!(format!(r"\\.|[[:alnum:]]{{{MIN_TOKEN_BYTES},}}|[a-z]+|[A-Z]+|[0-9]+"))
        .replace_all(text, alike)
        .into()
}

/// The type of an error, or the like.
pub fn kind_of(gist: &str) -> String {
    String::from_iter(words(gist).next().filter(|word| word.starts_with(char::is_alphabetic)))
}

/// The example's code, with what `shown` leaves of each input and expected value.
fn form(test: &Outline, part: &Part, shown: impl Fn(&Literal) -> String) -> String {
    let mut edits = test.cut_to(&[(part, "")]);
    edits.push(Edit::over(test.name.clone(), ""));
    edits.extend(test.literals.iter().filter(|own| own.role != Role::Index).map(|own| {
        let text = if own.role == Role::Label { String::new() } else { shown(own) };
        Edit::over(own.range.clone(), text.replace(char::is_whitespace, "_"))
    }));
    let pieces = test.values.iter().chain([&test.whole]);
    squeezed(&String::from_iter(pieces.map(|piece| edited(&test.test.text, piece, &edits))))
}

/// Of failing examples that are alike, it marks some as not to be shown.
pub fn withhold(tests: &[Outline], examples: &mut [Example], special: &Special) {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (at, example) in examples.iter().enumerate() {
        let test = &tests[example.specimen.test];
        let kind = match &example.old {
            Old::Fails(gist) => kind_of(gist),
            Old::DoesNotRun => String::new(),
            _ => continue,
        };
        groups
            .entry((
                &test.test.path,
                test.owner.as_ref().map(|own| own.start),
                kind,
                form(test, &example.specimen.part, |own| skeleton(test.text(&own.range))),
            ))
            .or_default()
            .push(at);
    }
    for group in groups.into_values() {
        let texts = |at: usize, role| {
            let (test, part) = (&tests[examples[at].specimen.test], &examples[at].specimen.part);
            Vec::from_iter(test.literals_of(part, role).map(|own| test.text(&own.range).to_owned()))
        };
        let all = |at| [texts(at, Role::Input), texts(at, Role::Expected)].concat().join(" ");
        let first = all(group[0]);
        let is_ordinary =
            |piece: &str| !special.has(piece) || pieces(&first).any(|own| own == piece);
        let spare = group[1..].iter().filter(|at| {
            pieces(&all(**at)).all(is_ordinary)
                && group
                    .iter()
                    .filter(|other| texts(**other, Role::Input) == texts(**at, Role::Input))
                    .count()
                    == 1
        });
        let count = (group.len() / 3).max(group.len().saturating_sub(MAX_SHOWN_ALIKE)).max(1);
        for at in Vec::from_iter(spare.rev().take(count).copied()) {
            examples[at].is_shown = false;
        }
    }
}

/// Where the old source does the same whatever is expected, as with a new name, a submission may list
/// the inputs of one answer and give another to all the rest. The unseen checks must not all want that.
pub fn one_default_passes(tests: &[Outline], examples: &[Example]) -> bool {
    let answer = |Example { specimen: Specimen { test, part, swap }, .. }: &Example| {
        let test = &tests[*test];
        form(test, part, |own| match own.role {
            Role::Expected => edited(&test.test.text, &own.range, swap),
            _ => String::new(),
        })
    };
    let failing = examples.iter().filter(|own| ![Old::Passes, Old::NotReached].contains(&own.old));
    let (shown, unseen): (Vec<_>, Vec<_>) =
        failing.map(|own| (answer(own), own)).partition(|(_, own)| own.is_shown);
    unseen.first().is_some_and(|(default, first)| {
        unseen.iter().all(|(answer, _)| answer == default)
            && shown.iter().any(|(answer, _)| answer == default)
            && shown.iter().any(|(answer, own)| answer != default && own.old == first.old)
    })
}
