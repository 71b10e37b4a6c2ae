//! A whole task as one text, to compare with its snapshot in `snapshots/`.

use std::path::Path;

use slipway_recipes::tree::FileTree;
use slipway_shared::support::disk::read_tree;

use crate::support::checkout;

/// A file that only repeats an asset, or an earlier file of the task, is shown by name.
pub fn assert_task(name: &str, folder: &Path) {
    let assets = read_tree(&checkout().join("recipes")).unwrap();
    let task = read_tree(folder).unwrap();
    let mut text = String::new();
    for (path, file) in task.iter() {
        let same = |tree: &FileTree| {
            let mut all = tree.iter();
            all.find(|(_, other)| other.text() == file.text()).map(|(path, _)| path.to_owned())
        };
        text += &format!("==> {path} ({:o})", file.mode());
        text += &match (same(&assets), same(&task)) {
            (Some(asset), _) => format!(": a copy of recipes/{asset}\n"),
            (_, Some(first)) if first != path => format!(": the same as {first}\n"),
            _ => format!("\n{}\n", file.text()),
        };
    }
    let filters = vec![(r#"registry\+https://[^"]+"#, "[registry]")];
    insta::with_settings!({filters => filters, omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(format!("task_{name}"), text);
    });
}
