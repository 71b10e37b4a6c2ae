//! The counts of a campaign, or of a whole destination.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::data::{Campaign, Settings, Stage};
use slipway_shared::queue::machine::{CampaignRecord, Progress, State, Tally};
use slipway_worker::work::context::Context;

use super::repositories::Repositories;
use super::{Style, dollars, notes};
use crate::exit::Exit;
use crate::subject::Subject;

const COLUMNS: [&str; 5] = ["queued", "running", "passed", "skipped", "failed"];

/// The repositories' rows cost a read of every pull request, so past this they must be asked for.
const MAX_READ_UNASKED: u64 = 50_000;

#[derive(Default)]
pub struct Summary {
    /// For a destination, its newest campaign, if any is still known.
    campaign: Option<(Arc<Campaign>, CampaignRecord)>,
    /// For a destination, its path and the run ids of its campaigns.
    whole: Option<(String, Vec<String>)>,
    progress: Progress,
    repositories: Option<Repositories>,
    core_hour_usd: f64,
    pub notes: Vec<String>,
    /// Whether this is an update that found nothing new, and so shows the last one.
    pub has_added_nothing: bool,
}

impl Summary {
    pub async fn read(context: &Context, campaign: &Arc<Campaign>) -> anyhow::Result<Self> {
        Self::counts(context, campaign).await?.with_rows(context, false).await
    }

    async fn counts(context: &Context, campaign: &Arc<Campaign>) -> anyhow::Result<Self> {
        let (machine, run_id) = (&context.machine, &campaign.run_id);
        let record = machine.campaign(run_id).await?.context("the campaign has been removed")?;
        let progress = machine.progress(run_id).await?;
        let notes = notes::of(campaign, &record, &progress);
        let core_hour_usd = record.core_hour_usd(context.settings.core_hour_usd);
        let campaign = Some((campaign.clone(), record));
        Ok(Self { campaign, progress, notes, core_hour_usd, ..Self::default() })
    }

    async fn with_rows(mut self, context: &Context, are_asked_for: bool) -> anyhow::Result<Self> {
        let Some((campaign, record)) = &self.campaign else { return Ok(self) };
        let tallies = match campaign.repos.len() {
            1 => vec![Tally::of(&self.progress)],
            _ if are_asked_for || self.progress.all_prs() <= MAX_READ_UNASKED => {
                let read = |repo| context.machine.tally(&campaign.run_id, repo);
                stream::iter(0..record.repos_started).map(read).buffered(8).try_collect().await?
            }
            _ => {
                self.notes
                    .push("`producer status --repos` gives a row for each repository.".into());
                return Ok(self);
            }
        };
        let names = campaign.repos.iter().map(|repo| repo.name.clone());
        let rows = names.zip(tallies.into_iter().chain(std::iter::repeat(Tally::default())));
        self.repositories =
            Some(Repositories { rows: rows.collect(), core_hour_usd: self.core_hour_usd });
        Ok(self)
    }

    /// `with_every_row` however large the campaign is.
    pub async fn of(subject: &Subject, with_every_row: bool) -> anyhow::Result<Self> {
        let whole = match subject {
            Subject::Campaign(found) => {
                let counts = Self::counts(&found.context, &found.campaign().await?).await?;
                return counts.with_rows(&found.context, with_every_row).await;
            }
            Subject::Destination(whole) => whole,
        };
        let newest = match whole.campaigns.first() {
            Some(newest) => Self::counts(&newest.context, &newest.campaign().await?).await?,
            None => Self { core_hour_usd: Settings::load()?.core_hour_usd, ..Self::default() },
        };
        let (mut progress, mut by_repo) =
            (Progress::default(), vec![Progress::default(); whole.repos.len()]);
        whole.rows().for_each(|(repo, _, job)| by_repo[repo as usize].add(&job));
        by_repo.iter().for_each(|own| progress += own);
        let rows = whole.repos.iter().cloned().zip(by_repo.iter().map(Tally::of)).collect();
        let repositories = Some(Repositories { rows, core_hour_usd: newest.core_hour_usd });
        let run_ids = whole.campaigns.iter().map(|found| found.run_id.clone()).collect();
        Ok(Self { whole: Some((whole.place.clone(), run_ids)), progress, repositories, ..newest })
    }

    pub fn core_hour_usd(&self) -> f64 {
        self.core_hour_usd
    }

    pub fn campaign(&self) -> Option<&Campaign> {
        self.campaign.as_ref().map(|(campaign, _)| &**campaign)
    }

    fn record(&self) -> Option<&CampaignRecord> {
        self.campaign.as_ref().map(|(_, record)| record)
    }

