//! Finding an environment by trying: read why one failed, change its spec, and try again.
//!
//! Each step is a function of the commit, the campaign and the failure alone, so the search ends in
//! the same place whoever runs it, and whenever.

mod model;
mod symptoms;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::base::text::{head, tail};
use crate::base::tree::{FileTree, join};
use crate::builds::cause::{Cause, NEXT_ATTEMPT, system_causes};
use crate::builds::environment::{Origin, Resolution, Toolchain, Trees};
use crate::builds::spec::{Change, EnvironmentSpec};
use crate::change::states::States;
use crate::vocabulary::rules::Rules;
use crate::vocabulary::verdict::Skip;
pub use symptoms::sample_of_tests;

/// Where a search stands: a guess, and the changes that have been made to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repairs {
    /// Which of the language's guesses it starts from.
    guess: usize,
    applied: Vec<Repair>,
    /// Changes that were undone, and are not made again.
    rejected: Vec<Change>,
    /// How many of `applied` there were when the spec last built.
    built_with: Option<usize>,
    /// How often the spec has been changed.
    rounds: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Repair {
    because: String,
    change: Change,
}

/// How a spec failed, with the text that shows why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Build(String),
    /// The tests gave no verdict on the change.
    Tests(String),
    /// Some tests lack something. The rest may be sound, so the spec may only gain.
    SomeTests(String),
}

impl Failure {
    pub fn log(&self) -> &str {
        let (Self::Build(log) | Self::Tests(log) | Self::SomeTests(log)) = self;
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

    /// What an era has learned, as the start of one pull request's own search.
    pub fn inherited(self) -> Self {
        Self { rounds: 0, built_with: None, ..self }
    }

    fn has_tried(&self, change: &Change) -> bool {
        self.rejected.contains(change) || self.applied.iter().any(|repair| repair.change == *change)
    }

    fn and(&self, repairs: Vec<Repair>) -> Option<Self> {
        let has_news = !repairs.is_empty();
        has_news.then(|| Self {
            applied: [self.applied.clone(), repairs].concat(),
            rounds: self.rounds + 1,
            ..self.clone()
        })
    }
}

/// The search for one commit's environment.
pub struct Search<'a> {
    states: &'a States,
    solved: FileTree,
    rules: &'a Rules,
    origin: Origin<'a>,
    guesses: Vec<EnvironmentSpec>,
}

impl<'a> Search<'a> {
    pub fn new(states: &'a States, rules: &'a Rules, origin: Origin<'a>) -> Self {
        let mut search =
            Self { states, solved: states.solved(), rules, origin, guesses: Vec::new() };
        search.guesses =
            search.toolchain().guesses(&search.trees(), &rules.profile, &search.origin);
        search
    }

    pub fn spec(&self, repairs: &Repairs) -> EnvironmentSpec {
        let guess = self.guesses[repairs.guess.min(self.guesses.len() - 1)].clone();
        repairs.applied.iter().fold(guess, |spec, repair| spec.with(&repair.change))
    }

    pub fn resolution(&self, repairs: &Repairs) -> Resolution {
        self.toolchain().resolution(&self.spec(repairs), &self.trees(), &self.origin)
    }

    pub fn has_rounds_left(&self, repairs: &Repairs) -> bool {
        repairs.rounds < self.rules.repair_rounds
    }

    /// Whether the rules answer a failure with a repair, and not only with another guess.
    pub fn mends(&self, repairs: &Repairs, failure: &Failure) -> bool {
        self.has_rounds_left(repairs) && !self.repairs_for(repairs, failure).is_empty()
    }

    /// What the rules would try next. `None` if they have nothing more, or no round is left.
    pub fn next(&self, repairs: &Repairs, failure: &Failure) -> Option<Repairs> {
        let may_change = self.has_rounds_left(repairs);
        let mended = repairs.and(self.repairs_for(repairs, failure)).filter(|_| may_change);
        match failure {
            Failure::SomeTests(_) => mended,
            Failure::Tests(_) => mended.or_else(|| self.next_guess(repairs).filter(|_| may_change)),
            Failure::Build(_) => mended.or_else(|| undone(repairs)).or_else(|| {
                self.next_guess(repairs)
                    .filter(|_| may_change && !self.is_beyond_guesses(failure.log()))
            }),
        }
    }

    /// `skip`, led by the cause that `log` shows and by the option that would mend it.
    pub fn explained(&self, skip: Skip, log: &str) -> Skip {
        let advice = match self.causes(log).first() {
            Some(cause) => format!("{cause}, which {} could mend", cause.option()),
            None if skip.detail.starts_with("on the ") => return skip,
            None => "no rule knows the cause; `install_command`, `base_image` or `model_repair` may mend it".into(),
        };
        let room = 460usize.saturating_sub(advice.len());
        skip.reason.because(format!("{}. {}", head(&advice, 200), tail(&skip.detail, room)))
    }

