//! The broker seam: a queue for each stage. It may lose, repeat or delay a message.

mod memory;
mod rabbit;
mod seam;

pub use memory::MemoryBroker;
pub use rabbit::RabbitBroker;

pub use seam::{Broker, Consumer, Delivery};
