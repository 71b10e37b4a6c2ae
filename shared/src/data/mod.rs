//! The plain data that all parts exchange.

mod campaign;
mod candidate;
mod job_id;
mod log;
mod message;
mod settings;
mod shape;
mod stage;

pub use campaign::*;
pub use candidate::*;
pub use job_id::*;
pub use log::*;
pub use message::*;
pub use settings::*;
pub use shape::*;
pub use stage::*;
