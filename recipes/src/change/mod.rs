//! A pull request's files, before anything is built or run.

pub(crate) mod detect;
pub(crate) mod evidence;
mod licence;
mod projects;
mod screen;
mod suite;
mod supplied;
pub(crate) mod wording;

pub use detect::{layout_of, settings_files, with_tested_scripts};
pub use evidence::settled;
pub use licence::Licence;
pub use projects::Projects;
pub use screen::{hoping_for_tests, screen_contents, screen_paths};
pub use suite::Suite;
pub use supplied::Supplied;
