//! Rollouts: an agent's turns in a task's workspace, and the reward that ends them.

mod catalogue;
mod desk;
mod grader;
mod refusal;
mod register;
mod warm;
mod workspace;

pub use catalogue::{Catalogue, Listed};
pub use desk::{Desk, Limits};
pub use grader::Submission;
pub use refusal::{Answer, Refusal};
pub use register::secret;
pub use workspace::{Command, MAX_TRANSFER_BYTES, Workspace};
