//! How real agents fared on a task, from the results of `harbor run`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::tree::file_name;

/// These two say nothing of how hard a task is.
const BUILT_IN_AGENTS: [&str; 2] = ["nop", "oracle"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Solver {
    /// Harbor's name for the agent, and its model if it has one.
    pub agent: String,
    /// Trials that were graded.
    pub attempts: u32,
    pub solved: u32,
    /// Trials that ended with no reward, which count neither way.
    pub errors: u32,
}

/// By task, then by agent.
#[derive(Default)]
pub struct Trials(BTreeMap<String, BTreeMap<String, Solver>>);

impl Trials {
    /// Takes a `result.json`. `None` if it is no trial's, as a job's own is not.
    pub fn add(&mut self, result: &Value) -> Option<()> {
        let task = result["task_id"]["path"].as_str().or(result["task_name"].as_str())?;
        let (agent, model) =
            (result["agent_info"]["name"].as_str()?, &result["agent_info"]["model_info"]["name"]);
        let agent = model.as_str().map_or(agent.into(), |model| format!("{agent}/{model}"));
        let solvers = self.0.entry(file_name(task.trim_end_matches('/')).into()).or_default();
        let solver = solvers.entry(agent.clone()).or_insert(Solver { agent, ..Solver::default() });
        match result["verifier_result"]["rewards"]["reward"].as_f64() {
            Some(reward) => {
                solver.attempts += 1;
                solver.solved += u32::from(reward >= 1.0);
            }
            None => solver.errors += 1,
        }
        Some(())
    }

    pub fn of(&self, task: &str) -> Vec<Solver> {
        self.0.get(task).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }
}

pub(super) fn rate(solvers: &[Solver]) -> Option<f64> {
    let real = solvers.iter().filter(|solver| !BUILT_IN_AGENTS.contains(&&*solver.agent));
    let (solved, attempts) = real.fold((0, 0), |sums, s| (sums.0 + s.solved, sums.1 + s.attempts));
    (attempts > 0).then(|| f64::from(solved) / f64::from(attempts))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_rate_leaves_out_the_oracle_and_trials_that_broke() {
        let mut trials = Trials::default();
        for (agent, reward) in [("a", Some(1)), ("a", Some(0)), ("a", None), ("oracle", Some(1))] {
            let result = json!({"task_name": "org/t", "agent_info": {"name": agent}, "verifier_result": {"rewards": {"reward": reward}}});
            trials.add(&result).unwrap();
        }
        assert_eq!((rate(&trials.of("t")), trials.of("t")[0].errors), (Some(0.5), 1));
        assert_eq!(
            (rate(&trials.of("other")), trials.add(&json!({"n_total_trials": 4}))),
            (None, None)
        );
    }
}
