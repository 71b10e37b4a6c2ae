//! Taking work from the queue: one message at a time, and as a long-lived service.

mod endpoints;
pub mod runner;
pub mod service;
