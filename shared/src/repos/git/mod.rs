//! Git, through its plumbing commands. No hook, filter or setting of the user's ever
//! touches what is read. Every call here blocks.

mod attributes;
mod folder;
mod mirror;
mod reader;
mod sizes;
mod submodule;
mod upload;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use slipway_recipes::digest::Digest;
use slipway_recipes::toolchain::NearestTag;
use slipway_recipes::tree::FileTree;

use crate::support::cache::Hold;
use crate::support::disk::write_tree;
use crate::support::fault::{Fault, OrFault, Result};
pub(crate) use folder::{Entry, Mode};
pub(crate) use reader::{Commit, EntryChange, ObjectReader};
pub(crate) use sizes::ObjectSizes;
pub use upload::Packed;

/// The folder of the cache that holds them.
pub const MIRRORS: &str = "git";
/// The file that each of them has.
pub const MIRROR_LOCK: &str = "slipway.lock";

/// Where forges keep each pull request's head: GitHub and Gitea, GitLab, and Bitbucket's server.
const PULL_REFS: [&str; 3] =
    ["refs/pull/*/head", "refs/merge-requests/*/head", "refs/pull-requests/*/from"];

/// Inherited from a caller that is itself run by git, these would point at another repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

pub enum Freshness {
    Latest,
    /// Any copy will do that has these commits.
    Having(Vec<String>),
}

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    /// Whether another user owns the repository, so that its settings must not start anything.
    foreign: bool,
    /// A setting that holds a secret. It travels in the environment, where `ps` does not show it.
    login: Option<(String, String)>,
    /// Keeps a mirror in the cache.
    _hold: Option<Hold>,
}

impl Git {
    fn at(folder: &Path) -> Self {
        Self { folder: folder.into(), foreign: false, login: None, _hold: None }
    }

    fn in_cache(cache: &Path, name: Digest) -> Result<Self> {
        let folder = cache.join(MIRRORS).join(name.to_string());
        let hold = Hold::take(&folder).or_transient("create a git mirror")?;
        Ok(Self { _hold: Some(hold), ..Self::at(&folder) })
    }

    pub fn open_clone(folder: &Path) -> Result<Self> {
        let opens = |git: &Self| git.run(&["rev-parse", "--git-dir"]).map(|answer| answer.is_ok());
        for foreign in [false, true] {
            let git = Self { foreign, ..Self::at(folder) };
            if opens(&git)? {
                return Ok(git);
            }
        }
        Err(Fault::Permanent(format!("{} is not the top of a git repository", folder.display())))
    }

    pub fn origin_url(&self) -> Option<String> {
        self.run(&["config", "--get", "remote.origin.url"]).ok()?.ok()
    }

    pub fn resolve(&self, git_ref: &str) -> Result<String> {
        for name in [git_ref.to_owned(), format!("origin/{git_ref}")] {
            if let Ok(commit) =
                self.run(&["rev-parse", "--verify", &format!("{name}^{{commit}}")])?
            {
                return Ok(commit);
            }
        }
        Err(Fault::Permanent(format!("the repository has no commit, branch or tag `{git_ref}`")))
    }

    /// The head of each pull request that the repository has a ref for.
    pub fn pull_heads(&self) -> Result<HashMap<u64, String>> {
        let list = ["for-each-ref", "--format=%(refname) %(objectname)"];
        let refs = self.output(&[&list[..], &PULL_REFS].concat())?;
        let head = |line: &str| {
            let (name, commit) = line.split_once(' ')?;
            Some((name.split('/').nth(2)?.parse().ok()?, commit.to_owned()))
        };
        Ok(refs.lines().filter_map(head).collect())
    }

    /// The commits that `git rev-list` gives for these arguments.
    pub(crate) fn list_commits(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let ids = self.output(&[&["rev-list"], arguments, &["--"]].concat())?;
        Ok(ids.lines().map(String::from).collect())
    }

