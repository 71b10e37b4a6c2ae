//! The examples as Markdown: a block of code for each file of tests, with all that they need to be read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::cutting::{edited, indent_at, removal};
use super::definitions::{self, Definition};
use super::outline::{Outline, asides};
use super::{Example, Old};
use crate::base::diff::FileChange;
use crate::base::text::{code_block, code_span, squeezed, words};
use crate::base::tree::file_name;
use crate::language::anatomy::{Anatomy, Defined};
use crate::language::states::{Divided, States};

/// A helper that the learner has already is repeated only if it is this short.
const MAX_OLD_HELPER_BYTES: usize = 500;
const MAX_DATA_BYTES: usize = 1_500;

/// It is an error, which says why, if they depend on something that cannot be shown.
pub fn write(
    tests: &[Outline],
    examples: &[&Example],
    states: &States,
    changes: &Divided,
) -> Result<String, String> {
    let (mut files, mut number) = (BTreeMap::<&str, BTreeMap<usize, String>>::new(), 0);
    let mut order = Vec::from_iter(tests.iter().enumerate());
    order.sort_by_key(|(_, own)| (&own.test.path, own.whole.start));
    for (at, test) in order {
        let own =
            Vec::from_iter(examples.iter().filter(|example| example.specimen.test == at).copied());
        if !own.is_empty() {
            number += 1;
            add_test(files.entry(&test.test.path).or_default(), test, &own, number);
        }
    }
    let anatomy = tests.first().ok_or("no test shows the fix")?.anatomy;
    let paths = Vec::from_iter(files.keys().copied());
    let fence = (anatomy.fence)(paths.first().unwrap_or(&""));
    let mut blocks = Vec::from_iter(files.into_values().map(joined));
    blocks.extend(helpers_elsewhere(&blocks.join("\n"), &paths, (states, changes), anatomy));
    let mut page = Vec::from_iter(blocks.iter().map(|code| code_block(fence, code)));
    for change in changes
        .tests
        .iter()
        .filter(|own| !states.layout.is_code(&own.path) && !own.added_lines().is_empty())
        .filter(|own| !only_lists_tests(own, states, changes))
    {
        let (path, text) = (&change.path, change.new_text());
        if !blocks.iter().any(|code| code.contains(file_name(path)))
            || text.len() > MAX_DATA_BYTES
            || text.contains(['\0', '\u{fffd}'])
        {
            return Err(format!("the tests may depend on {path}, which no example can show"));
        }
        page.push(format!("{} holds:\n\n{}", code_span(path), code_block("", &text)));
    }
    Ok(page.join("\n\n"))
}

/// Whether all that is new in a file of the build is lines that name changed files of tests.
fn only_lists_tests(change: &FileChange, states: &States, changes: &Divided) -> bool {
    let tests = changes.tests.iter().filter(|own| states.layout.is_code(&own.path));
    let stems =
        Vec::from_iter(tests.filter_map(|own| Some(file_name(&own.path).rsplit_once('.')?.0)));
    let old = change.old_text();
    // A list's closing bracket may have moved.
    let is_old = |line: &str| old.lines().any(|own| words(own).eq(words(line)));
    states.layout.is_settings(&change.path)
        && change.added_lines().iter().all(|line| {
            words(line).next().is_none()
                || is_old(line)
                || stems.iter().any(|stem| line.contains(stem))
        })
}

fn note(example: &Example) -> String {
    match &example.old {
        Old::Fails(gist) if gist.is_empty() => "Fails now.".into(),
        Old::Fails(gist) => format!("Fails now: {}", gist.replace('\n', "\n  ")),
        Old::Hangs => "The test does not end now.".into(),
        Old::Passes | Old::DoesNotRun | Old::NotReached => String::new(),
    }
}

