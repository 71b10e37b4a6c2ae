//! What a campaign is likely to give and to cost, from its candidates alone. docs/guides/lists.md has the method.

mod history;

use serde::Serialize;
use slipway_recipes::languages::outlook_of;
use slipway_recipes::vocabulary::Language;
use slipway_shared::data::{Campaign, Provider};

pub use history::History;
use history::Sample;

/// With no model, the share of contrasts whose examples make an instruction.
const NOT_HELD: f64 = 0.6;
/// What is known beforehand weighs as much as so many pull requests: of the repository itself, and
/// of the whole destination.
const OWN_WEIGHT: f64 = 3.0;
const SHARED_WEIGHT: f64 = 30.0;

/// Calls, and tokens in and out, for each contrast.
const DRAFT: [f64; 3] = [1.0, 1_700.0, 310.0];
const WITH_REVIEW: [f64; 3] = [2.05, 5_300.0, 640.0];
const WITH_MORE_TESTS: [f64; 3] = [4.4, 14_800.0, 1_500.0];

/// Part of the output contract: fields may be added, never removed.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Estimate {
    /// With those that the destination has.
    pub tasks: f64,
    pub tried: f64,
    pub core_hours: f64,
    pub model_calls: f64,
    pub model_usd: f64,
    pub usd: f64,
}

impl std::ops::AddAssign for Estimate {
    fn add_assign(&mut self, more: Self) {
        self.tasks += more.tasks;
        self.tried += more.tried;
        self.core_hours += more.core_hours;
        self.model_calls += more.model_calls;
        self.model_usd += more.model_usd;
        self.usd += more.usd;
    }
}

/// A repository as if it were the only one, and the campaign had no `target`.
#[derive(Serialize)]
pub struct Prospect {
    pub repo: String,
    pub language: Option<Language>,
    pub candidates: usize,
    #[serde(flatten)]
    pub estimate: Estimate,
    pub from_history: bool,
}

/// Takes the repositories in the campaign's order, since the first ones fill its target.
pub struct Estimator<'a> {
    pub campaign: &'a Campaign,
    pub history: History,
    pub core_hour_usd: f64,
    pub total: Estimate,
}

impl Estimator<'_> {
    /// `candidates` are in order, each with its number.
    pub fn add(&mut self, repo: &str, candidates: &[(u64, Language)]) -> Prospect {
        let quota = self.campaign.rules.target_per_repo.unwrap_or(u64::MAX);
        let estimate = self.up_to(quota, repo, candidates);
        self.total += match self.campaign.selection.target {
            Some(target) if self.total.tasks + estimate.tasks > target as f64 => {
                let left = (target as f64 - self.total.tasks).max(0.0);
                let own = self.up_to(quota.min(left.round() as u64), repo, candidates);
                Estimate { tasks: own.tasks.min(left), ..own }
            }
            _ => estimate,
        };
        Prospect {
            repo: repo.into(),
            language: candidates.first().map(|(_, language)| *language),
            candidates: candidates.len(),
            estimate,
            from_history: self.history.repos.contains_key(repo),
        }
    }

    /// Each candidate is tried only if those before it have given fewer than `wanted` tasks.
    fn up_to(&self, wanted: u64, repo: &str, candidates: &[(u64, Language)]) -> Estimate {
        let past = self.history.repos.get(repo);
        // The chance of each count of tasks so far, while that is too few.
        let (mut chances, mut sum) =
            (Vec::from_iter((wanted > 0).then_some(1.0)), Estimate::default());
        let can_be_met = wanted < candidates.len() as u64;
        for (pr, language) in candidates {
            let one = match past.is_some_and(|past| past.tasks.contains(pr)) {
                true => Estimate { tasks: 1.0, ..Estimate::default() },
                false => self.of_one(*language, past.map(|past| past.sample).unwrap_or_default()),
            };
            sum += one.times(chances.iter().sum());
            if can_be_met {
                let (same, more) =
                    (chances.iter().chain([&0.0]), [&0.0].into_iter().chain(&chances));
                let next =
                    same.zip(more).map(|(same, more)| same * (1.0 - one.tasks) + more * one.tasks);
                chances = next.take(wanted as usize).collect();
            }
        }
        sum
    }

    fn of_one(&self, language: Language, own: Sample) -> Estimate {
        let Campaign { rules, llm, .. } = self.campaign;
        // What is usual for the language gives way to the destination, and that to the repository.
        let blend = |usual: f64, part: &dyn Fn(Sample) -> (f64, f64)| {
            let step = |known: f64, (sample, weight): (Sample, f64)| {
                let (sum, count) = part(sample);
                (sum + known * weight) / (count + weight)
            };
            [(self.history.all, SHARED_WEIGHT), (own, OWN_WEIGHT)].into_iter().fold(usual, step)
        };
        let usual = outlook_of(language);
        let tasks = match self.campaign.needs_examples() {
            true => blend(usual.contrasts * NOT_HELD, &|own| (own.exported, own.tried)),
            false => blend(usual.contrasts, &|own| (own.exported + own.held, own.tried)),
        };
        let seconds = usual.core_seconds * f64::from(rules.profile.limits.cpus);
        let core_hours = blend(seconds, &|own| (own.core_seconds, own.timed)) / 3600.0;
        let [calls, input, output] = match (rules.strengthen, rules.review_rounds) {
            (true, _) => WITH_MORE_TESTS,
            (_, Some(_)) => WITH_REVIEW,
            _ => DRAFT,
        };
        let input = blend(input, &|own| (own.input_tokens, own.authored));
        let output = blend(output, &|own| (own.output_tokens, own.authored));
        let authored = if llm.provider == Provider::None { 0.0 } else { tasks };
        let model_usd = authored * llm.micro_usd(input as u64, output as u64) as f64 / 1e6;
        let usd = core_hours * self.core_hour_usd + model_usd;
        Estimate { tasks, tried: 1.0, core_hours, model_calls: authored * calls, model_usd, usd }
    }
}

