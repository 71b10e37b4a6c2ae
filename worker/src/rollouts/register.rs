//! The rollouts that are open, and how the latest others ended.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use slipway_shared::metrics::rollouts::{self as metrics, Ending};
use slipway_shared::support::fault::{OrFault, Result};
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::refusal::{Answer, Refusal};
use super::workspace::Workspace;

/// Text that nobody can guess.
pub fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).or_permanent("get random bytes")?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

pub(super) struct Rollout {
    pub task: String,
    pub agent: String,
    pub workspace: Workspace,
    pub _place: OwnedSemaphorePermit,
}

struct Open {
    /// While a request holds a clone, the rollout is not idle.
    rollout: Arc<Rollout>,
    opened: Instant,
    used: Instant,
}

/// A reward or a refusal, once there is one.
pub(super) type Reply = Option<Answer<Arc<Value>>>;

#[derive(Default)]
struct Lists {
    open: HashMap<String, Open>,
    /// The latest first.
    ended: VecDeque<(String, watch::Receiver<Reply>)>,
}

pub(super) struct Register {
    lists: Mutex<Lists>,
    remembered: usize,
}

impl Register {
    pub fn remembering(endings: usize) -> Self {
        Self { lists: Mutex::default(), remembered: endings }
    }

    pub fn add(&self, id: &str, rollout: Rollout) {
        let (mut lists, now) = (self.lists(), Instant::now());
        lists.open.insert(id.into(), Open { rollout: Arc::new(rollout), opened: now, used: now });
        metrics::open(lists.open.len());
    }

    /// This counts as a use.
    pub fn find(&self, id: &str) -> Answer<Arc<Rollout>> {
        if let Some(open) = self.lists().open.get_mut(id) {
            open.used = Instant::now();
            return Ok(open.rollout.clone());
        }
        Err(match &*self.reply(id)?.borrow() {
            Some(Err(ended @ Refusal::Ended(_))) => ended.clone(),
            _ => Refusal::Ended("it was submitted".into()),
        })
    }

    /// `None` unless it was open. Whoever asks for its reply gets what is sent.
    pub fn end(&self, id: &str, ending: Ending) -> Option<(Arc<Rollout>, watch::Sender<Reply>)> {
        let mut lists = self.lists();
        let (rollout, (sender, reply)) = (lists.open.remove(id)?.rollout, watch::channel(None));
        rollout.workspace.close();
        lists.ended.push_front((id.into(), reply));
        lists.ended.truncate(self.remembered);
        metrics::open(lists.open.len());
        metrics::ended(ending);
        Some((rollout, sender))
    }

    pub fn reply(&self, id: &str) -> Answer<watch::Receiver<Reply>> {
        let lists = self.lists();
        let found = lists.ended.iter().find(|(own, _)| own == id);
        found.map(|(_, reply)| reply.clone()).ok_or(Refusal::UnknownRollout)
    }

    /// Each open rollout, with its age and the time since its last use.
    pub fn ages(&self) -> Vec<(String, Duration, Duration)> {
        let mut lists = self.lists();
        Vec::from_iter(lists.open.iter_mut().map(|(id, open)| {
            if Arc::strong_count(&open.rollout) > 1 {
                open.used = Instant::now();
            }
            (id.clone(), open.opened.elapsed(), open.used.elapsed())
        }))
    }

    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.lists.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
