//! A row for each repository of a fleet's campaigns. A row costs a read of all its jobs, so one that
//! can no longer change is kept, and each scrape reads the others only for a moment.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::page::Page;
use crate::data::Campaign;
use crate::queue::machine::{CampaignRecord, Machine, Tally};
use crate::storage::artifacts::Artifacts;
use crate::support::fault::Result;

const READING_TIME: Duration = Duration::from_secs(1);
/// Each row is four series in Prometheus. The newest campaigns' come first.
const MAX_ROWS: usize = 5_000;

#[derive(Default)]
pub(super) struct Repositories {
    /// By the campaign's identity.
    campaigns: HashMap<String, Rows>,
    /// Where the last scrape ran out of time, among all rows.
    next: usize,
}

struct Rows {
    names: Vec<String>,
    tallies: Vec<Tally>,
}

/// A campaign's run id and record, and how many of its repositories have a row.
pub(super) struct Shown(String, CampaignRecord, usize);

pub(super) fn shown(mut campaigns: Vec<(String, CampaignRecord)>) -> Vec<Shown> {
    campaigns.sort_by_key(|(_, record)| -record.created);
    let mut room = MAX_ROWS;
    let shown = campaigns.into_iter().map(|(run_id, record)| {
        let rows = room.min(record.repos_started as usize);
        room -= rows;
        Shown(run_id, record, rows)
    });
    shown.filter(|Shown(.., rows)| *rows > 0).collect()
}

impl Repositories {
    pub async fn refresh(
        &mut self,
        machine: &Machine,
        artifacts: &Artifacts,
        shown: &[Shown],
    ) -> Result<()> {
        let (started, mut all) = (Instant::now(), Vec::new());
        let identities = Vec::from_iter(shown.iter().map(|Shown(_, record, _)| record.identity()));
        self.campaigns.retain(|identity, _| identities.contains(identity));
        for (Shown(run_id, _, count), identity) in shown.iter().zip(&identities) {
            all.extend((0..*count).map(|repo| (run_id, identity, repo)));
        }
        for (Shown(run_id, record, count), identity) in shown.iter().zip(&identities) {
            if !self.campaigns.contains_key(identity) {
                // One campaign's lost artifact must not cost the others their rows.
                let campaign = artifacts.get::<Campaign>(run_id, record.definition).await;
                let Ok(Campaign { repos, .. }) = campaign else { continue };
                let names = repos.into_iter().map(|repo| repo.name).collect();
                self.campaigns.insert(identity.clone(), Rows { names, tallies: Vec::new() });
            }
            self.campaigns
                .entry(identity.clone())
                .and_modify(|rows| rows.tallies.resize(*count, Tally::default()));
        }
        for _ in (0..all.len()).take_while(|_| started.elapsed() < READING_TIME) {
            self.next = (self.next + 1) % all.len();
            let (run_id, identity, repo) = all[self.next];
            let tally = self.campaigns.get_mut(identity).map(|rows| &mut rows.tallies[repo]);
            if let Some(tally) = tally.filter(|tally| !tally.is_final()) {
                *tally = machine.tally(run_id, repo as u32).await?;
            }
        }
        Ok(())
    }

    pub fn write(&self, shown: &[Shown], core_hour_usd: f64, page: &Page) {
        let gauge = |name, help| page.gauge(name, &["campaign", "repo"], help);
        let tried = gauge("repo_tried", "A repository's pull requests that came to a sandbox.");
        let exported = gauge("repo_exported", "A repository's tasks.");
        let cost = gauge("repo_cost_usd", "What a repository's sandboxes and model calls cost.");
        let cause = page.gauge(
            "repo_commonest_cause",
            &["campaign", "repo", "reason"],
            "1, with the commonest reason for a repository's skips.",
        );
        for Shown(run_id, record, _) in shown {
            let Some(rows) = self.campaigns.get(&record.identity()) else { continue };
            let price = record.core_hour_usd(core_hour_usd);
            for (name, tally) in rows.names.iter().zip(&rows.tallies) {
                tried.with_label_values(&[run_id, name]).set(tally.tried as f64);
                exported.with_label_values(&[run_id, name]).set(tally.exported as f64);
                cost.with_label_values(&[run_id, name]).set(tally.usd(price));
                if let Some(reason) = tally.commonest_cause {
                    cause.with_label_values(&[run_id, name, &reason.to_string()]).set(1.0);
                }
            }
        }
    }
}
