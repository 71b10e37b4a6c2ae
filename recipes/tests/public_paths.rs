//! What other crates may import, under the paths that release 0.1.0 gave it.

use slipway_recipes::go::Go;
use slipway_recipes::language::{Language, LanguageProfile};
use slipway_recipes::layout::{self, Layout, Role};
use slipway_recipes::python::{Python, settings};
use slipway_recipes::rules::{Profile, Recipe};
use slipway_recipes::rust::Rust;
use slipway_recipes::states::States;
use slipway_recipes::tree::{File, FileTree};

/// Items that are defined elsewhere than their path says. This does not compile if one is lost.
#[expect(unused_imports)]
mod re_exported {
    use slipway_recipes::audit::Effort;
    use slipway_recipes::audit::probes::{PLANTED_REWARD, Probe};
    use slipway_recipes::author::{Brief, Description, Instruction, Issue, Prompt};
    use slipway_recipes::environment::{Environment, Origin, PINS_FILE, Resolution, is_outage};
    use slipway_recipes::fairness::NewName;
    use slipway_recipes::language::Split;
    use slipway_recipes::layout::{Divided, is_in_docs};
    use slipway_recipes::python::interpreter::{
        OLDEST_MINOR, Supported, image_of, in_use_from, minor_of,
    };
    use slipway_recipes::python::requirements::{
        Requirements, is_requirement, package_name, unbounded,
    };
    use slipway_recipes::python::settings::{PytestSettings, ini_section};
    use slipway_recipes::python::version::{NearestTag, version_at};
    use slipway_recipes::syntax::{Grammar, Node, Source, behaviour_differs, children, walk};
    use slipway_recipes::task::config::Provenance as _;
    use slipway_recipes::task::verifier::Launcher;
    use slipway_recipes::task::{Parts, Provenance, task_name};
    use slipway_recipes::{
        diff, digest, dockerfile, plan, report, screen, text, toml_file, verdict,
    };
}

#[test]
fn a_language_still_answers_as_one_profile() {
    let cases: [(Language, &dyn LanguageProfile, _, _, _); 3] = [
        (
            Language::Python,
            &Python,
            "setup.py pkg/__init__.py tests/test_a.py",
            "run_pytest.py",
            "python -m pytest tests",
        ),
        (
            Language::Rust,
            &Rust,
            "Cargo.toml src/lib.rs tests/a.rs",
            "run_cargo.py",
            "cargo test --workspace",
        ),
        (Language::Go, &Go, "go.mod a/a.go a/a_test.go", "run_go.py", "go test ./..."),
    ];
    for (language, by_type, paths, script, command) in cases {
        let (paths, profile) = (Vec::from_iter(paths.split(' ')), Profile::default());
        let tree = FileTree::from_iter(paths.iter().map(|path| (*path, File::regular(""))));
        for answers in [&*language, by_type] {
            let layout = answers.layout(&paths, &tree, &profile);
            assert_eq!((layout.language, layout.role(paths[1])), (language, Role::Source));
            assert!(answers.is_code(paths[1]) && answers.is_test_module(&layout, paths[2]));
            let states = States::new(Recipe::SweNext, layout, tree.clone(), tree.clone()).unwrap();
            assert_eq!(answers.launcher(&states, &profile).files[0].0, script);
            assert_eq!(answers.test_command(&states), command);
            assert_eq!(answers.has_tests_in_source(), language == Language::Rust);
            assert_eq!(answers.has_later_clock(), language == Language::Python);
            assert_eq!(answers.asks_libc_for_the_time(), language != Language::Go);
        }
    }
}

#[test]
fn only_python_needs_settings_files_for_its_layout() {
    let needed = |language| Layout::settings_files(&Profile { language, ..Profile::default() });
    assert_eq!(needed(None), layout::SETTINGS_FILES);
    assert_eq!(needed(Some(Language::Python)), settings::SETTINGS_FILES);
    assert_eq!(needed(Some(Language::Go)), [""; 0]);
}
