//! How a learner may write Rust otherwise.

use crate::base::tree::{file_name, folder_of};
use crate::language::rewriting::Rewriting;

pub static REWRITING: Rewriting = Rewriting {
    comment: |_| "// {}",
    // A test that imports all of its module would get this `drop` for the prelude's.
    helper: |name| {
        (!["drop", "main"].contains(&name))
            .then(|| format!("#[allow(dead_code)]\nfn {name}() {{}}"))
    },
    moved: |path, text| {
        let knows_its_place = ["include", "#[path", "file!"].iter().any(|sign| text.contains(sign));
        match file_name(path) {
            _ if knows_its_place || path.contains("/bin/") => None,
            "lib.rs" | "main.rs" => None,
            "mod.rs" => Some(format!("{}.rs", folder_of(path))),
            _ => Some(format!("{}/mod.rs", path.strip_suffix(".rs")?)),
        }
    },
    borrowing: |_| None,
};
