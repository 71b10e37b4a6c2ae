//! Python projects.

pub mod entry_points;
pub mod environment;
pub mod fairness;
pub mod ini;
pub mod interpreter;
pub mod layout;
pub mod modules;
pub mod native;
mod packaging;
pub mod pytest_settings;
pub mod requirement_text;
pub mod requirements;
mod setup_call;
pub mod syntax;
mod usage;
mod vendored;
pub mod version;
mod version_bounds;
