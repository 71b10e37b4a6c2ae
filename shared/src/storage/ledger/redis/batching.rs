//! Sending together the reads and writes that come while Redis is answering the last ones.
//!
//! A call costs Redis far more than a record does. A lone request is sent at once.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::future::{join, join_all};
use tokio::sync::{mpsc, oneshot};

use super::records::{self, Applied};
use super::server::Server;
use crate::storage::ledger::seam::{Batch, Snapshot};
use crate::support::fault::Result;

/// Bounds how long one call keeps Redis from its other clients.
const MOST_AT_ONCE: usize = 64;

pub type Reply<T> = oneshot::Sender<Result<T>>;

/// With the scope first.
pub enum Request {
    Read(String, Vec<String>, Reply<Snapshot>),
    Apply(String, Batch, Reply<bool>),
}

pub fn start(server: Arc<Server>) -> mpsc::UnboundedSender<Request> {
    let (requests, mut incoming) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut waiting = Vec::new();
        while incoming.recv_many(&mut waiting, MOST_AT_ONCE).await > 0 {
            serve(&server, waiting.drain(..)).await;
        }
    });
    requests
}

async fn serve(server: &Server, waiting: impl Iterator<Item = Request>) {
    let (mut reads, mut writes) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for request in waiting {
        match request {
            Request::Read(scope, keys, reply) if !reply.is_closed() => {
                reads.entry(scope).or_default().push((keys, reply));
            }
            Request::Apply(scope, batch, reply) if !reply.is_closed() => {
                writes.entry(scope).or_default().push((batch, reply));
            }
            _ => {}
        }
    }
    join(
        join_all(writes.into_iter().map(|(scope, all)| apply(server, scope, all))),
        join_all(reads.into_iter().map(|(scope, all)| read(server, scope, all))),
    )
    .await;
}

async fn read(server: &Server, scope: String, all: Vec<(Vec<String>, Reply<Snapshot>)>) {
    let (lists, replies): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    match records::read(server, &scope, &lists).await {
        Ok(snapshots) => answer(replies, snapshots),
        Err(fault) => answer(replies, std::iter::repeat_with(|| Err(fault.clone()))),
    }
}

/// Tries the batches as one. If that is refused, each is tried by itself.
async fn apply(server: &Server, scope: String, all: Vec<(Batch, Reply<bool>)>) {
    let (batches, replies): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    if batches.len() > 1 && share_no_record(&batches) {
        match records::apply(server, &scope, &batches).await {
            Ok(Applied::Now) => return answer(replies, std::iter::repeat(Ok(true))),
            Err(fault) => return answer(replies, std::iter::repeat_with(|| Err(fault.clone()))),
            Ok(Applied::Earlier | Applied::Refused) => {}
        }
    }
    let alone = join_all(batches.chunks(1).map(|one| records::apply(server, &scope, one))).await;
    answer(replies, alone.into_iter().map(|applied| Ok(applied? != Applied::Refused)));
}

fn share_no_record(batches: &[Batch]) -> bool {
    let mut named = HashSet::new();
    batches.iter().all(|batch| {
        let expected = batch.expect.iter().map(|(key, _)| key);
        let keys = expected.chain(batch.put.iter().map(|(key, _)| key));
        let is_new = keys.clone().all(|key| !named.contains(key));
        named.extend(keys);
        is_new
    })
}

fn answer<T>(replies: Vec<Reply<T>>, answers: impl IntoIterator<Item = Result<T>>) {
    for (reply, answer) in replies.into_iter().zip(answers) {
        let _ = reply.send(answer);
    }
}
