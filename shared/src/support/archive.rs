//! Tar archives, the form in which files enter and leave a sandbox.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use slipway_recipes::tree::{File, FileKind, FileTree, ancestors, is_plain_path};
use tar::{EntryType, Header};

pub fn pack(tree: &FileTree) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    append(&mut builder, tree)?;
    builder.into_inner()
}

/// Writes a `.tar.zst` of any size, with one of `trees` in memory at a time.
pub fn pack_into(
    file: impl Write,
    trees: impl Iterator<Item = io::Result<FileTree>>,
) -> io::Result<()> {
    let mut builder = tar::Builder::new(zstd::Encoder::new(file, 0)?);
    for tree in trees {
        append(&mut builder, &tree?)?;
    }
    builder.into_inner()?.finish()?.flush()
}

fn append(builder: &mut tar::Builder<impl Write>, tree: &FileTree) -> io::Result<()> {
    let header = |kind, mode, size: usize| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size as u64);
        header.set_uid(0);
        header.set_gid(0);
        // Wheels are zip files, which cannot hold a date before 1980.
        header.set_mtime(946_684_800);
        header
    };
    for folder in tree.paths().flat_map(ancestors).collect::<BTreeSet<_>>() {
        builder.append_data(&mut header(EntryType::Directory, 0o755, 0), folder, io::empty())?;
    }
    for (path, file) in tree.iter() {
        if file.kind == FileKind::Link {
            builder.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, &*file.text())?;
        } else {
            let mut header = header(EntryType::Regular, file.mode(), file.content.len());
            builder.append_data(&mut header, path, &file.content[..])?;
        }
    }
    Ok(())
}

/// Keeps files and links with plain paths. A sandbox wrote the archive, so nothing else is trusted.
pub fn unpack(archive: &[u8]) -> io::Result<FileTree> {
    read(archive, |_, _| Ok(()))
}

/// Reads a `.tar.zst`, and gives each run of files that have the same `group` to `take`.
pub fn unpack_from(
    file: impl Read,
    group: impl Fn(&str) -> String,
    mut take: impl FnMut(FileTree) -> io::Result<()>,
) -> io::Result<()> {
    let last = read(zstd::Decoder::new(file)?, |tree, next| {
        let has_ended = tree.paths().next().is_some_and(|first| group(first) != group(next));
        if has_ended { take(std::mem::take(tree)) } else { Ok(()) }
    })?;
    take(last)
}

/// `before` sees what has been read so far, and the path of each file that is about to be added.
fn read(
    archive: impl Read,
    mut before: impl FnMut(&mut FileTree, &str) -> io::Result<()>,
) -> io::Result<FileTree> {
    let mut tree = FileTree::default();
    let name = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_start_matches("./").to_owned();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let path = name(&entry.path_bytes());
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let file = match entry.header().entry_type() {
            EntryType::Symlink => Some(File::link(target)),
            EntryType::Link => tree.get(&name(&target)).cloned(),
            EntryType::Regular => {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                let is_executable = entry.header().mode()? & 0o100 != 0;
                Some(if is_executable { File::executable(content) } else { File::regular(content) })
            }
            _ => None,
        };
        if let Some(file) = file.filter(|_| is_plain_path(&path)) {
            before(&mut tree, &path)?;
            tree.insert(path, file);
        }
    }
    Ok(tree)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_modes_links_and_long_names_survive() {
        let tree: FileTree = [
            ("a/crlf".to_owned(), File::regular(&b"a\r\n\0\xff"[..])),
            (format!("{}/run me", "deep".repeat(40)), File::executable("x")),
            ("link".to_owned(), File::link("a/crlf")),
        ]
        .into_iter()
        .collect();
        assert_eq!(unpack(&pack(&tree).unwrap()).unwrap(), tree);
    }
}
