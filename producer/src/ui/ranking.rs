//! A plan's repositories by their likely tasks, and its estimate in all.

use serde_json::json;
use slipway_shared::data::Provider;

use super::{Style, dollars, extended};
use crate::estimate::{Estimate, Estimator, Prospect};

const MAX_ON_A_TERMINAL: usize = 30;

pub fn print(style: Style, prospects: &mut [Prospect]) {
    // Among those that would meet their quota alike, the cheaper comes first.
    let key = |own: &Prospect| (-(own.estimate.tasks * 10.0).round(), own.estimate.usd);
    prospects.sort_by(|one, other| {
        key(one).partial_cmp(&key(other)).unwrap_or(std::cmp::Ordering::Equal)
    });
    if style != Style::Json && prospects.len() == 1 {
        return;
    }
    let shown = if style == Style::Live { MAX_ON_A_TERMINAL } else { usize::MAX };
    for (prospect, rank) in prospects.iter().take(shown).zip(1..) {
        let Prospect { repo, language, candidates, estimate, .. } = prospect;
        let Estimate { tasks, core_hours, usd, .. } = *estimate;
        let heading =
            "\n   rank  likely tasks  candidates  core-hours   dollars  language    repository\n";
        let row = format!(
            "{}{rank:>7}{tasks:>14.1}{candidates:>12}{core_hours:>12.2}{:>10}  {:<12}{repo}",
            if rank == 1 { heading } else { "" },
            dollars(usd),
            language.map_or("-".into(), |own| own.to_string()),
        );
        style.emit(row, extended(json!({"event": "ranked", "rank": rank}), json!(prospect)));
    }
    if let more @ 1.. = prospects.len().saturating_sub(shown) {
        style.emit(format!("  and {more} more; `--no-ui` lists every one"), json!(null));
    }
}

pub fn in_all(Estimator { campaign, history, core_hour_usd, total }: &Estimator) -> String {
    let Estimate { tasks, tried, core_hours, model_calls, model_usd, usd } = *total;
    let basis = match history.all.tried {
        0.0 => "what is usual for each language".into(),
        known => format!("the {known} pull requests that the destination has seen tried"),
    };
    let mut text = format!(
        "Estimate, from {basis}:\n  {tasks:.0} tasks, from {tried:.0} pull requests tried\n  \
         {core_hours:.2} core-hours, at ${core_hour_usd} each (the setting core_hour_usd)"
    );
    if campaign.llm.provider != Provider::None {
        let prices = if campaign.llm.prices.is_some() { "" } else { " at assumed prices" };
        text += &format!("\n  {model_calls:.0} model calls, for {}{prices}", dollars(model_usd));
    }
    text += &format!("\n  {} in all", dollars(usd));
    let budgets =
        [(campaign.budget.map(|own| own.usd()), usd), (campaign.llm.budget_usd, model_usd)];
    if budgets.iter().any(|(budget, spent)| budget.is_some_and(|budget| budget < *spent)) {
        text += ", so its budget would pause it";
    }
    text
}
