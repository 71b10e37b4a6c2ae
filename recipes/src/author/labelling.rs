//! The labels that rules give a task.

use std::sync::LazyLock;

use regex::Regex;

use super::brief::Brief;
use crate::base::diff::FileChange;
use crate::vocabulary::{Difficulty, Kind, Label, Labels, Size, Soundness};

const MAX_SMALL_LINES: usize = 10;
const MAX_MEDIUM_LINES: usize = 60;

impl Brief<'_> {
    pub(super) fn labels(&self, instruction: Soundness) -> Labels {
        let source = &self.changes.source;
        let size = match source.iter().map(FileChange::edited_lines).sum::<usize>() {
            ..=MAX_SMALL_LINES => Size::Small,
            lines if lines <= MAX_MEDIUM_LINES => Size::Medium,
            _ => Size::Large,
        };
        let difficulty = match (size, source.len()) {
            (Size::Small, ..=1) => Difficulty::Easy,
            (Size::Large, 2..) | (Size::Medium, 4..) => Difficulty::Hard,
            _ => Difficulty::Medium,
        };
        Labels {
            kind: Label::by_rule(kind_of(&self.description.title, !self.names.is_empty())),
            size: Label::by_rule(size),
            difficulty: Label::by_rule(difficulty),
            instruction: Label::by_rule(instruction),
        }
    }
}

fn kind_of(title: &str, has_new_names: bool) -> Kind {
    static SIGNS: LazyLock<[(Regex, Kind); 4]> = LazyLock::new(|| {
        [
            (r"^\W*(?:bug|fix)|\b(?:crash\w*|regression|wrong\w*|incorrect\w*)", Kind::Bug),
            (r"^perf|\b(?:performance|faster|speed ?up|optimi[sz]e|quadratic)", Kind::Performance),
            (r"\b(?:refactor\w*|rename|simplify|clean ?up|restructure)", Kind::Refactoring),
            (r"^\W*(?:feat\w*|enh)|\b(?:adds?|added|support|allow|implement|introduce|accept|new|deprecate)", Kind::Feature),
        ]
        .map(|(signs, kind)| (Regex::new(&format!(r"(?i)(?:{signs})(?:\b|e[sd]\b)")).unwrap(), kind))
    });
    let by_title = SIGNS.iter().find(|(signs, _)| signs.is_match(title)).map(|(_, kind)| *kind);
    by_title.unwrap_or(if has_new_names { Kind::Feature } else { Kind::Bug })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_title_decides_the_kind_and_else_whether_there_are_new_names() {
        for (title, has_new_names, kind) in [
            ("Fixed: add a missing check", true, Kind::Bug),
            ("Avoid a quadratic scan", false, Kind::Performance),
            ("Rename the loader", true, Kind::Refactoring),
            ("Allow empty keys", false, Kind::Feature),
            ("Fixtures for addresses", true, Kind::Feature),
            ("Keep accents", false, Kind::Bug),
        ] {
            assert_eq!(kind_of(title, has_new_names), kind, "{title}");
        }
    }
}
