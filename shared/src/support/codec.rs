//! The stored form of ledger records and artifacts: a version byte, then MessagePack.
//!
//! Fields are named, so one can be added with a default and no new version. Anything else needs a
//! new [`FORMAT`], and a migration here. An enum may gain a value, too: a release that does not know
//! the value leaves the record to one that does.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::fault::{Fault, OrFault, Result};

pub(crate) const FORMAT: u8 = 1;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    // Room for most jobs.
    let mut bytes = Vec::with_capacity(1024);
    bytes.push(FORMAT);
    rmp_serde::encode::write_named(&mut bytes, value).expect("stored types are plain data");
    bytes
}

pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    match bytes.split_first() {
        Some((&FORMAT, body)) => match rmp_serde::from_slice(body) {
            Err(error) if is_unknown_value(&error) => Err(Fault::Newer(what.into())),
            decoded => decoded.or_permanent(format_args!("read {what}")),
        },
        Some((&version, _)) if version > FORMAT => Err(Fault::Newer(what.into())),
        _ => Err(Fault::Permanent(format!("{what} is damaged"))),
    }
}

/// Whether decoding stopped at an enum value that this release lacks. Serde says so only in words.
pub(crate) fn is_unknown_value(error: &rmp_serde::decode::Error) -> bool {
    matches!(error, rmp_serde::decode::Error::Syntax(text) if text.starts_with("unknown variant"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use slipway_recipes::vocabulary::Skip;

    use super::*;

    #[test]
    fn a_value_from_a_newer_release_is_told_from_damage() {
        let read = |stored| decode::<Skip>("it", &encode(&stored));
        assert!(read(json!({"reason": "flaky", "detail": "", "later": 1})).is_ok());
        assert_eq!(read(json!({"reason": "later", "detail": ""})), Err(Fault::Newer("it".into())));
        assert!(matches!(read(json!({"reason": "flaky"})), Err(Fault::Permanent(_))));
    }
}
