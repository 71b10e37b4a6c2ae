//! A plan: a summary on a terminal, and a line for each pull request elsewhere.

use std::collections::BTreeMap;

use serde_json::json;
use slipway_recipes::text::{head, shell_word};
use slipway_recipes::vocabulary::{ChangeId, SkipReason};
use slipway_shared::data::{Campaign, Repo, Screening};
use slipway_shared::repos::mining::{Survey, Surveyed};

use super::ranking;
use super::summary::{commonest_first, skip_table};
use super::{Style, name_in, one_line};
use crate::estimate::{Estimator, Prospect};

/// How many of a repository's newest changes show what another option would admit.
pub const SAMPLE: usize = 300;
const MAX_SHOWN: u64 = 20;
const MAX_NOTES: usize = 3;

/// How many more changes would pass screening with one option changed.
#[derive(serde::Serialize)]
pub struct Gain {
    pub option: &'static str,
    pub more: usize,
}

/// What is known of one repository.
pub struct Look {
    pub survey: Survey,
    pub gains: Vec<Gain>,
    /// The most candidates that a clone would gain by the refs of its pull requests.
    pub behind_refs: usize,
}

pub struct Plan<'a> {
    style: Style,
    campaign: &'a Campaign,
    tried: u64,
    unused: u64,
    skips: BTreeMap<SkipReason, u64>,
    loose_commits: usize,
    gains: Vec<Gain>,
    estimator: Estimator<'a>,
    prospects: Vec<Prospect>,
    notes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(style: Style, estimator: Estimator<'a>) -> Self {
        let (campaign, (tried, unused, loose_commits)) = (estimator.campaign, Default::default());
        let (skips, gains, prospects, notes) = Default::default();
        Self {
            style,
            campaign,
            tried,
            unused,
            skips,
            loose_commits,
            gains,
            estimator,
            prospects,
            notes,
        }
    }

    pub fn add(&mut self, repo: &Repo, Look { survey, gains, behind_refs }: Look) {
        let to_try = survey.found.iter().filter(|found| found.screening == Screening::Try);
        let to_try = to_try.filter_map(|found| Some((found.candidate.pr, found.language?)));
        self.prospects.push(self.estimator.add(&repo.name, &Vec::from_iter(to_try)));
        self.notes.extend((behind_refs > 0).then(|| on_missing_refs(repo, behind_refs)));
        self.loose_commits += survey.loose_commits;
        for gain in gains.into_iter().filter(|gain| gain.more > 0) {
            match self.gains.iter_mut().find(|known| known.option == gain.option) {
                Some(known) => known.more += gain.more,
                None => self.gains.push(gain),
            }
        }
        survey.found.into_iter().for_each(|found| self.list(&repo.name, found));
    }

    fn list(&mut self, repo: &str, Surveyed { candidate, screening, merged_at, .. }: Surveyed) {
        let (change, title) = (ChangeId(candidate.pr), candidate.title);
        let (action, note, skip) = match screening {
            Screening::Try => {
                self.tried += 1;
                ("try", title.clone(), None)
            }
            Screening::BeyondLimit => {
                self.unused += 1;
                ("unused", "beyond max_candidates".into(), None)
            }
            Screening::Skip(skip) => {
                *self.skips.entry(skip.reason).or_default() += 1;
                ("skip", format!("{}: {}", skip.reason, skip.detail), Some(skip))
            }
        };
        let text = match (self.style, merged_at) {
            (Style::Live, Some(time)) if action == "try" && self.tried <= self.most_shown() => {
                format!("  {}  {repo}{change}  {}", time.date_naive(), head(&one_line(&title), 80))
            }
            (Style::Live, _) => return,
            _ => format!("{action:<7} {repo}{change}  {}", one_line(&note)),
        };
        let mut event = json!({
            "event": "planned", "repo": repo, "pr": null, "title": title, "action": action, "merged_at": merged_at,
            "reason": skip.as_ref().map(|skip| skip.reason), "detail": skip.map(|skip| skip.detail),
        });
        name_in(&mut event, change);
        self.style.emit(text, event);
    }

    /// On a terminal, a ranking of repositories takes the place of the pull requests.
    fn most_shown(&self) -> u64 {
        if self.campaign.repos.len() == 1 { MAX_SHOWN } else { 0 }
    }

    /// `is_complete` if every repository could be read.
    pub fn finish(mut self, is_complete: bool) {
        let (tried, unused, skipped) = (self.tried, self.unused, self.skips.values().sum::<u64>());
        ranking::print(self.style, &mut self.prospects);
        let mut text = String::new();
        if self.style == Style::Live && tried > MAX_SHOWN && self.most_shown() > 0 {
            text += &format!("  and {} more; `--no-ui` lists every one\n", tried - MAX_SHOWN);
        }
        text += &format!("\n{tried} to try, {skipped} skipped, {unused} unused.");
        let why_none = (tried == 0 && is_complete).then(|| self.why_none());
        text.extend(why_none.iter().map(|why| format!(" {why}")));
        let mut gains =
            Vec::from_iter(self.gains.iter().map(|gain| (gain.more as u64, gain.option)));
        gains.extend((unused > 0).then_some((unused, "a higher `max_candidates`")));
        if self.gains.is_empty() {
            text += &skip_table(&self.skips);
        } else {
            // What was measured says more than a guess at each reason's cause.
            text += if skipped > 0 { "\n\nSkipped:" } else { "" };
            let rows = commonest_first(&self.skips).into_iter();
            text.extend(rows.map(|(reason, count)| format!("\n  {count:>5}  {reason}")));
        }
        if !gains.is_empty() {
            let is_sample = self.campaign.selection.max_prs > SAMPLE;
            let among =
                if is_sample { format!(", among the newest {SAMPLE}") } else { String::new() };
            text += &format!("\n\nHow many more would be tried{among}:");
            text.extend(gains.iter().map(|(more, option)| format!("\n  {more:>5}  with {option}")));
        }
        text.extend((tried > 0).then(|| format!("\n\n{}", ranking::in_all(&self.estimator))));
        let shown = if self.style == Style::Live { MAX_NOTES } else { usize::MAX };
        text.extend(self.notes.iter().take(shown).map(|note| format!("\n\n{note}")));
        if let more @ 1.. = self.notes.len().saturating_sub(shown) {
            text += &format!("\n\nSo would {more} more; `--no-ui` lists every one.");
        }
        self.style.emit(text, json!({
            "event": "summary", "to_try": tried, "skipped": skipped, "unused": unused, "skips": self.skips,
            "commits_in_no_pr": self.loose_commits, "would_admit": self.gains, "why_none": why_none,
            "estimate": self.estimator.total, "notes": self.notes,
        }));
    }

    fn why_none(&self) -> String {
        let rules = &self.campaign.rules;
        let mut why = match commonest_first(&self.skips).first() {
            Some((reason, _)) => {
                format!("No change passed screening; the commonest reason is {reason}.")
            }
            None if rules.since.or(rules.until).is_some() => {
                "No pull request was merged on the days that `since` and `until` allow.".into()
            }
            None => "No merged pull request was found.".into(),
        };
        if self.loose_commits > 0 {
            why += &format!(
                " {} commits belong to no pull request, and only `commits: true` tries those.",
                self.loose_commits
            );
        } else if self.skips.is_empty() {
            why += " Check `ref` and `history_limit`, and that the clone is not shallow.";
        }
        why
    }
}

fn on_missing_refs(repo: &Repo, most: usize) -> String {
    let is_gitlab = repo.origin.as_ref().is_some_and(|page| page.contains("gitlab"));
    let refs = if is_gitlab { "refs/merge-requests" } else { "refs/pull" };
    format!(
        "The clone of {} lacks {refs}, which shows the pull requests that were rebased. It would gain up to {most} candidates by:\n  \
         git -C {} fetch origin '+{refs}/*/head:{refs}/*/head'",
        repo.name,
        shell_word(&repo.location.to_string())
    )
}
