//! The stages and what they run on. Stage code sees only the seams, so the same code serves
//! `producer run` and a fleet.

pub mod audit;
mod blame;
pub mod cache;
pub mod collector;
pub mod context;
pub mod destination;
mod endpoints;
pub mod http;
pub mod learner;
mod lost;
mod model;
pub mod outputs;
pub mod programs;
pub mod runner;
pub mod sandbox;
pub mod service;
mod settled;
mod stages;
pub mod tips;
pub mod trial;
mod work;

/// The client of a model, under its first name.
pub mod author {
    pub use crate::model::{Exchange, Model as Author, Reply, connect};
}
