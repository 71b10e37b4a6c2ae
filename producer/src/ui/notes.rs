//! What to tell the user of a campaign, and what to change for more tasks.

use slipway_recipes::vocabulary::{Accept, SkipReason};
use slipway_shared::data::{Campaign, Provider, Stage};
use slipway_shared::queue::machine::{CampaignRecord, Phase, Progress, State};

const NOTHING_FOUND: &str = "No merged pull request was found. If the project's work lands as plain commits, \
    set `commits: true`. Otherwise check `ref`, `history_limit` and the dates, and that the clone is not shallow.";

pub fn of(campaign: &Campaign, record: &CampaignRecord, progress: &Progress) -> Vec<String> {
    let (selection, is_over) =
        (campaign.selection, record.phase == Phase::Finished && !record.cancelled);
    let on_target = selection.target == Some(record.accepted);
    let from_history = campaign.repos.iter().all(|repo| repo.pr_numbers.is_empty());
    let recoverable = wide_might_recover(campaign, progress);
    let try_wide =
        format!("`accept: wide` (`--accept wide`) might recover up to {recoverable} of the skips.");
    let held = self::held(progress);
    let on_held = format!(
        "{held} pull {} held: no fit instruction could be written without a model, and a model would write one. \
         Set `llm`, and run the campaign again with `--update`. That starts at `author`, since the contrasts are kept.",
        if held == 1 { "request is" } else { "requests are" }
    );
    let denial = record.denial.as_ref().map(|problem| {
            format!("The campaign is paused: {problem}\nMend that, then run it again, or in a fleet use `producer resume`.")
        });
    let notes = [
        (denial.is_some(), denial.as_deref().unwrap_or("")),
        (held > 0, &*on_held),
        (recoverable > 0, &*try_wide),
        (
            is_out_of_budget(record) && record.has_spent_its_total(progress),
            "The total budget is spent, so the campaign is paused. Give `producer run` or `producer resume` a higher `--total-budget-usd`.",
        ),
        (
            is_out_of_budget(record) && !record.has_spent_its_total(progress),
            "The budget is spent, or too low for the next call, so the campaign is paused. Give `producer run` or `producer resume` a higher `--budget-usd`.",
        ),
        (is_over && progress.all_prs() + progress.failed() == 0, NOTHING_FOUND),
        (
            is_over
                && progress.all_prs() > 0
                && progress.passed(Stage::Source) == 0
                && progress.failed() == 0,
            "Nothing passed screening. `producer plan` says which option would admit more.",
        ),
        (
            progress.failed() > 0,
            "Failures are Slipway's or a service's, not a pull request's: see failures.jsonl, mend the cause, and retry.",
        ),
        (
            is_over && on_target && progress.prs_in(State::Unused) > 0,
            "The target was reached. Raise `target` for more.",
        ),
        (
            is_over && !on_target && progress.prs_in(State::Unused) > 0,
            match campaign.rules.target_per_repo {
                Some(_) => {
                    "Some pull requests were not tried. Raise `target_per_repo` or `max_candidates` for more."
                }
                None => "Some pull requests were not tried. Raise `max_candidates` for more.",
            },
        ),
        (
            is_over && !on_target && from_history && progress.all_prs() >= selection.max_prs as u64,
            "Older pull requests may be left. Raise `max_prs` and `history_limit` for more.",
        ),
        (
            progress.exported() > 0
                && campaign.llm.provider == Provider::None
                && !campaign.rules.examples
                && !campaign.rules.remake,
            "Each instruction is its pull request's own words, which often leave something out or give the fix away. Set `llm`, or `examples: true`, before you train on these tasks.",
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
}

pub fn is_out_of_budget(record: &CampaignRecord) -> bool {
    record.out_of_budget && record.paused
}

/// An upper bound: a reason's count does not say which of its causes applied.
pub fn wide_might_recover(campaign: &Campaign, progress: &Progress) -> u64 {
    let is_strict = campaign.rules.accept == Accept::Strict;
    let skips =
        progress.skips.iter().filter(|((_, reason), _)| is_strict && reason.is_eased_by_wide());
    skips.map(|(_, count)| count).sum()
}

fn held(progress: &Progress) -> u64 {
    progress.skips.get(&(Stage::Author, SkipReason::Held)).copied().unwrap_or(0)
}
