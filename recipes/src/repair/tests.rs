use serde_json::json;

use super::*;
use crate::change::detect::states_of;
use crate::language::toolchain::Origin;
use crate::vocabulary::SkipReason::BootstrapFailed;
use crate::vocabulary::{Recipe, Rules};

const PROJECT: &str = "[project]\nname = 'pkg'\ndependencies = ['needed']\n\
    [dependency-groups]\ntest = ['spare>=2']\nodd = ['own-thing<3', 'PyYAML>5']";
const WORKFLOW: &str = "env:\n  MODE: 'fast'\n  TOKEN: ${{ secrets.TOKEN }}\n";

fn with_search<T>(act: impl FnOnce(&Repairer) -> T) -> T {
    let states = states_of(
        &[
            ("pyproject.toml", PROJECT),
            (".github/workflows/ci.yml", WORKFLOW),
            ("pkg/__init__.py", ""),
            ("tests/lib/beside.py", ""),
            ("tests/settings.py", "INSTALLED_APPS = []"),
        ],
        &[],
    );
    act(&Repairer::new(&states, &Rules::defaults(Recipe::SweNext), origin()))
}

fn origin() -> Origin<'static> {
    let (cutoff, committed) = ("2026-12-01".parse().unwrap(), "2023-05-06".parse().unwrap());
    Origin {
        default_image: "python:3.12-slim",
        cutoff,
        committed,
        tag: None,
        test_scope: crate::vocabulary::TestScope::Suite,
    }
}

#[test]
fn no_system_package_stands_in_for_the_project_itself() {
    let files = [
        "CMakeLists.txt",
        "src/a.c",
        "src/jq.h",
        "src/zlib.h",
        "include/fmt/core.h",
        "test/yaml.h",
    ];
    let (states, rules) =
        (states_of(&files.map(|path| (path, "")), &[]), Rules::defaults(Recipe::SweNext));
    let log = "sh: 1: jq: not found\ncannot find -lz\ncannot find -lfmt\n\
        fatal error: zlib.h: No such file\nfatal error: yaml.h: No such file";
    let next = Repairer::new(&states, &rules, origin())
        .next(&Repairs::default(), &Failure::Build(log.into()));
    let changes = Vec::from_iter(next.unwrap().applied.into_iter().map(|repair| repair.change));
    assert_eq!(changes, [crate::builds::spec::Adjustment::SystemPackage("libyaml-dev".into())]);
}

/// The changes that one failure leads to, or `next` for the next guess.
fn changes(failure: Failure) -> String {
    let next = with_search(|search| search.next(&Repairs::default(), &failure)).unwrap();
    let changes = Vec::from_iter(next.applied.iter().map(|repair| repair.change.to_string()));
    if next.guess > 0 { "next".into() } else { changes.join("; ") }
}

#[test]
fn each_kind_of_failing_test_has_its_repair() {
    for (log, expected) in [
        ("ModuleNotFoundError: No module named 'dateutil'", "install python-dateutil"),
        (
            "No module named 'yaml'\nNo module named 'own_thing'",
            "install PyYAML>5; install own-thing<3",
        ),
        ("could not import 'numpy': No module named 'numpy'", "install numpy"),
        ("No module named 'printed_by_a_log'", "next"),
        ("No module named 'pkg.new'", "next"),
        ("No module named 'beside'", "set PYTHONPATH=/workspace/tests/lib"),
        ("error: unrecognized arguments: --cov=pkg -n", "install pytest-cov; install pytest-xdist"),
        ("E  fixture 'mocker' not found", "install pytest-mock"),
        ("async def functions are not natively supported", "install pytest-asyncio"),
        ("KeyError: 'MODE'", "set MODE=fast"),
        ("KeyError: 'TOKEN'", "next"),
        (
            "but settings are not configured",
            "set DJANGO_SETTINGS_MODULE=tests.settings; install pytest-django",
        ),
        (
            "cannot import name 'Markup' from 'jinja2' (/opt/venv/lib/x)",
            "take jinja2 as of 2023-05-06",
        ),
        ("module 'pkg' has no attribute 'new'", "next"),
        ("cannot import name 'Mapping' from 'collections'", "use python:3.9-slim"),
        ("cannot import name 'batched' from 'itertools'", "use python:3.12-slim"),
        ("AssertionError: 1 != 2", "next"),
    ] {
        assert_eq!(changes(Failure::Tests(log.into())), expected, "{log}");
    }
}

#[test]
fn each_kind_of_failing_build_has_its_repair() {
    for (log, expected) in [
        (
            "Because spare was not found in the package registry and you\n │ require spare>=2",
            "leave out spare>=2",
        ),
        ("Failed to download and build `spare @\n │ git+https://host/gone`", "leave out spare>=2"),
        ("Because needed was not found in the package registry and you require needed", "next"),
        (
            "Because there are no versions of needed and you require needed",
            "take needed as of 2026-12-01",
        ),
        (
            "Failed to build `dep==1` `dep` (v1) was included because `spare` (v2) depends",
            "take dep as of 2026-12-01",
        ),
        (
            "Failed to build `dep==1` fatal error: ffi.h: No such file",
            "install the system package libffi-dev",
        ),
        (
            "you require spare>=2 trying-with-fewer-bounds Failed to build `dep==1` cannot import name 'A' from 'setuptools'",
            "take dep as of 2026-12-01",
        ),
        ("No module named 'Cython'", "install cython"),
        (
            "the current Python version (3.11.1) does not satisfy Python>=3.13",
            "use python:3.13-slim",
        ),
    ] {
        assert_eq!(changes(Failure::Build(log.into())), expected, "{log}");
    }
}

