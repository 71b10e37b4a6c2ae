//! Choosing among finished tasks, by their files and their lines of the manifest.

mod duplicates;
mod exclusions;
mod filter;
mod line;
mod patches;
pub mod row;
mod sets;
mod split;

pub use duplicates::Duplicates;
pub use exclusions::{Exclusions, instance_id};
pub use filter::Filter;
pub use line::{Amendment, ManifestLine};
pub use patches::{Edit, Patches};
pub use sets::Sets;
pub use split::{Member, SplitBy, Splits, TRAIN};
