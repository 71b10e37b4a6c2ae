//! The list of languages, and what follows from all of them together.

mod cpp;
mod custom;
mod go;
mod javascript;
mod jvm;
mod python;
mod rust;

use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error};

use crate::language::Declaration;
use crate::language::layout::LayoutRules;
use crate::language::outlook::Outlook;
use crate::language::toolchain::Toolchain;
use crate::language::tools::{Images, Tools};
use crate::vocabulary::{Language, Part, RunnerName};

/// In the order of detection. Python comes first: a Python project may hold an extension in
/// another language, and need not have a manifest. Any project may have a `package.json` for its tools.
pub(crate) static ALL: [&Declaration; 7] = [
    &python::DECLARATION,
    &rust::DECLARATION,
    &go::DECLARATION,
    &jvm::DECLARATION,
    &cpp::DECLARATION,
    &javascript::DECLARATION,
    &custom::DECLARATION,
];

pub(crate) fn of(language: Language) -> &'static Declaration {
    ALL.into_iter().find(|own| own.layout.0 == language).expect("names come from this list")
}

/// The first language that has a manifest among `paths`, or else the first of all.
pub(crate) fn detect(paths: &[&str]) -> Language {
    let has_manifest =
        |own: &&Declaration| own.layout.files().manifests.iter().any(|name| paths.contains(name));
    ALL.into_iter().find(has_manifest).unwrap_or(ALL[0]).layout.0
}

/// That of a campaign which gives its own `test_command`.
pub fn by_command() -> Language {
    custom::DECLARATION.layout.0
}

pub fn tools_of(language: Language) -> &'static Tools {
    of(language).tools
}

pub fn outlook_of(language: Language) -> Outlook {
    of(language).outlook
}

pub fn all_tools() -> impl Iterator<Item = &'static Tools> {
    ALL.into_iter().map(|own| own.tools)
}

pub fn all_images() -> impl Iterator<Item = (&'static Tools, &'static Images)> {
    all_tools().filter_map(|tools| Some((tools, tools.images.as_ref()?)))
}

pub fn example_image() -> &'static str {
    all_images().next().map_or("", |(_, images)| images.example)
}

/// What `language` may be in a campaign.
pub fn names() -> Vec<&'static str> {
    ALL.map(|own| own.layout.0.0).into()
}

pub fn runner_names() -> Vec<RunnerName> {
    ALL.iter().flat_map(|own| own.toolchain.runners).map(|runner| runner.name).collect()
}

/// What `test_runner` may be in a campaign: the runners of the languages that have several.
pub fn runner_choices() -> Vec<&'static str> {
    let choices = ALL.iter().map(|own| own.toolchain.runners).filter(|all| all.len() > 1);
    choices.flatten().map(|runner| runner.name.0).collect()
}

/// The image that a `base_image` stands for, if it is a bare version.
pub fn image_for(version: &str) -> Option<String> {
    all_images().find_map(|(_, images)| (images.for_version)(version))
}

/// The names of the folders that running code leaves among the source.
pub fn caches() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|own| own.layout.files().caches).copied()
}

pub fn is_cache(name: &str) -> bool {
    caches().any(|cache| cache == name)
}

/// A folder that holds one of these is a tool's: a cache, build output or installed packages.
pub fn tool_folder_marks() -> impl Iterator<Item = &'static str> {
    let own = ALL.iter().flat_map(|own| own.layout.files().environment_marks).copied();
    own.chain(["CACHEDIR.TAG"])
}

/// Whether `dependencies` may list it.
pub fn is_dependency(text: &str) -> bool {
    ALL.iter().any(|own| (own.toolchain.is_dependency)(text))
}

/// Whether `test_env` may set it.
pub fn is_test_variable(name: &str) -> bool {
    all_tools().all(|tools| tools.allows_variable(name))
}

impl FromStr for Language {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        names()
            .into_iter()
            .find(|name| *name == text)
            .map(Self)
            .ok_or(format!("unknown language `{text}`"))
    }
}

impl FromStr for RunnerName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        runner_names()
            .into_iter()
            .find(|name| name.0 == text)
            .ok_or(format!("unknown test runner `{text}`"))
    }
}

impl<'de> Deserialize<'de> for Language {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

impl<'de> Deserialize<'de> for RunnerName {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

/// For a stored record that names no language.
impl Default for Part<dyn LayoutRules> {
    fn default() -> Self {
        ALL[0].layout.clone()
    }
}

impl From<Language> for Part<dyn LayoutRules> {
    fn from(language: Language) -> Self {
        of(language).layout.clone()
    }
}

impl From<Language> for Part<Toolchain> {
    fn from(language: Language) -> Self {
        of(language).toolchain.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::syntax::Syntax;

    fn syntax(language: &Declaration) -> &'static Syntax {
        language.layout.files().syntax
    }

