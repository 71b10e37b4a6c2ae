//! Python projects.

mod automation;
mod diagnoses;
pub mod entry_points;
pub mod environment;
pub mod fairness;
pub mod guess;
pub mod ini;
pub mod interpreter;
pub mod layout;
mod locks;
pub mod modules;
pub mod native;
mod needs;
mod packaging;
pub mod pytest_settings;
pub mod requirement_text;
pub mod requirements;
mod setup_call;
pub mod syntax;
pub mod unittest;
mod usage;
mod vendored;
pub mod version;
mod version_bounds;
