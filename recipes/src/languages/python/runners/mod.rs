//! What runs a Python project's tests.

mod common;
mod doctests;
mod probes;
pub mod pytest;
pub mod unittest;
