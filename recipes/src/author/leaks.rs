//! What an instruction must not hold: the fix, or the private tests' names.

use std::collections::BTreeSet;

use super::passages::{Passage, rewrite};
use crate::base::markdown::without_fenced_blocks;
use crate::base::text::words;
use crate::base::tree::file_name;
use crate::change::Suite;
use crate::contrast::Contrast;
use crate::language::states::Divided;
use crate::pattern;
use crate::vocabulary::{SkipReason, Verdict};

/// Shorter lines, such as `return None`, are in any description and give nothing away.
const MIN_FIX_TOKENS: usize = 4;

pub struct Secrets {
    /// Each as [`spaced`] tokens.
    fix_lines: BTreeSet<String>,
    test_names: BTreeSet<String>,
}

impl Secrets {
    pub fn of(suite: Suite, changes: &Divided, contrast: &Contrast) -> Self {
        let (states, mut fix_lines) = (suite.states, BTreeSet::new());
        for change in changes.source.iter().filter(|c| states.layout.is_code(&c.path)) {
            let (old, new) = (spaced(&change.old_text()), change.new_text());
            // A line that is only a string is a message, which an instruction may need to give.
            let is_message =
                |line: &&str| line.trim_start_matches(['f', 'r']).starts_with(['"', '\'']);
            let lines = states
                .layout
                .syntax()
                .logic_lines(&new)
                .into_iter()
                .filter(|line| !is_message(line))
                .map(spaced);
            let long = lines.filter(|line| line.split_whitespace().count() >= MIN_FIX_TOKENS);
            fix_lines.extend(long.filter(|line| !old.contains(line)));
        }

        let functions = suite.fairness().changed_tests(&changes.tests).into_iter();
        let failing = contrast
            .fail_to_pass
            .iter()
            .flat_map(|id| suite.id(id).name.split("::").map(String::from));
        let modules = states.private.paths().filter(|path| states.layout.is_test_module(path));
        // An example is shown in its class, which the learner may have.
        let old_tests = String::from_iter(changes.tests.iter().map(|change| change.old_text()));
        let classes = BTreeSet::from_iter(
            contrast.fail_to_pass.iter().flat_map(|id| suite.id(id).name.rsplit("::").skip(1)),
        );
        let failing = failing.filter(|name| {
            !(classes.contains(&**name) && words(&old_tests).any(|word| word == name))
        });
        let names = functions.chain(failing).chain(modules.map(|path| file_name(path).into()));
        // In some languages a test is often named by a plain word, or after what it tests.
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

    /// Drops the sentences and code samples that hold a line of the fix.
    pub(crate) fn without_the_fix(&self, text: &str) -> String {
        rewrite(text, |(Passage::Sentence(text) | Passage::Code(text))| {
            let tokens = spaced(text);
            self.fix_lines.iter().all(|line| !tokens.contains(line)).then(|| text.into())
        })
    }

    /// Drops the sentences and code samples that would leak, and every quoted diff.
    pub fn redact(&self, text: &str) -> String {
        let text = without_fenced_blocks(text, &["diff", "patch", "suggestion"]);
        rewrite(&text, |(Passage::Sentence(text) | Passage::Code(text))| {
            self.check(text).is_ok().then(|| text.into())
        })
    }
}

/// Words and single symbols, each between spaces, so that a match ignores formatting.
fn spaced(text: &str) -> String {
    let any_token = pattern!(r"\w+|[^\w\s`]");
    any_token.find_iter(text).fold(" ".to_owned(), |all, token| all + token.as_str() + " ")
}
