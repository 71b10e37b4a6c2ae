//! The `none` author: an instruction made of what the pull request and its commits say.

use std::sync::LazyLock;

use regex::Regex;

use super::brief::{Brief, Instruction};
use crate::base::text::head;
use crate::vocabulary::verdict::{SkipReason, Verdict};

const MAX_BYTES: usize = 6_000;

/// Words that say a change was made, but not which.
const FILLER: &str = "a added adding also an and another bug bugfix bugs change changes ci cleanup code \
    comment comments commit feedback fix fixed fixes fixing for in is issue it lint master main merge minor \
    misc more of on patch pr py quick review small some stuff test tests the things this to tweak typo \
    update updated updates wip with work";

impl Brief<'_> {
    pub fn own_words(&self) -> Verdict<Instruction> {
        let description = self.description;
        // A commit that speaks only of the tests would send the learner the wrong way.
        let is_about_tests = |message: &&String| {
            let mut words = message.split(|c: char| !c.is_alphabetic());
            !message.contains('\n')
                && words.any(|word| ["test", "tests"].contains(&&*word.to_lowercase()))
        };
        let commits = description.commits.iter().filter(|message| !is_about_tests(message));
        // An issue was written before the fix, so it leads, and the commits are then not needed.
        let issues = description.issues.iter().flat_map(|issue| [&issue.title, &issue.body]);
        let commits = commits.filter(|_| description.issues.is_empty());
        let texts = issues.chain([&description.title, &description.body]).chain(commits);
        let texts: Vec<String> = texts
            .map(|text| description.history.without_references(&without_trailers(text)))
            .collect();

        let mut paragraphs: Vec<String> = Vec::new();
        for text in &texts {
            for paragraph in self.secrets.redact(text).split("\n\n") {
                let paragraph = paragraph.trim_matches('\n');
                let gist = paragraph.trim_start_matches("* ").trim_end_matches('.');
                let is_repeat = paragraphs.iter().any(|earlier| earlier.contains(gist));
                if !is_repeat
                    && (informative_words(paragraph).next().is_some() || paragraph.contains("```"))
                {
                    paragraphs.push(paragraph.to_owned());
                }
            }
        }
        let text = paragraphs.join("\n\n").trim_start().to_owned();
        if !self.describes_something(&text) {
            // If only a leak made it empty, that is the more useful reason.
            self.secrets.check(&texts.join("\n"))?;
            return Err(SkipReason::NoDescription
                .because("neither the pull request nor its commits say what should change"));
        }
        // A heading is one line, so a wrapped paragraph cannot stand in for a lost title.
        let is_title = !text.starts_with("# ") && !text.starts_with("##");
        let heading = if is_title && !paragraphs[0].contains('\n') { "# " } else { "" };
        self.finish(
            format!("{heading}{}", head(text.trim_start_matches("* "), MAX_BYTES)),
            Vec::new(),
        )
    }

    /// Two informative words are enough, or one that names something in the changed source.
    fn describes_something(&self, text: &str) -> bool {
        match informative_words(text).collect::<Vec<_>>()[..] {
            [] => false,
            [word] => self.states.fix.iter().any(|(_, file)| {
                self.states
                    .layout
                    .support()
                    .fairness
                    .defined_names(&file.text())
                    .iter()
                    .any(|name| name == word)
            }),
            _ => true,
        }
    }
}

fn informative_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| {
        word.contains(char::is_alphabetic)
            && !FILLER.split(' ').any(|f| f.eq_ignore_ascii_case(word))
    })
}

fn without_trailers(text: &str) -> String {
    static TRAILER: LazyLock<Regex> = LazyLock::new(|| {
        let lines = r"[\w-]+-by:.*|change-id:.*|(?:\* )?merge (?:branch|remote-tracking|pull request) .*|\(cherry picked .*";
        Regex::new(&format!(r"(?ims)<!--.*?-->|(?-s:^(?:{lines}))")).unwrap()
    });
    TRAILER.replace_all(text, "").into_owned()
}
