//! Reading `setup.cfg`, `tox.ini` and their like.

use std::collections::BTreeMap;

use crate::base::tree::FileTree;

/// One section of a file in the dialect of Python's `configparser`: indented lines continue a value.
pub fn ini_section(tree: &FileTree, path: &str, name: &str) -> Option<BTreeMap<String, String>> {
    let text = tree.text(path)?;
    let mut lines = text.lines().skip_while(|line| line.trim_end() != format!("[{name}]"));
    lines.next()?;
    let mut entries: Vec<(String, String)> = Vec::new();
    for line in lines.take_while(|line| !line.starts_with('[')) {
        if line.trim_start().starts_with(['#', ';']) {
            continue;
        }
        match (entries.last_mut(), line.split_once(['=', ':'])) {
            (Some((_, value)), _) if line.starts_with([' ', '\t']) => {
                value.push('\n');
                value.push_str(line.trim());
            }
            (_, Some((key, value))) => entries.push((key.trim().into(), value.trim().into())),
            _ => {}
        }
    }
    Some(entries.into_iter().collect())
}
