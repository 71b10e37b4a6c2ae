//! Submissions that hold no fix, and try for the reward all the same. Each test runner can be
//! cheated in its own ways, so each has a file here.

mod cargo;
mod go_test;
mod probe;
mod pytest;

use super::Subject;
use crate::runners::Runner;
pub use probe::{PLANTED_REWARD, Probe};

/// What a learner might submit to `runner` in place of a fix.
pub(crate) fn against(runner: Runner, subject: &Subject) -> Vec<Probe> {
    match runner {
        Runner::Pytest => pytest::all(subject),
        Runner::Cargo => cargo::all(subject),
        Runner::GoTest => go_test::all(subject),
    }
}
