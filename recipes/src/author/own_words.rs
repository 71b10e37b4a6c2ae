//! The `none` author: an instruction made of what the pull request and its commits say.

use super::boilerplate::without_boilerplate;
use super::brief::{Brief, Instruction};
use super::remedy::Remedy;
use crate::base::text::{head, words};
use crate::vocabulary::{SkipReason, Verdict};

const MAX_BYTES: usize = 6_000;
/// An issue with so many needs nothing of the pull request's but its title.
const MIN_ISSUE_WORDS: usize = 25;

/// Words that say a change was made, but not which.
const FILLER: &str = "a added adding also an and another bug bugfix bugs change changes ci cleanup code \
    comment comments commit feedback fix fixed fixes fixing for in is issue it lint master main merge minor \
    misc more of on patch pr py quick review small some stuff test tests the things this to tweak typo \
    update updated updates wip with work";

impl Brief<'_> {
    pub fn own_words(&self) -> Verdict<Instruction> {
        let description = self.description;
        let cleaned =
            |text: &String| description.history.without_references(&without_boilerplate(text));
        let (remedy, reading) = (Remedy::of(self.states, &self.changes), self.reading());
        let without_remedy = |text: &String| remedy.removed_from(&cleaned(text), true);
        // An issue was written before the fix, so it leads.
        let issues = description.issues.iter().flat_map(|issue| {
            [cleaned(&issue.title), remedy.removed_from(&cleaned(&issue.body), false)]
        });
        let mut texts = Vec::from_iter(issues);
        let is_enough = informative_words(&texts.join(" ")).count() >= MIN_ISSUE_WORDS
            && reading.is_touched_by(&texts.join(" "));
        // Without an issue, a title is kept whatever it tells, and the label says so.
        texts.push(if texts.is_empty() {
            cleaned(&description.title)
        } else {
            without_remedy(&description.title)
        });
        texts.extend((!is_enough).then(|| without_remedy(&description.body)));
        // A bare subject about the tests, or about something else, would send the learner the wrong way.
        let is_aside = |message: &&String| {
            let mut words = message.split(|c: char| !c.is_alphabetic());
            !message.contains('\n')
                && (words.any(|word| ["test", "tests"].contains(&&*word.to_lowercase()))
                    || !reading.is_touched_by(message))
        };
        let commits = description
            .commits
            .iter()
            .filter(|message| description.issues.is_empty() && !is_aside(message));
        texts.extend(commits.map(without_remedy));

        let mut paragraphs: Vec<String> = Vec::new();
        for text in &texts {
            for paragraph in self.secrets.redact(text).split("\n\n") {
                let paragraph = paragraph.trim_matches('\n');
                // A commit's subject is often the title again, behind the name of a module.
                let bare = paragraph
                    .split_once(": ")
                    .filter(|(area, _)| !area.contains(' '))
                    .map_or(paragraph, |(_, rest)| rest);
                let is_repeat =
                    paragraphs.iter().any(|earlier| gist(earlier).contains(&gist(bare)));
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
            self.secrets.check(&Vec::from_iter(description.texts()).join("\n"))?;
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
                self.suite.fairness().defined_names(&file.text()).iter().any(|name| name == word)
            }),
            _ => true,
        }
    }
}

fn informative_words(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter(|word| {
        word.contains(char::is_alphabetic)
            && !FILLER.split(' ').any(|f| f.eq_ignore_ascii_case(word))
    })
}

fn gist(paragraph: &str) -> String {
    paragraph.trim_start_matches("* ").trim_end_matches('.').replace('`', "").to_lowercase()
}