    fn state(&self) -> &'static str {
        self.record().map_or("finished", CampaignRecord::state)
    }

    pub fn destination(&self) -> &str {
        let own = self.campaign().map_or("", |campaign| &campaign.output.destination);
        self.whole.as_ref().map_or(own, |(place, _)| place)
    }

    pub fn has_paused_itself(&self) -> bool {
        self.record()
            .is_some_and(|record| notes::is_out_of_budget(record) || record.denial.is_some())
    }

    pub fn exit(&self) -> Exit {
        if self.record().is_some_and(|record| record.denial.is_some())
            && self.progress.all_prs() == 0
        {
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
        let is_audited = self.record().is_some_and(|record| record.stages.contains(&Stage::Audit))
            || self.progress.count(State::Skipped, Stage::Audit) > 0;
        Stage::pipeline(is_audited).chain([Stage::Export])
    }

    pub fn skips(&self) -> BTreeMap<SkipReason, u64> {
        let mut skips = BTreeMap::new();
        for ((_, reason), count) in &self.progress.skips {
            *skips.entry(*reason).or_default() += count;
        }
        skips
    }

    pub fn print(&self, style: Style, took: Option<Duration>) {
        let text = match self.has_added_nothing {
            true => format!("Nothing is new. {} is up to date.", self.destination()),
            false => self.to_text(took),
        };
        style.emit(text, self.to_json());
    }

    fn to_text(&self, took: Option<Duration>) -> String {
        let (campaign, progress) = (self.campaign(), &self.progress);
        let (all, exported, failed) = (progress.all_prs(), progress.exported(), progress.failed());
        let (skipped, unused) = (progress.prs_in(State::Skipped), progress.prs_in(State::Unused));
        let pending = progress.pending();

        let time = took.map(|took| format!(" in {:.0} s", took.as_secs_f64())).unwrap_or_default();
        let heading = match (&self.whole, campaign) {
            (None, Some(campaign)) => {
                format!("Campaign {} {}{time}", campaign.run_id, self.state())
            }
            (_, Some(newest)) => format!(
                "Destination {}, whose newest campaign is {} ({})",
                self.destination(),
                newest.run_id,
                self.state()
            ),
            (_, None) => format!("Destination {}", self.destination()),
        };
        let mut text = format!(
            "{}{heading}\n\n{}\n\n\
             {all} pull requests: {exported} exported, {skipped} skipped, {failed} failed, {unused} unused",
            if took.is_some() { "\n" } else { "" },
            stage_table(self.stages(), progress),
        );
        text += &if pending > 0 { format!(", {pending} to go.") } else { ".".into() };
        let sandbox_seconds = progress.sandbox_ms() as f64 / 1000.0;
        if let (kept @ 1.., None) = (progress.kept(), &self.whole) {
            text += &format!(
                "\nOf those tasks, {} are new, and the destination already had {kept}.",
                exported - kept
            );
        }
        text.extend(
            campaign
                .map(|own| format!("\nSandbox time: {sandbox_seconds:.0} s on {}.", own.sandbox)),
        );
        let (usage, model_usd) = (progress.usage(), progress.usage().micro_usd as f64 / 1e6);
        if usage.input_tokens > 0 {
            let has_prices = campaign.is_some_and(|own| own.llm.prices.is_some());
            let basis = if has_prices { "" } else { " at assumed prices" };
            text += &format!(
                "\nModel: {} tokens in, {} out, ${model_usd:.2}{basis}.",
                usage.input_tokens, usage.output_tokens
            );
        }
        if let Some(budget) =
            self.record().and_then(|own| own.total_budget).filter(|_| self.whole.is_none())
        {
            let spent = dollars(progress.usd(self.core_hour_usd));
            text += &format!("\nSpent: {spent} of a budget of {}.", dollars(budget.usd()));
        }
        text += &format!("\nTasks and lists: {}", self.destination());
        text.extend(self.repositories.as_ref().map(Repositories::to_text));
        text += &skip_table(&self.skips());
        text.extend(self.notes.iter().map(|note| format!("\n\n{note}")));
        text
    }

    pub fn to_json(&self) -> serde_json::Value {
        let (campaign, progress, usage) = (self.campaign(), &self.progress, self.progress.usage());
        let stages: serde_json::Map<_, _> = rows(self.stages(), progress)
            .map(|(stage, counts)| {
                let mut row: serde_json::Map<_, _> =
                    COLUMNS.map(String::from).into_iter().zip(counts.map(Into::into)).collect();
                row.insert("seconds".into(), (progress.spent_ms(stage) as f64 / 1000.0).into());
                (stage.to_string(), row.into())
            })
            .collect();
        json!({
            "event": "summary", "run_id": campaign.map(|own| &own.run_id), "state": self.state(),
            "destination": self.destination(), "author": campaign.map(|own| own.llm.author()),
            "campaigns": self.whole.as_ref().map(|(_, run_ids)| run_ids),
        "kept": if self.has_added_nothing { progress.exported() } else { progress.kept() },
            "pull_requests": progress.all_prs(), "exported": progress.exported(),
            "skipped": progress.prs_in(State::Skipped), "failed": progress.failed(),
            "unused": progress.prs_in(State::Unused), "pending": progress.pending(),
            "sandbox_seconds": progress.sandbox_ms() as f64 / 1000.0,
            "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens,
            "model_usd": usage.micro_usd as f64 / 1e6,
            "skips": self.skips(), "wide_might_recover": campaign.map_or(0, |own| notes::wide_might_recover(own, progress)),
            "stages": stages, "notes": self.notes,
            "core_hours": progress.core_hours(), "usd": progress.usd(self.core_hour_usd),
            "repositories": self.repositories.as_ref().map(Repositories::to_json),
        })
    }
}

fn rows(
    stages: impl Iterator<Item = Stage>,
    progress: &Progress,
) -> impl Iterator<Item = (Stage, [u64; 5])> {
    stages.map(|stage| {
        let count = |state| progress.count(state, stage);
        let (queued, passed) =
            (count(State::Queued) + count(State::Waiting), progress.passed(stage));
        let [running, skipped, failed] = [State::Running, State::Skipped, State::Failed].map(count);
        (stage, [queued, running, passed, skipped, failed])
    })
}

pub fn stage_table(stages: impl Iterator<Item = Stage>, progress: &Progress) -> String {
    let mut table =
        format!("  {:<10}{}", "stage", COLUMNS.map(|column| format!("{column:>9}")).concat());
    for (stage, counts) in rows(stages, progress) {
        let cells = counts.map(|count| format!("{count:>9}")).concat();
        table += &format!("\n  {stage:<10}{cells}");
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
