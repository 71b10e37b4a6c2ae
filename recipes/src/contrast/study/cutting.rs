//! The text of a test with only some of its parts.

use std::ops::Range;

use super::outline::Outline;
use super::parts::Part;
use crate::language::checks::Edit;

/// `range` of `text` after the edits. One that lies within another is passed over.
pub fn edited(text: &str, range: &Range<usize>, edits: &[Edit]) -> String {
    let mut edits = Vec::from_iter(
        edits.iter().filter(|Edit(start, end, _)| range.start <= *start && *end <= range.end),
    );
    edits.sort_by_key(|Edit(start, end, _)| (*start, start != end, std::cmp::Reverse(*end)));
    let (mut result, mut kept_to) = (String::new(), range.start);
    for Edit(start, end, new) in edits {
        if *start >= kept_to {
            result.extend([&text[kept_to..*start], new]);
            kept_to = *end;
        }
    }
    result + &text[kept_to..range.end]
}

/// Takes out `range` with the white space before it.
pub fn removal(text: &str, range: &Range<usize>) -> Edit {
    Edit(text[..range.start].trim_end().len(), range.end, String::new())
}

/// The white space that begins the line at `place`.
pub fn indent_at(text: &str, place: usize) -> &str {
    let line = &text[text[..place].rfind('\n').map_or(0, |at| at + 1)..place];
    &line[..line.len() - line.trim_start().len()]
}

impl Outline {
    /// The edits that leave only `parts`, each with its note in a comment below it.
    pub fn cut_to(&self, parts: &[(&Part, &str)]) -> Vec<Edit> {
        let text = &self.test.text;
        let comment = |note: &str, indent: &str| {
            String::from_iter(
                note.lines().map(|line| format!("\n{indent}{} {line}", self.anatomy.comment)),
            )
        };
        let mut edits = Vec::from_iter(self.asides.iter().map(|range| removal(text, range)));
        for (at, step) in self.steps.iter().enumerate() {
            if !parts.iter().any(|(part, _)| part.steps.contains(&at)) {
                edits.push(removal(text, &step.range));
            }
        }
        for (part, note) in parts.iter().filter(|(part, _)| part.row.is_none()) {
            let last = part.steps.last().map_or(&self.whole, |at| &self.steps[*at].range);
            // A comment that ends a block may be counted as a part of it.
            let end = self.asides.iter().rev().fold(last.end, |end, aside| {
                if aside.end == end { removal(text, aside).0 } else { end }
            });
            edits.push(Edit::at(end, comment(note, indent_at(text, last.start))));
        }
        for (at, table) in self.tables.iter().enumerate() {
            let outer = indent_at(text, table.inside.start);
            let inner = format!("{outer}{}", if text.contains("\n\t") { "\t" } else { "    " });
            let (mut kept_to, mut ending) = (table.inside.start, String::new());
            for (place, row) in table.rows.iter().enumerate() {
                if let Some((_, note)) =
                    parts.iter().find(|(part, _)| part.row == Some((at, place)))
                {
                    edits.push(Edit(kept_to, row.range.start, format!("{ending}\n{inner}")));
                    (kept_to, ending) = (row.range.end, format!(",{}", comment(note, &inner)));
                }
            }
            if !ending.is_empty() {
                edits.push(Edit(kept_to, table.inside.end, format!("{ending}\n{outer}")));
            }
        }
        edits
    }

    /// What to add to the test's file, so that it has a copy of the part with `suffix` on its names.
    pub fn copy(&self, part: &Part, swap: &[Edit], suffix: &str) -> Vec<Edit> {
        let text = &self.test.text;
        let mut edits = [self.cut_to(&[(part, "")]), swap.to_vec()].concat();
        edits.extend(
            self.names_of_values
                .iter()
                .map(|name| Edit::over(name.clone(), format!("{}{suffix}", self.text(name)))),
        );
        edits.push(self.renaming(&format!("{}{suffix}", self.stems().0)));
        for (step, using) in part
            .steps
            .iter()
            .map(|at| &self.steps[*at])
            .zip(self.anatomy.before_unused.iter().cycle())
        {
            edits.extend(
                step.binds.iter().map(|name| Edit::at(step.range.end, format!("{using}{name}"))),
            );
        }
        let copy = |piece: &Range<usize>| {
            let (indent, lead) = (indent_at(text, piece.start), self.anatomy.before_copy);
            Edit::at(piece.end, format!("\n{indent}{lead}{}", edited(text, piece, &edits)))
        };
        self.values.iter().chain([&self.whole]).map(copy).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_insertion_survives_the_removal_that_follows_it_and_not_one_around_it() {
        let edits =
            [Edit(1, 4, "".into()), Edit::at(1, "+"), Edit(2, 3, "?".into()), Edit::at(4, "!")];
        assert_eq!(edited("abcde", &(0..5), &edits), "a+!e");
    }
}
