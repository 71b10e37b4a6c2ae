//! The parts of an instruction: its own words, what is stated under them, and the closing note.
//!
//! `instruction.md` is all that a task keeps of them, so this one file both writes and reads it.

use crate::base::text::code_span;
use crate::builds::plan::WORKSPACE;

/// The heading and the lead of each section that follows the instruction's own words.
const SECTIONS: [(&str, &str); 3] = [
    ("## Interface", "Your change must provide these, under exactly these names:"),
    (
        "## Errors and warnings",
        "Where your change raises an error or gives a warning, these types are expected:",
    ),
    ("## Exact texts", "Where your change needs these words or messages, spell them just so:"),
];
const NOTE_START: &str = "\n\n---\n\nThe project is in ";
const COMMAND_START: &str = "Run the existing tests with ";
const ITEM_START: &str = "- ";

/// The sections for the new names, the errors and the texts. One with no item is left out.
pub(super) fn stated(items: [Vec<String>; 3]) -> String {
    let mut text = String::new();
    for ((heading, lead), items) in
        SECTIONS.iter().zip(items).filter(|(_, items)| !items.is_empty())
    {
        text += &format!("\n\n{heading}\n\n{lead}\n");
        text.extend(items.iter().map(|item| format!("\n{ITEM_START}{item}")));
    }
    text
}

/// What ends every instruction. `rebuild` is the command that compiles an edit, if one must.
pub(crate) fn note(source_roots: &[String], test_command: &str, rebuild: Option<&str>) -> String {
    let root =
        |root: &String| if root == "." { "the source files".into() } else { code_span(root) };
    let rebuild = rebuild.map(|command| {
        format!("After an edit to compiled code, run `{command}`. The grader does so too.\n")
    });
    format!(
        "{NOTE_START}`{WORKSPACE}`, already installed. You have no network.\n\
         Only your changes to {} are graded, by tests that you cannot see; changes to tests, \
         test settings and other files are discarded.\n\
         {COMMAND_START}{}.\n{}",
        Vec::from_iter(source_roots.iter().map(root)).join(", "),
        code_span(test_command),
        rebuild.unwrap_or_default()
    )
}

pub(crate) fn without_note(instruction: &str) -> &str {
    instruction.rsplit_once(NOTE_START).map_or(instruction, |(text, _)| text)
}

/// An instruction's own words.
pub(crate) fn prose_of(instruction: &str) -> &str {
    let text = without_note(instruction);
    let starts =
        SECTIONS.iter().filter_map(|(heading, _)| text.rfind(&format!("\n\n{heading}\n\n")));
    &text[..starts.min().unwrap_or(text.len())]
}

/// All but what is there to be read though it comes from the fix or the tests: the items of the
/// sections, and the command that names the visible tests.
pub(crate) fn without_what_is_stated(instruction: &str) -> String {
    let (prose, text) = (prose_of(instruction), without_note(instruction));
    let sections = text[prose.len()..].lines().filter(|line| !line.starts_with(ITEM_START));
    let note = instruction[text.len()..].lines().filter(|line| !line.starts_with(COMMAND_START));
    Vec::from_iter(prose.lines().chain(sections).chain(note)).join("\n")
}

/// An instruction without one of the names in its interface, and without that section if it was the last.
pub(super) fn without_item(instruction: &str, statement: &str) -> String {
    let text = format!("{instruction}\n").replace(&format!("\n{ITEM_START}{statement}\n"), "\n");
    let empty = format!("\n\n{}\n\n{}\n\n", SECTIONS[0].0, SECTIONS[0].1);
    match text.split_once(&empty) {
        Some((before, after)) if !after.starts_with(ITEM_START) => format!("{before}\n{after}"),
        _ => text,
    }
    .trim_end()
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_stated_is_passed_over_however_the_prose_looks() {
        let prose = "Title\n\n- In fact, own\nRun the existing tests with care";
        let sections = stated([vec!["name".into()], Vec::new(), vec!["`message`".into()]]);
        let whole = format!("{prose}{sections}{}Hint", note(&[], "command", None));
        let rest = without_what_is_stated(&whole);
        assert_eq!(prose_of(&whole), prose);
        assert!(rest.starts_with(prose) && rest.ends_with("Hint"), "{rest}");
        assert!(
            !["- name", "`message`", "command"].iter().any(|item| rest.contains(item)),
            "{rest}"
        );
    }
}
