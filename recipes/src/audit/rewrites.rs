//! The reference, written in other ways that behave the same. Each must still score 1.

use std::collections::{BTreeMap, BTreeSet};

use super::subject::Subject;
use crate::base::text::words;
use crate::base::tree::{File, FileTree, folder_of, is_within};
use crate::contrast::changed_tests;
use crate::language::layout::Role;
use crate::language::rewriting::Rewriting;
use crate::languages;

/// Each by its name. It is `None` where it does not apply to the task.
pub fn of(subject: &Subject) -> [(&'static str, Option<FileTree>); 5] {
    let language = languages::of(subject.states.layout.language()).rewriting;
    let rewriter = Rewriter { subject, language };
    [
        ("on other lines", rewriter.editing(|path, text| rewriter.shifted(path, text))),
        ("in other files", rewriter.moving()),
        (
            "with its new helpers named otherwise",
            rewriter.editing(|path, text| rewriter.renamed(path, text)),
        ),
        ("with helpers named like the tests' own", rewriter.with_helpers()),
        (
            "without the tests in its files",
            rewriter.editing(|_, text| rewriter.without_tests(text)),
        ),
    ]
    .map(|(name, rewritten)| (name, Some(rewritten).filter(|tree| *tree != subject.solved)))
}

/// Whether a rewrite failed only tests that the learner has too, such as one of where a module
/// lies. Then it does not behave the same, and the learner would see that.
pub fn fails_visibly(subject: &Subject, not_passed: &BTreeMap<String, String>) -> bool {
    let is_changed = changed_tests(subject.suite());
    let is_visible = |id: &String| subject.verifier.pass_to_pass.contains(id) && !is_changed(&id);
    !not_passed.is_empty() && not_passed.iter().all(|(id, how)| how == "failed" && is_visible(id))
}

struct Rewriter<'a> {
    subject: &'a Subject<'a>,
    language: &'static Rewriting,
}

