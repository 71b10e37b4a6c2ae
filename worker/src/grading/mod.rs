//! Running a finished task from its files alone, as Harbor would.

pub mod audit;
mod edited_copy;
pub mod graded;
pub mod keeper;
pub mod learner;
mod saved_folder;
pub mod trial;
pub mod verification;
pub mod visit;
mod watch;
