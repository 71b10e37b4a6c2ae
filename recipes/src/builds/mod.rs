//! Describing a build. Nothing here runs one.

pub mod cause;
pub mod dockerfile;
pub mod outage;
pub mod plan;
pub mod runtime;
pub mod service;
pub mod spec;
pub mod steps;
pub mod tool;
