//! Cargo packages and workspaces.

pub mod environment;
pub mod fairness;
mod gates;
pub mod layout;
pub mod syntax;
mod usage;
