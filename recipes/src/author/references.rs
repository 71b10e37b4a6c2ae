//! Removing what points at a repository's own history, and nothing that only looks like it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::passages::{Passage, rewrite};
use crate::base::markdown::code_span_places;
use crate::base::text::words;
use crate::pattern;

/// These stand for a reference until its sentence has been mended.
const ISSUE: &str = "\u{e000}";
const CHANGE: &str = "\u{e001}";
/// Words that lead to a reference.
const LEAD: &str =
    r"(?:\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|see|also|refs?|and|for|re|cc):?\s+)";
/// A sentence of nothing but these and references says nothing.
const POINTERS: &str = "a addresses also an and as based by cc close closed closes commit context \
    continuation details discussed discussion fix fixed fixes follow following followup for from in info is \
    issue it more of on part please pr re ref refs related relates replaces reported resolve resolved resolves \
    revert reverts see should supersedes the this to up will";

static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9a-f]{7,64}\b").unwrap());

/// What tells a repository's own references from other numbers, links and hashes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnHistory {
    /// `OWNER/NAME`, or the name alone.
    pub repo: String,
    /// The number of the pull request that is described.
    pub pr: u64,
    /// Those of [`hashes_in`] its texts that git knows, and the ids of its own commits.
    pub commits: BTreeSet<String>,
}

/// The words that could name a commit.
pub fn hashes_in(text: &str) -> impl Iterator<Item = &str> {
    HASH.find_iter(text).map(|found| found.as_str())
}

impl OwnHistory {
    pub(super) fn without_references(&self, text: &str) -> String {
        rewrite(text, |passage| match passage {
            Passage::Code(code) => Some(self.in_code(code)),
            Passage::Sentence(sentence) => mend(&self.marked(sentence)),
        })
    }

    fn in_code(&self, code: &str) -> String {
        self.with_hashes(&self.with_links(code, false)).replace(ISSUE, "…").replace(CHANGE, "…")
    }

    /// The sentence with a mark in place of each reference.
    fn marked(&self, sentence: &str) -> String {
        let is_about_colour = words(sentence).any(|word| {
            ["color", "colour", "hex", "rgb", "css"]
                .iter()
                .any(|w| word.to_lowercase().starts_with(w))
        });
        let prose = |text| {
            self.with_hashes(&self.with_numbers(&self.with_links(text, true), is_about_colour))
        };
        let (mut marked, mut done) = (String::new(), 0);
        for span in code_span_places(sentence) {
            marked += &prose(&sentence[done..span.start]);
            let code = self.in_code(&sentence[span.clone()]);
            let is_all_reference = code.trim_matches('`') == "…" && code != sentence[span.clone()];
            marked += if is_all_reference { CHANGE } else { &code };
            done = span.end;
        }
        marked + &prose(&sentence[done..])
    }

    fn with_links(&self, text: &str, is_prose: bool) -> String {
        let kinds = "pulls?|issues|commits?|compare|merge_requests|pull-requests|blob";
        let url = format!(
            r"(?:https?://|\bgithub\.com)[^\s<>()]*?/(?<repo>[\w.-]+)(?:/-)?/(?<kind>{kinds})/(?<item>\w+)(?:[^\s<>()'\x22`]*[\w/])?"
        );
        let closing = r"(?i:\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?\s+)";
        let any_link = pattern!(format!(
            r"(?<closing>{closing})?(?:\[(?<label>[^\]]*)\]\()?<?{url}>?(?<end>\))?"
        ));
        let replace = |link: &Captures| {
            let part = |name| link.name(name).map_or("", |part| part.as_str());
            let is_own = self.is_named(part("repo"))
                || self.knows(part("item"))
                || (is_prose
                    && (!part("closing").is_empty() || part("item") == self.pr.to_string()));
            let mark = if part("kind") == "issues" { ISSUE } else { CHANGE };
            match link.name("label") {
                _ if !is_own => link[0].to_owned(),
                Some(label) if !label.as_str().contains("://") => {
                    format!("{}{}", part("closing"), label.as_str())
                }
                Some(_) => format!("{}{mark}", part("closing")),
                None => format!("{}{mark}{}", part("closing"), part("end")),
            }
        };
        any_link.replace_all(text, replace).into_owned()
    }

