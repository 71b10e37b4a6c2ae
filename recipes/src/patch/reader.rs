//! Dividing a patch into its files' sections, and leaving out the prose around them.

use super::binary::Binary;
use super::hunk::{Hunk, Sign, is_boundary, is_prose, starts_with_names};
use super::{context_format, names};
use crate::base::tree::{FileKind, FileTree, file_name, is_plain_path};
use crate::pattern;

/// Git's ids for an empty file, in both of its hashes.
const EMPTY_BLOBS: [&str; 2] = ["e69de29", "473a0f4"];
const SUBMODULE_MODE: &str = "160000";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Edit,
    Create,
    Delete,
    Rename,
    Copy,
}

#[derive(Default)]
pub enum Content {
    #[default]
    Unchanged,
    Hunks(Vec<Hunk>),
    Binary(Binary),
    /// The patch says only that the file differs.
    Withheld,
}

#[derive(Default)]
pub struct Section {
    /// Its first line in the patch, from 1.
    number: usize,
    /// The old name and the new, as they are written.
    names: [Option<String>; 2],
    pub action: Action,
    pub kind: Option<FileKind>,
    pub content: Content,
    /// Whether its header says that the content changes.
    promises_content: bool,
}

impl Section {
    /// The file that it reads, and the one that it writes.
    pub fn paths(&self, tree: &FileTree) -> Result<(String, String), String> {
        let paths = match (self.action, &self.names) {
            (Action::Rename | Action::Copy, [from, to]) => from.clone().zip(to.clone()),
            _ => names::resolve(&self.names, self.may_create(), tree)
                .map(|path| (path.clone(), path)),
        };
        let paths = paths.filter(|(from, to)| is_plain_path(from) && is_plain_path(to));
        paths.ok_or(format!("line {} names no file in the workspace", self.number))
    }

    /// Many tools name a new file on both sides.
    pub fn may_create(&self) -> bool {
        let only_adds = |hunk: &Hunk| hunk.start == Some(0) && hunk.without(Sign::Added).is_empty();
        self.action == Action::Create
            || (self.action == Action::Edit
                && matches!(&self.content, Content::Hunks(hunks) if hunks.iter().all(only_adds)))
    }

    /// Whether it says all that it must, even if nothing follows.
    fn is_whole(&self) -> bool {
        !matches!(self.content, Content::Unchanged)
            || self.action == Action::Delete
            || (!self.promises_content && (self.action != Action::Edit || self.kind.is_some()))
    }

    /// Reads a line of git's extended header. False for any other line.
    fn read_header(&mut self, line: &str) -> bool {
        let mode = pattern!(r"^(new file|deleted file|new|old) mode (\d+)").captures(line);
        let moved = pattern!("^(rename|copy) (from|to|old|new) (.+)").captures(line);
        if let Some(found) = mode {
            match &found[1] {
                "new file" => self.action = Action::Create,
                "deleted file" => self.action = Action::Delete,
                _ => {}
            }
            if found[1].starts_with("new") {
                self.kind = Some(match &found[2] {
                    "120000" => FileKind::Link,
                    "100755" => FileKind::Executable,
                    _ => FileKind::Regular,
                });
            }
        } else if let Some(found) = moved {
            self.action = if &found[1] == "copy" { Action::Copy } else { Action::Rename };
            self.names[usize::from(["to", "new"].contains(&&found[2]))] = names::read(&found[3]);
        } else if let Some(found) = pattern!(r"^index \w+\.\.(\w+)").captures(line) {
            let is_empty = EMPTY_BLOBS.iter().any(|id| found[1].starts_with(id));
            self.promises_content |= !(is_empty && self.action == Action::Create);
        } else if let Some(found) = pattern!(r"^(?:dis)?similarity index (\d+)").captures(line) {
            self.promises_content |= &found[1] != "100";
        } else {
            return false;
        }
        if line.ends_with(SUBMODULE_MODE) {
            self.content = Content::Withheld;
        }
        true
    }

    /// Reads the lines `--- old` and `+++ new`, which `lines` starts with.
    fn read_names(&mut self, lines: &[&str]) {
        let [old, new] = [lines[0], lines[1]].map(|line| names::read(&line[4..]));
        // `diff -N` dates a missing file at the start of 1970.
        let is_gone = pattern!(r"\t(?:1970-01-01|1969-12-31) ").is_match(lines[1])
            && lines.get(2).is_some_and(|header| header.contains(" +0,0 "));
        self.promises_content = true;
        match (self.action, &old, &new) {
            (Action::Rename | Action::Copy, ..) => return,
            (_, None, _) => self.action = Action::Create,
            (_, _, None) => self.action = Action::Delete,
            _ if is_gone => self.action = Action::Delete,
            _ => {}
        }
        let [known_old, known_new] = std::mem::take(&mut self.names);
        self.names = [old.or(known_old), new.or(known_new)];
    }

