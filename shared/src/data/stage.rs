//! The kinds of work. Each has a queue.

slipway_recipes::words! {
    /// In the order that work flows.
    pub enum Stage {
        /// Lists and screens one repository's pull requests.
        Expand,
        Source,
        Bootstrap,
        Contrast,
        Author,
        Verify,
        /// Only for campaigns that ask for it.
        Audit,
        /// Writes one task to the destination.
        Export,
        /// Writes a campaign's manifest and its lists of skips and failures.
        Finish,
        /// Admits waiting pull requests, and accepts verified ones for export.
        Dispatch,
    }
}

impl Stage {
    /// The workers' share: what a pull request may go through before it is exported.
    pub const PIPELINE: [Stage; 6] =
        [Self::Source, Self::Bootstrap, Self::Contrast, Self::Author, Self::Verify, Self::Audit];
    /// The collector's share.
    pub const COLLECTING: [Stage; 2] = [Self::Export, Self::Finish];

    /// The pipeline of one campaign.
    pub fn pipeline(is_audited: bool) -> impl Iterator<Item = Stage> {
        Self::PIPELINE.into_iter().filter(move |stage| is_audited || *stage != Self::Audit)
    }

    pub fn uses_sandbox(self) -> bool {
        matches!(self, Self::Bootstrap | Self::Contrast | Self::Verify | Self::Audit)
    }

    /// Whether neither it nor any later stage calls a model, so that a spent budget need not stop it.
    pub(crate) fn is_past_the_model(self) -> bool {
        self > Self::Author
    }

    /// Whether its jobs are pull requests, and not whole repositories or campaigns.
    pub fn is_per_pr(self) -> bool {
        !matches!(self, Self::Expand | Self::Finish | Self::Dispatch)
    }
}
