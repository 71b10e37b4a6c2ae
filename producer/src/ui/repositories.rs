//! A row for each repository: what was tried, what came of it, and what that cost.

use serde_json::{Value, json};
use slipway_shared::queue::machine::Tally;

use super::{dollars, extended};

pub struct Repositories {
    /// In the campaign's order.
    pub rows: Vec<(String, Tally)>,
    pub core_hour_usd: f64,
}

impl Repositories {
    /// Empty for one repository, whose row would repeat the counts.
    pub fn to_text(&self) -> String {
        let begun = self.rows.iter().filter(|(_, tally)| *tally != Tally::default());
        let row = |(name, tally): &(String, Tally)| {
            let Tally { tried, exported, held, commonest_cause, .. } = tally;
            let cause = commonest_cause.map_or("-".into(), |reason| reason.to_string());
            let remark = match tally {
                Tally { given_up: true, .. } => " (given up)".into(),
                Tally { failed: 1.., pull_requests: 0, .. } => " (could not be read)".into(),
                Tally { failed: failed @ 1.., .. } => format!(" ({failed} failed)"),
                _ => String::new(),
            };
            let cost = dollars(tally.usd(self.core_hour_usd));
            format!("\n{tried:>7}{exported:>10}{held:>6}{cost:>10}  {cause:<20}{name}{remark}")
        };
        let rest = match self.rows.len() - begun.clone().count() {
            0 => String::new(),
            unread => format!("\n  {unread} more have given no pull request so far."),
        };
        match self.rows.len() {
            0 | 1 => String::new(),
            _ => format!(
                "\n\n  tried  exported  held      cost  commonest cause     repository{}{rest}",
                String::from_iter(begun.map(row))
            ),
        }
    }

    pub fn to_json(&self) -> Value {
        let row = |(name, tally): &(String, Tally)| {
            extended(json!({"repo": name, "usd": tally.usd(self.core_hour_usd)}), json!(tally))
        };
        self.rows.iter().map(row).collect()
    }
}
