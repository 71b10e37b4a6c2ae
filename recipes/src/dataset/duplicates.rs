//! Finding tasks that pose the same problem. It keeps a few hashes of each, so that many fit in memory.

use std::collections::{BTreeSet, HashMap};

use super::line::ManifestLine;
use super::sets::Sets;
use crate::base::diff::FileChange;
use crate::base::digest::Digest;
use crate::base::tree::{FileTree, file_name};
use crate::task::verifier::VerifierConfig;
use crate::vocabulary::unit_of;

/// How many of a fix's lines, and of its tests, stand for the rest: those with the lowest hashes.
const SAMPLED_LINES: usize = 24;
const SAMPLED_TESTS: usize = 3;
/// A task is compared with at most so many others for each test.
const NEIGHBOURS: usize = 64;

#[derive(Default)]
pub struct Duplicates {
    sets: Sets,
    /// The first task with each mark. Tasks that share one are duplicates.
    by_mark: HashMap<u64, usize>,
    /// The tasks that must make each test pass.
    by_test: HashMap<u64, Vec<usize>>,
    sampled_lines: Vec<Box<[u32]>>,
}

impl Duplicates {
    /// Tasks are numbered from 0, in the order that they are added.
    pub fn add(&mut self, line: &ManifestLine, task: &FileTree) {
        let own = self.sets.add();
        let changes =
            VerifierConfig::states_of(task).map(|states| states.divided()).unwrap_or_default();
        let (fix, tests) = (Lines::of(&changes.source), fail_to_pass(line));
        let same_tests =
            Lines::of(&changes.tests).mark().map(|mark| hash(tests.iter().chain([&mark])));
        for mark in origins(line).into_iter().chain(fix.mark()).chain(same_tests) {
            let first = *self.by_mark.entry(mark).or_insert(own);
            self.sets.join(first, own);
        }
        let sample = fix.sample();
        for test in tests.iter().take(if sample.is_empty() { 0 } else { SAMPLED_TESTS }) {
            let others = self.by_test.entry(*test).or_default();
            for &other in others.iter().rev().take(NEIGHBOURS) {
                if share_half(&sample, &self.sampled_lines[other]) {
                    self.sets.join(other, own);
                }
            }
            others.push(own);
        }
        self.sampled_lines.push(sample);
    }

    /// For each task, the number of the first that it duplicates, or else its own.
    pub fn into_groups(mut self) -> Vec<usize> {
        (0..self.sampled_lines.len()).map(|task| self.sets.first_of(task)).collect()
    }
}

/// The task's name, pull request and commits. A fork has the same commits, and so does another recipe.
fn origins(line: &ManifestLine) -> Vec<u64> {
    let texts = [Some(line.task()), line.merge_commit(), Some(line.solved_commit())];
    let pull = line.pr().map(|pr| format!("{}#{pr}", line.repo()).to_lowercase());
    let marks = texts.into_iter().chain([pull.as_deref()]).flatten();
    marks.filter(|text| !text.is_empty()).map(hash_of_text).collect()
}

/// Without the folders in their ids, which may differ between branches.
fn fail_to_pass(line: &ManifestLine) -> BTreeSet<u64> {
    let short = |id: &str| format!("{}{}", file_name(unit_of(id)), &id[unit_of(id).len()..]);
    line.fail_to_pass().into_iter().map(|id| hash_of_text(&short(id))).collect()
}

/// What a change adds and removes, whatever its indentation and its files' folders.
#[derive(Default)]
struct Lines {
    added: BTreeSet<u64>,
    removed: BTreeSet<u64>,
}

impl Lines {
    fn of(changes: &[FileChange]) -> Self {
        let mut lines = Self::default();
        for change in changes {
            for line in change.unified().lines().skip(2) {
                let (side, text) = match line.split_at_checked(1) {
                    Some(("+", text)) => (&mut lines.added, text.trim()),
                    Some(("-", text)) => (&mut lines.removed, text.trim()),
                    _ => continue,
                };
                if text.contains(char::is_alphanumeric) {
                    side.insert(hash_of_text(&format!("{} {text}", file_name(&change.path))));
                }
            }
        }
        lines
    }

    /// The same for a change and its revert, since each starts from the other's solution.
    fn mark(&self) -> Option<u64> {
        let sides = BTreeSet::from([hash(&self.added), hash(&self.removed)]);
        (self.added != self.removed).then(|| hash(&sides))
    }

