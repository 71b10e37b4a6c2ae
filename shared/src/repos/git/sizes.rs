//! Asking whether objects exist, and how large they are, without reading them.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::support::fault::{OrFault, Result};

/// Names asked for at once. They and their answers fit the smallest pipe.
const AT_ONCE: usize = 48;

pub(crate) struct ObjectSizes(Child);

impl Drop for ObjectSizes {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl ObjectSizes {
    pub(super) fn start(mut git: Command) -> Result<Self> {
        git.args(["cat-file", "--batch-check=%(objectsize)"]);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        git.spawn().map(Self).or_transient("start git")
    }

    /// The bytes of each object, or `None` where git has no single one of that name.
    pub fn of(&mut self, names: &[impl AsRef<str>]) -> Result<Vec<Option<usize>>> {
        let requests = self.0.stdin.as_mut().expect("it is piped");
        let mut replies = BufReader::new(self.0.stdout.as_mut().expect("it is piped")).lines();
        let mut exchange = || {
            let mut sizes = Vec::new();
            for round in names.chunks(AT_ONCE) {
                let lines: String = round.iter().flat_map(|name| [name.as_ref(), "\n"]).collect();
                requests.write_all(lines.as_bytes())?;
                for _ in round {
                    sizes.push(replies.next().ok_or(io::ErrorKind::UnexpectedEof)??.parse().ok());
                }
            }
            Ok(sizes)
        };
        io::Result::or_transient(exchange(), "read from git")
    }
}
