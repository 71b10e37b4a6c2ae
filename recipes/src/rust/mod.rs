//! The profile of Cargo packages and workspaces.

mod environment;
mod probes;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::audit::Subject;
use crate::audit::probes::Probe;
use crate::contrast::Contrast;
use crate::diff::FileChange;
use crate::environment::{Origin, Resolution};
use crate::fairness::NewName;
use crate::language::{Language, LanguageProfile, Split};
use crate::layout::{Layout, Role, given_roots, outermost};
use crate::plan::BuildPlan;
use crate::report::unit_of;
use crate::rules::Profile;
use crate::states::States;
use crate::syntax::{Grammar, Node, Source};
use crate::task::verifier::Launcher;
use crate::text::words;
use crate::tree::{FileTree, ancestors, file_name, folder_of, is_within, join};
use crate::verdict::Verdict;

const MANIFEST: &str = "Cargo.toml";
const TEST_FILE_PATTERNS: [&str; 4] = ["tests.rs", "test.rs", "*_tests.rs", "*_test.rs"];
/// A package below one of these serves the project, and is not part of it.
const SIDE_FOLDERS: [&str; 6] = ["tests", "examples", "benches", "fuzz", "target", "vendor"];
/// The unit of every doctest's id.
const DOCTESTS: &str = "doctests";

pub struct Rust;

impl LanguageProfile for Rust {
    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn layout(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let manifests = paths.iter().filter(|path| file_name(path) == MANIFEST);
        let packages = manifests.map(|path| folder_of(path));
        let own = packages.filter(|folder| !folder.split('/').any(|p| SIDE_FOLDERS.contains(&p)));
        let source = Some(own.map(|folder| join(folder, "src")).collect());
        let source =
            given_roots(&profile.source_paths, paths).or_else(|| given_roots(&source, paths));
        let source_roots = source.unwrap_or_default();

        let given = given_roots(&profile.test_paths, paths).unwrap_or_default();
        let folders = paths.iter().flat_map(|path| ancestors(path));
        let tests = folders.filter(|folder| ["tests", "testdata"].contains(&file_name(folder)));
        let tests = tests.chain(given.iter().map(String::as_str));
        Layout {
            language: Language::Rust,
            test_roots: outermost(tests.filter(|t| !source_roots.iter().any(|s| is_within(s, t)))),
            source_roots,
            test_patterns: TEST_FILE_PATTERNS.map(String::from).into(),
            suite: profile.test_selectors.clone(),
        }
    }

    fn is_code(&self, path: &str) -> bool {
        path.ends_with(".rs")
    }

    fn may_be_source(&self, path: &str) -> bool {
        ![MANIFEST, "Cargo.lock"].contains(&file_name(path))
    }

    fn is_test_module(&self, layout: &Layout, path: &str) -> bool {
        self.is_code(path) && layout.role(path) == Role::Test
    }

    fn has_tests_in_source(&self) -> bool {
        true
    }

    fn split(&self, text: &str) -> Split {
        syntax::split(text)
    }

    fn grammar(&self) -> Grammar {
        tree_sitter_rust::LANGUAGE.into()
    }

    fn is_prose(&self, node: Node, _text: &str) -> bool {
        node.kind().ends_with("_comment")
    }

    fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str> {
        Source::parse(Language::Rust, text).body_lines(&["function_item"])
    }

    fn defined_names(&self, text: &str) -> Vec<String> {
        syntax::READER.defined_names(text)
    }

    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        syntax::READER.changed_tests(changes)
    }

    fn editable_tests<'a>(&self, states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        let solved = states.solved();
        let files = solved.iter().filter(|(path, _)| states.layout.is_test_module(path));
        let texts = files.map(|(_, file)| file.text().into_owned());
        let texts: Vec<String> = texts.chain(inline_tests(states).into_values()).collect();
        let private: BTreeSet<String> =
            texts.iter().flat_map(|t| words(t)).map(String::from).collect();
        // A unit test that no private text names was written, or generated, by the source itself.
        Box::new(move |id| {
            unit_of(id) == DOCTESTS
                || (states.layout.role(unit_of(id)) != Role::Test
                    && !private.contains(id.rsplit("::").next().unwrap_or(id)))
        })
    }

    fn new_names(&self, states: &States, contrast: &Contrast) -> Verdict<Vec<NewName>> {
        syntax::READER.new_names(states, contrast)
    }

    fn base(&self, image: &str) -> BuildPlan {
        environment::base(image)
    }

    fn resolutions(&self, states: &States, profile: &Profile, origin: &Origin) -> Vec<Resolution> {
        environment::resolutions(&states.solved(), profile, origin)
    }

    fn launcher(&self, states: &States, _profile: &Profile) -> Launcher {
        let solved = states.solved();
        let with_tests = solved.iter().filter(|(path, file)| {
            states.layout.is_test_module(path)
                && (file_name(folder_of(path)) == "tests" || file.text().contains("test]"))
        });
        Launcher {
            files: &[
                ("run_cargo.py", include_str!("../../assets/verifier/run_cargo.py")),
                ("inline_tests.py", include_str!("../../assets/verifier/inline_tests.py")),
            ],
            hooks: vec!["cargo.toml", "cargo.lock", ".cargo"],
            options: json!({
                "test_attribute": syntax::TEST_ATTRIBUTE,
                "inline_tests": inline_tests(states),
                "test_files": Vec::from_iter(with_tests.map(|(path, _)| path)),
            }),
            ..Launcher::default()
        }
    }

    fn probes(&self, subject: &Subject) -> Vec<Probe> {
        probes::all(subject)
    }

    fn test_command(&self, _states: &States) -> String {
        "cargo test --workspace".into()
    }
}

