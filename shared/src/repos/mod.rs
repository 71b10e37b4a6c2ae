//! Repositories: reading them with git, asking their forges, and finding their pull requests.

pub mod forge;
pub mod git;
pub mod location;
pub mod mining;
pub mod submodules;