    #[test]
    fn prose_and_formatting_are_not_behaviour_but_indentation_is() {
        let old = "def f(a):\n    if a:\n        g('x\\n')\n    h()\n";
        let reworded = "def f( a ):\n  '''Doc.'''\n  if a:  # why\n    g('x\\n')\n\n  h()\n";
        assert!(!syntax(&python::DECLARATION).behaviour_differs(old, reworded));
        assert!(
            syntax(&python::DECLARATION)
                .behaviour_differs(old, &old.replace("    h()", "        h()"))
        );
        assert!(syntax(&python::DECLARATION).behaviour_differs(old, &old.replace("'x", "'y")));
    }

    #[test]
    fn the_quick_look_never_contradicts_the_parser() {
        let lines = [
            "a = 1",
            "a=1 # it's 2",
            "a = \\\n 1",
            "a = 2",
            "# a = '",
            "b = '#' + c",
            "b = '#' + d",
            "b = '\\'#'",
            "r'''Doc \" # \n a = 3'''",
            "\"\"\"It's\"\"\"",
            "''",
            "b = f'{c}'",
            "b = f'{d}'",
        ];
        let (mut random, mut settled) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..2000 {
            let mut picks = Vec::from_iter((0..3).map(|_| lines[random.usize(..lines.len())]));
            let old = picks.join("\n");
            picks[random.usize(..3)] = lines[random.usize(..lines.len())];
            let new = picks.join("\n");
            if (syntax(&python::DECLARATION).plainly_differ)(&old, &new) {
                assert!(syntax(&python::DECLARATION).shapes_differ(&old, &new), "{old}\n--\n{new}");
                settled += 1;
            }
        }
        assert!(settled > 1000);
    }

    #[test]
    fn a_directive_is_behaviour_and_a_comment_is_not() {
        let go = "package a\nfunc f() string { return \"a b\" }\n";
        assert!(!syntax(&go::DECLARATION).behaviour_differs(go, &format!("// Why.\n{go}")));
        assert!(syntax(&go::DECLARATION).behaviour_differs(go, &format!("//go:build linux\n{go}")));
        assert!(syntax(&go::DECLARATION).behaviour_differs(go, &go.replace("a b", "a  b")));
        let rust = "fn f() { g!(\"a b\", 1) }";
        assert!(
            !syntax(&rust::DECLARATION)
                .behaviour_differs(rust, &format!("/// Doc.\n/* why */ {rust}"))
        );
        assert!(syntax(&rust::DECLARATION).behaviour_differs(rust, &rust.replace("a b", "a  b")));
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let deep = format!("x = {}1{}", "(".repeat(20_000), ")".repeat(20_000));
        assert!(syntax(&python::DECLARATION).behaviour_differs(&deep, "x = 1"));
    }

    #[test]
    fn the_manifest_at_the_top_decides() {
        for (paths, language) in [
            ("Cargo.toml tools/setup.py", "rust"),
            ("go.mod gen.py", "go"),
            ("Cargo.toml pyproject.toml", "python"),
            ("a.py ext/Cargo.toml", "python"),
        ] {
            assert_eq!(detect(&Vec::from_iter(paths.split(' '))).0, language, "{paths}");
        }
    }

    #[test]
    fn every_kind_of_node_is_one_that_the_grammar_has() {
        for syntax in ALL.map(syntax) {
            let Syntax { functions, types, decorated, string_texts, whole_strings, .. } = *syntax;
            assert!(!string_texts.is_empty());
            for kind in [functions, types, decorated, string_texts, whole_strings].concat() {
                let mut grammars =
                    [(syntax.grammar)("")].into_iter().chain(syntax.other_grammar.map(|own| own()));
                assert!(grammars.any(|own| own.id_for_node_kind(kind, true) != 0), "{kind}");
            }
        }
    }

    #[test]
    fn a_name_is_stored_as_text_and_an_unknown_one_is_refused() {
        let read = |text| serde_json::from_str::<Language>(text).map_err(|error| error.to_string());
        assert_eq!(serde_json::json!(read("\"rust\"").unwrap()), "rust");
        assert!(read("\"cobol\"").unwrap_err().contains("unknown language `cobol`"));
    }
}
