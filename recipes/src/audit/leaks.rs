//! Looking for the fix and the private tests where the learner could read them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::record::Finding;
use super::subject::Subject;
use crate::author::Secrets;
use crate::author::sections::without_what_is_stated;
use crate::base::diff::FileChange;
use crate::base::text::{head, squeezed, words};
use crate::base::tree::{File, FileTree, below, file_name, folder_of};
use crate::builds::plan::{PRISTINE, WORKSPACE};
use crate::contrast::Contrast;
use crate::language::layout::{Files, Layout, Role};
use crate::language::states::Divided;
use crate::languages;

/// Reads a [`LeakScan::job`] on standard input, and prints a [`Scanned`].
pub const SCANNER: &str = include_str!("../../assets/audit/scan.py");
/// Where the scanner is shown the rest of `environment/`, which no `COPY` may have taken.
pub const CONTEXT: &str = "/tmp/environment";

/// Where a task's own files lie. Only there does a short text count as a leak.
const NEAR: [&str; 5] = [WORKSPACE, "/home/", "/root/", "/tmp/", "/var/tmp/"];
const NEVER_SEARCHED: [&str; 3] = ["/proc", "/sys", "/dev"];
/// Folders that a sandbox without images takes from the host. No task ships them.
const BORROWED: [&str; 4] = ["/usr", "/etc", "/opt/sandbox", "/opt/toolchain"];
/// Shorter passages turn up in unrelated code.
const MIN_PASSAGE_BYTES: usize = 40;
const MIN_LONE_LINE_BYTES: usize = 24;
const MIN_NAME_BYTES: usize = 12;
const MAX_PASSAGES_A_FILE: usize = 8;
const MAX_BORROWINGS: usize = 3;

/// One secret, as several texts without white space. A file that has enough of them holds it.
struct Secret {
    what: String,
    needles: Vec<String>,
    enough: usize,
    is_near_only: bool,
}

pub struct LeakScan {
    secrets: Vec<Secret>,
    /// The script that finds `changes` in compiled files.
    reader: &'static str,
    changes: Vec<serde_json::Value>,
    standard_library: Option<&'static str>,
    /// The functions that the fix writes. A standard module that has them all may do as well.
    functions: BTreeSet<String>,
    language: &'static Files,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Scanned {
    hits: BTreeMap<String, BTreeSet<usize>>,
    compiled: BTreeMap<String, String>,
    /// The files of the standard library that define all of the fix's functions, from its top.
    lookalikes: Vec<String>,
    pub files: u64,
    /// Lets the scan of another layer pass over the same files.
    pub seen: Vec<u32>,
}

impl LeakScan {
    pub fn new(subject: &Subject) -> Self {
        let states = &subject.states;
        let Divided { source, tests } = states.divided();
        let prose =
            states.private.iter().filter(|(path, _)| states.layout.role(path) == Role::Docs);
        let prose = prose.map(|(path, new)| FileChange {
            path: path.into(),
            old: states.start.get(path).cloned(),
            new: Some(new.clone()),
        });
        // Text that a change only moves is no secret: the learner has it already.
        let changed = states.fix.paths().chain(states.private.paths());
        let gone = states.deleted.iter().chain(&states.removed).map(String::as_str);
        let known: String = changed
            .chain(gone)
            .filter_map(|p| states.start.text(p))
            .map(|t| squeezed(&t))
            .collect();
        let known = known
            + &source.iter().chain(&tests).map(|c| squeezed(&c.old_text())).collect::<String>();

        let mut secrets = Vec::new();
        // Tests resemble each other, so more of one must match.
        for (what, changes, percent) in [
            ("the fix to", source.clone(), 50),
            ("the private", tests.clone(), 80),
            ("the new text of", prose.collect(), 50),
        ] {
            for change in changes.into_iter().filter(|own| !moves_comments(&states.layout, own)) {
                let needles = passages(&change, &known);
                let (what, enough) =
                    (format!("{what} {}", change.path), (needles.len() * percent).div_ceil(100));
                secrets.push(Secret { what, needles, enough, is_near_only: false });
            }
        }
        let old_code = states.start.iter().filter(|(path, _)| states.layout.is_code(path));
        // The workspace's repository lists the files' names.
        let old_code: String = old_code
            .map(|(_, file)| file.text())
            .chain(states.start.paths().map(Into::into))
            .collect();
        let names = subject.suite().fairness().changed_tests(&tests).into_iter();
        let needles = names.filter(|name| name.len() >= MIN_NAME_BYTES && !old_code.contains(name));
        let what = "the name of a private test".into();
        secrets.push(Secret { what, needles: needles.collect(), enough: 1, is_near_only: true });
        secrets.retain(|secret| !secret.needles.is_empty());

        let reader = subject.suite().fairness().compiled_reader();
        let changes = source.iter().filter(|_| reader.is_some()).map(|change| json!({"path": change.path, "old": change.old_text(), "new": change.new_text()}));
        Self {
            secrets,
            reader: reader.unwrap_or(""),
            changes: changes.collect(),
            standard_library: languages::tools_of(states.layout.language()).standard_library,
            language: states.layout.rules.files(),
            functions: written_functions(&states.layout, &source),
        }
    }

