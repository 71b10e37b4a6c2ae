//! What comes of grading a fix, as `grade` and `serve` tell it.

use serde_json::{Value, json};
use slipway_recipes::audit::solving::Attempt;
use slipway_recipes::digest::Digest;
use slipway_recipes::task::grade::{Grade, GradeVerdict};
use slipway_recipes::text::tail;
use slipway_recipes::tree::FileTree;

use super::trial::VerifierRun;
use crate::sandbox::Exit;

const KEPT_OUTPUT_BYTES: usize = 12_000;

pub type Outcome = Result<Graded, Ungraded>;

pub struct Graded {
    pub grade: Grade,
    pub verdict: GradeVerdict,
    /// See [`Grade::partial`].
    pub partial: f64,
    /// How the tests' run ended.
    pub ending: String,
    pub output: String,
    /// The fix's files that the verifier was not given.
    pub left_out: Vec<String>,
    /// The files of the reward, as the verifier wrote them.
    pub logs: FileTree,
    /// Of the files that the verifier was given.
    pub submitted: Digest,
}

/// Why no test ran.
pub enum Ungraded {
    Patch(String),
    Workspace(String),
    Task(String),
}

impl Graded {
    pub(super) fn of(
        VerifierRun { grade, ran, logs }: VerifierRun,
        task: &FileTree,
        submitted: Digest,
        left_out: Vec<String>,
    ) -> Self {
        // A fix that used up its sandbox's time or memory has failed, though it left no reward.
        let overran = |ending| (GradeVerdict::Failed, ending);
        let (verdict, ending) = match ran.exit {
            Exit::Code(_) => (
                grade.verdict(),
                grade.details.as_ref().map_or("verifier_stopped", |own| &own.ending),
            ),
            Exit::TimedOut => overran("timed_out"),
            Exit::OutOfMemory => overran("out_of_memory"),
            Exit::TooManyProcesses => overran("too_many_processes"),
        };
        let output = tail(&ran.log(), KEPT_OUTPUT_BYTES).into_owned();
        Self {
            verdict,
            partial: grade.partial(task),
            ending: ending.into(),
            output,
            left_out,
            logs,
            submitted,
            grade,
        }
    }

    pub fn to_json(&self) -> Value {
        let Self { grade, verdict, partial, ending, output, .. } = self;
        let details = grade.details.clone().unwrap_or_default();
        json!({
            "solved": grade.is_solved(), "verdict": verdict, "evidence": details.evidence, "reward": grade.reward,
            "partial": partial, "ending": ending, "not_passed": details.not_passed, "messages": details.messages,
            "not_graded": ([&self.left_out[..], &details.ignored_files].concat()), "output": output,
        })
    }
}

/// `None` where the outcome says nothing of the agent.
pub fn attempt_of(agent: &str, outcome: &Outcome) -> Option<Attempt> {
    match outcome {
        Ok(graded) => Some(Attempt::of(agent, graded.verdict, &graded.grade)),
        Err(Ungraded::Patch(_)) => {
            Some(Attempt::of(agent, GradeVerdict::Failed, &Grade::default()))
        }
        Err(Ungraded::Workspace(_) | Ungraded::Task(_)) => None,
    }
}