    /// Whether the names that follow a header are its own, and not the next file's.
    fn owns(&self, lines: &[&str]) -> bool {
        let named = Vec::from_iter(lines[..2].iter().filter_map(|line| names::read(&line[4..])));
        let is_named = |own: &String| named.iter().any(|name| file_name(name) == file_name(own));
        !self.is_whole() || self.names.iter().flatten().any(is_named)
    }
}

pub fn sections(text: &str) -> Result<Vec<Section>, String> {
    let is_cut = !text.ends_with('\n');
    let converted = context_format::as_unified(&lines_of(text))?;
    let lines = Vec::from_iter(converted.iter().map(String::as_str));
    let (mut all, mut at) = (Vec::<Section>::new(), 0);
    // Whether a change on this line could be the rest of the last hunk.
    let mut follows_a_hunk = false;
    while let Some(line) = lines.get(at) {
        let new = Section { number: at + 1, ..Section::default() };
        if line.starts_with("@@") && (!all.is_empty() || line.starts_with("@@ -")) {
            let section =
                all.last_mut().ok_or(format!("the hunk at line {} names no file", at + 1))?;
            let hunk;
            (hunk, at) = Hunk::read(&lines, at, is_cut)?;
            match &mut section.content {
                Content::Hunks(hunks) => hunks.push(hunk),
                content @ Content::Unchanged => *content = Content::Hunks(vec![hunk]),
                _ if hunk.lines.iter().all(|line| line.1.starts_with("Subproject commit ")) => {}
                _ => return Err(format!("the hunk at line {} names no file", hunk.number)),
            }
            follows_a_hunk = true;
        } else if let Some(pair) = line.strip_prefix("diff --git ") {
            let section = Section { names: names::read_pair(pair), ..new };
            all.push(with_git_header(section, &lines, &mut at)?);
            follows_a_hunk = true;
        } else if starts_with_names(&lines[at..]) {
            let mut section = new;
            section.read_names(&lines[at..]);
            all.push(section);
            at += 2;
        } else if let Some(names) = withheld_in(line) {
            all.push(Section { names, content: Content::Withheld, ..new });
            at += 1;
        } else {
            follows_a_hunk &= !is_boundary(line);
            if follows_a_hunk && line.starts_with(['+', '-']) && !is_prose(line) {
                return Err(format!("line {} is a change outside any hunk", at + 1));
            }
            at += 1;
        }
    }
    match all.iter().find(|section| !section.is_whole()) {
        Some(section) => Err(format!("no change follows the header at line {}", section.number)),
        None if all.is_empty() && !text.trim_ascii().is_empty() => Err("it holds no diff".into()),
        None => Ok(all),
    }
}

/// Reads all from `diff --git` to the first hunk.
fn with_git_header(
    mut section: Section,
    lines: &[&str],
    at: &mut usize,
) -> Result<Section, String> {
    *at += 1;
    while lines.get(*at).is_some_and(|line| section.read_header(line)) {
        *at += 1;
    }
    let rest = &lines[*at..];
    match rest.first() {
        Some(&"GIT binary patch") => {
            let damaged = format!("the binary patch at line {} is damaged", *at + 1);
            section.content = Content::Binary(Binary::read(&rest[1..]).ok_or(damaged)?);
            *at += 1;
        }
        Some(line) if withheld_in(line).is_some() => {
            section.content = Content::Withheld;
            *at += 1;
        }
        _ if starts_with_names(rest) && section.owns(rest) => {
            section.read_names(rest);
            *at += 2;
        }
        _ => {}
    }
    Ok(section)
}

/// The names in a line that says that a file differs, and not how.
fn withheld_in(line: &str) -> Option<[Option<String>; 2]> {
    if let Some(found) = pattern!("^Only in ([^ :]+): (.+)").captures(line) {
        return Some([
            None,
            names::read(&format!("{}/{}", found[1].trim_end_matches('/'), &found[2])),
        ]);
    }
    let found = pattern!("^(?:Binary files|Files) (.+) and (.+) differ$").captures(line)?;
    Some([names::read(&found[1]), names::read(&found[2])])
}

/// Without the line ends and the indentation that the whole patch may have been given on its way.
fn lines_of(text: &str) -> Vec<&str> {
    let headers = pattern!(
        r"(?m)^([ \t]*)(?:diff -|--- [^\n]*\n[ \t]*\+\+\+ |\*\*\* [^\n]*\n[ \t]*--- )[^\n]*"
    );
    let outermost = headers.captures_iter(text).min_by_key(|header| header[1].len());
    let (indent, has_returns) = match &outermost {
        Some(header) => (&header[1], header[0].ends_with('\r')),
        None => ("", false),
    };
    let lines = text.split_terminator('\n').map(|line| {
        let line = line.strip_suffix('\r').filter(|_| has_returns).unwrap_or(line);
        line.strip_prefix(indent).unwrap_or(line)
    });
    lines.collect()
}