    pub(crate) fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.run(&["merge-base", "--is-ancestor", older, newer])?.is_ok())
    }

    pub(crate) fn merge_bases(&self, one: &str, other: &str) -> Result<Vec<String>> {
        match self.run(&["merge-base", "--all", one, other])? {
            Ok(bases) => Ok(bases.lines().map(String::from).collect()),
            Err(complaint) if complaint.is_empty() => Ok(Vec::new()),
            Err(complaint) => Err(Fault::Transient(format!("git merge-base failed: {complaint}"))),
        }
    }

    /// The last `limit` ordinary commits that `head` has and `base` lacks, oldest first.
    pub(crate) fn commits_between(
        &self,
        base: &str,
        head: &str,
        limit: usize,
    ) -> Result<Vec<String>> {
        let (limit, range) = (format!("--max-count={limit}"), format!("{base}..{head}"));
        self.list_commits(&["--reverse", "--no-merges", &limit, &range])
    }

    /// The last commit on the first-parent line of `commit` that changed one of `paths`.
    pub(crate) fn last_to_change(&self, commit: &str, paths: &[String]) -> Result<String> {
        let list =
            ["--literal-pathspecs", "rev-list", "--first-parent", "--max-count=1", commit, "--"];
        self.output(&Vec::from_iter(list.into_iter().chain(paths.iter().map(String::as_str))))
    }

    pub(crate) fn nearest_tag(&self, commit: &str) -> Result<Option<NearestTag>> {
        let described = self.run(&["describe", "--tags", "--long", "--match=*[0-9]*", commit])?;
        Ok(described.ok().and_then(|text| {
            let mut parts = text.rsplitn(3, '-').skip(1);
            Some(NearestTag {
                commits_since: parts.next()?.parse().ok()?,
                name: parts.next()?.into(),
            })
        }))
    }

    /// A patch that `git apply` takes, binary files and modes included, with so many `lines` around
    /// each hunk.
    pub fn patch(old: &FileTree, new: &FileTree, lines: usize) -> Result<String> {
        if old == new {
            return Ok(String::new());
        }
        let compare = || {
            let folder = tempfile::tempdir()?;
            write_tree(&folder.path().join("a"), old)?;
            write_tree(&folder.path().join("b"), new)?;
            let mut git = Self::without_settings(folder.path());
            git.args(["diff", "--no-index", "--no-prefix", "--no-renames", "--binary"])
                .args([&format!("--unified={lines}"), "a", "b"])
                .output()
        };
        let output = compare().or_transient("make a patch")?;
        match output.status.code() {
            Some(0 | 1) => String::from_utf8(output.stdout).or_permanent("put a patch in JSON"),
            _ => Err(Fault::Transient(format!(
                "git diff failed: {}",
                String::from_utf8_lossy(&output.stderr)
            ))),
        }
    }

    pub(crate) fn objects(&self) -> Result<ObjectReader> {
        ObjectReader::start(self.command())
    }

    pub(crate) fn sizes(&self) -> Result<ObjectSizes> {
        ObjectSizes::start(self.command())
    }

    /// Git in a folder of ours, where none of the user's files of settings apply.
    fn without_settings(folder: &Path) -> Command {
        let mut git = Self::at(folder).command();
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.folder).stdin(Stdio::null()).arg("--no-replace-objects");
        // Out of the terminal's group, so that Ctrl-C does not look like a fault of git's.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.env("GIT_CEILING_DIRECTORIES", self.folder.parent().unwrap_or(&self.folder));
        if let Some((key, value)) = &self.login {
            let at = std::env::var("GIT_CONFIG_COUNT")
                .ok()
                .and_then(|count| count.parse().ok())
                .unwrap_or(0);
            command
                .env(format!("GIT_CONFIG_KEY_{at}"), key)
                .env(format!("GIT_CONFIG_VALUE_{at}"), value);
            command.env("GIT_CONFIG_COUNT", (at + 1).to_string());
        }
        if self.foreign {
            command.arg("-c").arg(format!("safe.directory={}", self.folder.display()));
            command.env("GIT_ALLOW_PROTOCOL", "none");
        }
        command
    }

    /// What git printed, or its complaint if it said no.
    fn run(&self, arguments: &[&str]) -> Result<std::result::Result<String, String>> {
        let output =
            self.command().args(arguments).output().or_permanent("run git (is it installed?)")?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        match output.status.code() {
            Some(0) => Ok(Ok(text(&output.stdout))),
            Some(_) => Ok(Err(text(&output.stderr))),
            None => Err(Fault::Transient(format!("git {} was killed", arguments[0]))),
        }
    }

    fn output(&self, arguments: &[&str]) -> Result<String> {
        self.run(arguments)?.map_err(|complaint| {
            Fault::Transient(format!("git {} failed: {complaint}", arguments[0]))
        })
    }
}

/// Runs git from one file to another, which it gives back at its start.
fn filter(mut git: Command, arguments: &[&str], mut from: File) -> Result<File> {
    let mut run = || {
        let mut to = tempfile::tempfile()?;
        from.rewind()?;
        let output =
            git.args(arguments).stdin(from.try_clone()?).stdout(to.try_clone()?).output()?;
        to.rewind().map(|()| (output, to))
    };
    let (output, to) = run().or_transient("run git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match output.status.success() {
        true => Ok(to),
        false => {
            Err(Fault::Transient(format!("git {} failed: {}", arguments[0], complaint.trim())))
        }
    }
}

fn input(text: &str) -> Result<File> {
    let write =
        || tempfile::tempfile().and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    write().or_transient("write a temporary file")
}
