//! One tree object. Its entries stay in git's own bytes, since a comparison needs few of them.

use std::cmp::Ordering;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Folder,
    Regular,
    Executable,
    Link,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub mode: Mode,
    pub id: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RawEntry<'a> {
    pub name: &'a [u8],
    pub mode: Mode,
    id: &'a [u8],
}

impl RawEntry<'_> {
    pub fn entry(self) -> Entry {
        Entry { mode: self.mode, id: hex::encode(self.id) }
    }
}

#[derive(Default)]
pub(super) struct Folder {
    raw: Vec<u8>,
    id_bytes: usize,
    /// Where each name lies in `raw`, sorted by name. A zero and the id follow it.
    names: Vec<(Range<usize>, Mode)>,
}

impl Folder {
    /// `None` if it is damaged. Of entries with one name, the last counts.
    pub fn parse(raw: Vec<u8>, id_bytes: usize) -> Option<Self> {
        let (mut names, mut at) = (Vec::with_capacity(raw.len() / (id_bytes + 10)), 0);
        while at < raw.len() {
            let find =
                |from: usize, byte| Some(from + raw[from..].iter().position(|b| *b == byte)?);
            let space = find(at, b' ')?;
            let end = find(space, 0)?;
            names.push((space + 1..end, mode_of(&raw[at..space])?));
            at = end + 1 + id_bytes;
        }
        // Git sorts a folder as if its name ended in a slash.
        let name = |(name, _): &(Range<usize>, Mode)| &raw[name.clone()];
        if !names.is_sorted_by(|one, next| name(one) < name(next)) {
            names.reverse();
            names.sort_by_key(name);
            names.dedup_by_key(|slot| name(slot));
        }
        (at == raw.len()).then_some(Self { raw, id_bytes, names })
    }

    pub fn entries(&self) -> impl Iterator<Item = RawEntry<'_>> {
        self.names.iter().map(|(name, mode)| RawEntry {
            name: &self.raw[name.clone()],
            mode: *mode,
            id: &self.raw[name.end + 1..][..self.id_bytes],
        })
    }

    pub fn get(&self, name: &str) -> Option<Entry> {
        self.entries().find(|entry| entry.name == name.as_bytes()).map(RawEntry::entry)
    }

    /// Each name whose entry differs, with the old one and the new. A name that is not UTF-8 shows
    /// with U+FFFD in it.
    pub fn changes_to(&self, new: &Self) -> Vec<(String, Option<Entry>, Option<Entry>)> {
        let (mut olds, mut news) = (self.entries().peekable(), new.entries().peekable());
        let mut changes = Vec::new();
        loop {
            let (name, order) = match (olds.peek(), news.peek()) {
                (Some(old), Some(new)) => (old.name.min(new.name), old.name.cmp(new.name)),
                (Some(old), None) => (old.name, Ordering::Less),
                (None, Some(new)) => (new.name, Ordering::Greater),
                (None, None) => return changes,
            };
            let (old, new) = (olds.next_if(|_| order.is_le()), news.next_if(|_| order.is_ge()));
            if old != new {
                let name = String::from_utf8_lossy(name).into_owned();
                changes.push((name, old.map(RawEntry::entry), new.map(RawEntry::entry)));
            }
        }
    }
}

fn mode_of(octal: &[u8]) -> Option<Mode> {
    let add = |bits: u32, digit: &u8| Some(bits.checked_mul(8)? + char::from(*digit).to_digit(8)?);
    Some(match octal.iter().try_fold(0, add)? {
        0o040000 => Mode::Folder,
        0o120000 => Mode::Link,
        0o160000 => Mode::Submodule,
        bits if bits & 0o100 != 0 => Mode::Executable,
        _ => Mode::Regular,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its ids are one byte long.
    fn folder(raw: &str) -> Option<Folder> {
        Folder::parse(raw.into(), 1)
    }

    #[test]
    fn a_file_that_becomes_a_folder_is_one_change_though_git_moves_it() {
        let old = folder("100644 a\0A100644 a.py\0B100644 gone\0C100644 run\0D").unwrap();
        let new = folder("100644 a.py\0B40000 a\0E120000 new one\0F100755 run\0D").unwrap();
        let modes = old.changes_to(&new).into_iter().map(|(name, old, new)| {
            format!("{name}: {:?} {:?}", old.map(|old| old.mode), new.map(|new| new.mode))
        });
        assert_eq!(
            Vec::from_iter(modes),
            [
                "a: Some(Regular) Some(Folder)",
                "gone: Some(Regular) None",
                "new one: None Some(Link)",
                "run: Some(Regular) Some(Executable)"
            ]
        );
    }

    #[test]
    fn a_repeated_name_counts_once_and_damage_is_noticed() {
        let repeated = folder("100644 a\0A100644 a\0B").unwrap();
        assert_eq!((repeated.entries().count(), &*repeated.get("a").unwrap().id), (1, "42"));
        for damaged in ["100644 a\0", "100644 a", "100644\0A", "10x644 a\0A"] {
            assert!(folder(damaged).is_none(), "{damaged:?}");
        }
    }
}
