//! A learner cannot guess a name. Every new one that the private tests use must be stated.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::layout::{Role, is_code};
use super::syntax::{Definition, DefinitionKind, Uses, definitions};
use crate::contrast::Contrast;
use crate::states::States;
use crate::verdict::{SkipReason, Verdict};

/// A name that the instruction must give, as the solved source defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewName {
    pub module: String,
    pub definition: Definition,
}

impl NewName {
    /// One line of Markdown that states it.
    pub fn statement(&self) -> String {
        let Definition { kind, owner, signature, .. } = &self.definition;
        let what = match (kind, owner) {
            (DefinitionKind::Import, _) => "the importable name ",
            (DefinitionKind::Variable, None) => "the variable ",
            (DefinitionKind::Variable, Some(_)) => "the attribute ",
            _ => "",
        };
        let class = owner.as_ref().map(|class| format!(", class `{class}`")).unwrap_or_default();
        format!("In module `{}`{class}: {what}`{signature}`", self.module)
    }
}

/// What the added and altered parts of the private tests use.
pub fn private_uses(states: &States) -> Uses {
    let mut uses = Uses::default();
    for change in states.test_changes().iter().filter(|change| is_code(&change.path)) {
        uses.add_changed(&change.old_text(), &change.new_text());
    }
    uses
}

/// The new names and parameters that the private tests need; `unfair` if one cannot be stated.
pub fn new_names(states: &States, contrast: &Contrast) -> Verdict<Vec<NewName>> {
    let uses = private_uses(states);
    let mut names: Vec<NewName> = Vec::new();
    for change in states.source_changes() {
        let module = states.layout.module_name(&change.path, &states.start);
        let before = definitions(&change.old_text());
        for definition in definitions(&change.new_text()) {
            let same =
                |old: &&Definition| old.owner == definition.owner && old.name == definition.name;
            let earlier: Vec<_> = before.iter().filter(same).collect();
            let needed = if earlier.is_empty() {
                is_used(&definition, &module, &uses, states)
            } else {
                uses_new_parameter(&definition, &earlier, &uses)
            };
            let name = NewName { module: module.clone(), definition };
            if needed && !names.contains(&name) {
                names.push(name);
            }
        }
    }

    // Some names have no definition to quote: `setattr`, a registry, a key of `**kwargs`.
    let is_stated = |name: &str| {
        let mut definitions = names.iter().map(|new| &new.definition);
        definitions.any(|d| d.name == name || d.parameters.iter().any(|p| p == name))
    };
    let is_unfair = |name: &&str| {
        (uses.has_qualified(name) || uses.keywords.contains(*name))
            && !is_stated(name)
            && !old_source_mentions(states, name)
    };
    match missing_names(contrast).into_iter().find(is_unfair) {
        Some(name) => Err(SkipReason::Unfair.because(format!(
            "the tests need the new name `{name}`, which has no definition to state"
        ))),
        None => Ok(names),
    }
}

fn is_used(definition: &Definition, module: &str, uses: &Uses, states: &States) -> bool {
    let name = &definition.name;
    let used_through = |qualifier: &str| uses.qualified.contains(&(qualifier.into(), name.clone()));
    match (definition.kind, &definition.owner) {
        (DefinitionKind::Import, _) => used_through(module.rsplit('.').next().unwrap_or(module)),
        (_, Some(_)) if name == "__init__" => uses_new_parameter(definition, &[], uses),
        // A new field of a data class is a keyword of its constructor.
        (DefinitionKind::Variable, Some(_)) => {
            (uses.has_qualified(name) || uses.keywords.contains(name))
                && (!name.starts_with("__") || !old_source_mentions(states, name))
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
    let had = earlier.iter().map(|old| old.parameters.len()).max().unwrap_or(0);
    let more_arguments = uses.positional.get(callee).is_some_and(|&count| count > had);
    added.iter().any(|name| more_arguments || uses.keywords.contains(*name))
}

/// The names that Python could not find when the tests ran on the old source.
fn missing_names(contrast: &Contrast) -> BTreeSet<&str> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        let lead =
            "no attribute|not have the attribute|cannot import name|unexpected keyword argument";
        Regex::new(&format!(r"(?:{lead}) '(\w+)'")).unwrap()
    });
    let matches = contrast.failures.values().flat_map(|message| MISSING.captures_iter(message));
    matches.filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

fn old_source_mentions(states: &States, name: &str) -> bool {
    let mut source =
        states.start.iter().filter(|(path, _)| states.layout.role(path) == Role::Source);
    source.any(|(_, file)| {
        file.text().split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::states::states_of;

    const OLD: &str = "def cut(text):\n    pass\nclass Box:\n    def open(self):\n        pass\n";

    fn stated(new: &str, test: &str, failure: &str) -> Verdict<Vec<String>> {
        let old = [("pkg/__init__.py", ""), ("pkg/a.py", OLD)];
        let states = states_of(&old, &[("pkg/a.py", new), ("tests/test_a.py", test)]);
        let failures = [("t".to_owned(), failure.to_owned())].into();
        let names = new_names(&states, &Contrast { failures, ..Contrast::default() })?;
        Ok(names.iter().map(NewName::statement).collect())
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
    }

    #[test]
    fn a_name_without_a_definition_is_unfair() {
        let new = format!("{OLD}globals()['tri' + 'm'] = cut\n");
        let failure = "AttributeError: module 'pkg.a' has no attribute 'trim'";
        assert_eq!(stated(&new, "a.trim('x')", failure).unwrap_err().reason, SkipReason::Unfair);
        assert!(stated(&new, "a.cut('x')", failure).is_ok(), "the old source's own typo is fair");
    }
}
