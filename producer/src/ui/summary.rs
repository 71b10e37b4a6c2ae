//! A campaign's counts, and what to change for more tasks.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context as _;
use serde_json::json;
use slipway_recipes::rules::Accept;
use slipway_recipes::verdict::SkipReason;
use slipway_shared::campaign::{Campaign, Provider};
use slipway_shared::machine::{CampaignRecord, Phase, Progress, State};
use slipway_shared::stage::Stage;
use slipway_worker::context::Context;

use super::Style;
use crate::exit::Exit;

const NOTHING_FOUND: &str = "No merged pull request was found. If the project's work lands as plain commits, \
    set `commits: true`. Otherwise check `ref`, `history_limit` and the dates, and that the clone is not shallow.";

const COLUMNS: [&str; 5] = ["queued", "running", "passed", "skipped", "failed"];

pub struct Summary<'a> {
    campaign: &'a Campaign,
    record: CampaignRecord,
    progress: Progress,
}

impl<'a> Summary<'a> {
    pub async fn read(context: &Context, campaign: &'a Campaign) -> anyhow::Result<Self> {
        let record = context
            .machine
            .campaign(&campaign.run_id)
            .await?
            .context("the campaign has been removed")?;
        Ok(Self { campaign, record, progress: context.machine.progress(&campaign.run_id).await? })
    }

    fn is_out_of_budget(&self) -> bool {
        self.record.out_of_budget && self.record.paused
    }

    pub fn has_paused_itself(&self) -> bool {
        self.is_out_of_budget() || self.record.denial.is_some()
    }

