//! Moving work: the broker carries messages, and the state machine decides what they mean.

pub mod broker;
pub mod machine;
