//! Timing, and the table of results.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

static HAS_MISSED: AtomicBool = AtomicBool::new(false);

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub fn print_heading() {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().unwrap();
    println!("{cores} cores, {}\n", model.map_or("of an unknown kind", |(_, name)| name));
    println!("| figure | measured | target | | from |\n|---|---|---|---|---|");
}

pub fn print(name: &str, value: f64, target: Target, from: impl std::fmt::Display) {
    let (is_met, target) = match target {
        Target::AtMost(most) => (value <= most, format!("at most {most}")),
        Target::AtLeast(least) => (value >= least, format!("at least {least}")),
    };
    HAS_MISSED.fetch_or(!is_met, Ordering::Relaxed);
    println!(
        "| {name} | {value:.2} | {target} | {} | {from} |",
        if is_met { "met" } else { "**missed**" }
    );
}

pub fn has_missed() -> bool {
    HAS_MISSED.load(Ordering::Relaxed)
}

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
