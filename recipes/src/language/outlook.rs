//! What to expect of a repository that has never been tried. docs/guides/lists.md says how these were measured.

#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    /// The share of candidates that show a contrast.
    pub contrasts: f64,
    /// For each candidate that is tried, with its share of the builds.
    pub core_seconds: f64,
}
