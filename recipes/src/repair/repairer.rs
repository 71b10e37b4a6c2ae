//! The rules that choose the next spec.

use super::repairs::{Failure, Repair, Repairs, undone};
use super::services::{self, Declared};
use crate::base::text::{head, tail};
use crate::base::tree::{FileTree, join};
use crate::builds::cause::{Cause, last_attempt, system_causes};
use crate::builds::outage::unwrapped;
use crate::builds::spec::{Adjustment, EnvironmentSpec};
use crate::language::ci;
use crate::language::layout::Role;
use crate::language::states::States;
use crate::language::toolchain::{Origin, Resolution, Toolchain, Trees};
use crate::languages;
use crate::vocabulary::SkipReason::BootstrapFailed;
use crate::vocabulary::{Rules, Skip};

/// The search for one commit's environment.
pub struct Repairer<'a> {
    pub(super) states: &'a States,
    pub(super) solved: FileTree,
    rules: &'a Rules,
    pub(super) origin: Origin<'a>,
    guesses: Vec<EnvironmentSpec>,
}

impl<'a> Repairer<'a> {
    pub fn new(states: &'a States, rules: &'a Rules, origin: Origin<'a>) -> Self {
        let mut search =
            Self { states, solved: states.solved(), rules, origin, guesses: Vec::new() };
        search.guesses =
            (search.toolchain().guesses)(&search.trees(), &rules.profile, &search.origin);
        if let Some(zone) = ci::time_zone(&search.solved) {
            for guess in &mut search.guesses {
                guess.test_env.entry("TZ".into()).or_insert(zone.clone());
            }
        }
        let services =
            Declared::read(&search.solved, search.origin.committed).first(states, &rules.profile);
        for guess in &mut search.guesses {
            *guess = services.iter().fold(guess.clone(), EnvironmentSpec::with);
        }
        search
    }

    pub fn spec(&self, repairs: &Repairs) -> EnvironmentSpec {
        let guess = self.guesses[repairs.guess.min(self.guesses.len() - 1)].clone();
        repairs.applied.iter().fold(guess, |spec, repair| spec.with(&repair.change))
    }

    pub fn resolution(&self, repairs: &Repairs) -> Resolution {
        (self.toolchain().resolution)(&self.spec(repairs), &self.trees(), &self.origin)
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
            Failure::Build(_) | Failure::Unavailable { .. } => {
                mended.or_else(|| undone(repairs)).or_else(|| {
                    self.next_guess(repairs)
                        .filter(|_| may_change && !self.is_beyond_guesses(failure))
                })
            }
        }
    }

    /// `skip`, led by the cause that `failure` shows and by the option that would mend it.
    pub fn explained(&self, skip: Skip, failure: &Failure) -> Skip {
        let advice = match self.causes(failure).first() {
            Some(cause) => format!("{cause}, which {} could mend", cause.option()),
            // The tests ran, and what they said is the best that is known.
None if skip.reason != BootstrapFailed => return skip,
            None => "no rule knows the cause; `install_command`, `base_image` or `model_repair` may mend it".into(),
        };
        let room = 460usize.saturating_sub(advice.len());
        skip.reason.because(format!("{}. {}", head(&advice, 200), tail(&skip.detail, room)))
    }

    /// Whether a failed build blames the commit's own files, so that the next might build.
    pub fn blames_source(&self, failure: &Failure) -> bool {
        (self.toolchain().blames_commit)(failure.log())
            && !self.causes(failure).iter().any(Cause::is_of_system)
    }

    /// No other date brings what the system lacks, unless a dependency needs it and then has a wheel.
    fn is_beyond_guesses(&self, failure: &Failure) -> bool {
        let causes = self.causes(failure);
        !causes.is_empty() && causes.iter().all(Cause::is_of_system)
    }

    fn repairs_for(&self, repairs: &Repairs, failure: &Failure) -> Vec<Repair> {
        let (spec, mut found) = (self.spec(repairs), Vec::<Repair>::new());
        for cause in self.causes(failure) {
            let own = (self.toolchain().remedies)(&cause, &spec, &self.trees(), &self.origin);
            let mut remedies =
                cause.system_remedies().into_iter().chain(self.service_for(&cause)).chain(own);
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
        let (drops, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|repair| {
            matches!(repair.change, Adjustment::Drop(_) | Adjustment::DropExtras)
        });
        if is_enough {
            additions
        } else if others.is_empty() {
            drops
        } else {
            others
        }
    }

    fn service_for(&self, cause: &Cause) -> Option<Adjustment> {
        let Cause::Service(kind) = cause else { return None };
        Some(Declared::read(&self.solved, self.origin.committed).adding(*kind, true))
    }

    pub(super) fn is_worth_trying(
        &self,
        change: &Adjustment,
        spec: &EnvironmentSpec,
        repairs: &Repairs,
    ) -> bool {
        !repairs.has_tried(change)
            && !change.contradicts(&self.rules.profile)
            && spec.clone().with(change) != *spec
    }

    fn next_guess(&self, repairs: &Repairs) -> Option<Repairs> {
        let guess = repairs.guess + 1;
        (guess < self.guesses.len()).then(|| repairs.on_guess(guess, repairs.rounds + 1))
    }

    fn causes(&self, failure: &Failure) -> Vec<Cause> {
        let log = unwrapped(last_attempt(failure.log()));
        let lacking = match failure {
            Failure::Unavailable { packages, .. } => vec![Cause::Unavailable(packages.clone())],
            _ => Vec::new(),
        };
        let mut all =
            [lacking, system_causes(&log), (self.toolchain().causes)(&log, &self.trees())].concat();
        if matches!(failure, Failure::Tests(_) | Failure::SomeTests(_)) {
            all.extend(services::causes(&log));
        }
        let is_source = |path| self.states.layout.role(path) == Role::Source;
        all.retain(|cause| {
            !self.solved.paths().any(|path| cause.is_provided_by(path) && is_source(path))
        });
        all
    }

    pub(super) fn toolchain(&self) -> &'static Toolchain {
        languages::of(self.states.layout.language()).toolchain.1
    }

    pub(super) fn trees(&self) -> Trees<'_> {
        Trees { layout: &self.states.layout, start: &self.states.start, solved: &self.solved }
    }
}

/// The paths of the solved commit's build files. Commits that have the same ones form an era.
pub fn build_files(states: &States) -> Vec<String> {
    let (toolchain, folder) =
        (languages::of(states.layout.language()).toolchain.1, states.layout.project_dir());
    let project = states.solved().subtree(folder);
    project
        .paths()
        .filter(|path| (toolchain.is_build_file)(path))
        .map(|path| join(folder, path))
        .collect()
}
