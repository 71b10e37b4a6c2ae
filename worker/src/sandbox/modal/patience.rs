//! Waiting for the parts of Modal that its SDK gives longer than a moment.

use std::time::Duration;

use slipway_shared::support::fault::{Fault, Result};
use slipway_shared::support::retry;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Repeats `call` until the pauses between tries add up to `patience`. It must be safe to repeat.
pub async fn keep_trying<T, F: Future<Output = Result<T>>>(
    mut patience: Duration,
    call: impl Fn() -> F,
) -> Result<T> {
    let wait = |fault: &Fault, failures| {
        let pause = match fault {
            Fault::Transient(_) if !patience.is_zero() => {
                retry::delay(FIRST_PAUSE, failures).min(LONGEST_PAUSE).min(patience)
            }
            Fault::Busy(_, wait) if *wait <= patience => *wait,
            _ => return None,
        };
        patience -= pause;
        Some(pause)
    };
    retry::repeat(call, wait).await
}