    /// Whether another kind of sandbox might not have failed.
    pub fn blames_sandbox(&self, log: &str) -> bool {
        matches!(self.causes(log).first(), Some(Cause::Unavailable(_)))
    }

    /// Whether a failed build's log blames the commit's own files, so that the next might build.
    pub fn blames_source(&self, log: &str) -> bool {
        const SIGNS: [&str; 7] = [
            ": error: ",
            "Error compiling Cython",
            "SyntaxError",
            "FileNotFoundError",
            "does not exist",
            "Unable to determine which files",
            "No file/folder found",
        ];
        SIGNS.iter().any(|sign| log.contains(sign))
            && !self.causes(log).iter().any(Cause::is_of_system)
    }

    /// No other date brings what the system lacks, unless a dependency needs it and then has a wheel.
    fn is_beyond_guesses(&self, log: &str) -> bool {
        let causes = self.causes(log);
        !causes.is_empty() && causes.iter().all(Cause::is_of_system)
    }

    fn repairs_for(&self, repairs: &Repairs, failure: &Failure) -> Vec<Repair> {
        let (spec, mut found) = (self.spec(repairs), Vec::<Repair>::new());
        for cause in self.causes(failure.log()) {
            let own = self.toolchain().remedies(&cause, &spec, &self.trees(), &self.origin);
            let mut remedies = cause.system_remedies().into_iter().chain(own);
            let change = remedies.find(|change| self.is_worth_trying(change, &spec, repairs));
            let change =
                change.filter(|change| !found.iter().any(|repair| repair.change == *change));
            found.extend(change.map(|change| Repair { because: cause.to_string(), change }));
        }
        // What is missing often explains the rest, so it is added first, and alone.
        let (additions, others): (Vec<_>, _) =
            found.into_iter().partition(|repair| repair.change.is_addition());
        let is_enough = !additions.is_empty() || matches!(failure, Failure::SomeTests(_));
        // Doing without a package is the last resort.
        let (drops, others): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|repair| matches!(repair.change, Change::Drop(_) | Change::DropExtras));
        if is_enough {
            additions
        } else if others.is_empty() {
            drops
        } else {
            others
        }
    }

    fn is_worth_trying(&self, change: &Change, spec: &EnvironmentSpec, repairs: &Repairs) -> bool {
        !repairs.has_tried(change)
            && !change.contradicts(&self.rules.profile)
            && spec.clone().with(change) != *spec
    }

    /// The next guess keeps what was added. Dates and versions belonged to the last one.
    fn next_guess(&self, repairs: &Repairs) -> Option<Repairs> {
        let applied =
            repairs.applied.iter().filter(|repair| repair.change.is_addition()).cloned().collect();
        let (guess, rounds) = (repairs.guess + 1, repairs.rounds + 1);
        (guess < self.guesses.len()).then(|| Repairs {
            guess,
            applied,
            rounds,
            ..Repairs::default()
        })
    }

    fn causes(&self, log: &str) -> Vec<Cause> {
        let log = log.rsplit(NEXT_ATTEMPT).next().unwrap_or(log);
        // uv wraps its messages, and draws lines beside them.
        let log = Vec::from_iter(log.split_whitespace().filter(|word| *word != "│")).join(" ");
        [system_causes(&log), self.toolchain().causes(&log, &self.trees())].concat()
    }

    fn toolchain(&self) -> &'static dyn Toolchain {
        self.states.layout.support().toolchain
    }

    fn trees(&self) -> Trees<'_> {
        Trees { layout: &self.states.layout, start: &self.states.start, solved: &self.solved }
    }
}

/// Goes back to the spec that last built. That takes no round, since it is no new try.
fn undone(repairs: &Repairs) -> Option<Repairs> {
    let (mut earlier, kept) =
        (repairs.clone(), repairs.built_with.filter(|kept| *kept < repairs.applied.len())?);
    earlier.rejected.extend(earlier.applied.drain(kept..).map(|repair| repair.change));
    Some(earlier)
}

/// The paths of the solved commit's build files. Commits that have the same ones form an era.
pub fn build_files(states: &States) -> Vec<String> {
    let (toolchain, folder) = (states.layout.support().toolchain, states.layout.project_dir());
    let project = states.solved().subtree(folder);
    project
        .paths()
        .filter(|path| toolchain.is_build_file(path))
        .map(|path| join(folder, path))
        .collect()
}
