//! What this process has done since it started.

use std::sync::LazyLock;
use std::time::Instant;

use slipway_recipes::audit::{Audit, Check};
use strum::{IntoStaticStr, VariantArray};

use super::page::{CounterVec, Gauge, GaugeVec, HistogramVec, Page};
use crate::data::Stage;
use crate::queue::machine::{Job, Outcome, Status};

const SECONDS: [f64; 13] =
    [0.05, 0.25, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 900.0, 3600.0];

struct Metrics {
    page: Page,
    build: GaugeVec,
    in_flight: GaugeVec,
    runs: CounterVec,
    durations: HistogramVec,
    layers: CounterVec,
    audits: CounterVec,
    github: GaugeVec,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let page = Page::default();
    Metrics {
        build: page.gauge("build_info", &["version", "role"], "Always 1."),
        in_flight: page.gauge("jobs_in_flight", &["stage"], "Jobs that this process is running."),
        runs: page.counter("stage_runs_total", &["stage", "outcome"], "Runs of a stage."),
        durations: page.histogram(
            "stage_duration_seconds",
            &["stage"],
            "Length of the runs that passed, skipped or revised.",
            &SECONDS,
        ),
        layers: page.counter(
            "layer_lookups_total",
            &["result"],
            "Pull requests whose campaign had their dependency layer, or had to resolve it.",
        ),
        audits: page.counter(
            "audit_checks_total",
            &["check", "result"],
            "Checks of audited tasks.",
        ),
        github: page.gauge(
            "github_requests_remaining",
            &["api"],
            "What was left of GitHub's hourly limit at its last answer.",
        ),
        page,
    }
});

/// Gives every counter its zero, since `rate` cannot see a series' first step.
pub fn start(role: &str, stages: &[Stage]) {
    METRICS.build.with_label_values(&[env!("CARGO_PKG_VERSION"), role]).set(1.0);
    for stage in stages.iter().map(<&str>::from) {
        METRICS.in_flight.with_label_values(&[stage]);
        METRICS.durations.with_label_values(&[stage]);
        for ending in Ending::VARIANTS {
            METRICS.runs.with_label_values(&[stage, ending.into()]);
        }
    }
    for result in ["hit", "miss"] {
        METRICS.layers.with_label_values(&[result]);
    }
    for check in Check::ALL {
        for result in ["clean", "found"] {
            METRICS.audits.with_label_values(&[check.into(), result]);
        }
    }
}

pub fn text() -> String {
    METRICS.page.text()
}

pub fn layer_looked_up(was_known: bool) {
    METRICS.layers.with_label_values(&[if was_known { "hit" } else { "miss" }]).inc();
}

pub fn audited(audit: &Audit) {
    for (check, checked) in &audit.checks {
        let result = if checked.findings.is_empty() { "clean" } else { "found" };
        METRICS.audits.with_label_values(&[check.into(), result]).inc();
    }
}

pub(crate) fn github_has_left(api: &'static str, requests: i64) {
    METRICS.github.with_label_values(&[api]).set(requests as f64);
}

#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Ending {
    Passed,
    Skipped,
    Revised,
    Deferred,
    Retried,
    Failed,
    Lost,
}

/// One run of a stage, counted when it is dropped. One that was never committed is `lost`.
pub struct Run {
    stage: &'static str,
    started: Instant,
    in_flight: Gauge,
    ending: Ending,
}

impl Run {
    pub fn start(stage: Stage) -> Self {
        let stage = stage.into();
        let in_flight = METRICS.in_flight.with_label_values(&[stage]);
        in_flight.inc();
        Self { stage, started: Instant::now(), in_flight, ending: Ending::Lost }
    }

    /// `job` is as the commit left it.
    pub fn committed(mut self, outcome: &Outcome, job: &Job) {
        self.ending = match outcome {
            Outcome::Passed(_) => Ending::Passed,
            Outcome::Skipped(..) => Ending::Skipped,
            Outcome::Revised(..) if job.status.has_ended() => Ending::Skipped,
            Outcome::Revised(..) => Ending::Revised,
            Outcome::Deferred(_) => Ending::Deferred,
            Outcome::Faulted(_) if matches!(job.status, Status::Failed(_)) => Ending::Failed,
            Outcome::Faulted(_) => Ending::Retried,
        };
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.in_flight.dec();
        METRICS.runs.with_label_values(&[self.stage, self.ending.into()]).inc();
        if matches!(self.ending, Ending::Passed | Ending::Skipped | Ending::Revised) {
            let seconds = self.started.elapsed().as_secs_f64();
            METRICS.durations.with_label_values(&[self.stage]).observe(seconds);
        }
    }
}
