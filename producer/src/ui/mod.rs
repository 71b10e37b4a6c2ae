//! Everything that the producer prints. Results go to standard output, and logs to standard error.

mod notes;
pub mod plan;
pub mod progress;
pub mod summary;

use std::io::{IsTerminal, Write};

use slipway_recipes::change_id::ChangeId;
use slipway_recipes::text::{head, printable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Live,
    Plain,
    Json,
}

impl Style {
    pub fn choose(json: bool, no_ui: bool) -> Self {
        let is_terminal =
            std::io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
        match (json, is_terminal && !no_ui) {
            (true, _) => Self::Json,
            (false, true) => Self::Live,
            (false, false) => Self::Plain,
        }
    }

    /// Prints one of the two. A reader that has gone away does not stop the work.
    pub fn emit(self, text: impl AsRef<str>, json: serde_json::Value) {
        let line = if self == Self::Json { json.to_string() } else { printable(text.as_ref()) };
        let _ = writeln!(std::io::stdout(), "{line}");
    }
}

pub fn one_line(text: &str) -> String {
    head(&text.split_whitespace().collect::<Vec<_>>().join(" "), 220).into_owned()
}

/// Gives an event its `pr`, or for a change that has no number, a null one and its `commit`.
pub fn name_in(event: &mut serde_json::Value, change: ChangeId) {
    event["pr"] = change.number().into();
    if let Some(commit) = change.commit() {
        event["commit"] = commit.into();
    }
}
