//! Turning a submission into a reward, a few at a time.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use slipway_recipes::audit::solving::Attempt;
use slipway_recipes::task::grade::{Grade, GradeVerdict};
use slipway_recipes::tree::FileTree;
use slipway_shared::metrics::rollouts::{self as metrics, Step};
use slipway_shared::support::fault::Fault;
use tokio::sync::Semaphore;

use super::refusal::{Answer, Refusal};
use super::register::Rollout;
use super::warm::{Ready, Warm};
use crate::grading::graded::{Outcome, Ungraded, attempt_of};

pub enum Submission {
    /// A unified diff against the workspace.
    Patch(Vec<u8>),
    /// All of the source, relative to the workspace.
    Files(FileTree),
}

pub(super) struct Grader {
    pub warm: Arc<Warm>,
    pub turns: Semaphore,
}

impl Grader {
    /// Its sandbox is deleted, whatever comes of this.
    pub async fn grade_rollout(
        &self,
        Rollout { task, agent, workspace, .. }: &Rollout,
    ) -> Answer<Value> {
        let take = async {
            workspace.stop_processes().await?;
            // The files are in memory from here on, so they are read only when their turn has come.
            let turn = self.turn().await;
            let read = |ready: Arc<Ready>| async move {
                workspace.submission(&ready.examiner.bench).await
            };
            Answer::Ok((turn, self.warm.with(task, read).await?))
        };
        let taken = take.await;
        workspace.delete().await;
        match taken {
            Ok((_turn, files)) => self.run(task, agent, &Submission::Files(files)).await,
            Err(refusal) => self.tell(task, agent, Err(refusal)),
        }
    }

    pub async fn grade(&self, task: &str, agent: &str, submission: &Submission) -> Answer<Value> {
        // A build must not keep others' gradings waiting.
        self.warm.with(task, |_| async { Ok(()) }).await?;
        let _turn = self.turn().await;
        self.run(task, agent, submission).await
    }

    async fn turn(&self) -> impl Send + '_ {
        let _timer = metrics::time(Step::Wait);
        self.turns.acquire().await
    }

    async fn run(&self, task: &str, agent: &str, submission: &Submission) -> Answer<Value> {
        let _timer = metrics::time(Step::Grade);
        let grade = |ready: Arc<Ready>| async move {
            Ok(match submission {
                Submission::Patch(text) => ready.examiner.grade_patch(text).await?,
                Submission::Files(files) => {
                    Ok(ready.examiner.grade_files(files.clone(), Vec::new()).await?)
                }
            })
        };
        let outcome = self.warm.with(task, grade).await;
        self.tell(task, agent, outcome)
    }

    fn tell(&self, task: &str, agent: &str, outcome: Answer<Outcome>) -> Answer<Value> {
        let attempt = outcome.as_ref().ok().and_then(|outcome| attempt_of(agent, outcome));
        let attempt =
            attempt.unwrap_or_else(|| Attempt::of(agent, GradeVerdict::Trouble, &Grade::default()));
        metrics::graded(attempt.verdict);
        self.warm.catalogue.note(task, attempt);
        let mut reply = match outcome? {
            Ok(graded) if graded.verdict == GradeVerdict::Trouble => {
                return Err(Fault::Permanent(format!(
                    "the verifier gave no reward{}",
                    graded.grade.shortfall()
                ))
                .into());
            }
            Ok(graded) => {
                let mut reply = graded.to_json();
                let files =
                    graded.logs.iter().map(|(name, file)| (name.into(), file.text().into()));
                reply["reward"] = graded.grade.reward.unwrap_or(0.0).into();
                reply["verifier_files"] = Map::from_iter(files).into();
                reply
            }
            Err(Ungraded::Patch(problem)) => json!({
                "solved": false, "verdict": GradeVerdict::Failed, "evidence": [], "reward": 0.0, "partial": 0.0,
                "ending": "patch_does_not_apply", "not_passed": {}, "messages": {}, "not_graded": [], "output": problem,
                "verifier_files": {},
            }),
            Err(Ungraded::Workspace(problem) | Ungraded::Task(problem)) => {
                return Err(Refusal::BadTask(problem));
            }
        };
        reply["task"] = task.into();
        Ok(reply)
    }
}
