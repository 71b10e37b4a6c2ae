//! Where a campaign's state is kept: small records in the ledger, and large ones as artifacts.

pub mod artifacts;
pub mod ledger;
pub mod objects;
