//! The per-user cache of remote repositories.

use std::path::Path;

use slipway_recipes::digest::Digest;
use slipway_recipes::text::tail;

use super::Git;
use crate::campaign::Location;
use crate::disk::lock_file;
use crate::fault::{Fault, OrFault, Result};

/// Git's ways of saying that asking again will not help.
const REFUSALS: [&str; 6] = [
    "not found",
    "does not appear to be a git repository",
    "could not read Username",
    "Authentication failed",
    "Permission denied",
    "couldn't find remote ref",
];

pub enum Freshness<'a> {
    Latest,
    /// Any copy will do that has these commits.
    Having(&'a [&'a str]),
}

impl Git {
    /// Opens a clone where it is, or a mirror of a remote repository under `cache`.
    pub fn open(location: &Location, cache: &Path, freshness: Freshness) -> Result<Self> {
        let url = match location {
            Location::Clone(folder) => return Self::open_clone(folder),
            Location::Url(url) => url,
        };
        let git =
            Self { folder: cache.join("git").join(Digest::of(url).to_string()), foreign: false };
        let lock =
            lock_file(&git.folder.join("slipway.lock")).or_transient("create a git mirror")?;
        lock.lock().or_transient("lock a git mirror")?;
        // Fetching marks the mirror whole only at its end, since objects arrive before their refs.
        let whole = git.folder.join("slipway.whole");
        if let Freshness::Having(commits) = freshness
            && whole.exists()
            && commits.iter().all(|commit| git.resolve(commit).is_ok())
        {
            return Ok(git);
        }
        if !whole.exists() {
            git.remove_stale_locks();
        }
        let _ = std::fs::remove_file(&whole);
        git.fetch(url)?;
        std::fs::write(whole, "").or_transient("write to a git mirror")?;
        Ok(git)
    }

    fn fetch(&self, url: &str) -> Result<()> {
        self.output(&["init", "--quiet", "--bare", "--template="])?;
        self.output(&["symbolic-ref", "HEAD", "refs/default/head"])?;
        let settings =
            ["-c", "gc.auto=0", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"];
        let refs =
            ["+HEAD:refs/default/head", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        let fetch = ["fetch", "--quiet", "--", url, "+refs/pull/*/head:refs/pull/*/head"];
        self.run(&[&settings[..], &fetch, &refs].concat())?.map(drop).map_err(|complaint| {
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
