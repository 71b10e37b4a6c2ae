//! Reading `setup.cfg`, `tox.ini` and their like.

use std::collections::BTreeMap;

use crate::base::text::decode;
use crate::base::tree::FileTree;

pub fn ini_section(tree: &FileTree, path: &str, name: &str) -> Option<BTreeMap<String, String>> {
    section_of(&decode(&tree.get(path)?.content), name)
}

/// One section in the dialect of Python's `configparser`: a line that is indented further than a key
/// continues its value.
pub fn section_of(text: &str, name: &str) -> Option<BTreeMap<String, String>> {
    let (mut entries, mut is_inside, mut key_depth) = (None::<Vec<(String, String)>>, false, None);
    for line in text.lines() {
        let (content, depth) = (line.trim(), line.len() - line.trim_start().len());
        let own = entries.as_mut().filter(|_| is_inside);
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        } else if key_depth.is_some_and(|key_depth| depth > key_depth) {
            if let Some((_, value)) = own.and_then(|entries| entries.last_mut()) {
                value.push('\n');
                value.push_str(content);
            }
        } else if let Some((header, _)) =
            content.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        {
            (is_inside, key_depth) = (header == name, None);
            entries = entries.or(is_inside.then(Vec::new));
        } else if let Some((key, value)) = content.split_once(['=', ':']) {
            key_depth = Some(depth);
            own.into_iter()
                .for_each(|entries| entries.push((key.trim().into(), value.trim().into())));
        }
    }
    entries.map(BTreeMap::from_iter)
}
