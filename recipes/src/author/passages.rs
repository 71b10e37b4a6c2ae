//! Editing a text by whole sentences and code samples, however its lines are wrapped.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::markdown::{code_block_places, code_span_places};
use crate::pattern;

/// The start of a list item, a heading or a quotation.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:[-*+] +(?:\[[ xX]\] +)?|\d{1,3}[.)] +|#{1,6} +|> +)?").unwrap()
});
/// The lengths of lines that someone has wrapped. After any other, a capital begins a sentence.
const WRAPPED: std::ops::Range<usize> = 50..100;
/// A shorter sentence that ends in a colon says nothing once its sample is gone.
const MIN_WORDS_ALONE: usize = 8;

#[derive(Clone, Copy)]
pub enum Passage<'a> {
    Sentence(&'a str),
    Code(&'a str),
}

/// `text` with each passage replaced by what `edit` makes of it, or left out for `None`.
pub fn rewrite(text: &str, mut edit: impl FnMut(Passage) -> Option<String>) -> String {
    let text = text.replace('\r', "");
    let (mut kept, mut gap, mut carried) = (String::new(), "", "");
    // Where the last passage began, if it was kept.
    let mut last_start = None;
    for (whole, is_code) in split(&text) {
        let body = whole.trim_end();
        let after = &whole[body.len()..];
        let marker = if is_code { "" } else { MARKER.find(body).map_or("", |m| m.as_str()) };
        let body = &body[marker.len()..];
        let edited = edit(if is_code { Passage::Code(body) } else { Passage::Sentence(body) });
        let Some(edited) = edited.filter(|edited| !edited.trim().is_empty()) else {
            if let Some(start) = last_start.take().filter(|_| is_code && kept.ends_with(':')) {
                close_introduction(&mut kept, start);
            }
            carried = if after.contains('\n') {
                ""
            } else {
                [marker, carried][usize::from(marker.is_empty())]
            };
            gap = std::cmp::max_by_key(after, gap, |gap| gap.matches('\n').count());
            continue;
        };
        last_start = Some(kept.len());
        let before = if kept.is_empty() { "" } else { gap };
        kept.extend([before, if marker.is_empty() { carried } else { marker }, &edited]);
        (gap, carried) = (after, "");
    }
    kept
}

/// Ends `kept`, whose last sentence begins at `start`, and led into a sample that is gone.
fn close_introduction(kept: &mut String, start: usize) {
    if kept[start..].split_whitespace().count() < MIN_WORDS_ALONE {
        kept.truncate(start);
    } else {
        kept.pop();
        kept.push('.');
    }
}

/// The passages, each with the white space after it, and whether it is code.
fn split(text: &str) -> Vec<(&str, bool)> {
    let (blocks, mut starts) = (code_block_places(text), Vec::<(usize, bool)>::new());
    let (mut at, mut previous, mut in_sample, mut block) = (0, "", false, None);
    for line in text.split_inclusive('\n') {
        let (end, words) = (at + line.trim_end().len(), line.trim());
        if words.is_empty() {
            in_sample = false;
        } else {
            let next = blocks.partition_point(|block| block.end < end);
            let own = blocks.get(next).filter(|block| block.start < end).map(|_| next);
            // People paste sessions and tracebacks with no fence.
            let is_indented = line.starts_with("    ") || line.starts_with('\t');
            let was_code = starts.last().is_some_and(|(_, is_code)| *is_code);
            in_sample |= words.starts_with(">>>") || words.starts_with("Traceback (");
            let is_shown = is_indented && (previous.ends_with(':') || was_code);
            let is_code = own.is_some() || in_sample || is_shown;
            let goes_on = match is_code {
                true => was_code && own == block,
                false => !was_code && continues(previous, line),
            };
            starts.extend((!goes_on).then_some((at, is_code)));
            block = own;
        }
        (at, previous) = (at + line.len(), words);
    }
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    let parts =
        starts.iter().zip(ends).map(|(&(start, is_code), end)| (&text[start..end], is_code));
    let divide = |(part, is_code)| match is_code {
        true => vec![(part, true)],
        false => sentences(part).into_iter().map(|sentence| (sentence, false)).collect(),
    };
    parts.flat_map(divide).collect()
}

/// Whether `line` goes on with the prose of the line before it.
fn continues(previous: &str, line: &str) -> bool {
    let has_marker =
        |line| MARKER.find(line).is_some_and(|found| !found.as_str().trim().is_empty());
    let line = line.trim_start();
    let is_heading = previous.starts_with('#') && has_marker(previous);
    !(previous.is_empty() || is_heading || has_marker(line) || line.starts_with('|'))
        && (WRAPPED.contains(&previous.len()) || !line.starts_with(char::is_uppercase))
}

fn sentences(paragraph: &str) -> Vec<&str> {
    let any_stop = pattern!(r#"(?i)(^\s*\d{1,3}|\b(?:e\.g|i\.e|vs|cf|etc)|\.\.)?[.!?]["')*]*\s+"#);
    let (spans, mut found, mut start) = (code_span_places(paragraph), Vec::new(), 0);
    for stop in any_stop.captures_iter(paragraph).filter(|stop| stop.get(1).is_none()) {
        let stop = stop.get_match();
        if !spans.iter().any(|span| span.contains(&stop.start())) {
            found.push(&paragraph[start..stop.end()]);
            start = stop.end();
        }
    }
    found.extend((start < paragraph.len()).then(|| &paragraph[start..]));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_secret(text: &str) -> String {
        rewrite(text, |(Passage::Sentence(text) | Passage::Code(text))| {
            (!text.contains("secret")).then(|| text.into())
        })
    }

    #[test]
    fn whole_sentences_and_samples_go_and_the_rest_keeps_its_shape() {
        for (text, expected) in [
            (
                "It hangs. Add a secret covering\nboth paths.\n\nIt is slow.",
                "It hangs.\n\nIt is slow.",
            ),
            ("It hangs, e.g. with the\nsecret `a. b` here. It is slow.", "It is slow."),
            ("- A secret. It hangs.\n- Another secret\n- It is slow", "- It hangs.\n- It is slow"),
            ("1. A secret\n2. It is slow", "2. It is slow"),
            ("The secret\nIt is slow", "It is slow"),
            (
                "It hangs.\n\nThe fix is:\n\n```\na\n\nsecret\n```\n\nThanks.",
                "It hangs.\n\nThanks.",
            ),
            (
                "It gives the wrong sum for this short list:\n    secret\n    b",
                "It gives the wrong sum for this short list.",
            ),
            (">>> secret()\n1\n\n    kept()\n", "    kept()"),
        ] {
            assert_eq!(without_secret(text), expected, "{text}");
        }
    }

    #[test]
    fn a_text_with_nothing_to_remove_comes_back_whole() {
        let pieces = ["a", "B", ". ", "\n", "\n\n", "```", "`", "    ", "- ", "é:", ">>> ", "1. "];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let middle = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]);
            let text = format!("x{}y", middle.collect::<String>());
            let letters = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
            assert_eq!(letters(&without_secret(&text)), letters(&text), "{text:?}");
        }
    }
}
