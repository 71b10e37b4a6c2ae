//! Trouble in our own infrastructure. A fault says nothing about a pull request.

use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Trying again may help.
    #[error("{0}")]
    Transient(String),
    /// A service asks for a wait. That costs no attempt.
    #[error("{0}")]
    Busy(String, std::time::Duration),
    /// A key is missing or refused, or an account or a quota is spent. Every job would meet the
    /// same, so the campaign pauses.
    #[error("{0}")]
    Denied(String),
    /// Someone has to change something first.
    #[error("{0}")]
    Permanent(String),
    /// A later release stored this, and only such a release can go on with it.
    #[error("{0} was stored by a newer Slipway; upgrade this one")]
    Newer(String),
}

pub type Result<T> = std::result::Result<T, Fault>;

/// Classifies an outside library's error, at the place where it enters.
pub trait OrFault<T> {
    fn or_transient(self, doing: impl Display) -> Result<T>;
    fn or_permanent(self, doing: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> OrFault<T> for std::result::Result<T, E> {
    fn or_transient(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Fault::Transient(describe(doing, &error)))
    }

    fn or_permanent(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Fault::Permanent(describe(doing, &error)))
    }
}

fn describe(doing: impl Display, error: &dyn std::error::Error) -> String {
    let mut text = format!("cannot {doing}");
    for cause in std::iter::successors(Some(error), |error| error.source()).map(|e| e.to_string()) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Runs work that would stall the async runtime on a thread of its own.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_permanent("finish a step")?
}
