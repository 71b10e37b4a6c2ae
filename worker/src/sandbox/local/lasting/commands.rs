//! The commands that the porter has been given, and has not reported the end of.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use slipway_shared::support::fault::{Fault, Result};
use tokio::sync::{mpsc, oneshot};

use crate::sandbox::seam::{Exec, Exit, Ran};

/// In place of a command's number.
const EVERYTHING: u32 = 0;

pub struct Commands {
    frames: mpsc::UnboundedSender<Vec<u8>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_number: u32,
    running: HashMap<u32, Running>,
    /// Why the sandbox takes no more commands.
    ended: Option<Fault>,
}

struct Running {
    streams: [Vec<u8>; 2],
    max_bytes: usize,
    exit: Option<oneshot::Sender<Exit>>,
    is_over_a_limit: bool,
}

impl Commands {
    /// Also gives the frames that are to be sent to the porter.
    pub fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Vec<u8>>) {
        let (frames, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { frames, state: Mutex::default() }), receiver)
    }

    /// The command is killed if this is dropped, or runs out of time.
    pub async fn run(&self, exec: Exec) -> Result<Ran> {
        let (sender, exit) = oneshot::channel();
        let mut started = {
            let mut state = self.state();
            state.ended.clone().map_or(Ok(()), Err)?;
            state.last_number += 1;
            let (number, max_bytes) = (state.last_number, exec.max_output_bytes);
            state.running.insert(
                number,
                Running {
                    streams: Default::default(),
                    max_bytes,
                    exit: Some(sender),
                    is_over_a_limit: false,
                },
            );
            Started { commands: self, number, has_ended: false }
        };
        self.send(started.number, exec.argv.join("\0").as_bytes(), &exec.stdin);
        drop(exec.stdin);
        let exit = tokio::time::timeout(exec.timeout, exit).await;
        started.has_ended = exit.is_ok();
        let mut state = self.state();
        let (Ok(exit), Some(running)) =
            (exit.unwrap_or(Ok(Exit::TimedOut)), state.running.remove(&started.number))
        else {
            return Err(state.ended.clone().expect("only the sandbox's end drops a command"));
        };
        let [stdout, stderr] = running
            .streams
            .map(|mut kept| kept.split_off(kept.len().saturating_sub(running.max_bytes)));
        Ok(Ran { exit, stdout, stderr })
    }

    pub fn add_output(&self, number: u32, stream: usize, piece: &[u8]) {
        if let Some(Running { streams, max_bytes, .. }) = self.state().running.get_mut(&number) {
            let kept = &mut streams[stream];
            kept.extend(piece);
            if kept.len() > *max_bytes + (*max_bytes).min(1 << 24) {
                kept.drain(..kept.len() - *max_bytes);
            }
        }
    }

    pub fn finish(&self, number: u32, status: i32) {
        if let Some(exit) = self
            .state()
            .running
            .get_mut(&number)
            .and_then(|own| own.exit.take_if(|_| !own.is_over_a_limit))
        {
            let _ = exit.send(Exit::Code(status));
        }
    }

    /// The sandbox's files stay. The commands end once their processes have `gone`, so that those do
    /// not count against the next command.
    pub async fn kill_all(&self, why: Exit, gone: impl Future<Output = ()>) {
        self.state().running.values_mut().for_each(|own| own.is_over_a_limit = true);
        self.send(EVERYTHING, &[], &[]);
        gone.await;
        for exit in self
            .state()
            .running
            .values_mut()
            .filter_map(|own| own.exit.take_if(|_| own.is_over_a_limit))
        {
            let _ = exit.send(why);
        }
    }

    /// The first reason stands.
    pub fn end(&self, why: Fault) {
        let mut state = self.state();
        state.ended.get_or_insert(why);
        state.running.clear();
    }

    fn send(&self, number: u32, argv: &[u8], input: &[u8]) {
        let header = [number, argv.len() as u32, input.len() as u32].map(u32::to_le_bytes);
        let _ = self.frames.send([header.as_flattened(), argv, input].concat());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Started<'a> {
    commands: &'a Commands,
    number: u32,
    has_ended: bool,
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.commands.send(self.number, &[], &[]);
            self.commands.state().running.remove(&self.number);
        }
    }
}
