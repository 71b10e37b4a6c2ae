//! A campaign as it happens: a live table on a terminal, and a line for each step elsewhere.

use std::sync::Arc;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::json;
use slipway_recipes::vocabulary::{ChangeId, Skip};
use slipway_shared::data::{Campaign, JobId, Stage};
use slipway_shared::queue::machine::{Outcome, Progress, Revise, State, Status};
use slipway_shared::support::fault::Fault;
use slipway_worker::queue::runner::Committed;

use super::summary::stage_table;
use super::{Style, extended, name_in, one_line};

pub struct Display {
    style: Style,
    campaign: Arc<Campaign>,
    table: ProgressBar,
}

impl Display {
    pub fn start(style: Style, campaign: Arc<Campaign>, resumed: bool) -> Self {
        let (run_id, recipe) = (&campaign.run_id, campaign.rules.recipe);
        let verb = if resumed { "Resuming" } else { "Starting" };
        style.emit(
            format!("{verb} {run_id}: {recipe} on the {} sandbox", campaign.sandbox),
            json!({"event": "started", "run_id": run_id, "recipe": recipe, "resumed": resumed}),
        );
        let target = if style == Style::Live {
            ProgressDrawTarget::stdout()
        } else {
            ProgressDrawTarget::hidden()
        };
        let template = ProgressStyle::with_template("\n{msg}\n{spinner} {elapsed_precise}")
            .expect("it is valid");
        let table = ProgressBar::with_draw_target(None, target).with_style(template);
        Self { style, campaign, table }
    }

    pub fn update(&self, progress: &Progress) {
        let goal = self.campaign.selection.target.map_or(String::new(), |all| format!(" of {all}"));
        let table = stage_table(self.campaign.stages().chain([Stage::Export]), progress);
        self.table.set_message(format!("{table}\n{}{goal} exported", progress.exported()));
        self.table.tick();
    }

    /// For work that happens elsewhere, of which only the counts can be seen.
    pub fn follow(&self, before: &Progress, now: &Progress) {
        let counts =
            |of: &Progress| [of.exported(), of.prs_in(State::Skipped), of.failed(), of.all_prs()];
        let [exported, skipped, failed, all] = counts(now);
        self.update(now);
        if self.style != Style::Live && counts(before) != counts(now) {
            self.style.emit(
                format!("progress  {exported} exported, {skipped} skipped, {failed} failed, of {all}"),
                json!({"event": "progress", "exported": exported, "skipped": skipped, "failed": failed, "pull_requests": all}),
            );
        }
    }

    pub fn clear(&self) {
        self.table.finish_and_clear();
    }

    pub fn committed(&self, Committed { id, stage, outcome, job }: Committed) {
        let repo = self.campaign.repos.get(id.repo() as usize).filter(|_| id != JobId::CAMPAIGN);
        let repo = repo.map_or(&self.campaign.run_id, |repo| &repo.name);
        let change = job.candidate.as_ref().map(|candidate| ChangeId(candidate.pr));
        // A skip may count at a later stage than the one that has just run.
        let stage = if job.status.has_ended() { job.stage } else { stage };
        let (event, note, fields) = match (outcome, &job.status) {
            (_, Status::Failed(detail)) => {
                ("failed", format!("{stage}: {detail}"), json!({"detail": detail}))
            }
            // The summary says it, once.
            (Outcome::Faulted(Fault::Denied(_)), _) => return,
            (Outcome::Faulted(fault), _) => {
                ("retrying", format!("{stage}: {fault}"), json!({"detail": fault.to_string()}))
            }
            (_, Status::Skipped(skip)) => {
                ("skipped", format!("{}: {}", skip.reason, skip.detail), json!(skip))
            }
            (Outcome::Revised(Revise { to, evidence, .. }, _), _) => {
                let (Skip { reason, detail }, round) = (evidence, job.rounds.len() + 1);
                let fields = json!({"to": to, "round": round, "reason": reason, "detail": detail});
                ("revised", format!("back to {to} for round {round}: {reason}: {detail}"), fields)
            }
            (Outcome::Skipped(..) | Outcome::Deferred(_), _) => return,
            (Outcome::Passed(_), _) => match stage {
                Stage::Expand => (
                    "expanded",
                    format!("{} pull requests", job.found),
                    json!({"found": job.found}),
                ),
                Stage::Export => {
                    let task = self.campaign.task_name(id, job.change());
                    ("exported", format!("tasks/{task}"), json!({"task": task}))
                }
                _ if self.style == Style::Live || !stage.is_per_pr() => return,
                _ => {
                    let seconds = job.spent.get(&stage).map_or(0.0, |ms| *ms as f64 / 1000.0);
                    ("passed", format!("{stage} in {seconds:.1} s"), json!({"seconds": seconds}))
                }
            },
        };
        let mut line = json!({"event": event, "repo": repo, "pr": null, "stage": stage});
        change.into_iter().for_each(|id| name_in(&mut line, id));
        let line = extended(line, fields);
        let number = change.map(|id| id.to_string()).unwrap_or_default();
        self.table.suspend(|| {
            self.style.emit(format!("{event:<9} {repo}{number}  {}", one_line(&note)), line)
        });
    }
}
