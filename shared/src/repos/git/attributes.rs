//! What `.gitattributes` makes of files as they are checked out, such as `eol=crlf`.
//!
//! Git itself converts them, in an empty repository that borrows the objects. No setting of the user's
//! or of the clone's applies there, so no filter runs, and every machine gets the same bytes.

use std::fs;
use std::io::Read;
use std::path::Path;

use slipway_recipes::tree::{File, FileKind, FileTree, file_name};

use super::{Git, filter, input};
use crate::support::fault::{OrFault, Result};

/// One of these is in any line of attributes that converts a file.
const SIGNS: [&str; 3] = ["crlf", "ident", "working-tree-encoding"];

impl Git {
    /// Gives `files`, which are the blobs of `tree`, the contents that a checkout would have.
    pub(crate) fn apply_attributes(&self, tree: &str, files: &mut FileTree) -> Result<()> {
        let converts = |(path, file): (&str, &File)| {
            file_name(path) == ".gitattributes"
                && SIGNS.iter().any(|sign| file.text().contains(sign))
        };
        if !files.iter().any(converts) || files.unwritable_path().is_some() {
            return Ok(());
        }
        let objects =
            self.output(&["rev-parse", "--path-format=absolute", "--git-path", "objects"])?;
        let format = format!("--object-format={}", if tree.len() > 40 { "sha256" } else { "sha1" });
        let folder = tempfile::tempdir().or_transient("make a temporary folder")?;
        let git = |arguments: &[&str], input: String| {
            run_isolated(folder.path(), &objects, arguments, &input)
        };
        git(&["init", "--quiet", "--template=", &format], String::new())?;
        // Git refuses a tree with a path such as `.git/x`, and so does a later check.
        if git(&["read-tree", tree], String::new()).is_err() {
            return Ok(());
        }
        let plain = files.iter().filter(|(_, file)| file.kind != FileKind::Link);
        let ask =
            ["check-attr", "--cached", "--stdin", "-z", "eol", "ident", "working-tree-encoding"];
        let answers = git(&ask, plain.flat_map(|(path, _)| [path, "\0"]).collect())?;
        let answers = Vec::from_iter(answers.split('\0'));
        let converted = answers
            .chunks_exact(3)
            .filter(|answer| !["unspecified", "unset", "lf"].contains(&answer[2]));
        let mut converted = Vec::from_iter(converted.map(|answer| answer[0]));
        converted.dedup();
        git(
            &["checkout-index", "--stdin", "-z"],
            converted.iter().flat_map(|path| [path, "\0"]).collect(),
        )?;
        for path in converted {
            let content =
                fs::read(folder.path().join(path)).or_transient("read a converted file")?;
            let kind = files.get(path).map_or(FileKind::Regular, |file| file.kind);
            files.insert(path, File { kind, content: content.into() });
        }
        Ok(())
    }
}

fn run_isolated(folder: &Path, objects: &str, arguments: &[&str], text: &str) -> Result<String> {
    let mut git = Git::without_settings(folder);
    git.env("GIT_CONFIG_COUNT", "0").env("GIT_ATTR_NOSYSTEM", "1");
    git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", serde_json::Value::from(objects).to_string());
    git.args(["-c", "core.attributesFile=/dev/null"]);
    let mut output = Vec::new();
    filter(git, arguments, input(text)?)?.read_to_end(&mut output).or_transient("run git")?;
    Ok(String::from_utf8_lossy(&output).into())
}
