//! How long to wait before trying again. The only user of `backoff`, which is no longer maintained.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff;

use crate::support::fault::{Fault, Result};

const LONGEST: Duration = Duration::from_secs(120);

/// How long a worker may be silent, and how often a stage is tried.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub lease: Duration,
    pub first_retry: Duration,
    pub max_attempts: u32,
}

/// The wait after `failures` failures in a row: `first`, doubled each time, give or take a third.
pub fn delay(first: Duration, failures: u32) -> Duration {
    let mut backoff = ExponentialBackoffBuilder::new()
        .with_initial_interval(first)
        .with_multiplier(2.0)
        .with_randomization_factor(0.0)
        .with_max_interval(LONGEST)
        .with_max_elapsed_time(None)
        .build();
    let wait = (0..failures.clamp(1, 32)).filter_map(|_| backoff.next_backoff()).last();
    jittered(wait.unwrap_or(LONGEST))
}

/// `wait`, give or take a third, so that jobs which stopped together do not return together.
pub fn jittered(wait: Duration) -> Duration {
    wait.mul_f64(0.67 + 0.66 * fastrand::f64())
}

/// The wait that a service asked for, kept between a tenth of a second and an hour.
pub fn asked_for(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(0.1, 3600.0)).ok()
}

/// Repeats `work` for as long as `wait` gives a pause for its fault and the count of failures.
pub async fn repeat<T, F: Future<Output = Result<T>>>(
    work: impl Fn() -> F,
    mut wait: impl FnMut(&Fault, u32) -> Option<Duration>,
) -> Result<T> {
    let mut failures = 0;
    loop {
        failures += 1;
        let pause = match work().await {
            Ok(done) => return Ok(done),
            Err(fault) => wait(&fault, failures).ok_or(fault)?,
        };
        tokio::time::sleep(pause).await;
    }
}

/// Repeats an operation until its service answers, so that finished work is not thrown away.
pub async fn through_outage<T, F: Future<Output = Result<T>>>(work: impl Fn() -> F) -> Result<T> {
    let wait = |fault: &Fault, failures: u32| {
        let Fault::Transient(problem) = fault else { return None };
        tracing::warn!(problem, "waiting for a service");
        Some(delay(Duration::from_millis(100), failures.min(6)))
    };
    repeat(work, wait).await
}

/// Retries as the queue would, but in place, for work that cannot go back to the queue.
pub async fn for_a_while<T, F: Future<Output = Result<T>>>(
    timing: Timing,
    work: impl Fn() -> F,
) -> Result<T> {
    let wait = |fault: &Fault, failures| match fault {
        _ if failures >= timing.max_attempts => None,
        Fault::Busy(problem, wait) => Some(*wait).inspect(|_| tracing::warn!(problem, "waiting")),
        Fault::Transient(_) => Some(delay(timing.first_retry, failures)),
        _ => None,
    };
    repeat(work, wait).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_a_limit() {
        let seconds = |failures| delay(Duration::from_secs(3), failures).as_secs_f64();
        assert!((2.0..4.0).contains(&seconds(1)));
        assert!((8.0..16.0).contains(&seconds(3)));
        assert!((80.0..160.0).contains(&seconds(u32::MAX)));
    }
}
