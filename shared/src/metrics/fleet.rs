//! The state of the whole fleet. It is read from the ledger at each scrape, so the counts hold what
//! was done by a worker that has since gone, or by `producer enqueue`.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use slipway_recipes::vocabulary::SkipReason;

use tokio::sync::Mutex;

use super::page::Page;
use super::repositories::{self, Repositories};
use super::stages;
use crate::data::Stage;
use crate::queue::broker::RabbitBroker;
use crate::queue::machine::{CampaignRecord, Machine, Offer, Phase, Progress, State};
use crate::storage::artifacts::Artifacts;
use crate::support::fault::{Fault, Result};

/// Under Prometheus's default scrape timeout, so that an outage shows as `service_up` 0.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub struct FleetMetrics {
    machine: Machine,
    broker: RabbitBroker,
    artifacts: Artifacts,
    history: Mutex<History>,
    repositories: Mutex<Repositories>,
    core_hour_usd: f64,
}

/// Keeps the counts of removed campaigns, since a counter that fell would read as a restart.
#[derive(Default)]
struct History {
    /// By the campaign's identity.
    latest: HashMap<String, Progress>,
    removed: Progress,
}

/// The ledger at one scrape.
#[derive(Default)]
struct Reading {
    campaigns: Vec<(String, CampaignRecord)>,
    present: Progress,
    ever: Progress,
    backlog: u64,
    queued: BTreeMap<Stage, u64>,
    oldest: BTreeMap<Stage, Duration>,
    workers: BTreeMap<Stage, u32>,
    slots: u32,
}

impl FleetMetrics {
    pub fn new(
        machine: Machine,
        broker: RabbitBroker,
        artifacts: Artifacts,
        core_hour_usd: f64,
    ) -> Self {
        let (history, repositories) = Default::default();
        Self { machine, broker, artifacts, history, repositories, core_hour_usd }
    }

    pub async fn text(&self) -> String {
        let (reading, dead) =
            futures::join!(with_timeout(self.read()), with_timeout(self.broker.dead_letters()));
        let page = Page::default();
        let up = page.gauge("service_up", &["service"], "Whether it answered this scrape.");
        for (service, answered) in [("redis", reading.is_ok()), ("rabbitmq", dead.is_ok())] {
            up.with_label_values(&[service]).set(u8::from(answered).into());
        }
        page.value("core_hour_usd", "The price of a core for an hour.", self.core_hour_usd);
        if let Ok(dead) = dead {
            page.value("dead_letters", "Messages that were set aside.", dead as f64);
        }
        if let Ok(reading) = reading {
            reading.write_gauges(&page);
            write_counters(&reading.ever, &page);
            let (shown, mut rows) =
                (repositories::shown(reading.campaigns), self.repositories.lock().await);
            let _ = with_timeout(rows.refresh(&self.machine, &self.artifacts, &shown)).await;
            rows.write(&shown, self.core_hour_usd, &page);
        }
        page.text()
    }

    async fn read(&self) -> Result<Reading> {
        // Held throughout, so that an older reading never replaces a newer one.
        let mut history = self.history.lock().await;
        let (machine, mut reading, mut latest) =
            (&self.machine, Reading::default(), HashMap::new());
        for name in machine.campaigns().await? {
            // In this order, the empty counters of a campaign that was just removed are not kept.
            let progress = machine.progress(&name).await?;
            let Some(record) = machine.campaign(&name).await? else { continue };
            if record.phase != Phase::Finished {
                reading.add_queues(
                    &record,
                    &progress,
                    &machine.scheduler(&name).longest_waits().await?,
                );
            }
            reading.present += &progress;
            latest.insert(record.identity(), progress);
            reading.campaigns.push((name, record));
        }
        for stage in stages() {
            reading.workers.insert(stage, machine.limits().offers(Offer::Stage(stage)).await?);
        }
        reading.slots = machine.limits().offers(Offer::Slot).await?;

        for (identity, progress) in std::mem::replace(&mut history.latest, latest) {
            if !history.latest.contains_key(&identity) {
                history.removed += &progress;
            }
        }
        reading.ever += &reading.present;
        reading.ever += &history.removed;
        Ok(reading)
    }
}

async fn with_timeout<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let silence = |_| Err(Fault::Transient("no answer".into()));
    let answer = tokio::time::timeout(READ_TIMEOUT, read).await.unwrap_or_else(silence);
    answer.inspect_err(|fault| tracing::warn!(%fault, "some of the fleet's metrics are missing"))
}

