//! The stages and what they run on. Stage code sees only the seams, so the same code serves
//! `producer run` and a fleet.

pub mod audit;
mod blame;
pub mod collector;
pub mod context;
mod endpoints;
pub mod http;
pub mod learner;
mod lost;
mod model;
pub mod outputs;
pub mod runner;
pub mod sandbox;
pub mod service;
mod stages;
pub mod trial;
mod work;

/// The client of a model, under its first name.
pub mod author {
    pub use crate::model::{Exchange, Model as Author, Reply, connect};
}
