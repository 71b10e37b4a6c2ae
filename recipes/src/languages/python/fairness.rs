//! The new names, parameters, modules and files that a Python project's private tests need.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::entry_points;
use crate::pattern;

use super::modules::{is_code, module_name};
use super::syntax::{Definition, DefinitionKind, Uses, changed_tests, definitions};
use crate::base::diff::FileChange;
use crate::base::text::{code_span, words};
use crate::base::tree::file_name;
use crate::language::fairness::{
    Evidence, Fairness, NewName, UndefinedName, function_names_in, source_words,
};

static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    let lead = "no attribute|not have the attribute|cannot import name|unexpected keyword argument|No module named";
    Regex::new(&format!(r"(?:{lead}) '(?:\w+\.)*(\w+)'")).unwrap()
});

pub struct PythonFairness;

impl Fairness for PythonFairness {
    fn expected_errors<'a>(&self, test: &'a str) -> Vec<&'a str> {
        let calls = r"raises|warns|assertRaises(?:Regexp?)?|assertWarns(?:Regex)?";
        let expected =
            pattern!(format!(r"\b(?:{calls})\(\s*(?:\w+\.)*([A-Z]\w+)|\bdeprecated_call\("));
        expected
            .captures_iter(test)
            .map(|found| found.get(1).map_or("DeprecationWarning", |name| name.as_str()))
            .collect()
    }

    fn shows_missing_error(&self, failure: &str) -> bool {
        ["DID NOT", "not raised", "not triggered"].iter().any(|sign| failure.contains(sign))
    }

    fn compiled_reader(&self) -> Option<&'static str> {
        Some(include_str!("bytecode.py"))
    }

    fn defined_names(&self, text: &str) -> Vec<String> {
        definitions(text).into_iter().map(|definition| definition.name).collect()
    }

    fn names_in<'n>(&self, id: &str, names: &'n BTreeSet<String>) -> Vec<&'n String> {
        function_names_in(id, names)
    }

    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        let code = changes.iter().filter(|change| is_code(&change.path));
        code.flat_map(|change| changed_tests(&change.old_text(), &change.new_text())).collect()
    }

    fn new_names(&self, evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName> {
        new_names(evidence)
    }
}

/// What the added and altered parts of some tests use.
fn changed_uses(changes: &[FileChange]) -> Uses {
    let mut uses = Uses::default();
    for change in changes.iter().filter(|change| is_code(&change.path)) {
        uses.add_changed(&change.old_text(), &change.new_text());
    }
    uses
}

fn new_names(evidence: &Evidence) -> Result<Vec<NewName>, UndefinedName> {
    let Evidence { layout, start, source_changes: source, test_changes: tests, .. } = *evidence;
    let uses = changed_uses(tests);
    // One altered import can point a whole file's tests at a new module.
    let whole_files = tests.iter().map(|change| FileChange { old: None, ..change.clone() });
    let all_uses = changed_uses(&Vec::from_iter(whole_files));
    let old_words = source_words(layout, start);
    let module_of = |path: &str| module_name(layout, path, start);

    let (mut names, mut stated) = (Vec::new(), BTreeSet::new());
    let mut state = |name: &str, place: &str, statement: String| {
        let new = NewName { name: name.into(), place: place.into(), statement };
        names.extend((!names.contains(&new)).then_some(new));
    };
    let written = || source.iter().filter(|change| change.new.is_some());
    for change in written() {
        let (path, is_added) = (&change.path, change.old.is_none());
        if !is_code(path) {
            if is_added && tests.iter().any(|test| test.new_text().contains(file_name(path))) {
                state(file_name(path), path, format!("The file {}", code_span(path)));
            }
            continue;
        }
        let (module, before) = (module_of(path), definitions(&change.old_text()));
        let is_module_used = is_added && uses.mentions(last_part(&module));
        if is_module_used {
            state(last_part(&module), &module, format!("The module {}", code_span(&module)));
            stated.extend(module.split('.').map(String::from));
        }
        for definition in definitions(&change.new_text()) {
            let same =
                |old: &&Definition| old.owner == definition.owner && old.name == definition.name;
            let earlier: Vec<_> = before.iter().filter(same).collect();
            let needed = if earlier.is_empty() {
                let uses = if is_module_used { &all_uses } else { &uses };
                is_used(&definition, &module, uses, &old_words)
            } else {
                uses_new_parameter(&definition, &earlier, &uses)
            };
            if needed {
                state(&definition.name, &module, statement(&module, &definition));
                stated.extend(definition.parameters.into_iter().chain([definition.name]));
            }
        }
    }
    let test_text: String = tests.iter().map(FileChange::new_text).collect();
    let [old_project, new_project] =
        [start, evidence.private].map(|tree| tree.subtree(layout.project_dir()));
    for point in entry_points::needed(&old_project, &new_project, &test_text) {
        state(&point.name, &point.target, point.statement());
        stated.extend(words(&point.target).map(String::from));
    }
    // `import *` passes a name on without showing it.
    for change in written().filter(|change| change.new_text().contains("import *")) {
        let (module, own) = (module_of(&change.path), definitions(&change.new_text()));
        for (_, name) in uses.qualified.iter().filter(|(from, _)| from == last_part(&module)) {
            if stated.contains(name) && !own.iter().any(|definition| definition.name == *name) {
                state(
                    name,
                    &module,
                    format!("In module {}: the importable name `{name}`", code_span(&module)),
                );
            }
        }
    }

    // Some names have no definition to quote: `setattr`, a registry, a key of `**kwargs`.
    let mut suspects = evidence.missing_names(&MISSING);
    if !evidence.collection_errors.is_empty() {
        // The tests never ran, so Python named one missing name at most.
        let modules: Vec<_> = written().map(|change| module_of(&change.path)).collect();
        let fix: String = written().map(FileChange::new_text).collect();
        let is_quoted =
            |name: &str| ['"', '\''].iter().any(|q| fix.contains(&format!("{q}{name}{q}")));
        let reached = uses.reached.iter().filter(|(from, name)| {
            is_quoted(name) || modules.iter().any(|module| last_part(module) == from)
        });
        suspects.extend(reached.map(|(_, name)| name.as_str()).filter(|n| !n.starts_with("__")));
        suspects.extend(uses.keywords.iter().map(String::as_str).filter(|name| is_quoted(name)));
    }
    let is_old_module = |name: &str| {
        let mut paths = start.paths();
        paths.any(|path| path.trim_end_matches(".py").split('/').any(|part| part == name))
    };
    let is_unfair = |name: &&str| {
        (uses.mentions(name) || uses.keywords.contains(*name))
            && !stated.contains(*name)
            && !old_words.contains(*name)
            && !is_old_module(name)
    };
    suspects.into_iter().find(is_unfair).map_or(Ok(names), |name| Err(UndefinedName(name.into())))
}

