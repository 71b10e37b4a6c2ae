//! Why a campaign was refused.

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
        Self { file: None, line, key: key.into(), problem: problem.into() }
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