    fn sample(&self) -> Box<[u32]> {
        self.added
            .union(&self.removed)
            .take(SAMPLED_LINES)
            .map(|line| (line >> 32) as u32)
            .collect()
    }
}

/// Whether half of the lines that either fix touches are in both, judged by their samples.
fn share_half(one: &[u32], other: &[u32]) -> bool {
    let either = BTreeSet::from_iter(one.iter().chain(other));
    let sample = || either.iter().take(SAMPLED_LINES);
    2 * sample().filter(|line| one.contains(line) && other.contains(line)).count()
        >= sample().count()
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a u64>) -> u64 {
    Digest::of_parts(parts.into_iter().map(|part| part.to_be_bytes())).as_number()
}

fn hash_of_text(text: &str) -> u64 {
    Digest::of(text).as_number()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::base::tree::File;
    use crate::change::detect::states_of;
    use crate::task::observer;
    use crate::vocabulary::{Recipe, Rules};

    const BUG: &str = "def f(n):\n    n += 1\n    return n + 2\n";
    const FIX: &str = "def f(n):\n    n -= 1\n    return n * 2\n";
    const TEST: &str = "def test_f(): assert f(3)";

    /// A fix of `module`, from one text to another, with a new test.
    fn task(module: &str, [old, new]: [&str; 2], test: &str) -> FileTree {
        let package = ("pkg/__init__.py", "");
        let states = states_of(
            &[package, (module, old)],
            &[package, (module, new), ("tests/test_f.py", test)],
        );
        let mut task = FileTree::default();
        let (suite, rules) = (crate::change::Suite::of(&states), Rules::defaults(Recipe::SweNext));
        task.graft("tests", &observer::files(suite, &rules, None, None));
        task.graft("tests/source", &states.start);
        task.graft("solution/files", &states.fix);
        task.insert("task.toml", File::regular(""));
        task
    }

    fn duplicates_the_first(differences: Value, other: &FileTree) -> bool {
        let first = json!({"task": "a-1", "repo": "a", "pr": 1, "merge_commit": "1", "fail_to_pass": ["t.py::f"]});
        let mut second = json!({"task": "a-2", "repo": "a", "pr": 2, "merge_commit": "2", "fail_to_pass": ["t.py::g"]});
        second.as_object_mut().unwrap().extend(differences.as_object().unwrap().clone());
        let mut duplicates = Duplicates::default();
        duplicates.add(&ManifestLine::of(&first), &task("pkg/m.py", [BUG, FIX], TEST));
        duplicates.add(&ManifestLine::of(&second), other);
        duplicates.into_groups() == [0, 0]
    }

    #[test]
    fn the_same_problem_is_found_however_it_came_back() {
        let (same_test, none) = (json!({"fail_to_pass": ["old/t.py::f"]}), FileTree::default());
        let on_a_branch =
            [BUG, FIX].map(|text| format!("import old\n{}", text.replace("    ", "\t")));
        let (amended, rewritten) = (format!("{FIX}    log(n)\n"), "def f(n):\n    return g(n)\n");
        for (case, entry, task) in [
            ("fork", json!({"repo": "b", "merge_commit": "1"}), none.clone()),
            ("other recipe", json!({"pr": 1}), none),
            ("backport", json!({}), task("pkg/old/m.py", [&on_a_branch[0], &on_a_branch[1]], "x")),
            ("revert", json!({}), task("pkg/m.py", [FIX, BUG], "x")),
            ("amended redo", same_test.clone(), task("pkg/m.py", [BUG, &amended], "x")),
            ("rewritten redo", same_test, task("pkg/m.py", [BUG, rewritten], TEST)),
        ] {
            assert!(duplicates_the_first(entry, &task), "{case}");
        }
    }

    #[test]
    fn a_follow_up_or_a_like_fix_elsewhere_is_no_duplicate() {
        let follow_up = task("pkg/m.py", [FIX, &FIX.replace("* 2", "* 3")], "def test_f(): 4");
        assert!(!duplicates_the_first(json!({"fail_to_pass": ["t.py::f"]}), &follow_up));
        assert!(!duplicates_the_first(json!({}), &task("pkg/other.py", [BUG, FIX], TEST)));
        assert!(!duplicates_the_first(json!({"repo": "b", "pr": 1}), &FileTree::default()));
    }
}
