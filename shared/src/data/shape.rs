//! Which of a campaign's options a result depends on, so that a later campaign can tell whether it
//! would get the same.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use slipway_recipes::digest::Digest;
use slipway_recipes::vocabulary::{Recipe, Rules, SkipReason};

use super::campaign::{Campaign, DEFAULT_ORG, Llm, Provider, Repo, Selection};
use super::stage::Stage;

/// Only options that differ from their defaults are in it, so a new option leaves it as it was.
pub type Shape = BTreeMap<String, Value>;

/// Options that only say how hard to try, or what to try on.
const EFFORT: [&str; 5] = ["limits", "reruns", "repair_rounds", "model_repair", "sandbox"];

/// The options that first matter at each stage, besides the profile.
const OPTIONS: [(Stage, &[&str]); 4] = [
    (
        Stage::Source,
        &["accept", "test_scope", "reruns", "submodule_hosts", "given_cutoff", "decoys"],
    ),
    (Stage::Author, &["review_rounds", "strengthen", "examples"]),
    (Stage::Verify, &["agent_setup_network", "reward"]),
    (Stage::Audit, &["audit"]),
];

impl Campaign {
    /// What makes tasks again, from the pull requests of each repository, and asks no model.
    pub fn remaking(&self, changes: Vec<Vec<u64>>) -> Self {
        let most = changes.iter().map(Vec::len).max().unwrap_or(0);
        let repos = self.repos.iter().zip(changes).filter(|(_, changes)| !changes.is_empty());
        Self {
            fingerprint: self.fingerprint_of_remake(),
            repos: repos.map(|(repo, pr_numbers)| Repo { pr_numbers, ..repo.clone() }).collect(),
            selection: Selection { target: None, max_candidates: most, ..self.selection },
            rules: Rules {
                remake: true,
                model_repair: false,
                review_rounds: None,
                strengthen: false,
                target_per_repo: None,
                licences: Vec::new(),
                give_up_after: None,
                since: None,
                until: None,
                ..self.rules.clone()
            },
            llm: Llm { provider: Provider::None, fallback: None, ..self.llm.clone() },
            ..self.clone()
        }
    }

    pub fn fingerprint_of_remake(&self) -> Digest {
        Digest::of_parts([&self.fingerprint.as_bytes()[..], &b"remake"[..]])
    }

    /// The part of a shape that says how an instruction was written.
    pub fn shape_of_instruction(mut shape: Shape) -> Shape {
        shape.retain(|option, _| {
            ["llm", "prompt", "review_rounds", "examples"].contains(&option.as_str())
        });
        shape
    }

    /// The options that shape its tasks.
    pub fn shape(&self) -> Shape {
        let mut shape = self.shape_up_to(Stage::Export);
        let org = Some(&self.output.org).filter(|org| *org != DEFAULT_ORG);
        shape.extend(org.map(|org| ("org".into(), json!(org))));
        shape
    }

    /// Whether a task of release 0.2, with these `options`, is what this campaign asks for. Two
    /// defaults were others then, and a campaign that gives neither is content with any.
    pub fn accepts_older_shape(&self, mut options: Shape) -> bool {
        let (mut own, rules) = (self.shape(), json!(self.rules));
        let scope = if self.rules.recipe == Recipe::SweNext { "changed" } else { "suite" };
        let agree = [("accept", "strict"), ("test_scope", scope)].map(|(key, usual)| {
            own.remove(key);
            let had = options.remove(key).unwrap_or(json!(usual));
            had == rules[key] || self.rules.is_left_to_default(key)
        });
        agree == [true; 2] && own == options
    }

    /// Stands for this release, and for all the options that could turn such a skip of `merge`.
    pub fn skip_mark(&self, stage: Stage, reason: SkipReason, merge: &str) -> String {
        let (mut shape, rules) = (self.shape_up_to(stage), &self.rules);
        shape.extend([
            ("repair_rounds".into(), json!(rules.repair_rounds)),
            ("model_repair".into(), json!(rules.model_repair.then(|| self.llm.author()))),
            ("sandbox".into(), json!(self.sandbox)),
        ]);
        if stage == Stage::Author {
            shape.insert("forced".into(), json!(rules.force_generate_instruction));
            shape.insert("max_tokens".into(), json!(self.llm.max_tokens));
        }
        // The tests ran to their end, and said no.
        if matches!(reason, SkipReason::NoContrast | SkipReason::Regression) {
            shape.retain(|option, _| !EFFORT.contains(&option.as_str()));
        }
        let options = Digest::of_parts([&json!(shape).to_string(), merge]).short();
        format!("{}+{options}", env!("CARGO_PKG_VERSION"))
    }

    /// Stands for this release, and for the options that a contrast depends on once it is found.
    pub fn contrast_mark(&self) -> String {
        let mut shape = self.shape_up_to(Stage::Contrast);
        shape.retain(|option, _| !EFFORT.contains(&option.as_str()) || option == "limits");
        Digest::of_parts([env!("CARGO_PKG_VERSION"), &json!([shape, self.sandbox]).to_string()])
            .short()
    }

    /// Whether its instructions are written from examples, and a pull request that has none is held.
    pub fn needs_examples(&self) -> bool {
        self.rules.examples && !self.rules.remake && self.llm.provider == Provider::None
    }

    fn shape_up_to(&self, last: Stage) -> Shape {
        let (own, usual) = (json!(self.rules), json!(Rules::defaults(self.rules.recipe)));
        let changed = |own: &Value, usual: &Value, key: &str| {
            (own[key] != usual[key]).then(|| (key.to_owned(), own[key].clone()))
        };
        let options =
            OPTIONS.iter().filter(|(stage, _)| *stage <= last).flat_map(|(_, keys)| *keys);
        let mut shape = Shape::from_iter(options.filter_map(|key| changed(&own, &usual, key)));
        let profile = own["profile"].as_object().into_iter().flat_map(|profile| profile.keys());
        shape.extend(profile.filter_map(|key| changed(&own["profile"], &usual["profile"], key)));
        if last >= Stage::Author && self.llm.provider != Provider::None {
            shape.insert("llm".into(), json!(self.llm.author()));
            let prompt = self.llm.prompt.as_ref().map(|text| json!(Digest::of(text).short()));
            shape.extend(prompt.map(|hash| ("prompt".into(), hash)));
        }
        shape
    }
}

#[cfg(test)]
mod tests {
    use slipway_recipes::audit::Effort;

    use super::*;

    /// Manifests store these names, and they are the names of Rust fields. A field that is renamed
    /// must keep its own with `#[serde(rename)]`, or an update would make every task again.
    #[test]
    fn the_options_keep_the_names_that_manifests_store() {
        let rules = json!(Rules::defaults(Recipe::SweNext));
        for option in OPTIONS.iter().flat_map(|(_, options)| *options) {
            assert!(rules.get(option).is_some(), "{option}");
        }
        let profile = "language source_paths test_paths base_image dependencies install_command \
            pytest_args test_selectors project_dir build_steps system_packages test_env extras \
            features test_runner test_args private_test_paths public_exclude limits";
        for option in profile.split(' ') {
            assert!(rules["profile"].get(option).is_some(), "{option}");
        }
        // A skip's mark is a hash of their text, so the order of inner fields counts too.
        let inner = json!([rules["profile"]["limits"], Effort::default()]);
        let keys = |at: usize| Vec::from_iter(inner[at].as_object().unwrap().keys());
        assert_eq!(keys(0), ["timeout_sec", "cpus", "memory_mb"]);
        assert_eq!(keys(1), ["runs", "budget_sec"]);
    }
}
