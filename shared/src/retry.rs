//! How long to wait before trying again. The only user of `backoff`, which is no longer maintained.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff;

const LONGEST: Duration = Duration::from_secs(120);

/// The wait after `failures` failures in a row: `first`, doubled each time, give or take a third.
pub fn delay(first: Duration, failures: u32) -> Duration {
    let mut backoff = ExponentialBackoffBuilder::new()
        .with_initial_interval(first)
        .with_multiplier(2.0)
        .with_randomization_factor(0.33)
        .with_max_interval(LONGEST)
        .with_max_elapsed_time(None)
        .build();
    (0..failures.clamp(1, 32)).filter_map(|_| backoff.next_backoff()).last().unwrap_or(LONGEST)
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
