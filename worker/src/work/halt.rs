//! How a stage stops without a result.

use std::time::Duration;

use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::Skip;
use slipway_shared::queue::machine::{Held, Revise};
use slipway_shared::support::fault::Fault;
use slipway_shared::support::retry;

/// How soon a job asks again for a permit that it did not get.
pub const PERMIT_WAIT: Duration = Duration::from_secs(1);

/// Why a stage has no result. `?` makes one from a skip or a fault, and the two never mix.
pub enum Halt {
    Skip(Skip),
    /// With the artifact that holds the evidence, from `Work::store`.
    Revise(Revise, Digest),
    Wait(Duration),
    Fault(Fault),
}

impl Halt {
    pub(crate) fn wait_for_a_permit() -> Self {
        Self::Wait(retry::jittered(PERMIT_WAIT))
    }
}

impl From<Skip> for Halt {
    fn from(skip: Skip) -> Self {
        Self::Skip(skip)
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub type Attempt<T> = std::result::Result<T, Halt>;

/// Stops a stage whose lease is gone. What it then commits is refused, so any kind of halt will do.
pub fn stop_if_lost(held: Held) -> Attempt<()> {
    if held == Held::Yes { Ok(()) } else { Err(Halt::Wait(Duration::ZERO)) }
}
