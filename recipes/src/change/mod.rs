//! A pull request's files, before anything is built or run.

mod evidence;
pub mod roles;
pub mod screen;
pub mod states;
mod wording;
