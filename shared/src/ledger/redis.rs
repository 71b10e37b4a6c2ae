//! The fleet's ledger, on Redis. The only user of the `redis` crate.
//!
//! A scope is a hash of records, a hash of counters and a sorted set for each index. A record's
//! value is its revision in 16 hexadecimal digits, then its bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use async_trait::async_trait;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, FromRedisValue, RedisError, Script};
use tokio::sync::OnceCell;

use super::{Batch, Ledger, Record, Revision, Snapshot};
use crate::fault::{Fault, OrFault, Result};

const LAYOUT_VERSION: u32 = 1;
const REVISION_DIGITS: usize = 16;

pub struct RedisLedger {
    client: Client,
    namespace: String,
    connection: OnceCell<ConnectionManager>,
    apply: Script,
    acquire: Script,
}

impl RedisLedger {
    /// Connects on first use, and again whenever the connection breaks.
    pub fn new(url: &str, namespace: &str) -> Result<Self> {
        crate::tls::install();
        // The library's message could quote the password.
        let client = Client::open(url).map_err(|_| {
            Fault::Permanent("SLIPWAY_REDIS_URL is not a URL such as redis://host:6379".into())
        })?;
        Ok(Self {
            client,
            namespace: namespace.into(),
            connection: OnceCell::new(),
            apply: Script::new(include_str!("redis/apply.lua")),
            acquire: Script::new(include_str!("redis/acquire.lua")),
        })
    }

    /// The server's settings that could cost a campaign its state, each with its remedy.
    pub async fn unsafe_settings(&self) -> Result<Vec<&'static str>> {
        let info: String = self.ask(&mut redis::cmd("INFO")).await?;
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

    async fn connection(&self) -> Result<ConnectionManager> {
        let connect = || async {
            // Callers retry, and know better for how long.
            let config = ConnectionManagerConfig::new()
                .set_connection_timeout(Some(Duration::from_secs(5)))
                .set_response_timeout(Some(Duration::from_secs(10)))
                .set_number_of_retries(0);
            let mut connection =
                self.client.get_connection_manager_with_config(config).await.map_err(refused)?;
            let key = format!("{}:layout", self.namespace);
            let stored: Option<u32> =
                redis::cmd("GET").arg(&key).query_async(&mut connection).await.map_err(refused)?;
            match stored {
                Some(version) if version > LAYOUT_VERSION => {
                    return Err(Fault::Newer("the ledger".into()));
                }
                Some(_) => {}
                None => redis::cmd("SETNX")
                    .arg(&key)
                    .arg(LAYOUT_VERSION)
                    .exec_async(&mut connection)
                    .await
                    .map_err(refused)?,
            }
            Ok(connection)
        };
        self.connection.get_or_try_init(connect).await.cloned()
    }

    async fn ask<T: FromRedisValue>(&self, command: &mut redis::Cmd) -> Result<T> {
        command.query_async(&mut self.connection().await?).await.or_transient("use Redis")
    }

    /// The time, and the answer to a command, in one round trip.
    async fn ask_with_time<T: FromRedisValue>(&self, command: &mut redis::Cmd) -> Result<(i64, T)> {
        let mut both = redis::pipe();
        both.cmd("TIME").add_command(command.clone());
        let ((seconds, micros), answer): ((i64, i64), T) =
            both.query_async(&mut self.connection().await?).await.or_transient("use Redis")?;
        Ok((seconds * 1000 + micros / 1000, answer))
    }

    fn key(&self, scope: &str, part: &str) -> String {
        format!("{}:campaign:{scope}:{part}", self.namespace)
    }

    fn index_key(&self, scope: &str, index: &str) -> String {
        self.key(scope, &format!("index:{index}"))
    }

    fn scopes_key(&self) -> String {
        format!("{}:campaigns", self.namespace)
    }

    fn permit_key(&self, name: &str) -> String {
        format!("{}:permit:{name}", self.namespace)
    }
}

fn refused(error: RedisError) -> Fault {
    let is_login = error.kind() == redis::ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"));
    match is_login {
        true => Fault::Permanent(
            "Redis refused the login; check the password in SLIPWAY_REDIS_URL".into(),
        ),
        false => Fault::Transient(format!("cannot reach Redis (SLIPWAY_REDIS_URL): {error}")),
    }
}

fn digits(revision: Revision) -> String {
    format!("{:016x}", revision.0)
}

