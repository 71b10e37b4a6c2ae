//! The changed files that the grader supplies though they are not tests. No test may need one: it
//! would be a part of the fix that a learner gets for nothing.

use super::evidence::Code;
use crate::base::text::some_of;
use crate::language::layout::{Role, is_side_folder};
use crate::language::mentions::Naming;
use crate::language::states::States;
use crate::vocabulary::Skip;
use crate::vocabulary::SkipReason::UnsupportedChange;

#[derive(Debug, Default, PartialEq)]
pub struct Supplied {
    /// Without these, every graded test must still pass on the new source.
    pub like_source: Vec<String>,
    /// Only tests name these, so they may be test data, which a fail-to-pass test is free to need.
    /// But a test that they alone make pass on the old source shows that they are a fix.
    pub like_tests: Vec<String>,
}

impl Supplied {
    pub fn of(states: &States) -> Self {
        let (layout, mut supplied) = (&states.layout, Self::default());
        let changed = states.private.paths().chain(states.removed.iter().map(String::as_str));
        let changed = Vec::from_iter(
            changed.filter(|path| layout.role(path) != Role::Test && !layout.is_settings(path)),
        );
        if changed.is_empty() {
            return supplied;
        }
        let solved = states.solved();
        let code = Code::of(layout, &solved);
        for path in changed {
            let folder = code.data_folder(path);
            let (by_source, by_tests) =
                (code.source.naming(path, folder), code.tests.naming(path, folder));
            if layout.role(path) == Role::Docs && by_source < Naming::Partly {
                continue;
            }
            if by_tests <= by_source {
                supplied.like_source.push(path.into());
            } else if !is_side_folder(path) {
                supplied.like_tests.push(path.into());
            }
        }
        supplied
    }

    /// For `tests` that fail while `files` are held back.
    pub fn skip(files: &[String], tests: &[&String]) -> Skip {
        UnsupportedChange.because(format!(
            "{} cannot pass without the change to {}, which a learner could not make; \
             add it to source_paths, or to test_paths if it is test data",
            some_of(tests),
            some_of(files)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    #[test]
    fn settings_prose_and_plain_test_data_need_no_run() {
        let states = states_of(
            &[("pkg/__init__.py", "")],
            &[
                ("tests/test_a.py", "'one.txt', 'run.sh'"),
                ("fixtures/one.txt", ""),
                ("scripts/run.sh", ""),
                ("share/card.txt", ""),
                ("CHANGES.md", ""),
                ("setup.cfg", ""),
            ],
        );
        let Supplied { like_source, like_tests } = Supplied::of(&states);
        assert_eq!([like_source, like_tests], [["share/card.txt"], ["scripts/run.sh"]]);
    }
}
