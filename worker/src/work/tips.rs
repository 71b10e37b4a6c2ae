//! Where each of a campaign's repositories stood when it was read, so that an update with nothing
//! new need not read it again.

use serde::{Deserialize, Serialize};
use slipway_shared::queue::machine::Facts;
use slipway_shared::support::fault::Result;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Tip {
    pub commit: String,
    release: String,
}

impl Tip {
    pub(crate) async fn record(facts: Facts<'_>, repo: u32, commit: String) -> Result<()> {
        facts.put_if_absent(&fact(repo), Self { commit, release: RELEASE.into() }).await.map(drop)
    }

    /// The first release recorded none.
    pub async fn of(facts: Facts<'_>, repo: u32) -> Result<Option<Self>> {
        facts.get(&fact(repo)).await
    }

    pub fn was_read_by_this_release(&self) -> bool {
        self.release == RELEASE
    }
}

fn fact(repo: u32) -> String {
    format!("tip:{repo}")
}
