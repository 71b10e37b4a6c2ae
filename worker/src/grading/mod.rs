//! Running a finished task from its files alone, as Harbor would.

pub mod audit;
pub mod learner;
pub mod trial;
