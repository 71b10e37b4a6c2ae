//! Examples of what a fix changes, for an instruction to show.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Examples {
    Found {
        /// Markdown.
        page: String,
        /// Whether the old source can run none of them, since they use new names.
        are_all_new: bool,
        unseen: Vec<Unseen>,
    },
    /// With the reason.
    Lacking(String),
}

/// A check that the old source fails by itself, and whose input no example has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unseen {
    /// Without a case.
    pub test: String,
    pub input: String,
}

impl Unseen {
    /// However the text spaces or quotes it.
    pub(crate) fn is_in(&self, text: &str) -> bool {
        let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || "\"'`".contains(c), "");
        bare(text).contains(&bare(&self.input))
    }
}
