//! Describing a build. Nothing here runs one.

pub(crate) mod cause;
pub(crate) mod compiler;
pub mod dockerfile;
pub mod environment;
pub mod outage;
pub mod plan;
pub mod portability;
pub mod spec;
pub mod steps;
