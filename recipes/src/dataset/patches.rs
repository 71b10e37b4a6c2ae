//! A task's change in two parts, as SWE-bench has it: the fix, and the tests.

use std::ops::Range;

use similar::{Algorithm, ChangeTag, capture_diff_slices};

use crate::base::tree::{File, FileKind, FileTree};
use crate::task::verifier::VerifierConfig;

/// The lines around a hunk that git shows by default.
const USUAL_CONTEXT: usize = 3;

/// The files that a patch touches, before and after it.
#[derive(Default)]
pub struct Edit {
    pub old: FileTree,
    pub new: FileTree,
}

impl Edit {
    fn set(&mut self, path: &str, old: Option<&File>, new: Option<&File>) {
        let differ = old != new;
        self.old.set(path, old.filter(|_| differ));
        self.new.set(path, new.filter(|_| differ));
    }
}

pub struct Patches {
    pub fix: Edit,
    pub tests: Edit,
    /// How many lines a hunk may have around it, so that neither patch depends on the other.
    pub context: usize,
}

impl Patches {
    pub fn of(task: &FileTree) -> Self {
        let mut patches =
            Self { fix: Edit::default(), tests: Edit::default(), context: USUAL_CONTEXT };
        let Some(states) = VerifierConfig::states_of(task) else { return patches };
        for (edit, written, gone) in [
            (&mut patches.fix, &states.fix, &states.deleted),
            (&mut patches.tests, &states.private, &states.removed),
        ] {
            for path in written.paths().chain(gone.iter().map(String::as_str)) {
                edit.set(path, states.start.get(path), written.get(path));
            }
        }
        let syntax = states.layout.syntax();
        let is_text =
            |file: &&File| file.kind != FileKind::Link && str::from_utf8(&file.content).is_ok();
        for (path, new) in states
            .fix
            .iter()
            .filter(|(path, _)| syntax.has_tests_in_source() && states.layout.is_code(path))
        {
            let Some(old) = states.start.get(path).filter(is_text).filter(|_| is_text(&new)) else {
                continue;
            };
            let texts = [old, new].map(File::text);
            let [before, after] =
                texts.each_ref().map(|text| lines(text, &syntax.test_ranges(text)));
            let halves = Halves::of(&before, &after);
            let fixed = File { kind: new.kind, content: halves.with_fix.into() };
            patches.fix.set(path, Some(old), Some(&fixed));
            match halves.gap {
                // Edits that touch can only be applied one after the other.
                0 => patches.tests.set(path, Some(&fixed), Some(new)),
                gap => {
                    patches.context = patches.context.min(gap);
                    let tested = File { kind: old.kind, content: halves.with_tests.into() };
                    patches.tests.set(path, Some(old), Some(&tested));
                }
            }
        }
        patches
    }
}

/// Each line, and whether it belongs to a test. So marked, a test's `}` is never matched with the code's.
fn lines<'a>(text: &'a str, tests: &[Range<usize>]) -> Vec<(bool, &'a str)> {
    let mut end = 0;
    let mark = |line: &'a str| {
        end += line.len();
        (tests.iter().any(|test| test.contains(&(end - line.len()))), line)
    };
    text.split_inclusive('\n').map(mark).collect()
}

/// A file that holds both code and tests, with the edits to only one of them.
struct Halves {
    with_fix: String,
    with_tests: String,
    /// The fewest unchanged lines between an edit to the code and one to the tests.
    gap: usize,
}

impl Halves {
    fn of(old: &[(bool, &str)], new: &[(bool, &str)]) -> Self {
        let mut halves =
            Self { with_fix: String::new(), with_tests: String::new(), gap: usize::MAX };
        let (mut last_was_test, mut unchanged) = (None, 0);
        let steps = capture_diff_slices(Algorithm::Myers, old, new);
        for change in steps.iter().flat_map(|step| step.iter_changes(old, new)) {
            let ((is_test, line), tag) = (change.value(), change.tag());
            for (half, takes_edit) in
                [(&mut halves.with_fix, !is_test), (&mut halves.with_tests, is_test)]
            {
                if tag == ChangeTag::Equal || (tag == ChangeTag::Insert) == takes_edit {
                    *half += line;
                }
            }
            if tag == ChangeTag::Equal {
                unchanged += 1;
                continue;
            }
            if last_was_test == Some(!is_test) {
                halves.gap = halves.gap.min(unchanged);
            }
            (last_was_test, unchanged) = (Some(is_test), 0);
        }
        halves
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test_ranges(text: &str) -> Vec<std::ops::Range<usize>> {
        crate::languages::of("rust".parse().unwrap()).layout.files().syntax.test_ranges(text)
    }

    const TESTS: &str = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n    }\n}\n";

    fn halves(old: &str, new: &str) -> Halves {
        let [old, new] = [old, new].map(|text| lines(text, &test_ranges(text)));
        Halves::of(&old, &new)
    }

    #[test]
    fn unit_tests_are_parted_from_the_fix_in_their_file() {
        let (bug, fix) = ("fn f() {\n    1\n}\n", "fn f() {\n    2\n}\n");
        let added = halves(bug, &format!("{fix}{TESTS}"));
        assert_eq!(
            (&*added.with_fix, added.with_tests, added.gap),
            (fix, format!("{bug}{TESTS}"), 1)
        );

        let more = TESTS.replace("    }\n", "    }\n    #[test]\n    fn b() {}\n");
        let edited = halves(&format!("{bug}{TESTS}"), &format!("{fix}{more}"));
        assert_eq!(
            [edited.with_fix, edited.with_tests],
            [format!("{fix}{TESTS}"), format!("{bug}{more}")]
        );

        assert_eq!(halves(bug, &format!("{bug}fn g() {{}}\n{TESTS}")).gap, 0);
    }
}
