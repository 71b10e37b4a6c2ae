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
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn usage(problem: impl ToString) -> anyhow::Error {
    Usage(problem.to_string()).into()
}

/// Returns a [`Usage`] error with this message, as `bail!` does any other.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::exit::usage(format!($($message)*)))
    };
}
pub(crate) use refuse;
