//! Applying someone's patch to a tree: all of it, or none.
//!
//! SWE-bench tries `git apply`, then `patch --fuzz=5`. Neither will do here: both drop the lines
//! that a hunk's header does not count, and a task's image may lack the second.

mod binary;
mod context_format;
mod hunk;
mod names;
mod placing;
mod reader;
#[cfg(test)]
mod tests;

use encoding_rs::Encoding;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};

use crate::base::tree::{File, FileKind, FileTree};
use reader::{Action, Content, Section};

#[derive(Debug)]
pub struct Patched {
    pub files: FileTree,
    /// The files that the patch names without their content. None of them is graded.
    pub left_out: Vec<String>,
}

/// The error says why the patch does not apply.
pub fn apply(
    patch: &[u8],
    workspace: &FileTree,
    is_graded: impl Fn(&str) -> bool,
) -> Result<Patched, String> {
    let marked = Encoding::for_bom(patch).map(|(encoding, length)| (encoding, &patch[length..]));
    // One character for each byte, since a patch is in the encodings of its files.
    let text = match marked {
        Some((encoding, rest)) if encoding != encoding_rs::UTF_8 => {
            decode_latin1(encoding.decode_without_bom_handling(rest).0.as_bytes()).into_owned()
        }
        _ => decode_latin1(marked.map_or(patch, |(_, rest)| rest)).into_owned(),
    };
    let mut patched = Patched { files: workspace.clone(), left_out: Vec::new() };
    for section in reader::sections(&text)? {
        let (from, to) = section.paths(&patched.files)?;
        if matches!(section.content, Content::Withheld) && section.action != Action::Delete {
            if is_graded(&from) || is_graded(&to) {
                return Err(format!(
                    "it names {to}, which is graded, without its content; use `git diff --binary`"
                ));
            }
            patched.left_out.push(to);
            continue;
        }
        let original = workspace.get(&from).filter(|_| section.action == Action::Copy);
        let old = original.or(patched.files.get(&from));
        let new = changed(&section, old).map_err(|problem| format!("{from}: {problem}"))?;
        if from != to && patched.files.get(&to).is_some() {
            return Err(format!("{to}: it exists already"));
        }
        if section.action == Action::Rename {
            patched.files.set(&from, None);
        }
        patched.files.set(&to, new.as_ref());
    }
    match patched.files.unwritable_path() {
        Some(path) => Err(format!("{path}: it lies below a file or a link")),
        None => Ok(patched),
    }
}

/// The file as the section leaves it. A change that has been made already is no error.
fn changed(section: &Section, old: Option<&File>) -> Result<Option<File>, String> {
    let before = match old {
        _ if section.action == Action::Create => &[][..],
        Some(old) => &old.content[..],
        None if section.action == Action::Delete => return Ok(None),
        None if section.may_create() => &[][..],
        None => return Err("there is no such file".into()),
    };
    let after = match &section.content {
        Content::Unchanged | Content::Withheld if section.action == Action::Delete => Vec::new(),
        Content::Unchanged | Content::Withheld => before.to_vec(),
        Content::Binary(binary) => binary.apply(before)?,
        Content::Hunks(hunks) => {
            encode_latin1_lossy(&placing::apply(&decode_latin1(before), hunks)?).into_owned()
        }
    };
    let is_in_the_way = |old: &File| !old.content.is_empty() && old.content != after;
    match section.action {
        Action::Delete if after.is_empty() => Ok(None),
        Action::Delete => Err("it holds more than the patch deletes".into()),
        Action::Create if old.is_some_and(is_in_the_way) => Err("it exists already".into()),
        _ => {
            let kind = section.kind.or(old.map(|old| old.kind)).unwrap_or(FileKind::Regular);
            Ok(Some(File { kind, content: after.into() }))
        }
    }
}
