//! Cargo packages and workspaces.

pub mod environment;
pub mod fairness;
pub mod layout;
pub mod syntax;
mod usage;