/// `pieces` are those of the test's file, by their places in it.
fn add_test(
    pieces: &mut BTreeMap<usize, String>,
    test: &Outline,
    examples: &[&Example],
    number: usize,
) {
    let (text, notes) = (&test.test.text, Vec::from_iter(examples.iter().map(|own| note(own))));
    let parts = Vec::from_iter(
        examples.iter().zip(&notes).map(|(own, note)| (&own.specimen.part, &**note)),
    );
    let mut edits = test.cut_to(&parts);
    edits.extend(examples.iter().flat_map(|own| own.specimen.swap.clone()));
    edits.push(test.renaming(&format!("{}{number}", test.anatomy.example_name)));
    let piece = |range: &Range<usize>| {
        let (indent, code) = (indent_at(text, range.start), edited(text, range, &edits));
        let has_long_string = test
            .literals
            .iter()
            .any(|own| range.contains(&own.range.start) && test.text(&own.range).contains('\n'));
        match test.owner.is_some() || has_long_string {
            true => format!("{indent}{code}"),
            false => code.replace(&format!("\n{indent}"), "\n"),
        }
    };
    let mut code = piece(&test.whole);
    pieces.insert(test.whole.start, code.clone());
    if let Some(owner) = &test.owner {
        let header = piece(owner);
        let name = words(&header).nth(1).unwrap_or("");
        code += &header;
        pieces.insert(
            owner.start,
            if test.is_owner_new { header.replacen(name, "TestExamples", 1) } else { header },
        );
    }
    let is_worth_showing = |own: &&Definition| {
        own.is_new || own.range.len() <= MAX_OLD_HELPER_BYTES || test.values.contains(&own.range)
    };
    for own in used(test.definitions.iter().filter(is_worth_showing).collect(), code, |own| {
        piece(&own.range)
    }) {
        // Another test may have shown other rows of the same table.
        let shown = match own.kind {
            Defined::Import => Vec::from_iter(piece(&own.range).lines().map(str::trim)).join(" "),
            _ => piece(&own.range),
        };
        let place = if test.values.contains(&own.range)
            && pieces.get(&own.range.start).is_some_and(|other| *other != shown)
        {
            test.whole.start - 1
        } else {
            own.range.start
        };
        pieces.insert(place, shown);
    }
}

/// Those that `code` names, and those that they name in turn.
fn used(
    mut unused: Vec<&Definition>,
    mut code: String,
    text_of: impl Fn(&Definition) -> String,
) -> Vec<&Definition> {
    let mut found = Vec::new();
    loop {
        let named = BTreeSet::from_iter(words(&code));
        let is_used = |own: &mut &Definition| {
            own.kind == Defined::SetUp || own.names.iter().any(|name| named.contains(&**name))
        };
        let more = Vec::from_iter(unused.extract_if(.., is_used));
        if more.is_empty() {
            return found;
        }
        code = String::from_iter(
            more.iter().filter(|own| own.kind != Defined::Import).map(|own| text_of(own) + "\n"),
        );
        found.extend(more);
    }
}

/// What the pull request wrote in other files of tests, and `code` uses.
fn helpers_elsewhere(
    code: &str,
    shown: &[&str],
    (states, changes): (&States, &Divided),
    anatomy: &Anatomy,
) -> Vec<String> {
    let others = changes
        .tests
        .iter()
        .filter(|own| states.layout.is_code(&own.path) && !shown.contains(&&*own.path));
    let helpers = others.map(|change| {
        let text = change.new_text();
        let source = states.layout.syntax().parse(&text);
        let all =
            definitions::within(&source, source.root(), &squeezed(&change.old_text()), anatomy);
        let edits =
            Vec::from_iter(asides(&source, anatomy).iter().map(|range| removal(&text, range)));
        let new = all
            .iter()
            .filter(|own| own.is_new && own.kind != Defined::Import && !own.names.is_empty());
        let text_of = |own: &Definition| edited(&text, &own.range, &edits);
        joined(
            used(new.collect(), code.into(), text_of)
                .into_iter()
                .map(|own| (own.range.start, text_of(own)))
                .collect(),
        )
    });
    helpers.filter(|code| !code.is_empty()).collect()
}

fn joined(pieces: BTreeMap<usize, String>) -> String {
    let (mut code, mut was_a_line) = (String::new(), true);
    for piece in pieces.into_values() {
        let is_a_line = !piece.contains('\n') && !piece.ends_with(':');
        let follows_closely = (was_a_line && is_a_line) || code.ends_with(':');
        code.extend([if follows_closely { "\n" } else { "\n\n" }, &piece]);
        was_a_line = is_a_line;
    }
    code.trim_start_matches('\n').into()
}
