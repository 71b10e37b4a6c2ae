//! Python projects.

pub mod environment;
pub mod fairness;
pub mod ini;
pub mod interpreter;
pub mod layout;
pub mod pytest_settings;
pub mod requirement_text;
pub mod requirements;
mod setup_call;
pub mod syntax;
pub mod version;
mod version_bounds;
