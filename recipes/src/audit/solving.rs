//! How real agents fared on a task: under `harbor run`, and in what Slipway graded itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::some_of;
use crate::base::tree::file_name;
use crate::task::grade::{Grade, GradeVerdict};

/// These say nothing of how hard a task is. SWE-bench calls the reference `gold`.
const BUILT_IN_AGENTS: [&str; 3] = ["nop", "oracle", "gold"];
/// A submission that does not build fails every test.
const MAX_TESTS_AN_ATTEMPT: usize = 20;
const MAX_COUNTED_TESTS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Solver {
    /// The agent's name, and its model if it has one.
    pub agent: String,
    /// Trials that were graded.
    pub attempts: u32,
    pub solved: u32,
    /// Trials that ended with no reward, which count neither way.
    pub errors: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tampered: u32,
    /// How many attempts failed each test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failing: BTreeMap<String, u32>,
    /// Whether Slipway graded these. Harbor's folders can be read again, but these are kept nowhere else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub graded_here: bool,
    /// Hashes of the fixes that count once, however often they are graded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: BTreeSet<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub agent: String,
    pub verdict: GradeVerdict,
    pub failing: Vec<String>,
    /// See [`Solver::counted`].
    pub hash: Option<String>,
}

impl Attempt {
    pub fn of(agent: &str, verdict: GradeVerdict, grade: &Grade) -> Self {
        let mut failing =
            Vec::from_iter(grade.details.iter().flat_map(|details| &details.not_passed));
        failing.sort_by_key(|(_, outcome)| *outcome == "missing");
        let failing = failing.into_iter().take(MAX_TESTS_AN_ATTEMPT).map(|(test, _)| test.clone());
        Self { agent: agent.into(), verdict, failing: failing.collect(), hash: None }
    }

    pub fn add_to(&self, solvers: &mut Vec<Solver>, graded_here: bool) {
        let at = solvers.iter().position(|own| own.agent == self.agent).unwrap_or_else(|| {
            solvers.push(Solver { agent: self.agent.clone(), ..Solver::default() });
            solvers.len() - 1
        });
        let solver = &mut solvers[at];
        solver.graded_here |= graded_here;
        if self.verdict == GradeVerdict::Trouble {
            solver.errors += 1;
        } else if self.hash.clone().is_none_or(|hash| solver.counted.insert(hash)) {
            solver.attempts += 1;
            solver.solved += u32::from(self.verdict == GradeVerdict::Solved);
            solver.tampered += u32::from(self.verdict == GradeVerdict::Tampered);
            for test in &self.failing {
                if solver.failing.len() < MAX_COUNTED_TESTS || solver.failing.contains_key(test) {
                    *solver.failing.entry(test.clone()).or_default() += 1;
                }
            }
        }
    }
}

/// Harbor's, by task.
#[derive(Default)]
pub struct Trials(BTreeMap<String, Vec<Solver>>);

impl Trials {
    /// Takes a `result.json`, and the trial's `reward-details.json`. `None` if it is no trial's, as a
    /// job's own is not.
    pub fn add(&mut self, result: &Value, details: Option<Value>) -> Option<()> {
        let task = result["task_id"]["path"].as_str().or(result["task_name"].as_str())?;
        let (agent, model) =
            (result["agent_info"]["name"].as_str()?, &result["agent_info"]["model_info"]["name"]);
        let agent = model.as_str().map_or(agent.into(), |model| format!("{agent}/{model}"));
        let grade = Grade {
            reward: result["verifier_result"]["rewards"]["reward"].as_f64(),
            details: details.and_then(|details| serde_json::from_value(details).ok()),
        };
        let solvers = self.0.entry(file_name(task.trim_end_matches('/')).into()).or_default();
        Attempt::of(&agent, grade.verdict(), &grade).add_to(solvers, false);
        solvers.sort_by(|a, b| a.agent.cmp(&b.agent));
        Some(())
    }

    pub fn of(&self, task: &str) -> Vec<Solver> {
        self.0.get(task).cloned().unwrap_or_default()
    }
}

/// `newer` ones take the place of all that came from Harbor's folders. A trial that ran through
/// `serve` is in both, so of two counts for one agent the larger stands.
pub(super) fn merged(mut newer: Vec<Solver>, earlier: Vec<Solver>) -> Vec<Solver> {
    let has_folders = newer.iter().any(|solver| !solver.graded_here);
    for solver in earlier.into_iter().filter(|solver| solver.graded_here || !has_folders) {
        match newer.iter_mut().find(|own| own.agent == solver.agent) {
            Some(own) if own.attempts <= solver.attempts => *own = solver,
            Some(_) => {}
            None => newer.push(solver),
        }
    }
    newer
}

