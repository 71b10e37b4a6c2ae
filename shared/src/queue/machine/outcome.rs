//! The ways in which a run of a stage can end, and where each one leaves the job.

use std::time::Duration;

use slipway_recipes::digest::Digest;
use slipway_recipes::text::head;
use slipway_recipes::vocabulary::Skip;

use super::job::{Job, Round, Status, millis};
use crate::data::Stage;
use crate::storage::ledger::Time;
use crate::support::fault::Fault;
use crate::support::retry::{self, Timing};

/// How one run of a stage ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The stage is done, and left this artifact.
    Passed(Option<Digest>),
    /// With an artifact that shows why, if there is one.
    Skipped(Skip, Option<Digest>),
    /// An earlier stage should try again. With an artifact that holds the full evidence, if there is one.
    Revised(Revise, Option<Digest>),
    /// The job must wait for something. This costs no attempt.
    Deferred(Duration),
    Faulted(Fault),
}

/// A stage's request that the job go back to an earlier one.
#[derive(Clone, Debug)]
pub struct Revise {
    pub to: Stage,
    /// Why. If no round is left, this is the job's skip.
    pub evidence: Skip,
    /// How often a job may be sent back to `to`, by all stages together.
    pub max_rounds: u32,
}

impl Outcome {
    /// The job afterwards. `stages` are those that its campaign's pull requests go through.
    pub(super) fn applied_to(
        &self,
        mut job: Job,
        stages: &[Stage],
        now: Time,
        timing: Timing,
    ) -> Job {
        if let Self::Passed(artifact) | Self::Skipped(_, artifact) | Self::Revised(_, artifact) =
            self
        {
            job.outputs.extend(artifact.map(|artifact| (job.stage, artifact)));
            job.replies.clear();
        }
        match self {
            Self::Passed(_) => {
                let mut rest = stages.iter().skip_while(|stage| **stage != job.stage);
                match (rest.next(), rest.next()) {
                    (Some(_), Some(&next)) => job.entering(next, Status::due(now)),
                    (Some(_), None) => job.with(Status::Verified),
                    (None, _) => job.with(Status::Done),
                }
            }
            Self::Skipped(skip, _) => {
                // If nothing better can be offered, the job has stopped at the stage that asked.
                let stage = job.sent_back().map_or(job.stage, |round| round.from);
                Job { stage, status: Status::Skipped(skip.clone()), ..job }
            }
            Self::Revised(revise, _) => revise.applied_to(job, stages, now),
            Self::Deferred(wait) => job.with(due_in(*wait, now)),
            Self::Faulted(fault) => after_fault(job, fault, now, timing),
        }
    }
}

impl Revise {
    fn applied_to(&self, mut job: Job, stages: &[Stage], now: Time) -> Job {
        let (from, to, evidence) = (job.stage, self.to, self.evidence.clone());
        if !stages.iter().skip_while(|stage| **stage != to).skip(1).any(|stage| *stage == from) {
            return job.with(Status::Failed(format!("{from} cannot send a job back to {to}")));
        }
        if job.rounds.iter().filter(|round| round.to == to).count() >= self.max_rounds as usize {
            return job.with(Status::Skipped(evidence));
        }
        // These leave the job, so that no stage can take one for a result of the new round.
        let outputs = job.outputs.split_off(&to);
        job.rounds.push(Round { from, to, evidence, outputs });
        job.entering(to, Status::due(now))
    }
}

fn after_fault(mut job: Job, fault: &Fault, now: Time, timing: Timing) -> Job {
    let status = match fault {
        Fault::Busy(_, wait) => due_in(*wait + retry::jittered(*wait / 4), now),
        // A pause does not hold these back, so they must not come round at once.
        Fault::Denied(_) if Stage::COLLECTING.contains(&job.stage) => due_in(timing.lease, now),
        Fault::Denied(_) => Status::due(now),
        Fault::Newer(_) => due_in(timing.lease, now),
        // Writing the lists never gives up, since they are what tells of the other failures.
        Fault::Transient(_)
            if job.attempts + 1 < timing.max_attempts || job.stage == Stage::Finish =>
        {
            job.attempts += 1;
            due_in(retry::delay(timing.first_retry, job.attempts), now)
        }
        Fault::Transient(problem) | Fault::Permanent(problem) => {
            Status::Failed(head(problem, 800).into())
        }
    };
    Job { status, ..job }
}

fn due_in(wait: Duration, now: Time) -> Status {
    Status::Due { at: now + millis(wait), sent: now }
}

#[cfg(test)]
mod tests {
    use slipway_recipes::vocabulary::SkipReason::{BootstrapFailed, UnhealthyHead};

    use super::*;
    use crate::data::Settings;
    use crate::data::Stage::{Author, Bootstrap, Contrast, Source};

    fn after(outcomes: &[Outcome]) -> Job {
        let step = |job, outcome: &Outcome| {
            outcome.applied_to(job, &Stage::PIPELINE, 0, Settings::default().timing())
        };
        outcomes.iter().fold(Job::new(Source, Status::due(0)), step)
    }

    fn pass(artifact: &str) -> Outcome {
        Outcome::Passed(Some(Digest::of(artifact)))
    }

    fn back(to: Stage, detail: &str) -> Outcome {
        let revise = Revise { to, evidence: UnhealthyHead.because(detail), max_rounds: 1 };
        Outcome::Revised(revise, Some(Digest::of(detail)))
    }

    #[test]
    fn a_revise_moves_the_round_s_artifacts_out_of_reach() {
        let job = after(&[pass("s"), pass("b"), back(Bootstrap, "c")]);
        assert_eq!((job.stage, &job.status), (Bootstrap, &Status::due(0)));
        assert_eq!(job.outputs, [(Source, Digest::of("s"))].into());
        let round = job.sent_back().unwrap();
        assert_eq!(
            round.outputs,
            [(Bootstrap, Digest::of("b")), (Contrast, Digest::of("c"))].into()
        );
    }

    #[test]
    fn past_its_rounds_a_job_is_skipped_with_the_last_evidence() {
        let mut outcomes = vec![pass("s"), pass("b"), back(Bootstrap, "first"), pass("b2")];
        outcomes.push(back(Bootstrap, "last"));
        let job = after(&outcomes);
        assert_eq!(
            (job.stage, job.status),
            (Contrast, Status::Skipped(UnhealthyHead.because("last")))
        );

        // Each stage that can be gone back to has rounds of its own.
        outcomes.splice(4.., [pass("c"), back(Contrast, "other")]);
        assert_eq!(after(&outcomes).rounds.len(), 2);
    }

    #[test]
    fn a_skip_in_answer_to_a_revise_counts_at_the_stage_that_asked() {
        let skip = Outcome::Skipped(BootstrapFailed.because(""), None);
        assert_eq!(after(&[pass("s"), pass("b"), back(Bootstrap, "c"), skip]).stage, Contrast);
    }

    #[test]
    fn only_an_earlier_stage_can_be_gone_back_to() {
        for to in [Bootstrap, Author, Stage::Expand] {
            assert!(matches!(after(&[pass("s"), back(to, "")]).status, Status::Failed(_)), "{to}");
        }
    }
}
