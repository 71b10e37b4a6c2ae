//! The stored form of ledger records and artifacts: a version byte, then MessagePack.
//!
//! Fields are named, so one can be added with a default and no new version. Anything else needs a
//! new [`FORMAT`], and a migration here.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::fault::{Fault, OrFault, Result};

pub const FORMAT: u8 = 1;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    // Room for most jobs.
    let mut bytes = Vec::with_capacity(1024);
    bytes.push(FORMAT);
    rmp_serde::encode::write_named(&mut bytes, value).expect("stored types are plain data");
    bytes
}

pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    match bytes.split_first() {
        Some((&FORMAT, body)) => {
            rmp_serde::from_slice(body).or_permanent(format_args!("read {what}"))
        }
        Some((&version, _)) if version > FORMAT => Err(Fault::Newer(what.into())),
        _ => Err(Fault::Permanent(format!("{what} is damaged"))),
    }
}
