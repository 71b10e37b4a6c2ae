//! With no grammar, a new name is a word that the fix brings in and the tests use.

use std::collections::BTreeSet;

use super::syntax::SYNTAX;
use crate::base::diff::FileChange;
use crate::base::text::{code_span, words};
use crate::language::fairness::{Evidence, Fairness, NewName, UndefinedName};
use crate::language::layout::Role;
use crate::pattern;

pub struct NewWords;

/// The words outside its strings and comments.
fn names(text: &str) -> BTreeSet<&str> {
    let source = SYNTAX.parse(text);
    let tokens = source.shape(source.root()).into_iter().map(|(_, token)| token);
    tokens.filter(|token| pattern!(r"^[A-Za-z_]\w\w").is_match(token)).collect()
}

impl Fairness for NewWords {
    fn defined_names(&self, text: &str) -> Vec<String> {
        let defining =
            pattern!(r"\b(?:def|function|func|sub|class|module|proc)\s+(?:self\.)?(\w+)");
        defining.captures_iter(text).map(|own| own[1].into()).collect()
    }

    /// Those that the change adds, where their form shows their names.
    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        let naming = pattern!(
            r#"(?:def|function) (test\w+)|^(test_\w+)\(\)|^\s*(?:it|@?test|subtest)[( ]\s*['"]([\w ,.-]+)['"]\s*(?:do|\{|=>|, *f)"#
        );
        let name = |line: String| {
            Some(naming.captures(&line)?.iter().skip(1).flatten().next()?.as_str().into())
        };
        changes.iter().flat_map(FileChange::added_lines).filter_map(name).collect()
    }

    /// A report may write a title with other signs between its words.
    fn names_in<'n>(&self, id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String> {
        let letters =
            |text: &str| text.to_lowercase().replace(|own: char| !own.is_alphanumeric(), "");
        names
            .iter()
            .filter(|name| letters(id).contains(letters(name).trim_start_matches("test")))
            .collect()
    }

    fn new_names(&self, evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName> {
        let tests = Vec::from_iter(evidence.test_changes.iter().flat_map(FileChange::added_lines))
            .join("\n");
        let mut used = BTreeSet::from_iter(words(&tests).map(String::from));
        for (_, file) in
            evidence.start.iter().filter(|(path, _)| evidence.layout.role(path) == Role::Source)
        {
            for word in words(&file.text()) {
                used.remove(word);
            }
        }
        let mut found = Vec::new();
        for change in evidence.source_changes {
            let (text, place) = (change.new_text(), code_span(&change.path));
            for name in names(&text).into_iter().filter(|name| used.remove(*name)) {
                let statement = format!("In {place}: the name {}", code_span(name));
                found.push(NewName { name: name.into(), place: place.clone(), statement });
            }
        }
        Ok(found)
    }

    fn expected_errors<'a>(&self, test: &'a str) -> Vec<&'a str> {
        let expecting = pattern!(
            r"(?:assert_raises?|raise_error|expectException)[( ]\s*(?:[\\\w]*(?:\\|::))?([A-Z]\w*)"
        );
        expecting.captures_iter(test).filter_map(|own| Some(own.get(1)?.as_str())).collect()
    }

    fn shows_missing_error(&self, _: &str) -> bool {
        false
    }

    fn compiled_reader(&self) -> Option<&'static str> {
        None
    }
}
