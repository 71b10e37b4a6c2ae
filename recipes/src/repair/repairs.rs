//! Where a search for an environment stands, and how its last try failed. Both are stored.

use serde::{Deserialize, Serialize};

use crate::builds::spec::Adjustment;

/// Where a search stands: a guess, and the changes that have been made to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repairs {
    /// Which of the language's guesses it starts from.
    pub(super) guess: usize,
    pub(super) applied: Vec<Repair>,
    /// Changes that were undone, and are not made again.
    pub(super) rejected: Vec<Adjustment>,
    /// How many of `applied` there were when the spec last built.
    pub(super) built_with: Option<usize>,
    /// How often the spec has been changed.
    pub(super) rounds: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Repair {
    pub(super) because: String,
    pub(super) change: Adjustment,
}

/// How a spec failed, with the text that shows why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Build(String),
    /// The sandbox cannot install these system packages.
    Unavailable {
        packages: String,
        log: String,
    },
    /// The tests gave no verdict on the change.
    Tests(String),
    /// Some tests lack something. The rest may be sound, so the spec may only gain.
    SomeTests(String),
}

impl Failure {
    pub fn log(&self) -> &str {
        let (Self::Build(log)
        | Self::Unavailable { log, .. }
        | Self::Tests(log)
        | Self::SomeTests(log)) = self;
        log
    }
}

impl Repairs {
    /// One of the language's guesses, unchanged.
    pub fn of_guess(guess: usize) -> Self {
        Self { guess, ..Self::default() }
    }

    /// Each change, and why it was made.
    pub fn story(&self) -> Vec<String> {
        self.applied.iter().map(|repair| format!("{}: {}", repair.because, repair.change)).collect()
    }

    pub fn note_that_it_builds(&mut self) {
        self.built_with = Some(self.applied.len());
    }

    /// What an era has learned, as the start of one pull request's own search. Unless the era's tests
    /// `were_listed`, nothing shows that its guess suits a later commit better than the first does.
    pub fn inherited(self, were_listed: bool) -> Self {
        match were_listed || self.guess == 0 {
            true => Self { rounds: 0, built_with: None, ..self },
            false => self.on_guess(0, 0),
        }
    }

    /// Another guess keeps what was added. Dates and versions belonged to the last one.
    pub(super) fn on_guess(&self, guess: usize, rounds: u32) -> Self {
        let applied = self.applied.iter().filter(|repair| repair.change.is_addition());
        Self { guess, applied: applied.cloned().collect(), rounds, ..Self::default() }
    }

    pub(super) fn has_tried(&self, change: &Adjustment) -> bool {
        self.rejected.contains(change) || self.applied.iter().any(|repair| repair.change == *change)
    }

    pub(super) fn and(&self, repairs: Vec<Repair>) -> Option<Self> {
        let has_news = !repairs.is_empty();
        has_news.then(|| Self {
            applied: [self.applied.clone(), repairs].concat(),
            rounds: self.rounds + 1,
            ..self.clone()
        })
    }
}

/// Goes back to the spec that last built. That takes no round, since it is no new try.
pub(super) fn undone(repairs: &Repairs) -> Option<Repairs> {
    let (mut earlier, kept) =
        (repairs.clone(), repairs.built_with.filter(|kept| *kept < repairs.applied.len())?);
    earlier.rejected.extend(earlier.applied.drain(kept..).map(|repair| repair.change));
    Some(earlier)
}
