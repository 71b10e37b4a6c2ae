//! The tests that lie inside source files.

use std::collections::BTreeMap;

use crate::language::states::States;

/// The unit of every doctest's id.
pub const DOCTESTS: &str = "doctests";

/// The solved state's tests inside those source files that the learner starts with.
pub fn inline_tests(states: &States) -> BTreeMap<String, String> {
    let tests_in = |path: String| {
        let old = states.start.get(&path).filter(|_| !states.deleted.contains(&path))?;
        let text = states.fix.get(&path).unwrap_or(old).text();
        // Every test attribute has this word, and parsing is slow.
        let tests = text.contains("test").then(|| states.layout.syntax().split(&text).tests)?;
        (!tests.is_empty()).then_some((path, tests))
    };
    let files = states.editable_files().into_iter();
    files.filter(|path| states.layout.is_code(path)).filter_map(tests_in).collect()
}