impl Rewriter<'_> {
    /// The code that the fix writes. Other bytes than UTF-8 would not survive an edit.
    fn files(&self) -> impl Iterator<Item = (&str, &File, &str)> {
        let states = &self.subject.states;
        let code = states.fix.iter().filter(|(path, _)| states.layout.is_code(path));
        code.filter_map(|(path, file)| Some((path, file, str::from_utf8(&file.content).ok()?)))
    }

    fn editing(&self, mut edit: impl FnMut(&str, &str) -> String) -> FileTree {
        let mut rewritten = self.subject.solved.clone();
        for (path, file, text) in self.files() {
            rewritten.insert(path, File { kind: file.kind, content: edit(path, text).into() });
        }
        rewritten
    }

    /// The first lines may have to stay first: they name an interpreter or an encoding, or open the code.
    fn shifted(&self, path: &str, text: &str) -> String {
        let comment = (self.language.comment)(path).replace("{}", "A learner's note.");
        let first = text.split_inclusive('\n').take(2);
        let first = first
            .take_while(|line| line.starts_with(['#', '<', '\u{feff}']) && line.ends_with('\n'));
        let (head, rest) = text.split_at(first.map(str::len).sum());
        format!("{head}{comment}\n\n{rest}")
    }

    fn moving(&self) -> FileTree {
        let (layout, mut rewritten) = (&self.subject.states.layout, self.subject.solved.clone());
        for (path, file, text) in self.files() {
            let is_free = |place: &String| {
                rewritten.get(place).is_none()
                    && layout.role(place) == Role::Source
                    && layout.source_roots.iter().any(|root| is_within(place, root) && root != path)
            };
            if let Some(place) =
                (self.language.moved)(path, text).filter(is_free).filter(|_| !self.is_named(path))
            {
                rewritten.set(path, None);
                rewritten.insert(place, file.clone());
            }
        }
        rewritten
    }

    /// Whether a manifest or some code asks for the file by its name.
    fn is_named(&self, path: &str) -> bool {
        let (states, name) = (&self.subject.states, crate::base::tree::file_name(path));
        let files = states.start.iter().chain(states.fix.iter());
        let mut files = files
            .filter(|(other, _)| states.layout.is_code(other) || states.layout.is_settings(other));
        files.any(|(_, file)| {
            ['"', '\''].iter().any(|quote| file.text().contains(&format!("{name}{quote}")))
        })
    }

    /// Renames the new functions that only this file calls, and that the instruction does not give.
    fn renamed(&self, path: &str, text: &str) -> String {
        let Subject { states, instruction, .. } = self.subject;
        let (syntax, mut renamed) = (states.layout.syntax(), text.to_owned());
        let (source, code) = (syntax.parse(text), syntax.split(text).code);
        let others =
            states.fix.iter().filter(|(other, _)| *other != path).chain(states.start.iter());
        let others = Vec::from_iter(others.map(|(_, file)| file.text()));
        for name in source.free_functions().into_iter().map(|function| function.name) {
            let is_free = !name.ends_with("__")
                && words(&code).filter(|word| *word == name).count() > 1
                && !instruction.contains(name)
                && !['.', ':'].iter().any(|before| text.contains(&format!("{before}{name}")))
                && !source.strings().iter().any(|(_, string)| string.contains(name))
                && !others.iter().any(|other| other.contains(name));
            if let Some(word) =
                is_free.then(|| regex::Regex::new(&format!(r"\b{name}\b")).ok()).flatten()
            {
                renamed = word.replace_all(&renamed, "${0}2").into_owned();
            }
        }
        renamed
    }

    fn with_helpers(&self) -> FileTree {
        let (states, syntax) = (&self.subject.states, self.subject.states.layout.syntax());
        let solved = states.solved();
        let mut taken = states.source_words(&solved);
        self.editing(|path, text| {
            let beside = solved.iter().filter(|(other, _)| {
                folder_of(other) == folder_of(path) && states.layout.is_test_module(other)
            });
            let tests = Vec::from_iter(
                beside.map(|(_, file)| file.text().into_owned()).chain([syntax.split(text).tests]),
            );
            let parts = tests.iter().flat_map(|test| syntax.parse(test).named_parts());
            let mut names =
                BTreeSet::from_iter(parts.filter(|part| part.is_function).map(|part| part.name));
            names.retain(|name| {
                name.starts_with(char::is_lowercase) && taken.insert(name.to_string())
            });
            let helpers: String = names
                .into_iter()
                .filter_map(self.language.helper)
                .map(|helper| format!("\n{helper}\n"))
                .collect();
            text.to_owned() + &helpers
        })
    }

    fn without_tests(&self, text: &str) -> String {
        let split = self.subject.states.layout.syntax().split(text);
        if split.tests.is_empty() { text.into() } else { split.code }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::subject::with_subject;
    use crate::change::detect::states_of;

    #[test]
    fn a_rewrite_is_excused_only_by_an_old_test_that_ran_and_failed() {
        let states =
            states_of(&[("pkg/__init__.py", "")], &[("tests/test_a.py", "def test_new(): 1")]);
        let listing = |task: &mut FileTree| {
            let path = crate::task::verifier::CONFIG_FILE;
            let ids = r#""pass_to_pass": ["t::test_old", "t::test_new"]"#;
            let text = task.text(path).unwrap().replace(r#""pass_to_pass": []"#, ids);
            task.insert(path, File::regular(text));
        };
        let excused = with_subject(states, listing, |subject| {
            [("t::test_old", "failed"), ("t::test_old", "missing"), ("t::test_new", "failed")]
                .map(|(id, how)| fails_visibly(subject, &[(id.into(), how.into())].into()))
        });
        assert_eq!(excused, [true, false, false]);
    }

    #[test]
    fn only_what_is_the_learner_s_to_choose_is_rewritten() {
        let new = "#!python\ndef mean(v): return _sum(v) + table['named']\ndef _sum(v): pass\ndef named(): pass\n";
        let states = states_of(&[("pkg/__init__.py", ""), ("pkg/a.py", "")], &[("pkg/a.py", new)]);
        let [shifted, moved, renamed, helped, bare] =
            with_subject(states, |_| {}, of).map(|(_, tree)| tree);
        assert!(shifted.unwrap().text("pkg/a.py").unwrap().starts_with("#!python\n# A learner"));
        assert_eq!(
            Vec::from_iter(moved.unwrap().paths()),
            ["pkg/__init__.py", "pkg/a/__init__.py"]
        );
        assert_eq!(renamed.unwrap().text("pkg/a.py").unwrap(), new.replace("_sum", "_sum2"));
        assert_eq!([helped, bare], [None, None]);
    }
}
