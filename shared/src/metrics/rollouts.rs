//! What `producer serve` has done since it started.

use std::sync::LazyLock;
use std::time::Instant;

use slipway_recipes::task::grade::GradeVerdict;
use strum::{IntoStaticStr, VariantArray};

use super::page::{CounterVec, GaugeVec, HistogramVec, Page};

const SECONDS: [f64; 12] = [0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 90.0, 300.0, 900.0];
const NO_LABELS: &[&str] = &[];

#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Submitted,
    Closed,
    Abandoned,
    /// Its sandbox failed, or went over a limit.
    Broken,
}

#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Build,
    Open,
    /// For a turn at being graded.
    Wait,
    Grade,
}

struct Metrics {
    page: Page,
    open: GaugeVec,
    limit: GaugeVec,
    warm: GaugeVec,
    refusals: CounterVec,
    endings: CounterVec,
    verdicts: CounterVec,
    steps: HistogramVec,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let page = Page::default();
    Metrics {
        open: page.gauge("rollouts_open", &[], "Rollouts that an agent is working in."),
        limit: page.gauge("rollouts_limit", &[], "The most rollouts at once."),
        warm: page.gauge("warm_tasks", &[], "Tasks whose images are kept ready."),
        refusals: page.counter(
            "rollout_refusals_total",
            &[],
            "Requests that found no place in time.",
        ),
        endings: page.counter("rollouts_total", &["ending"], "Rollouts that have ended."),
        verdicts: page.counter(
            "gradings_total",
            &["verdict"],
            "Submissions and patches that were graded.",
        ),
        steps: page.histogram("rollout_step_seconds", &["step"], "Length of each step.", &SECONDS),
        page,
    }
});

/// Gives every counter its zero, since `rate` cannot see a series' first step.
pub fn start(limit: usize) {
    METRICS.limit.with_label_values(NO_LABELS).set(limit as f64);
    METRICS.refusals.with_label_values(NO_LABELS);
    for ending in Ending::VARIANTS {
        METRICS.endings.with_label_values(&[<&str>::from(ending)]);
    }
    for verdict in GradeVerdict::ALL {
        METRICS.verdicts.with_label_values(&[<&str>::from(verdict)]);
    }
    for step in Step::VARIANTS {
        METRICS.steps.with_label_values(&[<&str>::from(step)]);
    }
    open(0);
    warm_tasks(0);
}

pub fn text() -> String {
    METRICS.page.text()
}

pub fn open(count: usize) {
    METRICS.open.with_label_values(NO_LABELS).set(count as f64);
}

pub fn warm_tasks(count: usize) {
    METRICS.warm.with_label_values(NO_LABELS).set(count as f64);
}

pub fn refused() {
    METRICS.refusals.with_label_values(NO_LABELS).inc();
}

pub fn ended(ending: Ending) {
    METRICS.endings.with_label_values(&[<&str>::from(ending)]).inc();
}

pub fn graded(verdict: GradeVerdict) {
    METRICS.verdicts.with_label_values(&[<&str>::from(verdict)]).inc();
}

/// The step lasts until this is dropped.
pub struct Timer(Step, Instant);

pub fn time(step: Step) -> Timer {
    Timer(step, Instant::now())
}

impl Drop for Timer {
    fn drop(&mut self) {
        METRICS
            .steps
            .with_label_values(&[<&str>::from(self.0)])
            .observe(self.1.elapsed().as_secs_f64());
    }
}
