//! Why a request gets no result. None of these is ever a reward.

use slipway_shared::support::fault::Fault;

use crate::grading::trial::Stop;

pub type Answer<T> = Result<T, Refusal>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    BadRequest(String),
    #[error("no task is named {0}")]
    UnknownTask(String),
    #[error("there is no such rollout: it ended long ago, or the service has been restarted")]
    UnknownRollout,
    #[error("there is no {0}")]
    NoSuchFile(String),
    #[error("the rollout has ended: {0}")]
    Ended(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("the service is full; ask again")]
    Busy,
    #[error("the service is stopping")]
    Stopping,
    #[error("the task is unsound: {0}")]
    BadTask(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<Stop> for Refusal {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Unsound(problem) => Self::BadTask(problem),
            Stop::Fault(fault) => Self::Fault(fault),
        }
    }
}
