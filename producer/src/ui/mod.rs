//! Everything that the producer prints. Results go to standard output, and logs to standard error.

mod notes;
pub mod plan;
pub mod progress;
mod ranking;
mod repositories;
pub mod summary;

use std::io::{IsTerminal, Write};

use slipway_recipes::text::{head, printable};
use slipway_recipes::vocabulary::ChangeId;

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

pub fn dollars(usd: f64) -> String {
    format!("${usd:.*}", if usd < 0.1 { 4 } else { 2 })
}

/// Gives an event its `pr`, or for a change that has no number, a null one and its `commit`.
pub fn name_in(event: &mut serde_json::Value, change: ChangeId) {
    event["pr"] = change.number().into();
    if let Some(commit) = change.commit() {
        event["commit"] = commit.into();
    }
}

/// An event, with the fields of `more` after its own.
pub fn extended(mut event: serde_json::Value, mut more: serde_json::Value) -> serde_json::Value {
    if let Some((event, more)) = event.as_object_mut().zip(more.as_object_mut()) {
        event.append(more);
    }
    event
}

/// The line on a task that passed with this `remark`, or failed with a problem.
pub fn verdict_line(task: &str, verdict: Result<&str, &str>) -> String {
    match verdict {
        Ok(remark) => format!("ok      {task}{remark}"),
        Err(problem) => format!("FAILED  {task}  {}", one_line(problem)),
    }
}
