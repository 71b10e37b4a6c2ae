//! How a command ends.

/// The exit statuses of the contract.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    SomethingFailed = 1,
    BadUsage = 2,
    Interrupted = 130,
}

impl Exit {
    pub fn success_if(nothing_failed: bool) -> Self {
        if nothing_failed { Self::Success } else { Self::SomethingFailed }
    }
}

/// An error that the user must mend before any work can start.
#[derive(Debug)]
pub struct Usage(pub String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn usage(problem: impl ToString) -> anyhow::Error {
    Usage(problem.to_string()).into()
}
