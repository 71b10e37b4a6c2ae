//! Decoys made from the text of a new line of the tests, where its form shows which value is expected.

use super::syntax::SYNTAX;
use crate::base::diff::FileChange;
use crate::language::anatomy::Anatomy;
use crate::language::checks::{Checks, Edit, TestFinder, WrittenTest};
use crate::language::states::States;
use crate::language::values::Values;
use crate::pattern;

pub static CHECKS: Checks = Checks {
    finder,
    anatomy: Anatomy {
        fence: |_| "",
        comment: "#",
        example_name: "example",
        titled: None,
        // Nothing shows where a test begins and ends.
        named: Some(|_, _| None),
        start_of: |node| node.start_byte(),
        is_check: |_| false,
        binds: |_, _| Vec::new(),
        iterated: |_, _| None,
        lists: &[],
        is_label: |_, _| false,
        defines: |_, _| None,
        owners: &[],
        before_copy: "",
        before_unused: None,
        gist: |message| message.into(),
    },
    place_for_more: |states, _, number| {
        let first = states.test_changes().into_iter().next().map_or(String::new(), |own| own.path);
        pattern!(r"([^/_.]+)([^/]*)$").replace(&first, format!("${{1}}_stated{number}$2")).into()
    },
    notes_on_more: "Write a whole file in the example's language, with its test framework.",
    switch: None,
};

static VALUES: Values = Values { constants: &["true", "false"], wrappers: &[], member: None };

/// Which test a line belongs to is found by running its decoy.
fn finder(states: &States) -> TestFinder<'_> {
    let changes = states.test_changes();
    let forms = Vec::from_iter(
        changes
            .iter()
            .flat_map(|own| altered(own).into_iter().map(|edit| (own.path.clone(), vec![edit]))),
    );
    Box::new(move |id| {
        Some(WrittenTest {
            path: id.text.into(),
            name: id.name.into(),
            text: String::new(),
            inside: Vec::new(),
            whole: 0..0,
            switched: None,
            alterations: Vec::new(),
            in_helpers: forms.clone(),
        })
    })
}

fn altered(change: &FileChange) -> Vec<Edit> {
    // The value comes first in the checks of the xUnit family, and last in the others.
    let expecting = pattern!(
        r#"(?x) (?: \b(?:assert_equal|assert(?:Equals|Same)|Assert\.(?:Are)?Equal) [(\x20]\s* | \.to\s+(?:eql?|equal|be)[(\x20]\s* | \b(?:toBe|toEqual|must_equal)[(\x20]\s*
              | \b(?:assert|test|check)\w*\b.*\x20==?\x20 | \bis\s*\(?.*\),\s* )
           ("(?:\\.|[^"\\$\#])*" | '(?:\\.|[^'\\])*' | -?\d[\d.]* | true | false) (?:\s*(?:[,);]|&&|\|\||$)|\x20[$"])"#
    );
    let Some(text) = change.new.as_ref().and_then(|own| str::from_utf8(&own.content).ok()) else {
        return Vec::new();
    };
    let (source, added, mut start) = (SYNTAX.parse(text), change.added_lines(), 0);
    let mut found = Vec::new();
    for line in text.split_inclusive('\n') {
        let value = expecting
            .captures(line)
            .and_then(|own| own.get(1))
            .filter(|_| added.iter().any(|own| own.trim() == line.trim()));
        let others =
            value.map(|own| VALUES.others(&source, &(start + own.start()..start + own.end())));
        found.extend(others.into_iter().flatten().map(|(_, edit)| edit).take(1));
        start += line.len();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::File;

    #[test]
    fn only_what_is_expected_is_altered_and_never_an_input() {
        for (line, expected) in [
            ("assert_equal 25, f(1)", "25"),
            ("$this->assertSame('ab', f('c'));", "ab"),
            ("expect(f(1)).to eq(25)", "25"),
            ("is(f(1), 25, 'title');", "25"),
            ("test \"$(f 1)\" = 25 || exit 1", "25"),
            ("assert_equal f(1), x", ""),
            ("x = 25", ""),
        ] {
            let change = FileChange {
                path: "t/a".into(),
                old: None,
                new: Some(File::regular(format!("{line}\n"))),
            };
            let within = |Edit(start, end, _): &Edit| {
                line.find(expected).is_some_and(|at| at <= *start && *end <= at + expected.len())
            };
            let edits = altered(&change);
            assert!(
                edits.len() == usize::from(!expected.is_empty()) && edits.iter().all(within),
                "{line}: {edits:?}"
            );
        }
    }
}
