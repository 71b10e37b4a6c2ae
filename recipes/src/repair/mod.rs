//! Finding an environment by trying: read why one failed, change its spec, and try again.
//!
//! Each step is a function of the commit, the campaign and the failure alone, so the search ends in
//! the same place whoever runs it, and whenever.

mod model;
mod repairer;
mod repairs;
mod services;
mod symptoms;
#[cfg(test)]
mod tests;

pub use crate::builds::cause::gist_of_failure;
pub use repairer::{Repairer, build_files};
pub use repairs::{Failure, Repairs};
pub use symptoms::sample_of_tests;
