//! An environment as plain data. With a commit's files, it is all that a build is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::vocabulary::{Profile, RunnerName, ServiceKind};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EnvironmentSpec {
    pub project_dir: String,
    pub base_image: String,
    /// Only releases from before this day are installed. `None` takes the project's own pins.
    pub as_of: Option<NaiveDate>,
    /// Packages that have a day of their own.
    pub package_dates: BTreeMap<String, NaiveDate>,
    pub system_packages: BTreeSet<String>,
    /// What the tests need, besides what the project declares for its build and its users.
    pub requirements: BTreeSet<String>,
    /// The project's extras whose contents only its build can tell.
    pub extras: BTreeSet<String>,
    pub test_env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    /// The packages whose install scripts are not run.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skipped_scripts: BTreeSet<String>,
    /// Commands that generate what the install needs.
    pub build_steps: Vec<String>,
    /// Replaces, or for a compiled language follows, the usual install.
    pub install_command: Option<String>,
    pub features: BTreeSet<String>,
    /// `None` stands for the language's first.
    pub test_runner: Option<RunnerName>,
    pub test_args: Vec<String>,
}

/// A server that the tests need. `assets/services.py` reads these fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub kind: ServiceKind,
    pub version: String,
    pub port: u16,
    /// Each account's password. PostgreSQL takes any.
    pub users: BTreeMap<String, String>,
    pub databases: BTreeSet<String>,
}

/// One change to a spec. None can edit, skip or deselect a test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adjustment {
    Require(String),
    /// Takes out this very requirement.
    Drop(String),
    DropExtras,
    DatePackage(String, NaiveDate),
    DateAll(NaiveDate),
    /// With the day before which packages do not support it, if there is one.
    Image(String, Option<NaiveDate>),
    SystemPackage(String),
    Variable(String, String),
    Feature(String),
    /// With the variables that lead the tests to it.
    Service(Service, BTreeMap<String, String>),
    /// Of this package.
    SkipScript(String),
    /// With its `build_steps`.
    Build(Vec<String>),
    /// With its `test_args`.
    Runner(RunnerName, Vec<String>),
}

