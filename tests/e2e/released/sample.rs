//! The campaign that every release's sample holds, and the folder that it is opened in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::{checkout, user};

pub const RUN_ID: &str = "sample";
/// A stored campaign holds its repository's URL and its model's, so both are names that the tests
/// can lead to a folder and a port of their own.
pub const REPO_URL: &str = "https://git.example.invalid/sample/calc";
pub const MODEL_URL: &str = "http://model.example.invalid/v1";

/// What becomes of each pull request in the end.
pub const OUTCOMES: [(u64, &str); 10] = [
    (EXPORTED, "exported"),
    (FAILED_TO_EXPORT, "exported"),
    (VERIFIED, "exported"),
    (KILLED_AFTER_THE_REPLY, "exported"),
    (KILLED_IN_A_FALLBACK, "no_contrast"),
    (DUE_FOR_CONTRAST, "no_contrast"),
    (SKIPPED, "no_contrast"),
    (DUE_FOR_BOOTSTRAP, "no_contrast"),
    (DUE_FOR_SOURCE, "no_contrast"),
    (SCREENED_OUT, "no_test_change"),
];

// The pull requests, named for where the sample leaves them.
pub const EXPORTED: u64 = 1;
pub const FAILED_TO_EXPORT: u64 = 2;
pub const VERIFIED: u64 = 3;
pub const KILLED_AFTER_THE_REPLY: u64 = 4;
pub const KILLED_IN_A_FALLBACK: u64 = 5;
pub const SKIPPED: u64 = 6;
pub const DUE_FOR_CONTRAST: u64 = 7;
pub const DUE_FOR_BOOTSTRAP: u64 = 8;
pub const DUE_FOR_SOURCE: u64 = 9;
pub const SCREENED_OUT: u64 = 10;

pub fn stored(release: &str, name: &str) -> PathBuf {
    checkout().join("tests/released").join(release).join(name)
}

/// A working folder from which [`REPO_URL`] leads to `repo`, and [`MODEL_URL`] to a stand-in.
pub struct Sample {
    pub project: Project,
    pub model: Model,
}

impl Sample {
    pub fn new() -> Self {
        let project = Project::new();
        let repo = project.path("repo");
        let rewrite = format!("[url \"{}\"]\ninsteadOf = {REPO_URL}\n", repo.display());
        fs::write(project.path(".gitconfig"), rewrite).unwrap();
        Self { project, model: Model::scripted(|_| model::good_answer()) }
    }

    /// Unpacks one of a release's archives.
    pub fn of(release: &str, archive: &str) -> Self {
        let sample = Self::new();
        let folder = sample.project.path("");
        tar(&folder, &["-xzf".as_ref(), stored(release, archive).as_path()]);
        user::hand_over(&folder);
        sample
    }

    pub fn proxy(&self) -> (&'static str, String) {
        ("HTTP_PROXY", self.model.llm()["endpoint"].as_str().unwrap().replace("/v1", ""))
    }

    pub fn producer(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.project.command("producer", arguments).envs([self.proxy()]))
    }
}

pub fn tar(folder: &Path, arguments: &[&Path]) {
    Finished::of(Command::new("tar").current_dir(folder).args(arguments)).expect(0);
}
