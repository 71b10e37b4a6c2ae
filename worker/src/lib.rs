//! The stages and what they run on. Stage code sees only the seams, so the same code serves
//! `producer run` and a fleet.

pub mod audit;
pub mod author;
pub mod collector;
pub mod context;
mod endpoints;
pub mod http;
pub mod outputs;
pub mod runner;
pub mod sandbox;
pub mod service;
mod stages;
pub mod trial;
