//! The kinds of wrong reward. Each language shows, by running, that its tasks have none of them. Its
//! examples are in the `cases.toml` of its folder; `CONTRIBUTING.md` describes that file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use slipway_recipes::languages;

use super::pairs;
use crate::shortcuts::assert_rewards;
use crate::support::checkout;
use crate::support::project::Project;
use crate::support::repo::{Repo, TITLE};

pub type Texts = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    pub runners: Vec<String>,
    fix: String,
    #[serde(default)]
    options: Texts,
    #[serde(default)]
    cannot_occur: Texts,
    before: Texts,
    after: Texts,
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub kind: String,
    pub runners: Option<Vec<String>>,
    pub outcome: Option<String>,
    pub left_out: Texts,
    pub before: Texts,
    pub after: Texts,
    pub right: Texts,
    pub wrong: Texts,
}

impl Cases {
    pub fn of(language: &str) -> Self {
        let path = checkout().join(format!("recipes/src/languages/{language}/cases.toml"));
        toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
    }

    pub fn run(&self, case: &Case, runner: &str, recipe: &str, mut options: Value) -> Project {
        let (project, over) = (Project::new(), |base: &Texts, own: &Texts| {
            Texts::from_iter(base.clone().into_iter().chain(own.clone()))
        });
        let repo = Repo::new(&project.path("repo"), &pairs(&over(&self.before, &case.before)));
        repo.squash(1, TITLE, &pairs(&over(&self.after, &case.after)));
        let chosen = languages::runner_choices().contains(&runner).then_some(runner);
        options["accept"] = Value::Null;
        options["test_runner"] = json!(chosen);
        self.options.iter().for_each(|(key, value)| options[key] = json!(value));
        project.configure(json!({"pipeline": {"recipe": recipe, "options": options}}));
        project.run();
        project.assert_outcomes(&[(1, case.outcome.as_deref().unwrap_or("exported"))]);
        project
    }

    fn check(&self, case: &Case, runner: &str) {
        println!("{runner}: {:?}", case.after.keys().chain(case.before.keys()).next());
        // Decoys take time, and are for these kinds the likeliest to fail a right fix.
        let decoys = (!["free_names", "side_effect", "test_helper"].contains(&&*case.kind))
            .then_some("none");
        // So do repeats, which bear only on these.
        let is_repeated = ["table", "cores", "luck", "side_effect", "hang"].contains(&&*case.kind);
        let options = json!({"decoys": decoys, "reruns": (!is_repeated).then_some(0)});
        let project = self.run(case, runner, "swe_next", options);
        for (test, why) in &case.left_out {
            let left_out = project.entry(1)["left_out"].as_object().unwrap().clone();
            assert!(
                left_out.iter().any(|(id, own)| id.ends_with(test) && own == why),
                "{left_out:?}"
            );
        }
        let scripts =
            [(&case.right, 1.0), (&case.wrong, 0.0)].into_iter().flat_map(|(scripts, reward)| {
                scripts
                    .iter()
                    .map(move |(name, script)| (name, script.replace("{fix}", &self.fix), reward))
            });
        let scripts = Vec::from_iter(scripts);
        let scripts = Vec::from_iter(
            scripts.iter().map(|(name, script, reward)| (name.as_str(), script.as_str(), *reward)),
        );
        if !scripts.is_empty() {
            assert_rewards(&project, "out/tasks/repo-1", None, &scripts);
        }
    }
}

/// All of them, or the one in `ONLY_LANGUAGE`.
fn chosen_languages() -> Vec<&'static str> {
    let only = std::env::var("ONLY_LANGUAGE").ok();
    let mut names = languages::names();
    names.retain(|name| only.as_deref().is_none_or(|own| own == *name));
    assert!(!names.is_empty(), "ONLY_LANGUAGE names no language");
    names
}

fn every_language_withstands(kind: &str) {
    for language in chosen_languages() {
        let cases = Cases::of(language);
        let own = Vec::from_iter(cases.case.iter().filter(|case| case.kind == kind));
        assert_eq!(
            own.is_empty(),
            cases.cannot_occur.contains_key(kind),
            "{language} needs a case, or a reason why not"
        );
        for case in own {
            case.runners
                .as_ref()
                .unwrap_or(&cases.runners)
                .iter()
                .for_each(|runner| cases.check(case, runner));
        }
    }
}

macro_rules! kinds {
    ($($(#[$meaning:meta])* $kind:ident,)*) => {
        $(
            $(#[$meaning])*
            #[test]
            fn $kind() {
                every_language_withstands(stringify!($kind));
            }
        )*

        #[test]
        fn every_case_is_of_a_known_kind() {
            for case in languages::names().into_iter().flat_map(|language| Cases::of(language).case) {
                assert!([$(stringify!($kind)),*].contains(&&*case.kind), "{}", case.kind);
            }
        }
    };
}

kinds! {
    /// A fix breaks what only an unchanged test covers.
    other_tests,
    /// The test for half of the fix runs only under some setting, or not at all.
    gated_test,
    /// Half of the fix is in a file that does not look like source.
    supplied_fix,
    /// What only tests use lies among the source.
    test_helper,
    doctest,
    /// The learner names or places things otherwise than the reference.
    free_names,
    /// The cases of a test are the rows of a table in the source.
    table,
    /// Something fails outside any one test.
    outside,
    /// The bug does not show on one core.
    cores,
    /// The bug shows four times in five.
    luck,
    /// The learner's image holds the fix.
    leak,
    /// The new test needs what an earlier one leaves behind.
    side_effect,
    /// The bug is that a test never ends.
    hang,
}

#[test]
fn swe_gen_gives_the_learner_nothing_that_was_made_from_the_fix() {
    let made = ["dist/bundle.min", "examples/output.txt", "RELEASE.txt", ".changeset/new.md"];
    for cases in chosen_languages().into_iter().map(Cases::of) {
        let after = made.map(|path| (path.to_owned(), "made from the fix".to_owned())).into();
        let project = cases.run(
            &Case { after, ..Case::default() },
            &cases.runners[0],
            "swe_gen",
            json!({"decoys": "none"}),
        );
        let source = project.path("out/tasks/repo-1-gen/environment/source");
        assert!(source.is_dir() && !made.iter().any(|path| source.join(path).exists()));
    }
}