    fn with_numbers(&self, text: &str, is_about_colour: bool) -> String {
        let named = r"\b(?<noun>issues?\s*#?|(?:pr|mr|(?:pull|merge)\s+request)s?\s*[#!]?|gh-)";
        let sign = format!(r#"(?:{named}|[\w.-]+/(?<repo>[\w.-]+)[#!]|(?<quote>['"&/=])?\B[#!])"#);
        let any_number =
            pattern!(format!(r"(?i)(?<lead>{LEAD}|\()?{sign}(?<number>[1-9]\d{{0,8}})\b"));
        let replace = |found: &Captures| {
            let part = |name| found.name(name).map_or("", |part| part.as_str());
            let (lead, digits) = (part("lead"), part("number"));
            let number: u64 = digits.parse().unwrap_or(0);
            // A description cites what was filed before it, or not long after.
            let is_in_range = self.pr == 0 || number <= 2 * self.pr + 1000;
            let is_colour = is_about_colour && [3, 6].contains(&digits.len());
            let is_own = match (part("noun"), part("repo")) {
                ("", "") if !part("quote").is_empty() => false,
                ("", "") if lead.len() > "and ".len() || number == self.pr => true,
                ("", "") => is_in_range && !is_colour,
                ("", repo) => self.is_named(repo),
                _ => true,
            };
            let mark = if part("noun").to_lowercase().starts_with('i') { ISSUE } else { CHANGE };
            if is_own { format!("{lead}{mark}") } else { found[0].to_owned() }
        };
        any_number.replace_all(text, replace).into_owned()
    }

    fn with_hashes(&self, text: &str) -> String {
        let replace =
            |hash: &Captures| if self.knows(&hash[0]) { CHANGE } else { &hash[0] }.to_owned();
        HASH.replace_all(text, replace).into_owned()
    }

    /// A fork, or the repository before it moved, has the same name under another owner.
    fn is_named(&self, name: &str) -> bool {
        self.repo.rsplit('/').next().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    fn knows(&self, hash: &str) -> bool {
        hash.len() >= 7 && self.commits.iter().any(|commit| commit.starts_with(hash))
    }
}

/// Takes the marks out of a sentence, and leaves it a sentence. `None` if it only points.
fn mend(sentence: &str) -> Option<String> {
    static EDITS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let mark = format!("[{ISSUE}{CHANGE}]");
        let list = format!(r"{LEAD}*{mark}(?:[\s,&/]*{LEAD}*{mark})*");
        let needs_object = "in|by|since|of|to|from|with|as|than|at|on|like|is|was|after|before";
        let edits = [
            (format!(r"\bcommits?\s+({mark})"), "$1"),
            (format!(r"^[(\[]{list}[)\]]:?\s*|\s*[(\[]{list}[)\]]"), ""),
            (format!(r"^{list}\s*[:,–—-]\s*"), ""),
            (format!(r"\bin\s+{list}"), "elsewhere"),
            (format!(r"\b({needs_object})\s+{ISSUE}"), "$1 an issue"),
            (format!(r"\b({needs_object})\s+{CHANGE}"), "$1 an earlier change"),
            (format!(r"[\s,;:–—-]*{list}([.!]?)$"), "$1"),
            (format!("^{ISSUE}"), "An issue"),
            (format!("^{CHANGE}"), "An earlier change"),
            (ISSUE.into(), "an issue"),
            (CHANGE.into(), "an earlier change"),
        ];
        edits.map(|(pattern, with)| (Regex::new(&format!("(?i){pattern}")).unwrap(), with)).into()
    });
    if !sentence.contains(ISSUE) && !sentence.contains(CHANGE) {
        return Some(sentence.into());
    }
    let is_pointer = |word: &str| POINTERS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let edit =
        |text: String, (pattern, with): &(Regex, &str)| pattern.replace_all(&text, *with).into();
    (!words(sentence).all(is_pointer)).then(|| EDITS.iter().fold(sentence.into(), edit))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(text: &str) -> String {
        let commits = ["3f2a9bc1d0123456789abcdef0123456789abcde".to_owned()].into();
        OwnHistory { repo: "a/b".into(), pr: 338, commits }.without_references(text)
    }

    #[test]
    fn own_references_go_and_leave_whole_sentences() {
        for (text, expected) in [
            ("Make it picklable, fixes #337 (#338)", "Make it picklable"),
            ("Fixes #340", ""),
            ("Issue 214: Update equality", "Update equality"),
            ("[GH-12] It hangs", "It hangs"),
            ("As [reported](https://github.com/a/b/issues/3), it hangs", "As reported, it hangs"),
            ("It hangs. Closes https://github.com/moved/c/issues/3.", "It hangs."),
            ("It hangs (https://gitlab.com/fork/B/-/merge_requests/3/diffs).", "It hangs."),
            ("It hangs. This reverts commit 3f2a9bc1d. See a/b#9 for details.", "It hangs."),
            ("Broken since `3f2a9bc`.", "Broken since an earlier change."),
            (
                "Unlike the fix in #206 (which\nadded units), it rounds.",
                "Unlike the fix elsewhere (which\nadded units), it rounds.",
            ),
            ("#12 made it slow.", "An earlier change made it slow."),
            ("Run:\n\n    git show 3f2a9bc1d", "Run:\n\n    git show …"),
        ] {
            assert_eq!(cleaned(text), expected, "{text}");
        }
    }

    #[test]
    fn values_that_look_like_references_stay() {
        for text in [
            "The digest of an empty file is d41d8cd98f00b204e9800998ecf8427e, not 0cc175b9.",
            "Black is #000000, and not #123456 or #1e90ff.",
            "The colour #333 is drawn as #444.",
            "parse('#123') gives 1234567 for `#12` and `issue 5`",
            "Parse 123e4567-e89b-12d3-a456-426614174abc",
            "See https://example.com/docs#12 and &#39;",
            "As in https://github.com/python/cpython/issues/7 and python/cpython#8, it hangs.",
            "It fails on `https://host/x/y/pull/338`.\n\n```\nshorten(\"https://host/x/issues/7\")  # fixes #7\n```",
        ] {
            assert_eq!(cleaned(text), text);
        }
    }
}
