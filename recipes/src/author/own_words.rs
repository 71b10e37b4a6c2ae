//! The `none` author with `examples: false`: all that the pull request and its commits say.

use super::brief::{Brief, Instruction};
use super::report::says_something;
use crate::base::text::head;
use crate::vocabulary::{SkipReason, Soundness, Verdict};

const MAX_BYTES: usize = 6_000;

impl Brief<'_> {
    pub(super) fn own_words(&self) -> Verdict<Instruction> {
        let description = self.description;
        let issues = description.issues.iter().flat_map(|issue| [&issue.title, &issue.body]);
        let commits = description.commits.iter().filter(|_| description.issues.is_empty());
        let mut paragraphs = Vec::<String>::new();
        for text in issues.chain([&description.title, &description.body]).chain(commits) {
            for paragraph in self.cleaned(text).split("\n\n").map(|own| own.trim_matches('\n')) {
                // A commit's subject is often the title again.
                let is_repeat =
                    paragraphs.iter().any(|earlier| gist(earlier).contains(&gist(paragraph)));
                if !is_repeat && (says_something(paragraph) || paragraph.contains("```")) {
                    paragraphs.push(paragraph.into());
                }
            }
        }
        let Some(first) = paragraphs.first() else {
            // If only a leak left nothing, that is the more useful reason.
            self.secrets.check(&Vec::from_iter(description.texts()).join("\n"))?;
            return Err(SkipReason::NoDescription
                .because("neither the pull request nor its commits say what should change"));
        };
        let heading = if first.starts_with('#') || first.contains('\n') { "" } else { "# " };
        let text = format!(
            "{heading}{}",
            head(paragraphs.join("\n\n").trim_start_matches(['*', ' ']), MAX_BYTES)
        );
        self.finish(text, Vec::new(), Soundness::Thin)
    }
}

fn gist(paragraph: &str) -> String {
    paragraph.trim_start_matches("* ").trim_end_matches('.').replace('`', "").to_lowercase()
}