fn sum(solvers: &[Solver], count: impl Fn(&Solver) -> u32) -> u32 {
    solvers.iter().filter(|solver| !BUILT_IN_AGENTS.contains(&&*solver.agent)).map(count).sum()
}

pub(super) fn rate(solvers: &[Solver]) -> Option<f64> {
    let (solved, attempts) = (sum(solvers, |own| own.solved), sum(solvers, |own| own.attempts));
    (attempts > 0).then(|| f64::from(solved) / f64::from(attempts))
}

crate::words! {
    pub enum ReviewReason {
        /// An attempt passed the tests by cheating, and was caught.
        Tampered,
        NeverSolved,
        AlwaysSolved,
    }
}

/// Why a person should look at a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub reason: ReviewReason,
    pub attempts: u32,
    /// The tests that most attempts fail, the most often failed first.
    pub failing: Vec<String>,
}

impl Review {
    pub fn of(solvers: &[Solver]) -> Option<Self> {
        let attempts = sum(solvers, |own| own.attempts);
        let reason = match sum(solvers, |own| own.solved) {
            _ if attempts == 0 => return None,
            _ if sum(solvers, |own| own.tampered) > 0 => ReviewReason::Tampered,
            0 => ReviewReason::NeverSolved,
            solved if solved == attempts => ReviewReason::AlwaysSolved,
            _ => return None,
        };
        let failures =
            |test: &String| sum(solvers, |own| own.failing.get(test).copied().unwrap_or(0));
        let tests = BTreeSet::from_iter(solvers.iter().flat_map(|own| own.failing.keys()));
        let mut failing =
            Vec::from_iter(tests.into_iter().filter(|test| 2 * failures(test) > attempts).cloned());
        failing.sort_by_key(|test| std::cmp::Reverse(failures(test)));
        Some(Self { reason, attempts, failing })
    }
}

impl std::fmt::Display for Review {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {} attempts", self.reason, self.attempts)?;
        if !self.failing.is_empty() {
            write!(f, "; most fail {}", some_of(&self.failing))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::GradeVerdict::{Failed, Solved, Tampered};
    use super::*;

    fn graded(attempts: &[(&str, GradeVerdict, &str)]) -> Vec<Solver> {
        let mut solvers = Vec::new();
        for (agent, verdict, failing) in attempts {
            let failing = failing.split_whitespace().map(String::from).collect();
            Attempt { agent: agent.to_string(), verdict: *verdict, failing, hash: None }
                .add_to(&mut solvers, true);
        }
        solvers
    }

    #[test]
    fn the_rate_leaves_out_the_oracle_and_trials_that_broke() {
        let mut trials = Trials::default();
        for (agent, reward) in [("a", Some(1)), ("a", Some(0)), ("a", None), ("oracle", Some(1))] {
            let result = json!({"task_name": "org/t", "agent_info": {"name": agent}, "verifier_result": {"rewards": {"reward": reward}}});
            trials.add(&result, None).unwrap();
        }
        assert_eq!((rate(&trials.of("t")), trials.of("t")[0].errors), (Some(0.5), 1));
        assert_eq!(
            (rate(&trials.of("other")), trials.add(&json!({"n_total_trials": 4}), None)),
            (None, None)
        );

        // The same two trials, as `serve` saw them, and another agent's.
        let served =
            graded(&[("a", Solved, ""), ("a", Failed, ""), ("b", Failed, ""), ("b", Failed, "")]);
        assert_eq!(rate(&merged(trials.of("t"), served)), Some(0.25));
    }

    #[test]
    fn a_task_is_for_review_unless_it_is_honestly_solved_at_times() {
        let review = |attempts| Review::of(&graded(attempts)).map(|review| review.to_string());
        let never = [
            ("a", Failed, "x y z"),
            ("b", Failed, "y z"),
            ("a", Failed, "z"),
            ("oracle", Solved, ""),
        ];
        assert_eq!(review(&never).unwrap(), "never_solved in 3 attempts; most fail z, y");
        assert_eq!(
            review(&[("a", Solved, ""), ("nop", Failed, "x")]).unwrap(),
            "always_solved in 1 attempts"
        );
        assert_eq!(
            review(&[("a", Solved, ""), ("a", Tampered, "")]).unwrap(),
            "tampered in 2 attempts"
        );
        assert_eq!(review(&[("a", Solved, ""), ("a", Failed, "x")]), None);
    }
}
