//! Comparing test runs on the old and the new source: each test is put in a class, and a policy
//! says which classes a task may have.

mod classes;
mod dates;
mod focus;
mod learners_ids;
mod lists;
mod policy;
mod revision;
mod runs;
mod scopes;

pub use classes::Runs;
pub use dates::{files_with_parameters, ids_lost_later, ids_showing};
pub use focus::Focus;
pub use lists::{Contrast, Cut, LeftOut};
pub use policy::compare;
pub use revision::Sighting;
pub use runs::{Side, check_run, in_a_rerun};
pub use scopes::{cuts, glance};
