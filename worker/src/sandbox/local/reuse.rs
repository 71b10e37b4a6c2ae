//! The dependencies that one repository's layers have compiled, kept so that its next layer need not.
//!
//! A dependency's build can write among them. So a layer that may have taken any serves that repository alone.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use slipway_recipes::digest::Digest;
use slipway_recipes::plan::VENV;
use slipway_recipes::text::shell_word;
use slipway_recipes::tools::Reuse;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::disk::locked;
use slipway_shared::support::fault::{OrFault, Result};

use super::image::{BuildOutcome, LocalImage, run_in};
use super::jail::{Folder, Kept};
use super::objects::{self, COMPILERS, MOUNTED_AT};

pub struct Lender {
    /// What to keep the layer under.
    pub key: Digest,
    reuse: &'static Reuse,
    folder: Kept,
    is_first: bool,
}

impl Lender {
    /// The first layer takes nothing, and so keeps the `key` under which anyone finds it.
    pub fn open(
        reuse: &'static Reuse,
        repository: Digest,
        cache: &Path,
        key: Digest,
    ) -> Result<Self> {
        let folder = objects::folder_of(repository, cache, "dependencies/files")?;
        // Only one of several builds can make the link.
        let (mark, name) = (folder.path.with_file_name("first"), key.to_string());
        let first =
            symlink(&name, &mark).map(|()| name.clone().into()).or_else(|_| fs::read_link(&mark));
        let is_first = first.or_transient("mark a repository's first layer")? == Path::new(&name);
        let own = Digest::of_parts([&name, &repository.to_string(), reuse.script]);
        Ok(Self { key: if is_first { key } else { own }, reuse, folder, is_first })
    }

    pub async fn run(&self, image: &LocalImage, command: &str) -> BuildOutcome<Folder> {
        // Beside the first layer, another would compile all that they share a second time.
        let how = if self.is_first { fs::File::try_lock } else { fs::File::try_lock_shared };
        let turn = locked(&self.folder.path.with_file_name("turn"), how).await;
        let _turn = turn.or_transient("lock a repository's compiled dependencies")?;
        let (mut image, prefix) = (image.clone(), self.reuse.prefix);
        let program = File::executable(self.reuse.program());
        image.copy_in(COMPILERS, &FileTree::from_iter([("reuse", program)]))?;
        let mut jail = image.jail(&[VENV], true).await?;
        jail.add_writable(MOUNTED_AT, self.folder.clone());
        let from = if self.is_first { "/nowhere" } else { MOUNTED_AT };
        let command = format!(
            "export REUSE={COMPILERS}/reuse REUSE_FROM={from} REUSE_TO={MOUNTED_AT} && {prefix} sh -c {}",
            shell_word(command)
        );
        run_in(jail, &command, true).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_that_may_take_anything_is_its_repository_s_alone() {
        let cache = tempfile::tempdir().unwrap();
        let key = |repository: &str, layer: &str| {
            let reuse = &Reuse { sign: "", script: "", prefix: "" };
            let lender =
                Lender::open(reuse, Digest::of(repository), cache.path(), Digest::of(layer));
            lender.unwrap().key
        };
        for _ in 0..2 {
            assert_eq!([key("a", "first"), key("b", "first")], [Digest::of("first"); 2]);
            assert_ne!(key("a", "second"), Digest::of("second"));
            assert_ne!(key("a", "second"), key("b", "second"));
        }
    }
}
