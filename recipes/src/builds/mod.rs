//! Describing a build. Nothing here runs one.

pub mod dockerfile;
pub mod environment;
pub mod outage;
pub mod plan;
pub mod steps;
