//! How a learner may write Go otherwise.

use crate::base::tree::{file_name, folder_of, join};
use crate::language::rewriting::Rewriting;

pub static REWRITING: Rewriting = Rewriting {
    comment: |_| "// {}",
    helper: |name| (!["init", "main"].contains(&name)).then(|| format!("func {name}() {{}}")),
    // A package's files start up in the order of their names, and a name's end can choose a system.
    moved: |path, _| {
        let name = file_name(path);
        let (first, rest) = name.split_at(name.find(['_', '.'])?);
        Some(join(folder_of(path), &format!("{first}0{rest}")))
    },
    borrowing: |_| None,
};
