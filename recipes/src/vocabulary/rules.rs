//! The options of a campaign that decide what becomes a task.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::effort::Effort;
use super::names::{Language, RunnerName};
use crate::base::tree::is_within;

crate::words! {
    pub enum Recipe {
        SweNext,
        SweGen,
    }
}

impl Recipe {
    /// The name of the pipeline that the recipe belongs to in a campaign file.
    pub fn pipeline(self) -> &'static str {
        match self {
            Self::SweNext => "pr_runtime",
            Self::SweGen => "pr_to_env",
        }
    }

    /// Whose method the recipe follows.
    pub fn credit(self) -> &'static str {
        match self {
            Self::SweNext => "SWE-Next, as adapted by Repo2RLEnv",
            Self::SweGen => "SWE-gen, as adapted by Repo2RLEnv",
        }
    }
}

crate::words! {
    pub enum TestScope {
        Changed,
        Suite,
    }

    /// Which contrast rules apply, and which kinds of change are tried.
    #[derive(Default)]
    pub enum Accept {
        /// What a record that does not say was made under.
        #[default]
        Strict,
        Wide,
    }

    /// What a submission that passes only some of the fail-to-pass tests gets.
    #[derive(Default)]
    pub enum Reward {
        /// Nothing.
        #[default]
        Strict,
        /// Their share.
        Partial,
    }

    /// Whether a task must have decoys.
    #[derive(Default)]
    pub enum DecoyRule {
        /// And a blank where the old source fails, which is asked before any test has run.
        Blanks,
        Required,
        Optional,
        /// What a campaign that does not say was started under.
        #[default]
        None,
    }

    /// A server that tests may need.
    pub enum ServiceKind {
        Postgres,
        Mysql,
        Redis,
        Httpbin,
    }

    /// The network that Harbor gives an agent while it installs itself.
    pub enum SetupNetwork {
        Public,
        None,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    pub recipe: Recipe,
    pub max_non_test_files: usize,
    pub max_non_test_edited_lines: usize,
    /// Bytes of the change, as a unified diff.
    pub max_patch_length: usize,
    /// Under `wide` the default counts the source alone. A campaign's own bound counts every file.
    #[serde(default)]
    pub is_patch_length_default: bool,
    /// The first and the last day, in UTC, on which a change may have been merged.
    #[serde(default)]
    pub since: Option<NaiveDate>,
    #[serde(default)]
    pub until: Option<NaiveDate>,
    /// Whether commits that belong to no pull request are tried too.
    #[serde(default)]
    pub commits: bool,
    pub force_generate_instruction: bool,
    #[serde(default)]
    pub accept: Accept,
    pub test_scope: TestScope,
    /// Which of `accept` and `test_scope` the campaign's file does not give.
    #[serde(default)]
    pub left_to_default: Vec<String>,
    /// Extra runs of each side.
    pub reruns: u32,
    pub agent_setup_network: SetupNetwork,
    /// With it, a task must pass an audit to be exported.
    #[serde(default)]
    pub audit: Option<Effort>,
    /// How often an environment's spec may be changed.
    #[serde(default = "default_repair_rounds")]
    pub repair_rounds: u32,
    /// Whether a model may propose a change when the rules have none.
    #[serde(default)]
    pub model_repair: bool,
    /// Where submodules may come from, besides the repository's own host.
    #[serde(default)]
    pub submodule_hosts: Vec<String>,
    /// With it, a model reviews each instruction, and may send it back so many times.
    #[serde(default)]
    pub review_rounds: Option<u32>,
    /// Whether a model adds tests for what each instruction states.
    #[serde(default)]
    pub strengthen: bool,
    /// Whether each task takes the instruction that its destination has for it.
    #[serde(default)]
    pub remake: bool,
    #[serde(default)]
    pub reward: Reward,
    #[serde(default)]
    pub decoys: DecoyRule,
    /// Whether examples are cut from the tests, for an instruction that no model writes. A campaign
    /// that an earlier release began goes on without.
    #[serde(default)]
    pub examples: bool,
    /// The most tasks from any one repository.
    #[serde(default)]
    pub target_per_repo: Option<u64>,
    /// A repository is given up once its first so many candidates are all skipped for one reason.
    #[serde(default)]
    pub give_up_after: Option<u32>,
    /// SPDX ids. If there are any, a change under another licence is not tried.
    #[serde(default)]
    pub licences: Vec<String>,
    /// The changes that are never tried, by any id that `dataset::Exclusions` reads.
    #[serde(default)]
    pub excluded: Vec<String>,
    /// `dependency_cutoff`, if the campaign's file gives one.
    #[serde(default)]
    pub given_cutoff: Option<NaiveDate>,
    pub profile: Profile,
}

fn default_repair_rounds() -> u32 {
    6
}

impl Rules {
    pub fn defaults(recipe: Recipe) -> Self {
        let (files, lines, patch) = match recipe {
            Recipe::SweNext => (5, 200, 10_000),
            Recipe::SweGen => (50, 5_000, 500_000),
        };
        Self {
            recipe,
            max_non_test_files: files,
            max_non_test_edited_lines: lines,
            max_patch_length: patch,
            is_patch_length_default: true,
            since: None,
            until: None,
            commits: false,
            force_generate_instruction: false,
            accept: Accept::Wide,
            test_scope: TestScope::Suite,
            left_to_default: Vec::new(),
            reruns: 1,
            agent_setup_network: SetupNetwork::Public,
            audit: None,
            repair_rounds: default_repair_rounds(),
            model_repair: false,
            submodule_hosts: Vec::new(),
            review_rounds: None,
            strengthen: false,
            remake: false,
            reward: Reward::Strict,
            decoys: DecoyRule::Required,
            examples: true,
            target_per_repo: None,
            give_up_after: Some(8),
            licences: Vec::new(),
            excluded: Vec::new(),
            given_cutoff: None,
            profile: Profile::default(),
        }
    }

    /// Whether only the source and the tests of a change decide if it is tried.
    pub fn bounds_source_alone(&self) -> bool {
        self.accept == Accept::Wide && self.is_patch_length_default
    }

    pub fn is_left_to_default(&self, option: &str) -> bool {
        self.left_to_default.iter().any(|own| own == option)
    }

    pub fn admits_day(&self, day: NaiveDate) -> bool {
        self.since.is_none_or(|first| first <= day) && self.until.is_none_or(|last| day <= last)
    }
}

/// How to build and test a project. What is `None` is detected from each commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    #[serde(default)]
    pub language: Option<Language>,
    pub source_paths: Option<Vec<String>>,
    pub test_paths: Option<Vec<String>>,
    pub base_image: Option<String>,
    pub dependencies: Option<Vec<String>>,
    pub install_command: Option<String>,
    /// Further options for the one test runner that reads them.
    #[serde(default)]
    pub pytest_args: Vec<String>,
    /// Paths or test ids to run in place of the whole suite.
    #[serde(default)]
    pub test_selectors: Vec<String>,
    #[serde(default)]
    pub project_dir: Option<String>,
    /// Commands that run before the project's install, and before each rebuild.
    #[serde(default)]
    pub build_steps: Vec<String>,
    /// Debian's names.
    #[serde(default)]
    pub system_packages: Vec<String>,
    #[serde(default)]
    pub test_env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub services: Option<Vec<ServiceKind>>,
    /// The project's own extras to install.
    #[serde(default)]
    pub extras: Option<Vec<String>>,
    /// The optional parts of the project to compile.
    #[serde(default)]
    pub features: Option<Vec<String>>,
    #[serde(default)]
    pub test_runner: Option<RunnerName>,
    /// The arguments of the project's own command for all its tests.
    #[serde(default)]
    pub test_args: Vec<String>,
    /// For a project that no runner knows: a shell command, and a pattern for the files that it
    /// writes its report to, if it does not print that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_report: Option<String>,
    /// Further tests, which only the verifier has.
    #[serde(default)]
    pub private_test_paths: Vec<String>,
    /// Other paths that only the verifier has.
    #[serde(default)]
    pub public_exclude: Vec<String>,
    pub limits: TestLimits,
}

impl Profile {
    pub(crate) fn needs_services(&self) -> bool {
        self.services.as_ref().is_some_and(|all| !all.is_empty())
    }

    pub(crate) fn hides_from_learner(&self, path: &str) -> bool {
        self.private_test_paths.iter().chain(&self.public_exclude).any(|root| is_within(path, root))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestLimits {
    pub timeout_sec: u64,
    pub cpus: u32,
    pub memory_mb: u64,
}

impl Default for TestLimits {
    fn default() -> Self {
        Self { timeout_sec: 90, cpus: 1, memory_mb: 2048 }
    }
}
