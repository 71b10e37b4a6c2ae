//! The plain data that all parts exchange.

pub mod campaign;
pub mod candidate;
pub mod job_id;
pub mod log;
pub mod message;
pub mod settings;
pub mod shape;
pub mod stage;
