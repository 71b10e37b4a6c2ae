//! What an instruction must not hold: a link to the fix, the fix, or the private tests' names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::base::markdown::without_fenced_blocks;
use crate::base::tree::file_name;
use crate::change::roles::Divided;
use crate::change::states::States;
use crate::contrast::Contrast;
use crate::vocabulary::verdict::{SkipReason, Verdict};

/// Shorter lines, such as `return None`, are in any description and give nothing away.
const MIN_FIX_TOKENS: usize = 4;

pub struct Secrets {
    /// Each as [`spaced`] tokens.
    fix_lines: BTreeSet<String>,
    test_names: BTreeSet<String>,
}

impl Secrets {
    pub fn of(states: &States, changes: &Divided, contrast: &Contrast) -> Self {
        let (support, mut fix_lines) = (states.layout.support(), BTreeSet::new());
        for change in changes.source.iter().filter(|c| states.layout.is_code(&c.path)) {
            let (old, new) = (spaced(&change.old_text()), change.new_text());
            // A line that is only a string is a message, which an instruction may need to give.
            let is_message =
                |line: &&str| line.trim_start_matches(['f', 'r']).starts_with(['"', '\'']);
            let lines = support
                .syntax
                .logic_lines(&new)
                .into_iter()
                .filter(|line| !is_message(line))
                .map(spaced);
            let long = lines.filter(|line| line.split_whitespace().count() >= MIN_FIX_TOKENS);
            fix_lines.extend(long.filter(|line| !old.contains(line)));
        }

        let functions = support.fairness.changed_tests(&changes.tests).into_iter();
        let failing = contrast.fail_to_pass.iter().flat_map(|id| {
            let parts = id.split('[').next().unwrap_or(id).split("::").skip(1);
            parts.map(|part| part.split('/').next().unwrap_or(part).to_owned())
        });
        let modules = states.private.paths().filter(|path| states.layout.is_test_module(path));
        let names = functions.chain(failing).chain(modules.map(|path| file_name(path).into()));
        // Outside Python a test is often named by a plain word, or after what it tests.
        let source_words = [&states.start, &states.fix].map(|files| states.source_words(files));
        let distinctive = names.filter(|name| {
            let lower = name.to_lowercase();
            (lower.contains("test") || name.contains('_'))
                && !["test", "tests"].contains(&&*lower)
                && !source_words.iter().any(|words| words.contains(name))
        });
        Self { fix_lines, test_names: distinctive.map(|name| spaced(&name)).collect() }
    }

    pub fn check(&self, text: &str) -> Verdict<()> {
        let text = spaced(text);
        for (what, secrets) in
            [("a line of the fix", &self.fix_lines), ("a private test's name", &self.test_names)]
        {
            if let Some(secret) = secrets.iter().find(|secret| text.contains(*secret)) {
                let detail = format!("the instruction holds {what}: {}", secret.trim());
                return Err(SkipReason::InstructionLeak.because(detail));
            }
        }
        Ok(())
    }

    /// Drops the sentences that would leak, and every quoted diff.
    pub fn redact(&self, text: &str) -> String {
        let line = |line: &str| {
            let kept: String =
                line.split_inclusive(". ").filter(|part| self.check(part).is_ok()).collect();
            let is_emptied = kept.trim().is_empty() && !line.trim().is_empty();
            (!is_emptied && self.check(&kept).is_ok()).then(|| kept.trim_end().to_owned())
        };
        let paragraph = |text: &str| {
            let kept = text.lines().filter_map(line).collect::<Vec<_>>().join("\n");
            (!kept.trim().is_empty() && self.check(&kept).is_ok()).then_some(kept)
        };
        let text = without_fenced_blocks(text, &["diff", "patch", "suggestion"]).replace('\r', "");
        text.split("\n\n").filter_map(paragraph).collect::<Vec<_>>().join("\n\n")
    }
}

/// Removes links to pull requests, issues and commits, their numbers, and commit hashes.
/// What stands in quotes is an example's data, and stays.
pub fn without_references(text: &str) -> String {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        let url = r"(?:https?://|\bgithub\.com/)[^\s)>]*/(?:pulls?|issues|commits?|compare|merge_requests|blob)/[^\s)>]*[\w/]";
        Regex::new(&format!(r"\[([^\]]*)\]\({url}\)|<?({url})>?")).unwrap()
    });
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let lead = r"(?:\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|see(?: also)?|refs?|and|for|issue|pr|pull request):?\s+)*";
        let number = r"(?:[\w.-]+/[\w.-]+#|\B#|\b(?:gh-|pr ?#?|issue ?#?|pull request ))\d+\b";
        Regex::new(&format!(
            r#"(?i)(['"`]#\d+['"`])|,?[ \t]*(?:\({lead}{number}\)|{lead}{number})"#
        ))
        .unwrap()
    });
    static HASH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?: ?commit)? ?(['"-]?)`?\b([0-9a-f]{7,40})\b`?(-?)"#).unwrap()
    });
    static LONE_STOP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|[.!?])\s*\.(\s|$)").unwrap());

    let line = |original: &str| {
        let line = LINK.replace_all(original, |link: &Captures| {
            link.get(1).map_or("#0", |label| label.as_str()).to_owned()
        });
        let line = NUMBER.replace_all(&line, "$1");
        let line = HASH.replace_all(&line, |found: &Captures| {
            let has = |class: fn(&u8) -> bool| found[2].bytes().any(|byte| class(&byte));
            let is_data = (!found[1].is_empty() || !found[3].is_empty()) && found[2].len() < 40;
            let is_hash = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !is_data;
            if is_hash { String::new() } else { found[0].to_owned() }
        });
        if line == original {
            line.into_owned()
        } else {
            LONE_STOP.replace_all(&line, "$1$2").trim_end().to_owned()
        }
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Words and single symbols, each between spaces, so that a match ignores formatting.
fn spaced(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[^\w\s`]").unwrap());
    TOKEN.find_iter(text).fold(" ".to_owned(), |all, token| all + token.as_str() + " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_go_and_data_stays() {
        for (text, expected) in [
            ("Make it picklable, fixes #337 (#338)", "Make it picklable"),
            ("Fixes #340", ""),
            ("As [reported](https://github.com/a/b/issues/3), it hangs", "As reported, it hangs"),
            ("It hangs. Closes https://github.com/a/b/pull/3/files.", "It hangs."),
            ("Reverts commit 0123456789abcdef0123456789abcdef01234567.", "Reverts."),
            ("parse('#123') gives 1234567 for defaced", "parse('#123') gives 1234567 for defaced"),
            (
                "Parse 123e4567-e89b-12d3-a456-426614174abc",
                "Parse 123e4567-e89b-12d3-a456-426614174abc",
            ),
            ("See https://example.com/docs", "See https://example.com/docs"),
        ] {
            assert_eq!(without_references(text), expected);
        }
    }
}
