//! What runs a Cargo project's tests.

pub mod cargo;
