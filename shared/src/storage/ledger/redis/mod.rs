//! The fleet's ledger, on Redis. The only user of the `redis` crate.
//!
//! A scope is a hash of records, a hash of counters and a sorted set for each index.

mod batching;
mod records;
mod server;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use redis::Script;
use tokio::sync::{mpsc, oneshot};

use super::seam::{Batch, Ledger, Snapshot};
use crate::support::fault::{OrFault, Result};
use batching::{Reply, Request};
use server::Server;

pub struct RedisLedger {
    server: Arc<Server>,
    requests: OnceLock<mpsc::UnboundedSender<Request>>,
    acquire: Script,
}

impl RedisLedger {
    /// Connects on first use, and again whenever the connection breaks.
    pub fn new(url: &str, namespace: &str) -> Result<Self> {
        Ok(Self {
            server: Server::new(url, namespace)?.into(),
            requests: OnceLock::new(),
            acquire: Script::new(include_str!("acquire.lua")),
        })
    }

    /// The server's settings that could cost a campaign its state, each with its remedy.
    pub async fn unsafe_settings(&self) -> Result<Vec<&'static str>> {
        let info: String = self.server.ask(&mut redis::cmd("INFO")).await?;
        let wanted = [
            ("aof_enabled:1", "set `appendonly yes`, or a restart loses minutes of work"),
            (
                "maxmemory_policy:noeviction",
                "set `maxmemory-policy noeviction`, or a full server drops records",
            ),
        ];
        Ok(wanted
            .into_iter()
            .filter(|(line, _)| !info.contains(line))
            .map(|(_, remedy)| remedy)
            .collect())
    }

    /// Sends the request with any others that are waiting, and gives its answer.
    async fn batched<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let _ =
            self.requests.get_or_init(|| batching::start(self.server.clone())).send(request(reply));
        answer.await.or_transient("use Redis")?
    }
}

#[async_trait]
impl Ledger for RedisLedger {
    async fn read(&self, scope: &str, keys: &[String]) -> Result<Snapshot> {
        self.batched(|reply| Request::Read(scope.into(), keys.into(), reply)).await
    }

    async fn apply(&self, scope: &str, batch: &Batch) -> Result<bool> {
        self.batched(|reply| Request::Apply(scope.into(), batch.clone(), reply)).await
    }

    async fn range(
        &self,
        scope: &str,
        index: &str,
        scores: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<u64>> {
        let mut range = redis::cmd("ZRANGEBYSCORE");
        range.arg(self.server.index_key(scope, index)).arg(scores.start()).arg(scores.end());
        self.server.ask(range.arg("LIMIT").arg(0).arg(limit)).await
    }

    async fn counters(&self, scope: &str) -> Result<BTreeMap<String, i64>> {
        let mut counters: BTreeMap<String, i64> =
            self.server.ask(redis::cmd("HGETALL").arg(self.server.key(scope, "counters"))).await?;
        counters.retain(|_, value| *value != 0);
        Ok(counters)
    }

    async fn scopes(&self) -> Result<Vec<String>> {
        let scopes: BTreeSet<String> =
            self.server.ask(redis::cmd("SMEMBERS").arg(self.server.scopes_key())).await?;
        Ok(scopes.into_iter().collect())
    }

    async fn remove(&self, scope: &str, indexes: &[&str]) -> Result<()> {
        let mut removal = redis::pipe();
        removal.atomic().cmd("SREM").arg(self.server.scopes_key()).arg(scope);
        removal
            .cmd("UNLINK")
            .arg(self.server.key(scope, "records"))
            .arg(self.server.key(scope, "counters"));
        for index in indexes {
            removal.arg(self.server.index_key(scope, index));
        }
        removal
            .exec_async(&mut self.server.connection().await?)
            .await
            .or_transient("write to Redis")
    }

    async fn acquire(&self, name: &str, holder: u64, limit: u32, ttl: Duration) -> Result<bool> {
        let mut call = self.acquire.key(self.server.permit_key(name));
        call.arg(holder).arg(limit).arg(ttl.as_millis() as u64);
        call.invoke_async(&mut self.server.connection().await?).await.or_transient("write to Redis")
    }

    async fn release(&self, name: &str, holder: u64) -> Result<()> {
        self.server.ask(redis::cmd("ZREM").arg(self.server.permit_key(name)).arg(holder)).await
    }

    async fn holders(&self, name: &str) -> Result<u32> {
        let now = self.read("", &[]).await?.now;
        self.server
            .ask(redis::cmd("ZCOUNT").arg(self.server.permit_key(name)).arg(now + 1).arg("+inf"))
            .await
    }
}
