//! Reading a campaign file, and checking it into a campaign.

mod draft;
mod error;
mod foreign;
mod keys;
mod lists;
mod llm;
mod pipeline;
mod repo;
mod section;
mod source;
mod values;
mod yaml;

pub use draft::{CampaignFile, DEFAULT_CAMPAIGN_DIR, Draft};
pub use error::CampaignError;
pub use lists::lists_pull_requests;
pub use repo::{owner_on_github, split_pull_request};
