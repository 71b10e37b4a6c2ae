//! Turning the output of `diff -c` into a unified diff.

use crate::pattern;

const HUNK_MARK: &str = "***************";

/// All other lines stay as they are.
pub fn as_unified(lines: &[&str]) -> Result<Vec<String>, String> {
    let (mut unified, mut rest) = (Vec::new(), lines);
    loop {
        match rest {
            [old, new, mark, ..]
                if old.starts_with("*** ")
                    && new.starts_with("--- ")
                    && mark.starts_with(HUNK_MARK) =>
            {
                unified.extend([format!("--- {}", &old[4..]), format!("+++ {}", &new[4..])]);
                rest = &rest[2..];
            }
            [mark, range, ..] if mark.starts_with(HUNK_MARK) && range.starts_with("*** ") => {
                let number = lines.len() - rest.len() + 1;
                rest = &rest[1..];
                unified.extend(
                    hunk(&mut rest).ok_or(format!("the hunk at line {number} is damaged"))?,
                );
            }
            [line, ..] => {
                unified.push(line.to_string());
                rest = &rest[1..];
            }
            [] => return Ok(unified),
        }
    }
}

/// One side of a hunk: its first line's number, its count if that is stated, and its lines. A side
/// with no change of its own lists none.
fn side<'a>(rest: &mut &'a [&'a str]) -> Option<(usize, Option<usize>, &'a [&'a str])> {
    let range = pattern!(r"^[*-]{3} (\d{1,9})(?:,(\d{1,9}))? [*-]{4}").captures(rest.first()?)?;
    let first: usize = range[1].parse().ok()?;
    let last = range.get(2).and_then(|last| last.as_str().parse::<usize>().ok());
    let count = rest[1..].iter().take_while(|line| pattern!(r"^[ +!\\-] ").is_match(line)).count();
    let lines;
    (lines, *rest) = rest[1..].split_at(count);
    Some((first, last.map(|last| (last + 1).saturating_sub(first)), lines))
}

fn hunk<'a>(rest: &mut &'a [&'a str]) -> Option<Vec<String>> {
    let ((start, old_count, old), (new_start, new_count, new)) = (side(rest)?, side(rest)?);
    let replaces = |lines: &[&str]| lines.iter().any(|line| line.starts_with('!'));
    let is_paired = replaces(old) == replaces(new);
    let (mut old, mut new, mut body) = (old.iter().peekable(), new.iter().peekable(), Vec::new());
    while old.peek().or(new.peek()).is_some() {
        for (sign, lines) in [('-', &mut old), ('+', &mut new)] {
            while let Some(line) = lines.next_if(|line| !line.starts_with(' ')) {
                body.push(format!(
                    "{}{}",
                    if line.starts_with('\\') { '\\' } else { sign },
                    &line[2..]
                ));
            }
        }
        body.extend(old.next().or(new.next()).map(|line| line[1..].to_owned()));
    }
    let counts = ['-', '+'].map(|sign| body.iter().filter(|l| l.starts_with([' ', sign])).count());
    let is_whole = [old_count, new_count]
        .iter()
        .zip(counts)
        .all(|(said, n)| said.is_none_or(|said| said == n));
    let header = format!("@@ -{start},{} +{new_start},{} @@", counts[0], counts[1]);
    (is_paired && is_whole).then(|| [vec![header], body].concat())
}
