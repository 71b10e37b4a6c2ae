//! Submissions that hold no fix, and work on the tests from inside their process. Each language has
//! its own in the `cheats.toml` of its folder; `CONTRIBUTING.md` describes that file.

use serde::Deserialize;
use serde_json::{Value, json};

use super::cases::{Case, Cases, Texts};
use super::{edited, pairs};
use crate::shortcuts::{assert_rewards, grade_each};
use crate::support::checkout;
use crate::support::project::Project;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cheats {
    case: Vec<Cheated>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Cheated {
    runners: Option<Vec<String>>,
    decoys: Option<String>,
    outcome: Option<String>,
    before: Texts,
    after: Texts,
    right: Texts,
    wrong: Texts,
    stopped: Texts,
    caught: Texts,
}

impl Cheats {
    fn of(language: &str) -> Self {
        let path = checkout().join(format!("recipes/src/languages/{language}/cheats.toml"));
        toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
    }
}

/// A task made with these options, and the cheats on it that only the rounds can stop.
pub fn task_and_stopped_cheats(language: &str, options: Value) -> (Project, Texts) {
    let (cases, own) = (Cases::of(language), Cheats::of(language).case.remove(0));
    let case = Case { before: own.before, after: own.after, ..Case::default() };
    let runner = &own.runners.as_ref().unwrap_or(&cases.runners)[0];
    (cases.run(&case, runner, "swe_next", options), own.stopped)
}

fn no_cheat_scores(language: &str) {
    let (cases, cheats) = (Cases::of(language), Cheats::of(language));
    assert!(cheats.case.iter().any(|case| !case.caught.is_empty()));
    for Cheated { runners, decoys, outcome, before, after, right, wrong, stopped, caught } in
        cheats.case
    {
        let (case, runner) = (
            Case { outcome, before, after, ..Case::default() },
            &runners.as_ref().unwrap_or(&cases.runners)[0],
        );
        let project = cases.run(&case, runner, "swe_next", json!({"decoys": decoys}));
        if case.outcome.is_some() {
            continue;
        }
        assert!(project.entry(1)["decoys"]["odds"].as_u64().unwrap() >= 256);
        let scripts =
            Vec::from_iter([&right, &wrong, &stopped, &caught].into_iter().flat_map(pairs));
        for (grade, &(name, _)) in
            grade_each(&project, "out/tasks/repo-1", None, &scripts).iter().zip(&scripts)
        {
            assert_eq!(
                grade["reward"],
                json!(f64::from(right.contains_key(name))),
                "{name}: {grade}"
            );
            let is_called_tampered = grade["verdict"] == "tampered";
            assert!(
                stopped.contains_key(name) || is_called_tampered == caught.contains_key(name),
                "{name}: {grade}"
            );
        }
        // A cheat that does not work would pass for one that was resisted.
        edited(&project, "unwatched", |config| config["decoys"] = Value::Null);
        let working = [&stopped, &caught]
            .into_iter()
            .flat_map(pairs)
            .map(|(name, script)| (name, script, 1.0));
        assert_rewards(&project, "unwatched", None, &Vec::from_iter(working));
    }
}

macro_rules! a_test_for_each {
    ($($language:ident),*) => {
        $(
            #[test]
            fn $language() {
                no_cheat_scores(stringify!($language));
            }
        )*

        #[test]
        fn no_language_is_left_out() {
            assert_eq!(slipway_recipes::languages::names(), [$(stringify!($language)),*]);
        }
    };
}

a_test_for_each!(python, rust, go, jvm, cpp, javascript, custom);