fn record(mut stored: Vec<u8>) -> Result<Record> {
    let digits = stored.get(..REVISION_DIGITS).and_then(|digits| str::from_utf8(digits).ok());
    let revision = digits.and_then(|digits| i64::from_str_radix(digits, 16).ok());
    let revision =
        Revision(revision.ok_or_else(|| Fault::Permanent("a record in Redis is damaged".into()))?);
    Ok(Record { revision, value: stored.split_off(REVISION_DIGITS) })
}

#[async_trait]
impl Ledger for RedisLedger {
    async fn read(&self, scope: &str, keys: &[String]) -> Result<Snapshot> {
        // HMGET needs a field, and no record has an empty name.
        let mut get = redis::cmd("HMGET");
        get.arg(self.key(scope, "records")).arg(keys).arg("");
        let (now, values): (_, Vec<Option<Vec<u8>>>) = self.ask_with_time(&mut get).await?;
        let records =
            values.into_iter().take(keys.len()).map(|value| value.map(record).transpose());
        Ok(Snapshot { now, records: records.collect::<Result<_>>()? })
    }

    async fn apply(&self, scope: &str, batch: &Batch) -> Result<bool> {
        let indexes =
            Vec::from_iter(batch.index.keys().map(|(name, _)| *name).collect::<BTreeSet<_>>());
        let mut call = self.apply.prepare_invoke();
        call.key(self.key(scope, "records"))
            .key(self.key(scope, "counters"))
            .key(self.scopes_key());
        for index in &indexes {
            call.key(self.index_key(scope, index));
        }
        call.arg(scope)
            .arg(digits(batch.revision))
            .arg(batch.expect.len())
            .arg(batch.put.len())
            .arg(batch.count.len());
        for (key, revision) in &batch.expect {
            call.arg(key).arg(revision.map(digits).unwrap_or_default());
        }
        for (key, value) in &batch.put {
            call.arg(key).arg(&value[..]);
        }
        for (name, amount) in &batch.count {
            call.arg(name).arg(amount);
        }
        for ((name, member), score) in &batch.index {
            let position = indexes.partition_point(|other| other < name);
            call.arg(position)
                .arg(member)
                .arg(score.map(|score| score.to_string()).unwrap_or_default());
        }
        call.invoke_async(&mut self.connection().await?).await.or_transient("write to Redis")
    }

    async fn range(
        &self,
        scope: &str,
        index: &str,
        scores: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<u64>> {
        let mut range = redis::cmd("ZRANGEBYSCORE");
        range.arg(self.index_key(scope, index)).arg(scores.start()).arg(scores.end());
        self.ask(range.arg("LIMIT").arg(0).arg(limit)).await
    }

    async fn counters(&self, scope: &str) -> Result<BTreeMap<String, i64>> {
        let mut counters: BTreeMap<String, i64> =
            self.ask(redis::cmd("HGETALL").arg(self.key(scope, "counters"))).await?;
        counters.retain(|_, value| *value != 0);
        Ok(counters)
    }

    async fn scopes(&self) -> Result<Vec<String>> {
        let scopes: BTreeSet<String> =
            self.ask(redis::cmd("SMEMBERS").arg(self.scopes_key())).await?;
        Ok(scopes.into_iter().collect())
    }

    async fn remove(&self, scope: &str, indexes: &[&str]) -> Result<()> {
        let mut removal = redis::pipe();
        removal.atomic().cmd("SREM").arg(self.scopes_key()).arg(scope);
        removal.cmd("UNLINK").arg(self.key(scope, "records")).arg(self.key(scope, "counters"));
        for index in indexes {
            removal.arg(self.index_key(scope, index));
        }
        removal.exec_async(&mut self.connection().await?).await.or_transient("write to Redis")
    }

    async fn acquire(&self, name: &str, holder: u64, limit: u32, ttl: Duration) -> Result<bool> {
        let mut call = self.acquire.key(self.permit_key(name));
        call.arg(holder).arg(limit).arg(ttl.as_millis() as u64);
        call.invoke_async(&mut self.connection().await?).await.or_transient("write to Redis")
    }

    async fn release(&self, name: &str, holder: u64) -> Result<()> {
        self.ask(redis::cmd("ZREM").arg(self.permit_key(name)).arg(holder)).await
    }

    async fn holders(&self, name: &str) -> Result<u32> {
        let now = self.read("", &[]).await?.now;
        self.ask(redis::cmd("ZCOUNT").arg(self.permit_key(name)).arg(now + 1).arg("+inf")).await
    }
}
