//! Reading one hunk. Its lines say where it ends, since the counts in its header are often wrong.

use crate::pattern;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Context,
    Removed,
    Added,
}

/// So many lines of the old file, and of the new.
type Counts = (usize, usize);

pub struct Hunk {
    /// Its header's line in the patch, from 1.
    pub number: usize,
    /// How many lines of the old file are said to lie above it.
    pub start: Option<usize>,
    /// Each with its line end.
    pub lines: Vec<(Sign, String)>,
    /// What its header counts beyond its lines, if nothing after it shows that it is whole.
    pub missing: Option<Counts>,
    /// The same with the lines after it, which look like a list in prose but could be removals.
    pub longer: Option<Box<Hunk>>,
}

/// Whether a line that starts with `-` reads as prose: an item, a rule, an arrow or a flag.
pub fn is_prose(line: &str) -> bool {
    pattern!(r"^(?:- (?:[\w`\[]|\*\*)|-{3,} *$|-> |--[a-z])").is_match(line)
}

/// Whether a line ends a diff: a code fence, or the end of one mail or the start of the next.
pub fn is_boundary(line: &str) -> bool {
    pattern!(r"^(?:```|~~~|</\w+>|-- $|From [0-9a-f]{40})").is_match(line)
}

pub fn starts_with_names(lines: &[&str]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
}

fn sign_of(line: &str) -> Option<Sign> {
    match line.chars().next() {
        // Editors and mailers drop a space that stands alone, or before a tab.
        None | Some(' ' | '\t') => Some(Sign::Context),
        Some('-') => Some(Sign::Removed),
        Some('+') => Some(Sign::Added),
        Some(_) => None,
    }
}

fn is_change(line: &str) -> bool {
    line.starts_with(['+', '-'])
}

fn count(seen: Counts, line: &str) -> Counts {
    let is_on = |side| sign_of(line).is_some_and(|sign| sign == Sign::Context || sign == side);
    (seen.0 + usize::from(is_on(Sign::Removed)), seen.1 + usize::from(is_on(Sign::Added)))
}

/// The lines at the start of `rest` that could belong to the hunk, and how many of them make up
/// the counts in its header.
fn extent(rest: &[&str], said: Option<Counts>) -> (usize, Option<usize>) {
    let (mut seen, mut counted) = ((0, 0), None);
    for (at, line) in rest.iter().enumerate() {
        let ends = if starts_with_names(&rest[at..]) {
            // These may also be a removed `-- ` and an added `++ `.
            let is_due = said.is_some_and(|said| seen.0 < said.0 && seen.1 < said.1);
            let has_hunk = rest.get(at + 2).is_some_and(|next| next.starts_with("@@"));
            !is_due || (has_hunk && rest[at + 1].contains(['/', '.']))
        } else {
            (*line == "-- " && counted.is_some())
                || (sign_of(line).is_none() && !line.starts_with('\\'))
        };
        if ends {
            return (at, counted);
        }
        seen = count(seen, line);
        if Some(seen) == said {
            counted = Some(at + 1);
        }
    }
    (rest.len(), counted)
}

impl Hunk {
    /// Reads the hunk whose header is `lines[at]`, and gives the position after it. `is_cut` says
    /// that the patch's last line has no end.
    pub fn read(lines: &[&str], at: usize, is_cut: bool) -> Result<(Self, usize), String> {
        let header = pattern!(r"^@@ *-(\d{1,9})(?:,(\d{1,9}))? *\+\d+(?:,(\d{1,9}))?");
        let header = header.captures(lines[at]).map(|found| {
            [1, 2, 3]
                .map(|group| found.get(group).and_then(|n| n.as_str().parse().ok()).unwrap_or(1))
        });
        let said: Option<Counts> = header.map(|[_, old, new]| (old, new));
        let start = header.map(|[line, old, _]| line.saturating_sub(usize::from(old > 0)));
        let (number, rest) = (at + 1, &lines[at + 1..]);
        let (end, counted) = extent(rest, said);
        let of = |body: &[&str]| Self {
            number,
            start,
            lines: signed(body),
            missing: None,
            longer: None,
        };
        let filled = rest[..end].iter().rposition(|line| !line.is_empty()).map_or(0, |at| at + 1);
        let mut hunk = of(&rest[..filled]);

        if let Some(counted) = counted {
            let beyond = || rest[counted..end].iter().filter(|line| is_change(line));
            if beyond().all(|line| is_prose(line)) {
                let longer = beyond().next().map(|_| Box::new(hunk));
                hunk = Self { longer, ..of(&rest[..counted]) };
            }
            return Ok((hunk, number + end));
        }
        let is_closed = rest.get(end).is_some_and(|next| {
            is_boundary(next) || pattern!("^(?:@@|diff |--- |Index: )").is_match(next)
        });
        let seen = rest[..filled].iter().fold((0, 0), |seen, line| count(seen, line));
        let missing =
            said.and_then(|said| Some((said.0.checked_sub(seen.0)?, said.1.checked_sub(seen.1)?)));
        hunk.missing = missing.filter(|_| !is_closed);
        let ends_in_a_change =
            is_cut && filled == rest.len() && rest.last().is_some_and(|l| is_change(l));
        let is_idle = hunk.lines.iter().all(|(sign, _)| *sign == Sign::Context);
        match hunk.lines.is_empty() || (hunk.missing.is_some() && (ends_in_a_change || is_idle)) {
            true => Err(hunk.cut_short()),
            false => Ok((hunk, number + end)),
        }
    }

    pub fn cut_short(&self) -> String {
        format!(
            "the hunk at line {} ends before its header says, as if it was cut off",
            self.number
        )
    }

    /// The lines that it has besides those of this sign.
    pub fn without(&self, sign: Sign) -> Vec<&str> {
        self.lines.iter().filter(|line| line.0 != sign).map(|line| line.1.as_str()).collect()
    }

    /// How many lines of context it starts with, and ends with.
    pub fn context(&self) -> (usize, usize) {
        let is_context = |line: &&(Sign, String)| line.0 == Sign::Context;
        let above = self.lines.iter().take_while(is_context).count();
        (above, self.lines[above..].iter().rev().take_while(is_context).count())
    }
}

fn signed(body: &[&str]) -> Vec<(Sign, String)> {
    let mut lines: Vec<(Sign, String)> = Vec::new();
    for line in body {
        match (sign_of(line), lines.last_mut()) {
            (Some(sign), _) => {
                lines.push((
                    sign,
                    format!("{}\n", line.strip_prefix([' ', '+', '-']).unwrap_or(line)),
                ));
            }
            // `\ No newline at end of file`
            (None, Some((_, text))) => text.truncate(text.trim_end_matches('\n').len()),
            (None, None) => {}
        }
    }
    lines
}