impl EnvironmentSpec {
    /// What the profile says in every language.
    pub(crate) fn given(project_dir: &str, profile: &Profile) -> Self {
        Self {
            project_dir: project_dir.into(),
            system_packages: profile.system_packages.iter().cloned().collect(),
            test_env: profile.test_env.clone(),
            install_command: profile.install_command.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn with(mut self, change: &Adjustment) -> Self {
        match change.clone() {
            Adjustment::Require(requirement) => drop(self.requirements.insert(requirement)),
            Adjustment::Drop(requirement) => drop(self.requirements.remove(&requirement)),
            Adjustment::DropExtras => self.extras.clear(),
            Adjustment::DatePackage(name, day) => drop(self.package_dates.insert(name, day)),
            Adjustment::DateAll(day) => self.as_of = Some(day),
            Adjustment::Image(image, day) => {
                (self.base_image, self.as_of) = (image, self.as_of.max(day))
            }
            Adjustment::SystemPackage(name) => drop(self.system_packages.insert(name)),
            Adjustment::Variable(name, value) => drop(self.test_env.insert(name, value)),
            Adjustment::Feature(name) => drop(self.features.insert(name)),
            Adjustment::Service(service, variables) => {
                self.services.retain(|own| own.kind != service.kind);
                self.services.push(service);
                self.test_env = variables.into_iter().chain(self.test_env).collect();
            }
            Adjustment::SkipScript(name) => drop(self.skipped_scripts.insert(name)),
            Adjustment::Build(steps) => self.build_steps = steps,
            Adjustment::Runner(runner, words) => {
                (self.test_runner, self.test_args) = (Some(runner), words)
            }
        }
        self
    }

    /// `profile`, with the parts that the verifier reads taken from this spec.
    pub(crate) fn testing(&self, profile: &Profile) -> Profile {
        Profile {
            test_env: self.test_env.clone(),
            features: Some(self.features.iter().cloned().collect()),
            services: Some(self.services.iter().map(|own| own.kind).collect()),
            test_args: self.test_args.clone(),
            ..profile.clone()
        }
    }

    /// The options of a campaign file that ask for this spec, as YAML.
    pub fn as_profile(&self) -> String {
        use serde_json::{Value, json};
        let options = [
            ("project_dir", json!(Some(&self.project_dir).filter(|dir| *dir != "."))),
            ("base_image", json!(self.base_image)),
            ("dependency_cutoff", json!(self.as_of)),
            ("system_packages", json!(self.system_packages)),
            ("dependencies", json!(self.requirements)),
            ("extras", json!(self.extras)),
            ("test_env", json!(self.test_env)),
            ("services", json!(Vec::from_iter(self.services.iter().map(|own| own.kind)))),
            ("build_steps", json!(self.build_steps)),
            ("install_command", json!(self.install_command)),
            ("features", json!(self.features)),
            ("test_runner", json!(self.test_runner)),
            ("test_args", json!(self.test_args)),
        ];
        let is_set =
            |(_, value): &(&str, Value)| ![json!(null), json!([]), json!({})].contains(value);
        let lines =
            options.into_iter().filter(is_set).map(|(key, value)| format!("{key}: {value}\n"));
        let dates =
            self.package_dates.iter().map(|(name, day)| format!("# {name} is as of {day}\n"));
        lines.chain(dates).collect()
    }
}

impl Adjustment {
    /// Whether it only adds something, so that it suits any interpreter and date, and spoils no test.
    pub(crate) fn is_addition(&self) -> bool {
        matches!(
            self,
            Self::Require(_)
                | Self::SystemPackage(_)
                | Self::Variable(..)
                | Self::Feature(_)
                | Self::Service(..)
                | Self::SkipScript(_)
                | Self::Build(_)
        )
    }

    /// Whether it would undo what the user has set.
    pub(crate) fn contradicts(&self, profile: &Profile) -> bool {
        match self {
            Self::Drop(requirement) => {
                profile.dependencies.iter().flatten().any(|given| given == requirement)
            }
            Self::DropExtras => profile.extras.is_some(),
            Self::Image(..) => profile.base_image.is_some(),
            Self::Variable(name, _) => profile.test_env.contains_key(name),
            Self::Feature(_) => profile.features.is_some(),
            Self::Service(own, _) => {
                profile.services.as_ref().is_some_and(|all| !all.contains(&own.kind))
            }
            Self::Runner(..) => profile.test_runner.is_some(),
            Self::Build(_) => !profile.build_steps.is_empty(),
            Self::Require(_)
            | Self::DatePackage(..)
            | Self::DateAll(_)
            | Self::SkipScript(_)
            | Self::SystemPackage(_) => false,
        }
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Require(requirement) => write!(f, "install {requirement}"),
            Self::Drop(requirement) => write!(f, "leave out {requirement}"),
            Self::DropExtras => write!(f, "leave out the project's extras"),
            Self::DatePackage(name, day) => write!(f, "take {name} as of {day}"),
            Self::DateAll(day) => write!(f, "take packages as of {day}"),
            Self::Image(image, _) => write!(f, "use {image}"),
            Self::SystemPackage(name) => write!(f, "install the system package {name}"),
            Self::Variable(name, value) => write!(f, "set {name}={value}"),
            Self::Feature(name) => write!(f, "turn on the feature {name}"),
            Self::Service(own, _) => write!(f, "start {}", own.kind),
            Self::SkipScript(name) => write!(f, "leave out the install script of {name}"),
            Self::Build(_) => write!(f, "build the project"),
            Self::Runner(runner, words) if words.is_empty() => {
                write!(f, "run the tests with {runner}")
            }
            Self::Runner(_, words) => write!(f, "run the tests with {}", words.join(" ")),
        }
    }
}

/// Whether it could be a feature, perhaps as `package/feature`, or an extra.
pub fn is_feature(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-+./".contains(c))
}
