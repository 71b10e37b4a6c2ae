//! A local sandbox whose processes outlive the command that started them, as a terminal's must.
//!
//! One jail runs `porter.py` from start to end. Each frame to or from it begins with three 32-bit
//! numbers, of which the first names a command. Going in, the others are the lengths of its arguments
//! and of its input, and no arguments means "kill it". Coming out, they are a stream and the length
//! of a piece of it, or 0 and the exit status.

mod commands;
mod disk;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use slipway_shared::support::fault::{Fault, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::jail::{Jail, read_tail};
use super::limits;
use crate::sandbox::seam::{Exec, Ran, Sandbox};
use commands::Commands;
use disk::Disk;

/// The porter sends no longer piece. A learner could, by writing to its pipe.
const MAX_PIECE_BYTES: u32 = 1 << 16;
const TIME_TO_END: Duration = Duration::from_secs(10);

pub struct Lasting {
    commands: Arc<Commands>,
    disk: Disk,
    stop: CancellationToken,
    is_gone: CancellationToken,
    _stop_when_dropped: DropGuard,
}

impl Lasting {
    pub fn start(mut jail: Jail, memory_mb: u64, disk_mb: u64) -> Result<Self> {
        let porter = jail.start_as_process_1("porter.py", include_str!("porter.py"))?;
        let (commands, frames) = Commands::new();
        let (disk, stop, is_gone) =
            (Disk::of(jail.path(), disk_mb), CancellationToken::new(), CancellationToken::new());
        let keeper = Keeper {
            commands: commands.clone(),
            disk: disk.clone(),
            stop: stop.clone(),
            memory_mb,
        };
        let when_gone = is_gone.clone().drop_guard();
        tokio::spawn(async move {
            keeper.keep(porter, frames).await;
            let _ = tokio::task::spawn_blocking(move || drop((jail, when_gone))).await;
        });
        Ok(Self { commands, disk, _stop_when_dropped: stop.clone().drop_guard(), stop, is_gone })
    }
}

#[async_trait]
impl Sandbox for Lasting {
    /// Every command runs as the learner.
    async fn exec(&self, exec: Exec) -> Result<Ran> {
        let ran = self.commands.run(exec).await?;
        // The learner's edits may have been lost, through no fault of its own.
        if let Err(fault) = self.disk.has_room() {
            self.commands.end(fault.clone());
            self.stop.cancel();
            return Err(fault);
        }
        Ok(ran)
    }

    async fn delete(&self) {
        self.stop.cancel();
        self.is_gone.cancelled().await;
    }
}

struct Keeper {
    commands: Arc<Commands>,
    disk: Disk,
    stop: CancellationToken,
    memory_mb: u64,
}

impl Keeper {
    /// Returns once every process of the sandbox has ended.
    async fn keep(self, mut porter: Child, frames: mpsc::UnboundedReceiver<Vec<u8>>) {
        let (pid, errors) = (porter.id().unwrap_or(0), porter.stderr.take());
        let (input, output) = (porter.stdin.take(), porter.stdout.take());
        let enforce_limits = async {
            loop {
                let exceeded = limits::exceeded(pid, Some(self.memory_mb)).await;
                self.commands.kill_all(exceeded, limits::emptied(pid)).await;
            }
        };
        let fault = tokio::select! {
            _ = self.read(output) => None,
            _ = write(frames, input) => None,
            () = enforce_limits => None,
            fault = self.disk.exceeded() => Some(fault),
            () = self.stop.cancelled() => Some(Fault::Permanent("the sandbox has been closed".into())),
        };
        fault.into_iter().for_each(|fault| self.commands.end(fault));
        // Its input is closed by now, so it exits.
        let last_words = async { tokio::join!(read_tail(errors, 500), porter.wait()).0 };
        let words = tokio::time::timeout(TIME_TO_END, last_words).await.unwrap_or_default();
        let words = String::from_utf8_lossy(&words);
        self.commands
            .end(Fault::Transient(format!("the sandbox has stopped. {words}").trim().into()));
    }

    async fn read(&self, output: Option<ChildStdout>) -> Option<()> {
        let (mut output, mut piece) = (BufReader::new(output?), Vec::new());
        loop {
            let mut header = [0; 3];
            for number in &mut header {
                *number = output.read_u32_le().await.ok()?;
            }
            match header {
                [command, 0, status] => self.commands.finish(command, status as i32),
                [command, stream @ (1 | 2), length @ ..=MAX_PIECE_BYTES] => {
                    piece.resize(length as usize, 0);
                    output.read_exact(&mut piece).await.ok()?;
                    self.commands.add_output(command, stream as usize - 1, &piece);
                }
                _ => return None,
            }
        }
    }
}

async fn write(
    mut frames: mpsc::UnboundedReceiver<Vec<u8>>,
    input: Option<ChildStdin>,
) -> Option<()> {
    let mut input = input?;
    loop {
        input.write_all(&frames.recv().await?).await.ok()?;
    }
}