#[test]
fn a_repair_that_breaks_the_build_is_undone_and_not_made_again() {
    with_search(|search| {
        let (mut first, lack) =
            (Repairs::default(), &Failure::SomeTests("No module named 'mock'".into()));
        first.note_that_it_builds();
        let undone =
            search.next(&search.next(&first, lack).unwrap(), &Failure::Build("?".into())).unwrap();
        assert_eq!((search.spec(&undone), undone.rounds), (search.spec(&first), 1));
        assert_eq!(search.next(&undone, lack), None);
    });
}

#[test]
fn a_search_ends_within_its_rounds_and_says_what_would_help() {
    with_search(|search| {
        let modules = "mock six pytz toml rich trio idna h2".split(' ');
        let mut logs = modules.map(|name| format!("No module named '{name}'"));
        let next = |last: &Repairs| search.next(last, &Failure::Build(logs.next()?));
        assert_eq!(std::iter::successors(Some(Repairs::default()), next).last().unwrap().rounds, 6);
        let skip = search.explained(
            BootstrapFailed.because("log"),
            &Failure::Build("fatal error: own.h: No such file".into()),
        );
        assert_eq!(
            skip.detail,
            "the header own.h is missing, which `system_packages` could mend. log"
        );
    });
}

#[test]
fn a_model_s_reply_is_checked_like_a_profile() {
    let story = |reply: serde_json::Value| {
        with_search(|search| search.follow(&Repairs::default(), &reply.to_string()))
            .map(|next| next.story())
    };
    assert_eq!(
        story(json!({"reason": "Old.", "python": "3.8", "as_of": "2030-01-01", "add_requirements": ["a<2"]})).unwrap(),
        ["use python:3.8-slim", "take packages as of 2026-12-01", "install a<2"].map(|change| format!("a model says: Old: {change}"))
    );
    for refused in [
        json!({}),
        json!({"python": "2.7"}),
        json!({"add_requirements": ["a @ https://example.invalid/a.zip"]}),
        json!({"add_requirements": ["--index-url=x"]}),
        json!({"system_packages": ["a; id"]}),
        json!({"test_env": [{"name": "PYTEST_ADDOPTS", "value": "-k a"}]}),
        json!({"test_env": [{"name": "SKIP_SLOW", "value": "1"}]}),
        json!({"install_command": "rm tests/*"}),
    ] {
        assert!(story(refused.clone()).is_err(), "{refused}");
    }
}

#[test]
fn a_crate_that_does_not_compile_moves_on_unless_it_is_the_project_s_own() {
    let manifest = "package.name = 'own'\nfeatures.more = []";
    let states =
        states_of(&[("Cargo.toml", manifest), ("Cargo.lock", ""), ("src/lib.rs", "")], &[]);
    let (cutoff, committed) = ("2026-12-01".parse().unwrap(), "2023-05-06".parse().unwrap());
    let rules = Rules::defaults(Recipe::SweNext);
    let search = Repairer::new(
        &states,
        &rules,
        Origin {
            default_image: "",
            cutoff,
            committed,
            tag: None,
            test_scope: crate::vocabulary::TestScope::Suite,
        },
    );
    for (log, expected) in [
        ("could not compile `time` (lib)", "time does not build: take time as of 2026-12-01"),
        ("could not compile `own` (lib)", ""),
        (
            "the item is gated behind the `more` feature",
            "the feature more is off: turn on the feature own/more",
        ),
    ] {
        let next = search.next(&Repairs::default(), &Failure::Build(log.into())).unwrap();
        assert_eq!(next.story().concat(), expected);
    }
    let follow = |reply: serde_json::Value| search.follow(&Repairs::default(), &reply.to_string());
    let spec = search.spec(&follow(json!({"rust": "1.80"})).unwrap());
    assert_eq!((&*spec.base_image, spec.as_of), ("rust:1.80-slim", None));
    for refused in [
        json!({"rust": "1.80; id"}),
        json!({"add_requirements": ["a"]}),
        json!({"test_runner": "pytest"}),
    ] {
        assert!(follow(refused.clone()).is_err(), "{refused}");
    }
    assert_eq!(build_files(&states), ["Cargo.lock", "Cargo.toml"]);
}

#[test]
fn a_log_cannot_pass_for_the_sandbox_s_own_word() {
    let detail = |failure| {
        with_search(|search| search.explained(BootstrapFailed.because("log"), &failure).detail)
    };
    let log = "the local sandbox cannot provide libx; use another";
    assert!(detail(Failure::Build(log.into())).starts_with("no rule knows"));
    assert!(
        detail(Failure::Unavailable { packages: "libx".into(), log: String::new() })
            .starts_with("this sandbox lacks libx")
    );
}