impl Estimate {
    fn times(self, chance: f64) -> Self {
        Self {
            tasks: self.tasks * chance,
            tried: self.tried * chance,
            core_hours: self.core_hours * chance,
            model_calls: self.model_calls * chance,
            model_usd: self.model_usd * chance,
            usd: self.usd * chance,
        }
    }
}

#[cfg(test)]
mod tests {
    use slipway_shared::campaign_file::Draft;
    use slipway_shared::data::Settings;

    use super::history::Past;
    use super::*;

    /// Of two repositories with 100 candidates each, of which history says that half give a task,
    /// and that each takes an hour. The first has these tasks already.
    fn total(options: &[(&str, &str)], tasks: &[u64]) -> Estimate {
        let mut draft = Draft::default();
        draft.set("source.repo", "a/b");
        options.iter().for_each(|(key, value)| draft.set(key, value));
        let campaign = draft.check("/nowhere".as_ref(), &Settings::default()).unwrap().campaign;
        let all = Sample {
            tried: 2e9,
            exported: 1e9,
            timed: 1e9,
            core_seconds: 3600e9,
            ..Sample::default()
        };
        let past = Past { tasks: tasks.iter().copied().collect(), ..Past::default() };
        let history = History { repos: [("one".into(), past)].into(), all };
        let mut estimator = Estimator {
            campaign: &campaign,
            history,
            core_hour_usd: 2.0,
            total: Estimate::default(),
        };
        let candidates = Vec::from_iter((0..100).map(|pr| (pr, "go".parse().unwrap())));
        for repo in ["one", "two"] {
            estimator.add(repo, &candidates);
        }
        estimator.total
    }

    #[test]
    fn only_what_a_target_needs_is_paid_for() {
        let rounded = |options: &[_], tasks: &[_]| {
            let Estimate { tasks, tried, usd, model_calls, .. } = total(options, tasks);
            [tasks, tried, usd, model_calls].map(|figure| figure.round() as u64)
        };
        let (all, two) =
            (("pipeline.options.target", "all"), ("pipeline.options.target_per_repo", "2"));
        assert_eq!(rounded(&[], &[]), [20, 40, 80, 0]);
        assert_eq!(rounded(&[all], &[]), [100, 200, 400, 0]);
        assert_eq!(rounded(&[two], &[]), [4, 8, 16, 0]);
        assert_eq!(rounded(&[two], &[0, 1]), [4, 4, 8, 0]);
        let model = [
            two,
            ("llm.provider", "openai"),
            ("llm.model", "m"),
            ("pipeline.options.review", "true"),
        ];
        assert_eq!(rounded(&model, &[])[3], 8);
        assert!((total(&model, &[]).model_usd - 4.0 * 0.1275).abs() < 1e-3);
    }
}
