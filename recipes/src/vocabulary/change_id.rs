//! How a change is known: by its pull request's number or, if it has none of its own, by its commit.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// No pull request's number comes near this bit.
const BY_COMMIT: u64 = 1 << 62;
const COMMIT_DIGITS: usize = 12;

/// Both kinds fit the `pr` field of every record, so that records keep one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChangeId(pub u64);

impl ChangeId {
    pub fn of_commit(id: &str) -> Self {
        let start = id.get(..COMMIT_DIGITS).and_then(|start| u64::from_str_radix(start, 16).ok());
        Self(BY_COMMIT | start.unwrap_or(0))
    }

    pub fn number(self) -> Option<u64> {
        (1..BY_COMMIT).contains(&self.0).then_some(self.0)
    }

    /// The start of the commit's id.
    pub fn commit(self) -> Option<String> {
        self.0.checked_sub(BY_COMMIT).map(|start| format!("{start:0COMMIT_DIGITS$x}"))
    }

    /// The number or the commit, with no sign before it.
    pub fn bare(self) -> String {
        self.commit().unwrap_or_else(|| self.0.to_string())
    }

    /// Whether `text` is its number, or seven or more digits of its commit.
    pub fn is_named(self, text: &str) -> bool {
        match self.commit() {
            Some(own) => text.len() >= 7 && (own.starts_with(text) || text.starts_with(&own)),
            None => text.parse() == Ok(self.0),
        }
    }

    /// For `#[serde(with)]` on a `pr` field that users read: it is null unless it is a number.
    pub fn serialize<S: Serializer>(pr: &u64, to: S) -> Result<S::Ok, S::Error> {
        Self(*pr).number().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        Ok(Option::deserialize(from)?.unwrap_or(0))
    }
}

/// `#12`, or `@0123456789ab`.
impl fmt::Display for ChangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.commit().is_some() { '@' } else { '#' }, self.bare())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_never_taken_for_a_number() {
        let id = ChangeId::of_commit("000000000012abcdef");
        assert_eq!((id.number(), id.to_string()), (None, "@000000000012".into()));
        assert!(id.is_named("000000000012abcdef") && id.is_named("0000000") && !id.is_named("12"));
        assert_eq!((ChangeId(12).number(), ChangeId(12).to_string()), (Some(12), "#12".into()));
    }
}
