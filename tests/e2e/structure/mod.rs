//! Rules about the source itself.

mod circles;
mod names;
mod source;
