//! Comparing test runs on the old and the new source: each test is put in a class, and a policy
//! says which classes a task may have.

mod accounting;
mod classes;
mod decoy_choice;
mod decoy_trial;
mod decoys;
mod examples;
mod focus;
mod learners_ids;
mod lists;
mod luck;
mod pace;
mod policy;
mod revision;
mod runs;
mod scopes;
mod stated;
mod study;
mod tables;

pub use classes::Runs;

pub use decoy_trial::DecoyTrial;
pub use decoys::{DecoyRecord, Decoys};
pub use examples::{Examples, Unseen};
pub use focus::Focus;
pub(crate) use lists::changed_tests;
pub use lists::{Contrast, Cut, LeftOut};
pub use pace::{Limits, Pace};
pub use policy::compare;
pub use revision::Sighting;
pub use runs::{Side, check_run, in_a_rerun};
pub use scopes::{cuts, glance};
pub use stated::{Borne, StatedTest};
pub use study::{ExampleTrial, Study};
pub(crate) use tables::Table;
