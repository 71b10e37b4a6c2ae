//! What an author is given, and what it gives back.

use serde::{Deserialize, Serialize};

use super::failing::FailingTest;
use super::leaks::Secrets;
use super::references::OwnHistory;
use crate::base::credentials;
use crate::change::Suite;
use crate::contrast::{Contrast, StatedTest};
use crate::language::fairness::NewName;
use crate::language::states::{Divided, States};
use crate::vocabulary::{Labels, Rules, SkipReason, Soundness, Verdict};

/// As much as GitHub allows in a description.
const MAX_TEXT_BYTES: usize = 256 << 10;

/// What people wrote about a pull request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    #[serde(deserialize_with = "credentials::read")]
    pub title: String,
    #[serde(deserialize_with = "credentials::read")]
    pub body: String,
    /// The messages of its commits, oldest first.
    #[serde(deserialize_with = "credentials::read_each")]
    pub commits: Vec<String>,
    /// The issues that it closes.
    #[serde(default)]
    pub issues: Vec<Issue>,
    #[serde(default)]
    pub history: OwnHistory,
}

impl Description {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let issues = self.issues.iter().flat_map(|issue| [&issue.title, &issue.body]);
        [&self.title, &self.body].into_iter().chain(&self.commits).chain(issues).map(String::as_str)
    }

    /// Refuses a description, an issue or a commit message that is too long to be one.
    pub fn check_size(text: &str) -> Verdict<()> {
        if text.len() > MAX_TEXT_BYTES {
            let detail =
                format!("a description or commit message is over {} KiB", MAX_TEXT_BYTES >> 10);
            return Err(SkipReason::TooLarge.because(detail));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    #[serde(deserialize_with = "credentials::read")]
    pub title: String,
    #[serde(deserialize_with = "credentials::read")]
    pub body: String,
}

/// An instruction that has passed every check, without the note that ends all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    pub text: String,
    pub tags: Vec<String>,
    /// The first release gave none.
    #[serde(default)]
    pub labels: Option<Labels>,
    /// What its review found, or what its examples leave unseen.
    #[serde(default)]
    pub notes: String,
    /// The fail-to-pass tests that its review left out.
    #[serde(default)]
    pub unfair_tests: Vec<String>,
    /// How often it was sent back.
    #[serde(default)]
    pub revisions: u32,
    /// The model that wrote it, if that was a fallback.
    #[serde(default)]
    pub author: Option<String>,
    /// A model's tests for it, which have been reviewed and not yet run.
    #[serde(default)]
    pub stated_tests: Vec<StatedTest>,
}

/// All that is known of a pull request once its contrast is established.
pub struct Brief<'a> {
    pub(super) rules: &'a Rules,
    pub(super) description: &'a Description,
    pub(super) suite: Suite<'a>,
    pub(super) states: &'a States,
    pub(super) changes: Divided,
    pub(super) contrast: &'a Contrast,
    pub(super) names: Vec<NewName>,
    pub(super) secrets: Secrets,
    pub(super) failing: Vec<FailingTest>,
}

impl<'a> Brief<'a> {
    /// Skips a pull request for which no instruction could be fair, before any model is paid.
    pub fn new(
        rules: &'a Rules,
        description: &'a Description,
        suite: Suite<'a>,
        contrast: &'a Contrast,
    ) -> Verdict<Self> {
        description.texts().try_for_each(Description::check_size)?;
        let (states, changes) = (suite.states, suite.states.divided());
        let names = contrast.new_names(suite, &changes)?;
        let secrets = Secrets::of(suite, &changes, contrast);
        let failing = FailingTest::all(suite, &changes, contrast);
        Ok(Self { rules, description, suite, states, changes, contrast, names, secrets, failing })
    }

    pub(super) fn finish(
        &self,
        mut text: String,
        tags: Vec<String>,
        soundness: Soundness,
    ) -> Verdict<Instruction> {
        self.secrets.check(&text)?;
        text += &self.demands(&text)?;
        Ok(Instruction {
            text,
            tags,
            labels: Some(self.labels(soundness)),
            ..Instruction::default()
        })
    }
}
