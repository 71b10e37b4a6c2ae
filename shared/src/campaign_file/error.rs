//! Why a campaign was refused.

use slipway_recipes::text::head;

/// Why a campaign was refused, and where in its file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub struct CampaignError {
    pub file: Option<String>,
    pub line: Option<usize>,
    /// Dotted, or empty for the file as a whole.
    pub key: String,
    pub problem: String,
}

impl CampaignError {
    pub(super) fn new(line: Option<usize>, key: &str, problem: impl Into<String>) -> Self {
        // Either may quote the file, and so be as long as it is.
        let (key, problem) = (head(key, 200).into(), head(&problem.into(), 2000).into());
        Self { file: None, line, key, problem }
    }
}

impl std::fmt::Display for CampaignError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key)?;
        }
        f.write_str(&self.problem)
    }
}
