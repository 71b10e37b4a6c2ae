//! Reading and writing a scope's records, for several callers in one call.
//!
//! A record's value is its revision in 16 hexadecimal digits, then its bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use redis::Script;

use super::server::Server;
use crate::storage::ledger::seam::{Batch, Record, Revision, Snapshot};
use crate::support::fault::{Fault, OrFault, Result};

const REVISION_DIGITS: usize = 16;

static APPLY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("apply.lua")));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Applied {
    Now,
    /// The first record already has its revision, from a call whose reply was lost.
    Earlier,
    Refused,
}

/// A snapshot for each list of keys, all of one instant. Only its own damage fails one.
pub async fn read(
    server: &Server,
    scope: &str,
    lists: &[Vec<String>],
) -> Result<Vec<Result<Snapshot>>> {
    let keys = Vec::from_iter(BTreeSet::from_iter(lists.iter().flatten()));
    let mut both = redis::pipe();
    // HMGET needs a field, and no record has an empty name.
    both.cmd("TIME").cmd("HMGET").arg(server.key(scope, "records")).arg(&keys).arg("");
    let ((seconds, micros), values): ((i64, i64), Vec<Option<Vec<u8>>>) =
        both.query_async(&mut server.connection().await?).await.or_transient("use Redis")?;
    let values = BTreeMap::from_iter(keys.into_iter().zip(values));
    let snapshot = |list: &Vec<String>| {
        let records = list.iter().map(|key| values.get(key)?.as_deref().map(record));
        let records = records.map(Option::transpose).collect::<Result<_>>()?;
        Ok(Snapshot { now: seconds * 1000 + micros / 1000, records })
    };
    Ok(lists.iter().map(snapshot).collect())
}

/// Applies all of the batches, or none. No two of them may name one record.
pub async fn apply(server: &Server, scope: &str, batches: &[Batch]) -> Result<Applied> {
    let mut counts = BTreeMap::<&str, i64>::new();
    let mut indexes = BTreeMap::<&str, BTreeMap<u64, Option<i64>>>::new();
    for batch in batches {
        for (name, amount) in &batch.count {
            *counts.entry(name).or_default() += amount;
        }
        for ((name, member), score) in &batch.index {
            indexes.entry(name).or_default().insert(*member, *score);
        }
    }
    counts.retain(|_, amount| *amount != 0);

    let mut call = APPLY.prepare_invoke();
    call.key(server.key(scope, "records")).key(server.key(scope, "counters"));
    call.key(server.scopes_key()).arg(scope);
    let expected = || batches.iter().flat_map(|batch| &batch.expect);
    let puts: usize = batches.iter().map(|batch| batch.put.len()).sum();
    call.arg(expected().count()).arg(puts).arg(counts.len());
    for (key, revision) in expected() {
        call.arg(key).arg(revision.map(digits).unwrap_or_default());
    }
    for batch in batches {
        let revision = digits(batch.revision);
        for (key, value) in &batch.put {
            call.arg(key).arg(&[revision.as_bytes(), value].concat()[..]);
        }
    }
    for (name, amount) in counts {
        call.arg(name).arg(amount);
    }
    for (name, members) in indexes {
        let removed = members.iter().filter(|(_, score)| score.is_none()).map(|(member, _)| member);
        let removed = Vec::from_iter(removed);
        call.key(server.index_key(scope, name));
        call.arg(removed.len()).arg(members.len() - removed.len()).arg(removed);
        for (member, score) in members.iter().filter_map(|(member, s)| Some((member, (*s)?))) {
            call.arg(score).arg(member);
        }
    }
    let mut connection = server.connection().await?;
    Ok(match call.invoke_async::<u8>(&mut connection).await.or_transient("write to Redis")? {
        1 => Applied::Now,
        2 => Applied::Earlier,
        _ => Applied::Refused,
    })
}

fn digits(revision: Revision) -> String {
    format!("{:016x}", revision.0)
}

fn record(stored: &[u8]) -> Result<Record> {
    let digits = stored.get(..REVISION_DIGITS).and_then(|digits| str::from_utf8(digits).ok());
    let revision = digits.and_then(|digits| i64::from_str_radix(digits, 16).ok());
    let revision =
        Revision(revision.ok_or_else(|| Fault::Permanent("a record in Redis is damaged".into()))?);
    Ok(Record { revision, value: stored[REVISION_DIGITS..].into() })
}
