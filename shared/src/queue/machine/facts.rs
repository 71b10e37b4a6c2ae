//! What a campaign's jobs find out once and then share, such as the pins of a layer.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::storage::ledger::{Batch, Ledger};
use crate::support::codec;
use crate::support::fault::Result;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub(super) ledger: &'a dyn Ledger,
    pub(super) campaign: &'a str,
}

impl Facts<'_> {
    pub async fn get<T: DeserializeOwned>(self, name: &str) -> Result<Option<T>> {
        let mut snapshot = self.ledger.read(self.campaign, &[key(name)]).await?;
        let record = snapshot.records.pop().flatten();
        record.map(|record| codec::decode(name, &record.value)).transpose()
    }

    /// Records a fact unless another job did first. Returns the one that is recorded.
    pub async fn put_if_absent<T: Serialize + DeserializeOwned>(
        self,
        name: &str,
        fact: T,
    ) -> Result<T> {
        let (expect, put) = (vec![(key(name), None)], vec![(key(name), codec::encode(&fact))]);
        if self.ledger.apply(self.campaign, &Batch { expect, put, ..Batch::default() }).await? {
            return Ok(fact);
        }
        Ok(self.get(name).await?.unwrap_or(fact))
    }
}

fn key(name: &str) -> String {
    format!("fact:{name}")
}
