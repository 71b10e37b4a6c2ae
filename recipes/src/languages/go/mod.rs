//! Go modules.

pub mod environment;
pub mod fairness;
pub mod layout;
pub mod syntax;
