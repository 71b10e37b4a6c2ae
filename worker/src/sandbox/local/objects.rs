//! What one repository's installs have compiled, kept so that its other commits need not.
//!
//! Only that repository's installs see the folder: no image holds it, and no test can read it. An
//! object is found by a hash of its preprocessed source, so a commit gets only what it would compile.

use std::fs;
use std::path::Path;

use slipway_recipes::digest::Digest;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::support::cache::Hold;
use slipway_shared::support::fault::{OrFault, Result};

use super::jail::Kept;

/// The folder of the cache that holds them.
pub const OBJECTS: &str = "objects";
/// Where `compile.py` looks for them.
pub const MOUNTED_AT: &str = "/opt/objects";
/// Goes first on an image's `PATH`. It stays there, since a build may remember its compiler.
pub const COMPILERS: &str = "/opt/compilers";
pub const COMPILER: &str = include_str!("compile.py");

pub fn may_compile(source: &FileTree) -> bool {
    let is_compiled =
        |path: &str| [".c", ".cc", ".cpp", ".cxx", ".pyx"].iter().any(|end| path.ends_with(end));
    source.paths().any(is_compiled)
}

pub fn compilers() -> FileTree {
    let target = format!("{}-linux-gnu-", std::env::consts::ARCH);
    let names =
        [("", "cc"), ("", "c++"), ("", "gcc"), ("", "g++"), (&target, "gcc"), (&target, "g++")];
    let mut files = FileTree::default();
    for (prefix, name) in names {
        files.insert(format!("{prefix}{name}"), File::executable(COMPILER));
    }
    files
}

/// The cache reads files at an entry's top, where a project's code must not write. So each use has a `part`.
pub fn folder_of(repository: Digest, cache: &Path, part: &str) -> Result<Kept> {
    let entry = cache.join(OBJECTS).join(repository.to_string());
    let hold = Hold::take(&entry).or_transient("lock the compiled objects")?;
    let folder = Kept::by(entry, hold).below(part);
    fs::create_dir_all(&folder.path).or_transient("make a folder for compiled objects")?;
    Ok(folder)
}
