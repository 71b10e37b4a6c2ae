//! A hint that work is due. It carries ids only; the ledger says whether it is still true.

use serde::{Deserialize, Serialize};

use super::job_id::JobId;
use super::stage::Stage;
use crate::support::codec;

const VERSION: u32 = 1;
const MAX_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    version: u32,
    pub campaign: String,
    pub stage: Stage,
    pub job: JobId,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// With its version. A newer release may also send a new stage under the present version.
    #[error("the message, of version {0}, waits for a newer worker")]
    Newer(u32),
    #[error("the message has {0} bytes; the limit is {MAX_BYTES}")]
    Oversized(usize),
    #[error("the message cannot be decoded: {0}")]
    Undecodable(String),
}

impl Message {
    pub fn new(campaign: &str, stage: Stage, job: JobId) -> Self {
        Self { version: VERSION, campaign: campaign.into(), stage, job }
    }

    pub fn dispatch(campaign: &str) -> Self {
        Self::new(campaign, Stage::Dispatch, JobId::CAMPAIGN)
    }

    pub fn encode(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(self).expect("a message is plain data")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        if bytes.len() > MAX_BYTES {
            return Err(Unreadable::Oversized(bytes.len()));
        }
        let undecodable =
            |error: rmp_serde::decode::Error| Unreadable::Undecodable(error.to_string());
        match rmp_serde::from_slice::<Header>(bytes).map_err(undecodable)?.version {
            version if version > VERSION => Err(Unreadable::Newer(version)),
            version => match rmp_serde::from_slice(bytes) {
                Err(error) if codec::is_unknown_value(&error) => Err(Unreadable::Newer(version)),
                decoded => decoded.map_err(undecodable),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_keeps_its_bytes() {
        let stored = b"\x84\xa7version\x01\xa8campaign\xa1c\xa5stage\xa6verify\xa3job\x07";
        let message = Message::new("c", Stage::Verify, JobId::pull_request(0, 6));
        assert_eq!(message.encode(), stored);
        assert_eq!(Message::decode(stored), Ok(message));
    }

    #[test]
    fn a_newer_message_is_told_from_a_broken_one() {
        assert_eq!(Message::decode(b"\x82\xa7version\x02\xa1x\x01"), Err(Unreadable::Newer(2)));
        let new_stage = b"\x84\xa7version\x01\xa8campaign\xa1c\xa5stage\xa5later\xa3job\x07";
        assert_eq!(Message::decode(new_stage), Err(Unreadable::Newer(1)));
        assert!(matches!(Message::decode(b"\xc1"), Err(Unreadable::Undecodable(_))));
        assert_eq!(Message::decode(&[0; 5000]), Err(Unreadable::Oversized(5000)));
    }
}