/// The solved state's tests inside those source files that the learner starts with.
fn inline_tests(states: &States) -> BTreeMap<String, String> {
    let tests_in = |path: String| {
        let old = states.start.get(&path).filter(|_| !states.deleted.contains(&path))?;
        let tests = syntax::split(&states.fix.get(&path).unwrap_or(old).text()).tests;
        (!tests.is_empty()).then_some((path, tests))
    };
    states
        .editable_files()
        .into_iter()
        .filter(|path| Rust.is_code(path))
        .filter_map(tests_in)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::states::states_of;
    use crate::verdict::SkipReason;

    const OLD: &str =
        "pub struct Pad { pub left: u8 }\n#[cfg(test)]\nmod tests { #[test] fn old() {} }\n";

    fn states(new: &str) -> States {
        states_of(&[("Cargo.toml", ""), ("src/lib.rs", OLD)], &[("src/lib.rs", new)])
    }

    #[test]
    fn each_package_of_a_workspace_is_a_root() {
        let paths = "Cargo.toml a/Cargo.toml a/src/lib.rs a/src/b/tests.rs a/tests/x.rs a/build.rs \
                     fuzz/Cargo.toml fuzz/src/main.rs";
        let paths = Vec::from_iter(paths.split(' '));
        let layout = Layout::detect(&paths, &FileTree::default(), &Profile::default());
        assert_eq!(layout.source_roots, ["a/src"]);
        let roles = paths[2..6].iter().map(|path| layout.role(path));
        assert_eq!(Vec::from_iter(roles), [Role::Source, Role::Test, Role::Test, Role::Other]);
    }

    #[test]
    fn a_change_inside_a_test_module_is_a_test_change_alone() {
        let states = states(&OLD.replace("{} }", "{} #[test] fn new() {} fn help() {} }"));
        assert!(states.source_changes().is_empty());
        assert_eq!(Rust.changed_tests(&states.test_changes()), ["new".to_owned()].into());
        let is_editable = Rust.editable_tests(&states);
        assert!(!is_editable("src/lib.rs::tests::new") && !is_editable("src/lib.rs::tests::old"));
        assert!(
            is_editable("src/lib.rs::made::by_macro") && is_editable("doctests::src/lib.rs - new")
        );
    }

    #[test]
    fn what_the_tests_need_to_compile_is_stated_and_no_more() {
        let states = states(
            "pub struct Pad { pub left: u8, pub side: Side }\n#[derive(Debug)]\npub enum Side { Up, Down }\n\
             impl Pad { pub fn flip(&self,\n times: u8,) -> Side { secret() } }\nfn secret() -> Side { Side::Up }\n\
             #[cfg(test)]\nmod tests { #[test] fn new() { pad().flip(1); } }",
        );
        let stated = |error: &str| {
            let collection_errors = [("src/lib.rs".into(), error.into())].into();
            let names =
                Rust.new_names(&states, &Contrast { collection_errors, ..Contrast::default() })?;
            Verdict::Ok(Vec::from_iter(names.into_iter().map(|name| name.statement)))
        };
        assert_eq!(
            stated("no method named `flip` found").unwrap(),
            [
                "In `src/lib.rs`: `#[derive(Debug)] pub enum Side`",
                "In `src/lib.rs`, in `impl Pad`: `pub fn flip(&self, times: u8) -> Side`"
            ]
        );
        assert_eq!(stated("cannot find function `pad` in").unwrap_err().reason, SkipReason::Unfair);
        assert_eq!(Rust.new_names(&states, &Contrast::default()), Ok(Vec::new()));
    }
}
