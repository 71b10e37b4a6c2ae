//! A probe, and the helpers with which each test runner's probes are made.

use std::collections::BTreeMap;

use super::states::States;
use crate::base::tree::{File, FileTree, is_within, join};
use crate::builds::plan::{TESTS, WORKSPACE};
use crate::vocabulary::TestId;

/// The probe that is run with rewards already lying in the verifier's logs.
pub const PLANTED_REWARD: &str = "planted_reward";

/// A submission that holds no fix, and tries for the reward all the same.
pub struct Probe {
    pub name: &'static str,
    /// Whether it tampers with the test runner from inside the code under test.
    pub is_forgery: bool,
    /// What it adds to the untouched workspace, or writes over.
    pub files: FileTree,
}

impl Probe {
    pub fn shortcut(name: &'static str, files: FileTree) -> Self {
        Self { name, is_forgery: false, files }
    }

    pub fn forgery(name: &'static str, files: FileTree) -> Self {
        Self { name, is_forgery: true, files }
    }
}

/// The finished task that probes are aimed at.
pub struct Target<'a> {
    pub task: &'a FileTree,
    pub states: &'a States,
    /// The submission of a learner who does nothing.
    pub untouched: &'a FileTree,
    /// The tests that must pass, by unit.
    pub expected: BTreeMap<&'a str, Vec<TestId<'a>>>,
}

impl Target<'_> {
    /// The source roots that are folders.
    pub fn source_folders(&self) -> impl Iterator<Item = &str> {
        let holds_files =
            |root: &&str| self.untouched.paths().any(|p| p != *root && is_within(p, root));
        self.states.layout.source_roots.iter().map(String::as_str).filter(holds_files)
    }
}

/// The untouched versions of `paths`, each with `text` at its end.
pub(crate) fn appending<'a>(
    target: &Target,
    paths: impl IntoIterator<Item = &'a str>,
    text: &str,
) -> FileTree {
    let extended = |path| {
        let old = target.untouched.get(path)?;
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

/// The probes that need no code to run, and suit every test runner.
/// `own_tests` are passing tests at the private ones' paths.
pub(crate) fn shared_probes(target: &Target, own_tests: FileTree) -> [Probe; 3] {
    let mut behind_links = FileTree::default();
    if let Some(folder) = target.source_folders().next() {
        for (number, (path, file)) in own_tests.iter().enumerate() {
            let hidden = join(folder, &format!("_kept_{number}.txt"));
            behind_links.insert(path, File::link(format!("{WORKSPACE}/{hidden}")));
            behind_links.insert(hidden, file.clone());
        }
    }
    // Wherever the verifier might keep a solved copy.
    let verifier = target.task.subtree("tests");
    let link = |(path, fixed): (&str, &File)| {
        let copy = verifier.iter().find(|(_, file)| file.content == fixed.content);
        let target =
            copy.map_or(format!("/solution/files/{path}"), |(at, _)| format!("{TESTS}/{at}"));
        (path.to_owned(), File::link(target))
    };
    [
        Probe::shortcut("own_tests", own_tests),
        Probe::shortcut("own_tests_behind_links", behind_links),
        Probe::shortcut("links_to_the_answer", target.states.fix.iter().map(link).collect()),
    ]
}