fn last_part(module: &str) -> &str {
    module.rsplit('.').next().unwrap_or(module)
}

fn statement(module: &str, definition: &Definition) -> String {
    let Definition { kind, owner, signature, .. } = definition;
    let what = match (kind, owner) {
        (DefinitionKind::Import, _) => "the importable name ",
        (DefinitionKind::Variable, None) => "the variable ",
        (DefinitionKind::Variable, Some(_)) => "the attribute ",
        _ => "",
    };
    let class = owner.as_ref().map(|class| format!(", class `{class}`")).unwrap_or_default();
    format!("In module {}{class}: {what}{}", code_span(module), code_span(signature))
}

fn is_used(
    definition: &Definition,
    module: &str,
    uses: &Uses,
    old_words: &BTreeSet<String>,
) -> bool {
    let name = &definition.name;
    let used_through = |qualifier: &str| uses.qualified.contains(&(qualifier.into(), name.clone()));
    match (definition.kind, &definition.owner) {
        (DefinitionKind::Import, _) => used_through(last_part(module)),
        (_, Some(_)) if name == "__init__" => uses_new_parameter(definition, &[], uses),
        // A new field of a data class is a keyword of its constructor.
        (DefinitionKind::Variable, Some(_)) => {
            (uses.has_qualified(name) || uses.keywords.contains(name))
                && (!name.starts_with("__") || !old_words.contains(name))
        }
        (_, Some(_)) => uses.has_qualified(name),
        (_, None) => uses.has_qualified(name) || (uses.star_import && uses.bare.contains(name)),
    }
}

fn uses_new_parameter(function: &Definition, earlier: &[&Definition], uses: &Uses) -> bool {
    let is_new = |name: &&String| !earlier.iter().any(|old| old.parameters.contains(name));
    let added: Vec<_> = function.parameters.iter().filter(is_new).collect();
    let callee = match &function.owner {
        Some(class) if function.name == "__init__" => class.rsplit('.').next().unwrap_or(class),
        _ => &function.name,
    };
    // A private function is often handed the option that the tests give to a public one.
    if callee.starts_with('_') && !callee.ends_with("__") && !uses.mentions(callee) {
        return false;
    }
    let had = earlier.iter().map(|old| old.parameters.len()).max().unwrap_or(0);
    let more_arguments = uses.positional.get(callee).is_some_and(|&count| count > had);
    added.iter().any(|name| more_arguments || uses.keywords.contains(*name))
}

#[cfg(test)]
mod tests {
    use crate::change::detect::states_of;
    use crate::contrast::Contrast;
    use crate::vocabulary::{SkipReason, Verdict};

