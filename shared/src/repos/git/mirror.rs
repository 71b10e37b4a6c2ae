//! The per-user cache of repositories that are not on this machine.

use std::path::{Path, PathBuf};

use slipway_recipes::digest::Digest;
use slipway_recipes::text::tail;

use super::{Freshness, Git, MIRROR_LOCK};
use crate::support::disk::lock_file;
use crate::support::fault::{Fault, OrFault, Result};

/// What a mirror's `HEAD` points to.
pub(super) const DEFAULT_HEAD: &str = "refs/default/head";

const PATIENCE: [&str; 4] = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"];

/// Git's ways of saying that asking again will not help.
const REFUSALS: [&str; 9] = [
    "not found",
    "not our ref",
    "unadvertised object",
    "does not support shallow",
    "does not appear to be a git repository",
    "could not read Username",
    "Authentication failed",
    "Permission denied",
    "couldn't find remote ref",
];

impl Git {
    /// Opens the mirror of a remote repository under `cache`.
    pub fn mirror(
        url: &str,
        cache: &Path,
        freshness: Freshness,
        login: Option<(String, String)>,
    ) -> Result<Self> {
        let git = Self::mirror_of(url, cache)?;
        let _lock = git.lock_mirror()?;
        if !git.is_fresh(&freshness) {
            git.refill(|| Self { login, ..git.clone() }.fetch(url))?;
        }
        Ok(git)
    }

    pub(crate) fn mirror_suffices(url: &str, cache: &Path, freshness: &Freshness) -> bool {
        Self::mirror_of(url, cache).is_ok_and(|git| git.is_fresh(freshness))
    }

    fn mirror_of(url: &str, cache: &Path) -> Result<Self> {
        Self::in_cache(cache, Digest::of(url))
    }

    /// The commit that a remote branch or tag is at, with nothing fetched. Anything else is taken
    /// for a commit, and given back.
    pub(crate) fn remote_tip(
        url: &str,
        git_ref: &str,
        login: Option<(String, String)>,
    ) -> Result<String> {
        let git = Self { login, ..Self::at(Path::new("/")) };
        let peeled = format!("{git_ref}^{{}}");
        let refs =
            git.output(&[&PATIENCE[..], &["ls-remote", "--", url, git_ref, &peeled]].concat())?;
        let at =
            |name: String| refs.lines().find_map(|line| line.strip_suffix(&format!("\t{name}")));
        let names = ["", "refs/tags/", "refs/heads/"]
            .into_iter()
            .flat_map(|folder| [format!("{folder}{peeled}"), format!("{folder}{git_ref}")]);
        Ok(names.filter_map(at).next().unwrap_or(git_ref).into())
    }

    fn is_fresh(&self, freshness: &Freshness) -> bool {
        match freshness {
            Freshness::Latest => false,
            Freshness::Having(commits) => {
                self.whole_mark().exists() && commits.iter().all(|id| self.resolve(id).is_ok())
            }
        }
    }

    pub(super) fn lock_mirror(&self) -> Result<std::fs::File> {
        let lock = lock_file(&self.folder.join(MIRROR_LOCK)).or_transient("create a git mirror")?;
        lock.lock().or_transient("lock a git mirror").map(|()| lock)
    }

    /// Exists only while the mirror is not half filled.
    pub(super) fn whole_mark(&self) -> PathBuf {
        self.folder.join("slipway.whole")
    }

    pub(super) fn refill(&self, fill: impl FnOnce() -> Result<()>) -> Result<()> {
        if std::fs::remove_file(self.whole_mark()).is_err() {
            self.remove_stale_locks();
        }
        self.output(&["init", "--quiet", "--bare", "--template="])?;
        self.output(&["symbolic-ref", "HEAD", DEFAULT_HEAD])?;
        fill()?;
        std::fs::write(self.whole_mark(), "").or_transient("write to a git mirror")
    }

    /// Fetches one commit without its history, into a cache of its own.
    pub(crate) fn snapshot(
        url: &str,
        commit: &str,
        cache: &Path,
        login: Option<(String, String)>,
    ) -> Result<Self> {
        let git = Self::mirror_of(&format!("snapshots of {url}"), cache)?;
        let _lock = git.lock_mirror()?;
        if !git.is_fresh(&Freshness::Having(vec![commit.into()])) {
            let wanted = format!("{commit}:refs/pinned/{commit}");
            git.refill(|| Self { login, ..git.clone() }.fetch_with("--depth=1", url, &[&wanted]))?;
        }
        Ok(git)
    }

    fn fetch(&self, url: &str) -> Result<()> {
        let copied = super::PULL_REFS.iter().chain(&["refs/heads/*", "refs/tags/*"]);
        let mut refs = Vec::from_iter(copied.map(|refs| format!("+{refs}:{refs}")));
        refs.push(format!("+HEAD:{DEFAULT_HEAD}"));
        let refs = Vec::from_iter(refs.iter().map(String::as_str));
        // Without pruning, a branch `a` that is gone would stand in the way of a new `a/b`.
        self.fetch_with("--prune", url, &refs)
    }

    fn fetch_with(&self, option: &str, url: &str, refs: &[&str]) -> Result<()> {
        let fetch = ["-c", "gc.auto=0", "fetch", "--quiet", option, "--", url];
        self.run(&[&PATIENCE[..], &fetch, refs].concat())?.map(drop).map_err(|complaint| {
            let problem = format!("cannot fetch {url}: {}", tail(&complaint, 400));
            match REFUSALS.iter().any(|refusal| complaint.contains(refusal)) {
                true => Fault::Permanent(problem),
                false => Fault::Transient(problem),
            }
        })
    }

    /// A git that was killed in mid-fetch leaves locks that would stop every later one.
    fn remove_stale_locks(&self) {
        for entry in walkdir::WalkDir::new(&self.folder).into_iter().flatten() {
            if entry.path().extension().is_some_and(|end| end == "lock")
                && entry.file_name() != "slipway.lock"
            {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_or_a_tag_may_become_a_folder_of_them_and_back() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("file://{}/origin", folder.path().display());
        for (script, name) in [
            (
                "git init -q . && git commit -qm Start --allow-empty && git branch a && git tag t",
                "a",
            ),
            ("git branch -m a a/b && git tag -d t >/dev/null && git tag t/u", "t/u"),
            ("git branch -m a/b a", "a"),
        ] {
            let script = format!(
                "mkdir -p origin && cd origin
                 git() {{ command git -c user.name=Tests -c user.email=t@example.invalid \"$@\"; }}
                 {script}"
            );
            let mut shell = std::process::Command::new("sh");
            shell.args(["-ec", &script]).current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
            assert!(shell.status().unwrap().success());
            let git = Git::mirror(&url, folder.path(), Freshness::Latest, None).unwrap();
            assert_eq!(git.resolve(name).unwrap(), git.resolve("HEAD").unwrap());
        }
    }
}
