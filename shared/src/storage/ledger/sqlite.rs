//! The ledger of `producer run`: one SQLite file.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::seam::{Batch, Ledger, Record, Revision, Snapshot, Time};
use crate::support::fault::{Fault, OrFault, Result};

const SCHEMA_VERSION: i64 = 1;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS records (scope TEXT, key TEXT, revision INTEGER, value BLOB,
        PRIMARY KEY (scope, key)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS counters (scope TEXT, name TEXT, value INTEGER,
        PRIMARY KEY (scope, name)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS indexes (scope TEXT, name TEXT, member INTEGER, score INTEGER,
        PRIMARY KEY (scope, name, member)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_score ON indexes (scope, name, score);
    CREATE TABLE IF NOT EXISTS scopes (scope TEXT PRIMARY KEY) WITHOUT ROWID;";

/// Permits end with the process that holds them, so a resumed run never waits for one to lapse.
const CONNECTION_SETUP: &str = "
    PRAGMA synchronous = NORMAL;
    PRAGMA temp_store = MEMORY;
    CREATE TEMP TABLE permits (name TEXT, holder INTEGER, until INTEGER, PRIMARY KEY (name, holder));";

type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

pub struct SqliteLedger {
    connection: Mutex<Connection>,
    clock: Clock,
}

impl SqliteLedger {
    pub fn open(path: &Path) -> Result<Self> {
        let connection =
            Connection::open(path).or_permanent(format_args!("open {}", path.display()))?;
        Self::prepare(connection, Arc::new(|| chrono::Utc::now().timestamp_millis()))
    }

    /// A ledger that is never saved, and whose time is the caller's to move.
    pub fn in_memory(clock: impl Fn() -> Time + Send + Sync + 'static) -> Result<Self> {
        Self::prepare(Connection::open_in_memory().or_permanent("open a ledger")?, Arc::new(clock))
    }

    fn prepare(connection: Connection, clock: Clock) -> Result<Self> {
        let set_up = || {
            connection.busy_timeout(Duration::from_secs(30))?;
            connection.set_prepared_statement_cache_capacity(32);
            let version: i64 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
            if version == 0 {
                connection.execute_batch(&format!(
                    "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {SCHEMA}
                     PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"
                ))?;
            }
            connection.execute_batch(CONNECTION_SETUP).map(|()| version)
        };
        if set_up().or_permanent("open the ledger")? > SCHEMA_VERSION {
            return Err(Fault::Newer("the ledger".into()));
        }
        Ok(Self { connection: Mutex::new(connection), clock })
    }

    /// Operations are bounded and only checkpoints wait for the disk, so they run in place.
    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut connection =
            self.connection.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let outcome = connection.transaction_with_behavior(behavior).and_then(|transaction| {
            let value = work(&transaction)?;
            transaction.commit().map(|()| value)
        });
        outcome.or_transient("use the ledger")
    }
}

fn record(db: &Connection, scope: &str, key: &str) -> rusqlite::Result<Option<Record>> {
    db.prepare_cached("SELECT revision, value FROM records WHERE scope = ? AND key = ?")?
        .query_row([scope, key], |row| {
            Ok(Record { revision: Revision(row.get(0)?), value: row.get(1)? })
        })
        .optional()
}

fn write(db: &Connection, scope: &str, batch: &Batch) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO scopes VALUES (?)")?.execute([scope])?;
    for (key, value) in &batch.put {
        db.prepare_cached("REPLACE INTO records VALUES (?, ?, ?, ?)")?.execute(params![
            scope,
            key,
            batch.revision.0,
            value
        ])?;
    }
    for (name, amount) in &batch.count {
        let add = "INSERT INTO counters VALUES (?, ?, ?)
                   ON CONFLICT DO UPDATE SET value = value + excluded.value";
        db.prepare_cached(add)?.execute(params![scope, name, amount])?;
    }
    for (&(name, member), score) in &batch.index {
        match score {
            Some(score) => db
                .prepare_cached("REPLACE INTO indexes VALUES (?, ?, ?, ?)")?
                .execute(params![scope, name, member as i64, score])?,
            None => db
                .prepare_cached("DELETE FROM indexes WHERE scope = ? AND name = ? AND member = ?")?
                .execute(params![scope, name, member as i64])?,
        };
    }
    Ok(())
}

#[async_trait]
impl Ledger for SqliteLedger {
    async fn read(&self, scope: &str, keys: &[String]) -> Result<Snapshot> {
        self.transact(TransactionBehavior::Deferred, |db| {
            let records =
                keys.iter().map(|key| record(db, scope, key)).collect::<rusqlite::Result<_>>()?;
            Ok(Snapshot { now: (self.clock)(), records })
        })
    }

    async fn apply(&self, scope: &str, batch: &Batch) -> Result<bool> {
        self.transact(TransactionBehavior::Immediate, |db| {
            let revision =
                |key: &str| Ok::<_, rusqlite::Error>(record(db, scope, key)?.map(|r| r.revision));
            if let Some((first, _)) = batch.put.first()
                && revision(first)? == Some(batch.revision)
            {
                return Ok(true);
            }
            for (key, expected) in &batch.expect {
                if revision(key)? != *expected {
                    return Ok(false);
                }
            }
            write(db, scope, batch).map(|()| true)
        })
    }

    async fn range(
        &self,
        scope: &str,
        index: &str,
        scores: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<u64>> {
        self.transact(TransactionBehavior::Deferred, |db| {
            let query = "SELECT member FROM indexes INDEXED BY by_score
                         WHERE scope = ? AND name = ? AND score BETWEEN ? AND ? ORDER BY score LIMIT ?";
            let bounds = params![scope, index, scores.start(), scores.end(), limit as i64];
            db.prepare_cached(query)?.query_map(bounds, |row| Ok(row.get::<_, i64>(0)? as u64))?.collect()
        })
    }

    async fn counters(&self, scope: &str) -> Result<BTreeMap<String, i64>> {
        self.transact(TransactionBehavior::Deferred, |db| {
            db.prepare_cached("SELECT name, value FROM counters WHERE scope = ? AND value != 0")?
                .query_map([scope], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect()
        })
    }

    async fn scopes(&self) -> Result<Vec<String>> {
        self.transact(TransactionBehavior::Deferred, |db| {
            db.prepare_cached("SELECT scope FROM scopes ORDER BY scope")?
                .query_map([], |row| row.get(0))?
                .collect()
        })
    }

    async fn remove(&self, scope: &str, _indexes: &[&str]) -> Result<()> {
        self.transact(TransactionBehavior::Immediate, |db| {
            let delete = |table| {
                db.execute(&format!("DELETE FROM {table} WHERE scope = ?"), [scope]).map(drop)
            };
            ["records", "counters", "indexes", "scopes"].into_iter().try_for_each(delete)
        })
    }

    async fn holders(&self, name: &str) -> Result<u32> {
        self.transact(TransactionBehavior::Deferred, |db| {
            let mut count =
                db.prepare_cached("SELECT count(*) FROM permits WHERE name = ? AND until > ?")?;
            count.query_row(params![name, (self.clock)()], |row| row.get(0))
        })
    }

    async fn acquire(&self, name: &str, holder: u64, limit: u32, ttl: Duration) -> Result<bool> {
        let (now, holder) = ((self.clock)(), holder as i64);
        self.transact(TransactionBehavior::Deferred, |db| {
            db.prepare_cached("DELETE FROM permits WHERE until <= ?")?.execute([now])?;
            let take = "REPLACE INTO permits SELECT ?1, ?2, ?3
                        WHERE (SELECT count(*) FROM permits WHERE name = ?1 AND holder != ?2) < ?4
                           OR EXISTS (SELECT 1 FROM permits WHERE name = ?1 AND holder = ?2)";
            let until = now + ttl.as_millis() as Time;
            Ok(db.prepare_cached(take)?.execute(params![name, holder, until, limit])? > 0)
        })
    }

    async fn release(&self, name: &str, holder: u64) -> Result<()> {
        self.transact(TransactionBehavior::Deferred, |db| {
            let mut delete =
                db.prepare_cached("DELETE FROM permits WHERE name = ? AND holder = ?")?;
            delete.execute(params![name, holder as i64]).map(drop)
        })
    }
}
