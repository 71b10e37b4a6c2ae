//! The profile of Go modules.

mod environment;
mod probes;
mod syntax;

use std::collections::BTreeSet;

use crate::audit::Subject;
use crate::audit::probes::Probe;
use crate::contrast::Contrast;
use crate::diff::FileChange;
use crate::environment::{Origin, Resolution};
use crate::fairness::NewName;
use crate::language::{Language, LanguageProfile};
use crate::layout::{Layout, given_roots, is_in_docs, outermost};
use crate::plan::BuildPlan;
use crate::rules::Profile;
use crate::states::States;
use crate::syntax::{Grammar, Node, Source};
use crate::task::verifier::Launcher;
use crate::tree::{FileTree, ancestors, file_name, folder_of};
use crate::verdict::Verdict;

/// Names through which the toolchain would build other code than the project's.
const HOOKS: [&str; 6] = ["go.mod", "go.sum", "go.work", "go.work.sum", "vendor", "*.syso"];

pub struct Go;

impl LanguageProfile for Go {
    fn manifests(&self) -> &'static [&'static str] {
        &["go.mod"]
    }

    fn layout(&self, paths: &[&str], _settings: &FileTree, profile: &Profile) -> Layout {
        let folders = paths.iter().flat_map(|path| ancestors(path));
        // Tests lie beside their source, so `test_paths` says only which packages are the suite.
        let given = given_roots(&profile.test_paths, paths).unwrap_or_default();
        Layout {
            language: Language::Go,
            source_roots: given_roots(&profile.source_paths, paths).unwrap_or(vec![".".into()]),
            test_roots: outermost(folders.filter(|folder| file_name(folder) == "testdata")),
            test_patterns: vec!["*_test.go".into()],
            suite: match &profile.test_selectors[..] {
                [] => given.iter().map(|folder| format!("{folder}/...")).collect(),
                selectors => selectors.into(),
            },
        }
    }

    fn is_code(&self, path: &str) -> bool {
        path.ends_with(".go")
    }

    /// Other files than code count only below the top, where a package may embed them.
    fn may_be_source(&self, path: &str) -> bool {
        !path.split('/').any(|part| part.starts_with('.') || HOOKS.contains(&part))
            && (self.is_code(path) || (path.contains('/') && !is_in_docs(path)))
    }

    fn is_test_module(&self, _layout: &Layout, path: &str) -> bool {
        path.ends_with("_test.go") && environment::is_own(path)
    }

    fn test_target(&self, path: &str) -> String {
        folder_of(path).into()
    }

    fn grammar(&self) -> Grammar {
        tree_sitter_go::LANGUAGE.into()
    }

    fn is_prose(&self, node: Node, text: &str) -> bool {
        node.kind() == "comment" && !text.starts_with("//go:") && !text.starts_with("// +build")
    }

    fn logic_lines<'a>(&self, text: &'a str) -> Vec<&'a str> {
        Source::parse(Language::Go, text)
            .body_lines(&["function_declaration", "method_declaration"])
    }

    fn defined_names(&self, text: &str) -> Vec<String> {
        syntax::READER.defined_names(text)
    }

    fn changed_tests(&self, changes: &[FileChange]) -> BTreeSet<String> {
        syntax::READER.changed_tests(changes)
    }

    fn editable_tests<'a>(&self, _states: &'a States) -> Box<dyn Fn(&str) -> bool + 'a> {
        Box::new(|_| false)
    }

    fn new_names(&self, states: &States, contrast: &Contrast) -> Verdict<Vec<NewName>> {
        syntax::READER.new_names(states, contrast)
    }

    fn base(&self, image: &str) -> BuildPlan {
        environment::base(image)
    }

    fn resolutions(&self, states: &States, profile: &Profile, _origin: &Origin) -> Vec<Resolution> {
        vec![Resolution::settled(environment::of(&states.solved(), profile))]
    }

    fn launcher(&self, _states: &States, _profile: &Profile) -> Launcher {
        Launcher {
            files: &[("run_go.py", include_str!("../../assets/verifier/run_go.py"))],
            hooks: HOOKS.into(),
            ..Launcher::default()
        }
    }

    fn probes(&self, subject: &Subject) -> Vec<Probe> {
        probes::all(subject)
    }

    fn asks_libc_for_the_time(&self) -> bool {
        false
    }

    fn test_command(&self, _states: &States) -> String {
        "go test ./...".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Role;
    use crate::states::states_of;
    use crate::verdict::SkipReason;

    #[test]
    fn the_whole_module_is_source_but_for_its_tests_and_settings() {
        let states = states_of(&[("go.mod", ""), ("a/testdata/x.go", "")], &[]);
        for (paths, role) in [
            ("a.go doc/man.go a/table.json", Role::Source),
            ("a_test.go a/testdata/x.go", Role::Test),
            ("CHANGELOG doc/a.png a/README.md", Role::Docs),
            ("go.mod a/go.sum Makefile .github/ci.yml vendor/a/b.go", Role::Other),
        ] {
            assert!(paths.split(' ').all(|path| states.layout.role(path) == role), "{paths}");
        }
    }

    #[test]
    fn what_the_tests_need_to_compile_is_stated_and_no_more() {
        let new = "package a\ntype Pad struct {\n Left int\n Up, Down int `json:\"up\"`\n}\n\
                   func (p *Pad) Flip(times int) error { return secret }\nvar secret error\nconst (\n Most = 3\n)\n";
        let test =
            "package a_test\nfunc TestFlip(t *T) { Pad{Up: Most}.Flip(1) }\nfunc help() {}\n";
        let states = states_of(
            &[("go.mod", ""), ("a/a.go", "package a\ntype Pad struct { Left int }\n")],
            &[("a/a.go", new), ("a/a_test.go", test)],
        );
        assert_eq!(Go.changed_tests(&states.test_changes()), ["TestFlip".to_owned()].into());
        let stated = |error: &str| {
            let collection_errors = [("a".into(), error.into())].into();
            let names =
                Go.new_names(&states, &Contrast { collection_errors, ..Contrast::default() })?;
            Verdict::Ok(Vec::from_iter(names.into_iter().map(|name| name.statement)))
        };
        assert_eq!(
            stated("undefined: a.Most").unwrap(),
            [
                "In the package in `a`, in `type Pad struct`: `` Up, Down int `json:\"up\"` ``",
                "In the package in `a`: `func (p *Pad) Flip(times int) error`",
                "In the package in `a`: `const Most`"
            ]
        );
        assert_eq!(stated("undefined: Least").unwrap_err().reason, SkipReason::Unfair);
    }
}