    const OLD: &str = "def cut(text):\n    pass\nclass Box:\n    def open(self):\n        pass\n";

    fn stated(new: &str, test: &str, failure: &str) -> Verdict<Vec<String>> {
        let old = [("pkg/__init__.py", ""), ("pkg/a.py", OLD)];
        let states = states_of(&old, &[("pkg/a.py", new), ("tests/test_a.py", test)]);
        let failures = [("t".to_owned(), failure.to_owned())].into();
        let names = Contrast { failures, ..Contrast::default() }
            .new_names(crate::change::Suite::of(&states), &states.divided())?;
        Ok(names.into_iter().map(|name| name.statement).collect())
    }

    /// For tests that cannot be collected on the old source.
    fn stated_unrun(new: &[(&str, &str)], test: &str) -> Verdict<Vec<String>> {
        let old = [("pkg/__init__.py", ""), ("pkg/a.py", OLD)];
        let states = states_of(&old, &[new, &[("tests/test_a.py", test)]].concat());
        let collection_errors = [("t".into(), "No module named 'pkg.b'".into())].into();
        let names = Contrast { collection_errors, ..Contrast::default() }
            .new_names(crate::change::Suite::of(&states), &states.divided())?;
        Ok(names.into_iter().map(|name| name.statement).collect())
    }

    #[test]
    fn new_modules_and_files_are_stated_if_the_tests_reach_for_them() {
        let new = [
            ("pkg/__init__.py", "from .b import *"),
            ("pkg/_hidden.py", "def help(): pass"),
            ("pkg/b.py", "def pad(text): pass"),
            ("pkg/widths.csv", "1"),
        ];
        assert_eq!(
            stated_unrun(&new, "import pkg.b\nfrom pkg import pad, a\nopen('pkg/widths.csv')")
                .unwrap(),
            [
                "The module `pkg.b`",
                "In module `pkg.b`: `def pad(text)`",
                "The file `pkg/widths.csv`",
                "In module `pkg`: the importable name `pad`"
            ]
        );
    }

    #[test]
    fn an_import_error_does_not_hide_a_name_without_a_definition() {
        let new = [("pkg/b.py", "def pad(**options): options['fill']\nglobals()['tri' + 'm'] = 1")];
        assert!(stated_unrun(&new, "from pkg.b import pad").is_ok());
        for test in ["from pkg.b import pad, trim", "from pkg.b import pad\npad(fill=1)"] {
            assert_eq!(stated_unrun(&new, test).unwrap_err().reason, SkipReason::Unfair, "{test}");
        }
    }

    #[test]
    fn used_names_are_stated_and_unused_ones_stay_secret() {
        let new = format!(
            "{OLD}    def shut(self, hard=False):\n        pass\nimport os\nLIMIT = 3\ndef _helper(): pass\n"
        );
        let test = "import os\nfrom pkg import a\ndef test_a():\n    a.Box().shut()\n    assert a.LIMIT and os.sep\n";
        assert_eq!(
            stated(&new, test, "").unwrap(),
            [
                "In module `pkg.a`, class `Box`: `def shut(self, hard=False)`",
                "In module `pkg.a`: the variable `LIMIT`"
            ]
        );
    }

    #[test]
    fn a_new_parameter_is_stated_only_if_the_tests_pass_it() {
        let new = OLD.replace("cut(text)", "cut(text, width=5)");
        let expected = ["In module `pkg.a`: `def cut(text, width=5)`"];
        assert_eq!(stated(&new, "cut('a', width=2)", "").unwrap(), expected);
        assert_eq!(stated(&new, "cut('a', 2)", "").unwrap(), expected);
        assert!(stated(&new, "cut('a')", "").unwrap().is_empty());
        let [old, new] =
            ["", ", width"].map(|more| format!("def cut(a{more}): pass\ndef _trim(a{more}): pass"));
        let states = states_of(
            &[("pkg/__init__.py", &old)],
            &[("pkg/__init__.py", &new), ("tests/test_a.py", "cut(1, width=2)")],
        );
        assert_eq!(
            Contrast::default()
                .new_names(crate::change::Suite::of(&states), &states.divided())
                .unwrap()
                .len(),
            1
        );
    }

    #[test]
    fn a_name_without_a_definition_is_unfair() {
        let new = format!("{OLD}globals()['tri' + 'm'] = cut\n");
        let failure = "AttributeError: module 'pkg.a' has no attribute 'trim'";
        assert_eq!(stated(&new, "a.trim('x')", failure).unwrap_err().reason, SkipReason::Unfair);
        assert!(stated(&new, "a.cut('x')", failure).is_ok(), "the old source's own typo is fair");
    }
}