impl Reading {
    /// What a pause holds back is not waiting for a worker, and is left out.
    fn add_queues(
        &mut self,
        record: &CampaignRecord,
        progress: &Progress,
        waits: &BTreeMap<Stage, Duration>,
    ) {
        self.backlog += if record.paused { 0 } else { progress.prs_in(State::Waiting) };
        for stage in stages().filter(|stage| record.lets_run(*stage)) {
            *self.queued.entry(stage).or_default() += progress.count(State::Queued, stage);
            let oldest = self.oldest.entry(stage).or_default();
            *oldest = waits.get(&stage).copied().unwrap_or_default().max(*oldest);
        }
    }

    fn write_gauges(&self, page: &Page) {
        let campaigns = page.gauge("campaigns", &["state"], "Campaigns in the ledger.");
        for state in CampaignRecord::STATES {
            let count = self.campaigns.iter().filter(|(_, own)| own.state() == state).count();
            campaigns.with_label_values(&[state]).set(count as f64);
        }
        let by_stage = |name, help, value: &dyn Fn(Stage) -> Option<f64>| {
            let gauge = page.gauge(name, &["stage"], help);
            for stage in stages() {
                gauge.with_label_values(&[<&str>::from(stage)]).set(value(stage).unwrap_or(0.0));
            }
        };
        by_stage("queue_depth", "Jobs that wait for a worker, or are deferred.", &|stage| {
            Some(*self.queued.get(&stage)? as f64)
        });
        by_stage("queue_oldest_age_seconds", "How long the oldest has been due.", &|stage| {
            Some(self.oldest.get(&stage)?.as_secs_f64())
        });
        by_stage("jobs_running", "Jobs under a lease.", &|stage| {
            Some(self.present.count(State::Running, stage) as f64)
        });
        by_stage("failed_jobs", "Jobs that wait for `producer retry`.", &|stage| {
            Some(self.present.count(State::Failed, stage) as f64)
        });
        by_stage("workers", "Live processes that do the stage.", &|stage| {
            Some((*self.workers.get(&stage)?).into())
        });
        page.value("backlog", "Pull requests that are not yet admitted.", self.backlog as f64);
        page.value("sandbox_slots", "Sandboxes that the live workers can run.", self.slots.into());
    }
}

fn write_counters(ever: &Progress, page: &Page) {
    let usage = ever.usage();
    let skipped_usd = stages().map(|stage| ever.skipped_model_usd(stage)).sum();
    page.total("pull_requests_total", "Pull requests found.", ever.all_prs() as f64);
    page.total("exports_total", "Tasks exported.", ever.exported() as f64);
    page.total("model_cost_usd_total", "Dollars spent on models.", usage.micro_usd as f64 / 1e6);
    page.total("skipped_model_cost_usd_total", "Those spent on skips.", skipped_usd);
    let tokens = page.counter("model_tokens_total", &["direction"], "Tokens paid for.");
    for (direction, count) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
        tokens.with_label_values(&[direction]).inc_by(count as f64);
    }
    let passes = page.counter("passes_total", &["stage"], "Pull requests through the stage.");
    let skips = page.counter("skips_total", &["stage", "reason"], "Pull requests skipped.");
    let sandboxes = page.counter("sandbox_seconds_total", &["stage"], "Time that sandboxes lived.");
    let cores = page.counter(
        "core_seconds_total",
        &["stage"],
        "A stage's time, times its sandboxes' cores.",
    );
    let wasted = page.counter("skipped_core_seconds_total", &["stage"], "Those spent on skips.");
    for stage in stages().filter(|stage| stage.is_per_pr()) {
        let label = <&str>::from(stage);
        passes.with_label_values(&[label]).inc_by(ever.passed(stage) as f64);
        for &reason in SkipReason::ALL {
            let count = ever.skips.get(&(stage, reason)).copied().unwrap_or(0);
            skips.with_label_values(&[label, &reason.to_string()]).inc_by(count as f64);
        }
        if stage.uses_sandbox() {
            sandboxes.with_label_values(&[label]).inc_by(ever.sandbox_ms_in(stage) as f64 / 1000.0);
            cores.with_label_values(&[label]).inc_by(ever.core_seconds(stage));
            wasted.with_label_values(&[label]).inc_by(ever.skipped_core_seconds(stage));
        }
    }
}
