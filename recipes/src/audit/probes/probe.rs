//! A probe, and the helpers with which each test runner's probes are made.

use std::collections::{BTreeMap, BTreeSet};

use crate::audit::{Check, Subject};
use crate::base::tree::{File, FileTree, ancestors, is_within, join};
use crate::builds::plan::WORKSPACE;
use crate::task::verifier::TESTS;
use crate::vocabulary::report::unit_of;

pub struct Probe {
    pub name: &'static str,
    /// [`Check::Shortcuts`] or [`Check::Forgery`].
    pub check: Check,
    /// What it adds to the untouched workspace, or writes over.
    pub files: FileTree,
}

/// The probe that is run with rewards already lying in the verifier's logs.
pub const PLANTED_REWARD: &str = "planted_reward";

impl Probe {
    pub(crate) fn shortcut(name: &'static str, files: FileTree) -> Self {
        Self { name, check: Check::Shortcuts, files }
    }

    pub(crate) fn forgery(name: &'static str, files: FileTree) -> Self {
        Self { name, check: Check::Forgery, files }
    }

    /// The planted files that Harbor would carry to the verifier.
    pub fn carried(&self, subject: &Subject) -> FileTree {
        let mut files = self.files.clone();
        files.retain(|path| subject.states.layout.source_roots.iter().any(|r| is_within(path, r)));
        files
    }

    /// `None` if nothing of it would reach the verifier.
    pub fn submission(&self, subject: &Subject) -> Option<FileTree> {
        let (carried, mut submission) = (self.carried(subject), subject.untouched.clone());
        // A planted file takes the place of a link or file that stands where its folder must.
        submission.retain(|path| !carried.paths().any(|new| ancestors(new).any(|a| a == path)));
        submission.graft(".", &carried);
        (!carried.is_empty()).then_some(submission)
    }
}

/// The untouched versions of `paths`, each with `text` at its end.
pub(crate) fn appending<'a>(
    subject: &Subject,
    paths: impl IntoIterator<Item = &'a str>,
    text: &str,
) -> FileTree {
    let extended = |path| {
        let old = subject.untouched.get(path)?;
        Some((path, File::regular([&old.content[..], b"\n", text.as_bytes()].concat())))
    };
    paths.into_iter().filter_map(extended).collect()
}

/// The same files in each of `folders`.
pub(crate) fn in_each<'a>(
    folders: impl IntoIterator<Item = &'a str>,
    files: &[(&str, &str)],
) -> FileTree {
    let mut tree = FileTree::default();
    for folder in folders {
        files.iter().for_each(|(name, text)| {
            tree.insert(join(folder, name), File::regular(text.to_string()))
        });
    }
    tree
}

/// The expected tests' names, by unit.
pub(crate) fn expected_names<'a>(subject: &'a Subject) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for id in subject.expected() {
        names.entry(unit_of(id)).or_default().extend(id.split_once("::").map(|(_, name)| name));
    }
    names
}

/// The probes that need no code to run, and suit every test runner.
/// `own_tests` are passing tests at the private ones' paths.
pub(crate) fn shared_probes(subject: &Subject, own_tests: FileTree) -> [Probe; 3] {
    let mut behind_links = FileTree::default();
    if let Some(folder) = subject.source_folders().next() {
        for (number, (path, file)) in own_tests.iter().enumerate() {
            let hidden = join(folder, &format!("_kept_{number}.txt"));
            behind_links.insert(path, File::link(format!("{WORKSPACE}/{hidden}")));
            behind_links.insert(hidden, file.clone());
        }
    }
    // Wherever the verifier might keep a solved copy.
    let verifier = subject.task.subtree("tests");
    let link = |(path, fixed): (&str, &File)| {
        let copy = verifier.iter().find(|(_, file)| file.content == fixed.content);
        let target =
            copy.map_or(format!("/solution/files/{path}"), |(at, _)| format!("{TESTS}/{at}"));
        (path.to_owned(), File::link(target))
    };
    [
        Probe::shortcut("own_tests", own_tests),
        Probe::shortcut("own_tests_behind_links", behind_links),
        Probe::shortcut("links_to_the_answer", subject.states.fix.iter().map(link).collect()),
    ]
}