    pub fn exit(&self) -> Exit {
        if self.record.denial.is_some() && self.progress.all_prs() == 0 {
            // A key was refused before any work started.
            Exit::BadUsage
        } else if self.progress.failed() > 0 || self.has_paused_itself() {
            Exit::SomethingFailed
        } else {
            Exit::Success
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// The stages of a pull request that is exported.
    pub fn stages(&self) -> impl Iterator<Item = Stage> {
        self.record.stages.iter().copied().chain([Stage::Export])
    }

    pub fn skips(&self) -> BTreeMap<SkipReason, u64> {
        let mut skips = BTreeMap::new();
        for ((_, reason), count) in &self.progress.skips {
            *skips.entry(*reason).or_default() += count;
        }
        skips
    }

    /// An upper bound: a reason's count does not say which of its causes applied.
    fn wide_might_recover(&self) -> u64 {
        if self.campaign.rules.accept != Accept::Strict {
            return 0;
        }
        let skips = self.skips().into_iter().filter(|(reason, _)| reason.is_eased_by_wide());
        skips.map(|(_, count)| count).sum()
    }

    fn pending(&self) -> u64 {
        let ended =
            [State::Skipped, State::Unused, State::Failed].map(|state| self.progress.prs_in(state));
        self.progress.all_prs() - self.progress.exported() - ended.iter().sum::<u64>()
    }

    pub fn print(&self, style: Style, took: Option<Duration>) {
        style.emit(self.to_text(took), self.to_json());
    }

    fn to_text(&self, took: Option<Duration>) -> String {
        let (campaign, progress) = (self.campaign, &self.progress);
        let (all, exported, failed) = (progress.all_prs(), progress.exported(), progress.failed());
        let (skipped, unused) = (progress.prs_in(State::Skipped), progress.prs_in(State::Unused));
        let pending = self.pending();

        let time = took.map(|took| format!(" in {:.0} s", took.as_secs_f64())).unwrap_or_default();
        let mut text = format!(
            "{}Campaign {} {}{time}\n\n{}\n\n\
             {all} pull requests: {exported} exported, {skipped} skipped, {failed} failed, {unused} unused",
            if took.is_some() { "\n" } else { "" },
            campaign.run_id,
            self.record.state(),
            stage_table(self.stages(), progress),
        );
        text += &if pending > 0 { format!(", {pending} to go.") } else { ".".into() };
        let sandbox_seconds = progress.sandbox_ms() as f64 / 1000.0;
        text += &format!("\nSandbox time: {sandbox_seconds:.0} s on {}.", campaign.sandbox);
        let (usage, model_usd) = (progress.usage(), progress.usage().micro_usd as f64 / 1e6);
        if usage.input_tokens > 0 {
            let basis = if campaign.llm.prices.is_some() { "" } else { " at assumed prices" };
            text += &format!(
                "\nModel: {} tokens in, {} out, ${model_usd:.2}{basis}.",
                usage.input_tokens, usage.output_tokens
            );
        }
        text += &format!("\nTasks and lists: {}", campaign.output.destination);
        text += &skip_table(&self.skips());
        text.extend(self.notes().iter().map(|note| format!("\n\n{note}")));
        text
    }

    pub fn to_json(&self) -> serde_json::Value {
        let (campaign, progress, usage) = (self.campaign, &self.progress, self.progress.usage());
        let stages: serde_json::Map<_, _> = rows(self.stages(), progress)
            .map(|(stage, counts)| {
                let mut row: serde_json::Map<_, _> =
                    COLUMNS.map(String::from).into_iter().zip(counts.map(Into::into)).collect();
                row.insert("seconds".into(), (progress.spent_ms(stage) as f64 / 1000.0).into());
                (stage.to_string(), row.into())
            })
            .collect();
        json!({
            "event": "summary", "run_id": campaign.run_id, "state": self.record.state(),
            "destination": campaign.output.destination, "author": campaign.llm.author(),
            "pull_requests": progress.all_prs(), "exported": progress.exported(),
            "skipped": progress.prs_in(State::Skipped), "failed": progress.failed(),
            "unused": progress.prs_in(State::Unused), "pending": self.pending(),
            "sandbox_seconds": progress.sandbox_ms() as f64 / 1000.0,
            "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens,
            "model_usd": usage.micro_usd as f64 / 1e6,
            "skips": self.skips(), "wide_might_recover": self.wide_might_recover(),
            "stages": stages, "notes": self.notes(),
        })
    }

    fn notes(&self) -> Vec<String> {
        let (campaign, progress) = (self.campaign, &self.progress);
        let (selection, is_over) =
            (campaign.selection, self.record.phase == Phase::Finished && !self.record.cancelled);
        let on_target = selection.target == Some(self.record.accepted);
        let from_history = campaign.repos.iter().all(|repo| repo.pr_numbers.is_empty());
        let recoverable = self.wide_might_recover();
        let try_wide = format!(
            "`accept: wide` (`--accept wide`) might recover up to {recoverable} of the skips."
        );
        let denial = self.record.denial.as_ref().map(|problem| {
            format!("The campaign is paused: {problem}\nMend that, then run it again, or in a fleet use `producer resume`.")
        });
        let notes = [
            (denial.is_some(), denial.as_deref().unwrap_or("")),
            (recoverable > 0, &*try_wide),
            (
                self.is_out_of_budget(),
                "The budget is spent, or too low for the next call, so the campaign is paused. Give `producer run` or `producer resume` a higher `--budget-usd`.",
            ),
            (is_over && progress.all_prs() + progress.failed() == 0, NOTHING_FOUND),
            (
                is_over
                    && progress.all_prs() > 0
                    && progress.passed(Stage::Source) == 0
                    && progress.failed() == 0,
                "Nothing passed screening. `producer plan` says which option would admit more.",
            ),
            (
                progress.failed() > 0,
                "Failures are Slipway's or a service's, not a pull request's: see failures.jsonl, mend the cause, and retry.",
            ),
            (
                is_over && on_target && progress.prs_in(State::Unused) > 0,
                "The target was reached. Raise `target` for more.",
            ),
            (
                is_over && !on_target && progress.prs_in(State::Unused) > 0,
                "Some pull requests were not tried. Raise `max_candidates` for more.",
            ),
            (
                is_over
                    && !on_target
                    && from_history
                    && progress.all_prs() >= selection.max_prs as u64,
                "Older pull requests may be left. Raise `max_prs` and `history_limit` for more.",
            ),
            (
                progress.exported() > 0 && campaign.llm.provider == Provider::None,
                "No model was used: each instruction is its pull request's own words, and nothing judged whether a task \
                 is substantial. Set `llm` for written instructions, and `review` to have them checked.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }
}

fn rows(
    stages: impl Iterator<Item = Stage>,
    progress: &Progress,
) -> impl Iterator<Item = (Stage, [u64; 5])> {
    stages.map(|stage| {
        let count = |column| match column {
            "queued" => progress.at("queued", stage) + progress.at("waiting", stage),
            "passed" => progress.passed(stage),
            state => progress.at(state, stage),
        };
        (stage, COLUMNS.map(count))
    })
}

pub fn stage_table(stages: impl Iterator<Item = Stage>, progress: &Progress) -> String {
    let mut table =
        format!("  {:<10}{}", "stage", COLUMNS.map(|column| format!("{column:>9}")).concat());
    for (stage, counts) in rows(stages, progress) {
        table += &format!(
            "\n  {:<10}{}",
            stage.to_string(),
            counts.map(|count| format!("{count:>9}")).concat()
        );
    }
    table
}

pub fn commonest_first(skips: &BTreeMap<SkipReason, u64>) -> Vec<(SkipReason, u64)> {
    let mut skips = Vec::from_iter(skips.clone());
    skips.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    skips
}

/// Empty if nothing was skipped.
pub fn skip_table(skips: &BTreeMap<SkipReason, u64>) -> String {
    let row = |(reason, count): &(SkipReason, u64)| {
        format!("\n  {count:>5}  {:<19} {}", reason.to_string(), reason.advice().unwrap_or(""))
            .trim_end()
            .to_owned()
    };
    let rows: String = commonest_first(skips).iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n\nSkipped, and what may help (`producer explain PR` tells more):{rows}")
    }
}
