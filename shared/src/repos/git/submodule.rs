//! What a repository says of its submodules, and the copies that a clone has of them.

use super::Git;
use crate::support::fault::Result;

impl Git {
    /// The URL that a tree's `.gitmodules` gives for the submodule at `path`.
    pub(crate) fn submodule_url(&self, tree: &str, path: &str) -> Result<Option<String>> {
        let blob = format!("--blob={tree}:.gitmodules");
        let settings =
            self.run(&["config", "--no-includes", &blob, "--list", "--null"])?.unwrap_or_default();
        let pairs = Vec::from_iter(settings.split('\0').filter_map(|entry| entry.split_once('\n')));
        let name = pairs.iter().find_map(|(key, value)| {
            key.strip_suffix(".path").filter(|_| value.trim_end_matches('/') == path)
        });
        let url = pairs.iter().find(|(key, _)| name.is_some() && key.strip_suffix(".url") == name);
        Ok(url.map(|(_, url)| url.to_string()))
    }

    /// The submodule as it is checked out in this clone, if that has the commit.
    pub(crate) fn checked_out(&self, path: &str, commit: &str) -> Option<Self> {
        let folder = self.folder.join(path);
        let git = folder.join(".git").exists().then(|| Self::open_clone(&folder))?.ok()?;
        git.resolve(commit).is_ok().then_some(git)
    }
}
