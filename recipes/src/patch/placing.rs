//! Finding where in a file each hunk belongs.

use std::ops::Range;

use super::hunk::{Hunk, Sign};

/// How many lines of context may be wrong at each end, as in SWE-bench.
const MAX_FUZZ: usize = 5;
/// The lines of context that `diff` gives, unless the file ends first.
const USUAL_CONTEXT: usize = 3;

type Likeness = fn(&str, &str) -> bool;
const SAME: Likeness =
    |one, other| one.trim_end_matches(['\r', '\n']) == other.trim_end_matches(['\r', '\n']);
const SAME_WORDS: Likeness =
    |one, other| one.split_ascii_whitespace().eq(other.split_ascii_whitespace());

/// The lines of the file that a hunk replaces, and what with.
type Edit = (Range<usize>, Vec<String>);

struct Placer<'a> {
    file: Vec<&'a str>,
    edits: Vec<Edit>,
    /// How far below its stated place the last hunk was found.
    offset: isize,
}

pub fn apply(text: &str, hunks: &[Hunk]) -> Result<String, String> {
    let mut placer =
        Placer { file: text.split_inclusive('\n').collect(), edits: Vec::new(), offset: 0 };
    hunks.iter().try_for_each(|hunk| placer.place(hunk))?;
    let Placer { file, mut edits, .. } = placer;
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut lines, mut done) = (Vec::new(), 0);
    for (range, new) in &edits {
        lines.extend(file[done..range.start].iter().copied().chain(new.iter().map(String::as_str)));
        done = range.end;
    }
    lines.extend(&file[done..]);
    let mut result = String::new();
    for line in lines {
        result.extend((!result.is_empty() && !result.ends_with('\n')).then_some('\n'));
        result += line;
    }
    Ok(result)
}

impl Placer<'_> {
    fn place(&mut self, hunk: &Hunk) -> Result<(), String> {
        let longer = hunk.longer.as_deref();
        let exact = longer.and_then(|longer| self.find(longer, 0, SAME));
        let exact = exact.or_else(|| self.find(hunk, 0, SAME));
        let found = match exact.or_else(|| self.find(hunk, 0, SAME_WORDS)) {
            None if self.holds_result_of(hunk) => return Ok(()),
            None => (1..=MAX_FUZZ).find_map(|fuzz| self.find(hunk, fuzz, SAME)),
            found => found,
        };
        let edit = found.ok_or(format!("the hunk at line {} fits nowhere", hunk.number))?;
        if self.may_be_cut_short(hunk, edit.0.end) {
            return Err(hunk.cut_short());
        }
        if let Some(start) = hunk.start {
            self.offset = edit.0.start as isize - (start + hunk.context().0) as isize;
        }
        self.edits.push(edit);
        Ok(())
    }

    fn positions(&self, lines: &[&str], alike: Likeness) -> Vec<usize> {
        let fits = |at: &usize| lines.iter().zip(&self.file[*at..]).all(|(a, b)| alike(a, b));
        (0..(self.file.len() + 1).saturating_sub(lines.len())).filter(fits).collect()
    }

    /// The nearest place that fits, and that no other hunk has changed.
    fn find(&self, hunk: &Hunk, fuzz: usize, alike: Likeness) -> Option<Edit> {
        let (old, (above, below)) = (hunk.without(Sign::Added), hunk.context());
        // The longer context gives way first.
        let [top, bottom] =
            [above, below].map(|own| (own + fuzz).saturating_sub(above.max(below)).min(own));
        let sought = &old[top..old.len() - bottom];
        let range = |at: usize| at + above - top..at + old.len() - top - below;
        let is_free = |own: Range<usize>| {
            let mut taken = self.edits.iter().map(|(range, _)| range);
            !taken.any(|other| *other == own || (own.start < other.end && other.start < own.end))
        };
        let mut places = self.positions(sought, alike);
        places.retain(|at| is_free(range(*at)));
        let at = match hunk.start.map(|start| (start + top).saturating_add_signed(self.offset)) {
            Some(due) => places.into_iter().min_by_key(|at| {
                let is_at_the_end = above > 0 && below == 0 && at + sought.len() == self.file.len();
                (*at != due, !is_at_the_end, at.abs_diff(due), *at < due)
            })?,
            None if places.len() == 1 => places[0],
            None => return None,
        };

        // Added lines end as the file's do, if the patch's line ends were changed on the way.
        let mut pairs = sought.iter().zip(&self.file[at..]);
        let pair = pairs.find(|(ours, theirs)| ours.ends_with('\n') && theirs.ends_with('\n'));
        let ends = pair.map(|(ours, theirs)| (ours.ends_with("\r\n"), theirs.ends_with("\r\n")));
        let (mut kept, mut new) = (self.file[range(at)].iter(), Vec::new());
        for (sign, text) in &hunk.lines[above..hunk.lines.len() - below] {
            match (sign, ends) {
                (Sign::Added, Some((false, true))) => new.push(text.replace('\n', "\r\n")),
                (Sign::Added, Some((true, false))) => new.push(text.replace("\r\n", "\n")),
                (Sign::Added, _) => new.push(text.clone()),
                (sign, _) => {
                    new.extend(
                        kept.next().filter(|_| *sign == Sign::Context).map(|l| l.to_string()),
                    );
                }
            }
        }
        Some((range(at), new))
    }

    /// Whether the change has been made already. Where context is lacking, the file must end.
    fn holds_result_of(&self, hunk: &Hunk) -> bool {
        let (new, (above, below)) = (hunk.without(Sign::Removed), hunk.context());
        let is_anchored =
            |at: usize| (above > 0 || at == 0) && (below > 0 || at + new.len() == self.file.len());
        hunk.missing.is_none() && self.positions(&new, SAME).into_iter().any(is_anchored)
    }

    /// Whether a short hunk's header could be right, with a further change among the missing lines.
    /// Otherwise it is only miscounted, or has lost some context.
    fn may_be_cut_short(&self, hunk: &Hunk, end: usize) -> bool {
        let Some((old, new)) = hunk.missing else { return false };
        let (above, below) = hunk.context();
        let rest = self.file.get(end + below..).unwrap_or_default();
        if old == new && old <= USUAL_CONTEXT {
            return old == rest.len() && rest.iter().any(|line| !line.trim_ascii().is_empty());
        }
        old == rest.len()
            || (old < rest.len() && (below == 0 || old.min(new) >= above.min(USUAL_CONTEXT)))
    }
}
