//! The campaign that the first release's samples hold, and the folder that any sample is opened in.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde_json::Value;

use super::archive::{stored, unpack};
use crate::support::model::{self, Model};
use crate::support::project::{Finished, Project};
use crate::support::repo::Repo;
use crate::support::user;

pub const RUN_ID: &str = "sample";
/// A stored campaign holds its repository's URL and its model's, so both are names that the tests
/// can lead to a folder and a port of their own.
pub const REPO_URL: &str = "https://git.example.invalid/sample/calc";
pub const MODEL_URL: &str = "http://model.example.invalid/v1";
/// Absolute, as a stored destination is, and yet in whichever folder a test works.
pub const DESTINATION: &str = "/proc/self/cwd/out";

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
        unpack(&stored(release, archive), &sample.project.path(""));
        sample
    }

    /// Makes `repo` a bare copy of `work`, which names no folder of this machine.
    pub fn publish(&self, work: &Repo) {
        let _ = fs::remove_dir_all(self.project.path("repo"));
        // The program that serves the clone does not get the setting that trusts another user's folder.
        let serve = "--upload-pack=git -c safe.directory='*' upload-pack";
        work.git(&["clone", "-q", "--bare", "--no-local", "--template=", serve, ".", "../repo"]);
        Repo(self.project.path("repo"), work.1).git(&["remote", "set-url", "origin", REPO_URL]);
        user::hand_over(&self.project.path(""));
    }

    pub fn proxy(&self) -> (&'static str, String) {
        ("HTTP_PROXY", self.model.llm()["endpoint"].as_str().unwrap().replace("/v1", ""))
    }

    pub fn producer(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.project.command("producer", arguments).envs([self.proxy()]))
    }

    /// The events of a command that must succeed.
    #[track_caller]
    pub fn events(&self, words: &str) -> Vec<Value> {
        self.producer(&Vec::from_iter(words.split(' ').chain(["--json"]))).expect(0).events()
    }

    /// The last of them.
    #[track_caller]
    pub fn ask(&self, words: &str) -> Value {
        self.events(words).pop().unwrap()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.project.read(path)).unwrap()
    }

    /// The lines of a list, by their tasks.
    pub fn lines(&self, path: &str) -> Value {
        let by_task = |text| {
            let line: Value = serde_json::from_str(text).unwrap();
            (line["task"].as_str().or(line["instance_id"].as_str()).unwrap().into(), line)
        };
        Value::Object(self.project.read(path).lines().map(by_task).collect())
    }

    /// The mode and content of each file below `folder`, of which there must be some.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let folder = self.project.path(folder);
        let all = walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap);
        let files =
            BTreeMap::from_iter(all.filter(|file| file.file_type().is_file()).map(|file| {
                let own = (file.metadata().unwrap().mode() & 0o100, fs::read(file.path()).unwrap());
                (file.path().strip_prefix(&folder).unwrap().into(), own)
            }));
        assert!(!files.is_empty(), "{} is empty", folder.display());
        files
    }
}

/// A later build may add fields, at any depth. It may not drop or change one.
#[track_caller]
pub fn assert_holds(now: &Value, released: &Value) {
    fn holds(now: &Value, released: &Value) -> bool {
        match released {
            Value::Object(fields) => {
                now.is_object() && fields.iter().all(|(key, value)| holds(&now[key], value))
            }
            _ => now == released,
        }
    }
    assert!(holds(now, released), "{now}\nlacks something of\n{released}");
}