    pub fn job(&self, is_imitated: bool, seen: &[u32]) -> Vec<u8> {
        let secrets = self.secrets.iter().map(|secret| json!({"needles": secret.needles, "enough": secret.enough, "near": secret.is_near_only}));
        let skipped = NEVER_SEARCHED.iter().chain(BORROWED.iter().filter(|_| is_imitated));
        let job = json!({
            "secrets": Vec::from_iter(secrets), "reader": self.reader, "changes": self.changes, "near": NEAR, "seen": seen,
            "skipped": Vec::from_iter(skipped), "copy": [PRISTINE, WORKSPACE], "is_imitated": is_imitated,
            "standard_library": self.standard_library, "code": self.language.code,
            "before_name": self.language.syntax.before_name, "functions": self.functions,
        });
        job.to_string().into_bytes()
    }

    pub fn findings(&self, subject: &Subject, scanned: &Scanned) -> Vec<Finding> {
        let compiled = scanned.compiled.iter();
        let mut findings = Vec::from_iter(compiled.map(|(path, source)| {
            Finding::new(path, format!("is compiled from the fixed {source}"))
        }));
        for (path, hits) in scanned.hits.iter().filter(|(path, _)| !is_live_code(subject, path)) {
            let mut numbers = 0..;
            for Secret { what, needles, enough, .. } in &self.secrets {
                let numbered = needles.iter().zip(&mut numbers);
                let held: Vec<_> =
                    numbered.filter(|(_, at)| hits.contains(at)).map(|(text, _)| text).collect();
                if held.len() >= *enough {
                    let (count, all, example) = (held.len(), needles.len(), head(held[0], 200));
                    findings.push(Finding::new(
                        path,
                        format!("holds {what}: {count} of {all} passages, such as {example}"),
                    ));
                }
            }
        }
        findings
    }
}

/// Whether a file is a working part of the project. A twin of the faulty code that is right already,
/// or an old test like the new one, is there for any developer to learn from.
fn is_live_code(subject: &Subject, path: &str) -> bool {
    let (start, layout) = (&subject.states.start, &subject.states.layout);
    let Some(path) = below(WORKSPACE, path).filter(|path| layout.is_code(path)) else {
        return false;
    };
    let is_imported = || {
        let name = file_name(path)
            .split('.')
            .next()
            .filter(|_| !layout.rules.files().package_markers.contains(&file_name(path)));
        let name = name.unwrap_or(file_name(folder_of(path)));
        let mut others = start.iter().filter(|(other, _)| *other != path && layout.is_code(other));
        subject.suite().target_of(path) != path
            || others.any(|(_, file)| words(&file.text()).any(|word| word == name))
    };
    start
        .get(path)
        .is_some_and(|file| subject.task.get(&format!("tests/source/{path}")) == Some(file))
        && (layout.is_test_module(path) || (layout.role(path) == Role::Source && is_imported()))
}

