//! What the report says of the campaign as a whole, from the ledger's counters.

use std::collections::HashMap;

use serde_json::{Value, json};
use slipway_recipes::text::printable;
use slipway_recipes::vocabulary::Accept;
use slipway_shared::data::Stage;
use slipway_shared::queue::machine::State;

use crate::ui::summary::{Summary, commonest_first};

pub fn of(repos: &[String], pages: &HashMap<String, String>, summary: &Summary) -> Value {
    let (progress, mut counts) = (summary.progress(), summary.to_json());
    let campaign = summary.campaign();
    // Reports get shared, and a local path means nothing on another machine.
    counts["destination"].take();
    let stages = [Stage::Expand].into_iter().chain(summary.stages()).map(|stage| {
        json!({
            "stage": stage, "unused": progress.count(State::Unused, stage),
            "ms": progress.spent_ms(stage),
            "sandbox_ms": progress.sandbox_ms_in(stage), "usd": progress.model_usd(stage),
            "core_seconds": progress.core_seconds(stage),
            "skipped_core_seconds": progress.skipped_core_seconds(stage),
            "skipped_usd": progress.skipped_model_usd(stage),
        })
    });
    let reasons = commonest_first(&summary.skips()).into_iter().map(|(reason, number)| {
        let stages = progress.skips.keys().filter(|key| key.1 == reason).map(|key| key.0);
        let wide = (campaign.is_some_and(|own| own.rules.accept == Accept::Strict)
            && reason.is_eased_by_wide())
        .then_some("`accept: wide` admits some of these");
        json!({
            "reason": reason, "number": number, "advice": reason.advice().or(wide),
            "stages": Vec::from_iter(stages), "may_cost_a_task": reason.may_cost_a_task(),
        })
    });
    json!({
        "summary": counts,
        "repos": Vec::from_iter(repos.iter().map(|repo| printable(repo))),
        "pages": Vec::from_iter(repos.iter().map(|repo| pages.get(repo))),
        "target_per_repo": campaign.and_then(|own| own.rules.target_per_repo),
        "recipe": campaign.map(|own| own.rules.recipe),
        "sandbox": campaign.map(|own| own.sandbox),
        "prices_assumed": campaign.is_none_or(|own| own.llm.prices.is_none()),
        "core_hour_usd": summary.core_hour_usd(), "made": progress.exported() - progress.kept(),
        "written": format!("{} UTC", &chrono::Utc::now().to_rfc3339()[..16].replace('T', " ")),
        "stages": Vec::from_iter(stages),
        "reasons": Vec::from_iter(reasons),
    })
}