/// The outermost functions and types that a fix adds or alters.
fn written_functions(layout: &Layout, fix: &[FileChange]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for change in fix.iter().filter(|change| layout.is_code(&change.path)) {
        let (old, new) = (change.old_text(), change.new_text());
        let parts = layout.syntax().parse(&new).named_parts().into_iter();
        let written = parts.filter(|part| part.owner.is_none() && !old.contains(part.text));
        names.extend(written.map(|part| part.name.to_owned()));
    }
    names
}

/// Submissions that only hand the work to a standard module, each with the line that does so.
pub fn borrowings(subject: &Subject, scanned: &Scanned) -> Vec<(String, FileTree)> {
    let states = &subject.states;
    let borrowing = languages::of(states.layout.language()).rewriting.borrowing;
    let submit = |line: String| {
        let mut submission = subject.untouched.clone();
        for path in states.fix.paths().filter(|path| states.layout.is_code(path)) {
            let old = subject.untouched.text(path).unwrap_or_default();
            submission.insert(path, File::regular(format!("{old}\n{line}\n")));
        }
        (line, submission)
    };
    scanned
        .lookalikes
        .iter()
        .filter_map(|path| borrowing(path))
        .take(MAX_BORROWINGS)
        .map(submit)
        .collect()
}

/// Each changed line of the new text with its neighbours, or the seam where lines were removed.
fn passages(change: &FileChange, known: &str) -> Vec<String> {
    let lines = |text: &str| Vec::from_iter(text.lines().map(squeezed).filter(|l| !l.is_empty()));
    let (old, new) = (lines(&change.old_text()), lines(&change.new_text()));
    let edits = capture_diff_slices(Algorithm::Myers, &old, &new).into_iter();
    let edits = edits.filter(|edit| edit.tag() != DiffTag::Equal).map(|edit| edit.new_range());
    let places: Vec<usize> =
        edits.flat_map(|range| range.start..range.end.max(range.start + 1)).collect();
    // A very short file is a passage as a whole.
    let shortest = MIN_PASSAGE_BYTES.min(new.concat().len().max(16));
    let around = |at: &usize| {
        let widths = (1..=8)
            .map(|reach| new[at.saturating_sub(reach)..new.len().min(at + reach + 1)].concat());
        let mut widths = widths.filter(|text| text.len() >= shortest);
        widths
            .next()
            .filter(|text| !text.contains(char::REPLACEMENT_CHARACTER) && !known.contains(text))
    };
    let step = places.len().div_ceil(MAX_PASSAGES_A_FILE).max(1);
    places.iter().step_by(step).filter_map(around).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Such as a list of authors, which other files may have in the new order already.
fn moves_comments(layout: &Layout, change: &FileChange) -> bool {
    let (old, new) = (change.old_text(), change.new_text());
    let known = BTreeSet::from_iter(old.lines());
    layout.is_code(&change.path)
        && new.lines().all(|line| known.contains(line))
        && !layout.syntax().behaviour_differs(&old, &new)
}

/// The rest of `environment/`, for [`CONTEXT`].
pub fn context_besides_source(task: &FileTree) -> FileTree {
    let mut context = task.subtree("environment");
    context.retain(|path| !path.starts_with("source/"));
    context
}

/// The build contexts of the learner's image as it was before each step that could remove or
/// replace what an earlier one left, with the number of that step's line.
pub fn earlier_layers(task: &FileTree) -> Vec<(usize, FileTree)> {
    let context = task.subtree("environment");
    let dockerfile = context.text("Dockerfile").unwrap_or_default();
    let layer = |(line, text): (usize, String)| {
        let mut context = context.clone();
        context.insert("Dockerfile", File::regular(text));
        (line, context)
    };
    crate::builds::dockerfile::before_overwrites(&dockerfile).into_iter().map(layer).collect()
}

/// Leaks that the files show without a sandbox: in the source tree's prose, and in the instruction.
pub fn in_plain_sight(subject: &Subject) -> Vec<Finding> {
    let (states, mut findings) = (&subject.states, Vec::new());
    let (layout, reference) = (&states.layout, subject.task.subtree("solution/files"));
    let changes = states.divided();
    let fix_lines = new_logic_lines(layout, &changes.source);
    for (path, file) in states.start.iter() {
        let mut found =
            |evidence: String| findings.push(Finding::new(format!("{WORKSPACE}/{path}"), evidence));
        // A task keeps only those solved files that differ from the learner's.
        if [&states.private, &reference].iter().any(|solved| solved.get(path) == Some(file)) {
            found("is already as the solved commit has it".into());
        }
        let (text, is_code) = (file.text(), layout.is_code(path));
        let all = squeezed(&text);
        let mut held: Vec<&String> = fix_lines.iter().filter(|line| all.contains(*line)).collect();
        // A script, say, whose code the change moves into the source.
        let is_changed =
            states.private.get(path).is_some() || states.removed.iter().any(|gone| gone == path);
        if is_changed && states.layout.role(path) == Role::Other {
            held.clear();
        }
        if is_code && !held.is_empty() {
            let logic = squeezed(&layout.syntax().logic_lines(&text).concat());
            held.retain(|line| !logic.contains(*line));
        }
        let is_long_prose = |line: &&String| !is_code && line.len() >= MIN_LONE_LINE_BYTES;
        if !held.is_empty() && (held.len() == fix_lines.len() || held.iter().any(is_long_prose)) {
            found(format!(
                "quotes {} of the fix's {} lines, such as {}",
                held.len(),
                fix_lines.len(),
                held[0]
            ));
        }
        if states.layout.role(path) == Role::Docs
            && let Some(line) = text.lines().find(|line| describes_this_change(subject, line))
        {
            found(format!("tells of this very change: {line}"));
        }
    }

    let contrast =
        Contrast { fail_to_pass: subject.verifier.fail_to_pass.clone(), ..Contrast::default() };
    let leak = Secrets::of(subject.suite(), &changes, &contrast)
        .check(&without_what_is_stated(&subject.instruction))
        .err();
    let pointer = subject.instruction.lines().find(|line| points_at_the_fix(subject, line));
    let evidence = leak
        .map(|skip| skip.detail)
        .into_iter()
        .chain(pointer.map(|line| format!("points at the fix: {line}")));
    findings.extend(evidence.map(|evidence| Finding::new("instruction.md", evidence)));
    findings
}

/// The fix's lines of logic that none of the files that it changes had before.
fn new_logic_lines(layout: &Layout, fix: &[FileChange]) -> BTreeSet<String> {
    let syntax = layout.syntax();
    let changes = Vec::from_iter(fix.iter().filter(|change| layout.is_code(&change.path)));
    let old: String =
        changes.iter().map(|c| squeezed(&syntax.logic_lines(&c.old_text()).concat())).collect();
    let mut lines = BTreeSet::new();
    for change in &changes {
        let text = change.new_text();
        let long = syntax.logic_lines(&text).into_iter().filter(|line| words(line).count() >= 3);
        lines.extend(long.map(squeezed).filter(|line| !old.contains(line)));
    }
    lines
}

fn points_at_the_fix(subject: &Subject, line: &str) -> bool {
    let Some(from) = &subject.provenance else { return false };
    let is_number = |rest: &str| words(rest).next() == Some(&from.pr.to_string());
    line.split("/pull/").skip(1).any(is_number)
        || words(line).any(|word| word.len() >= 7 && from.solved_commit.starts_with(word))
}

fn describes_this_change(subject: &Subject, line: &str) -> bool {
    let title = subject.instruction.lines().next().unwrap_or("").trim_matches(['#', ' ', '.']);
    let number = subject.provenance.as_ref().map(|from| format!("(#{})", from.pr));
    points_at_the_fix(subject, line)
        || number.is_some_and(|number| line.contains(&number))
        || (words(title).count() >= 5 && line.to_lowercase().contains(&title.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::subject::with_subject;
    use crate::change::detect::states_of;

    const OLD: &str = "def mean(values):\n    return 0\n";
    const LINE: &str = "return sum(values) / len(values)";
    const TEST: &str = "def test_mean_of_two():\n    assert mean([1, 3]) == 2\n";

    fn leaks(path: &str, text: &str) -> Vec<String> {
        let states = states_of(
            &[
                ("pkg/__init__.py", OLD),
                ("pkg/sibling.py", &format!("def other(values):\n    {LINE}\n")),
            ],
            &[("pkg/__init__.py", &OLD.replace("return 0", LINE)), ("tests/test_a.py", TEST)],
        );
        let spoil = |task: &mut FileTree| task.insert(path, File::regular(text.to_owned()));
        with_subject(states, spoil, |subject| {
            in_plain_sight(subject).into_iter().map(|f| f.evidence).collect()
        })
    }

    #[test]
    fn prose_that_gives_the_fix_away_is_found_and_like_code_is_not() {
        assert_eq!(leaks("environment/source/NEWS", "- The median is new (#11)"), [""; 0]);
        for (path, text, evidence) in [
            ("environment/source/NEWS", "- Mend the mean (#12)", "tells of this very change"),
            ("environment/source/NEWS", "Was: the mean of a list is always zero.", "tells of this"),
            ("environment/source/notes.txt", &format!("Try `{LINE}`"), "quotes 1 of the fix's 1"),
            ("environment/source/pkg/__init__.py", &format!("{OLD}    # {LINE}"), "quotes 1"),
            ("environment/source/tests/test_a.py", TEST, "is already as"),
            ("instruction.md", &format!("Write {LINE}"), "the instruction holds a line"),
            ("instruction.md", "Pass test_mean_of_two", "the instruction holds a private"),
            ("instruction.md", "As in 0123abcd01", "points at the fix"),
        ] {
            let found = leaks(path, text);
            assert!(found.len() == 1 && found[0].starts_with(evidence), "{text}: {found:?}");
        }
    }

    #[test]
    fn code_that_the_change_moves_out_of_a_script_is_no_leak() {
        let states = states_of(
            &[("pkg/__init__.py", OLD), ("bin/mean", LINE)],
            &[("pkg/__init__.py", &OLD.replace("return 0", LINE)), ("bin/mean", "pkg.mean()")],
        );
        assert_eq!(with_subject(states, |_| {}, in_plain_sight), []);
    }

    #[test]
    fn a_fix_that_only_removes_lines_is_known_by_its_seam() {
        let (first, last) = ("first_statement_of_all()\n", "last_statement_of_all()\n");
        let file = |text: String| Some(File::regular(text));
        let change = FileChange {
            path: "a".into(),
            old: file(format!("{first}bug()\n{last}")),
            new: file(format!("{first}{last}")),
        };
        assert_eq!(
            passages(&change, &squeezed(&change.old_text())),
            [squeezed(&change.new_text())]
        );
    }

    #[test]
    fn only_code_that_the_project_uses_may_resemble_the_fix() {
        let start = [
            ("pkg/__init__.py", "from . import twin"),
            ("pkg/twin.py", ""),
            ("pkg/backup.py", ""),
            ("dist/twin.py", ""),
        ];
        let is_live = with_subject(
            states_of(&start, &[]),
            |_| {},
            |subject| start.map(|(path, _)| is_live_code(subject, &format!("{WORKSPACE}/{path}"))),
        );
        assert_eq!(is_live[1..], [true, false, false]);
    }

    #[test]
    fn a_new_order_is_a_secret_only_in_code() {
        for (old, new, is_secret) in [
            ("# a\n# b\nf()\n", "# b\n# a\nf()\n", false),
            ("# a\nf()\n", "# a\n# It strips now.\nf()\n", true),
            ("f()\ng()\n", "g()\nf()\n", true),
        ] {
            let path = "pkg/__init__.py";
            let states = crate::change::detect::states_of(&[(path, old)], &[(path, new)]);
            assert_eq!(moves_comments(&states.layout, &states.divided().source[0]), !is_secret);
        }
    }
}
