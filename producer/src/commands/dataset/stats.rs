//! `producer dataset stats`: what some exports hold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use crate::cli::Choice;
use crate::dataset::{Export, admits, check_fields};
use crate::exit::{Exit, usage};
use crate::ui::Style;

const COUNTED: [&str; 12] = [
    "repo",
    "language",
    "split",
    "year",
    "recipe",
    "author",
    "licence",
    "kind",
    "size",
    "difficulty",
    "instruction",
    "audit",
];
/// Of each field, the terminal shows only the commonest values.
const SHOWN: usize = 12;

pub async fn run(choice: Choice, style: Style) -> anyhow::Result<Exit> {
    let (filters, exports) =
        (choice.filters().map_err(usage)?, Export::open_all(&choice.exports).await?);
    check_fields(&filters, &exports)?;
    let mut counts = COUNTED.map(|name| (name, BTreeMap::<String, u64>::new()));
    let (mut seen, mut tasks, mut rotted, mut solve_rates) = (HashSet::new(), 0, 0, Vec::new());
    for export in exports.iter().rev() {
        for slot in export.listing.slots().iter().filter(|slot| seen.insert(&slot.task)) {
            let line = export.line(slot)?;
            if !admits(&filters, &line)? {
                continue;
            }
            (tasks, rotted) = (tasks + 1, rotted + u64::from(line.rotted().is_some()));
            solve_rates.extend(line.solve_rate());
            for (name, counts) in &mut counts {
                let value = match *name {
                    "year" => line.merged_at().and_then(|time| time.get(..4)),
                    name => line.field(name).and_then(Value::as_str),
                };
                if let Some(value) = value {
                    *counts.entry(value.into()).or_default() += 1;
                }
            }
        }
    }
    let solve_rate = (!solve_rates.is_empty())
        .then(|| solve_rates.iter().sum::<f64>() / solve_rates.len() as f64);
    let mut text = format!("{tasks} tasks from {} repositories\n", counts[0].1.len());
    text.extend(
        counts
            .iter()
            .filter(|(_, counts)| !counts.is_empty())
            .map(|(name, counts)| format!("\n  {name:<12} {}", commonest(counts))),
    );
    text.extend(solve_rate.map(|rate| {
        format!("\n  {:<12} {rate:.2} on average, over {} tasks", "solve_rate", solve_rates.len())
    }));
    text.extend((rotted > 0).then(|| format!("\n  {:<12} {rotted}", "rotted")));
    let by = BTreeMap::from(counts);
    style.emit(text, json!({"event": "stats", "tasks": tasks, "rotted": rotted, "solve_rate": solve_rate, "by": by}));
    Ok(Exit::Success)
}

fn commonest(counts: &BTreeMap<String, u64>) -> String {
    let mut sorted = Vec::from_iter(counts);
    sorted.sort_by_key(|(_, count)| Reverse(**count));
    let shown = sorted.iter().take(SHOWN).map(|(value, count)| format!("{value} {count}"));
    let rest = (sorted.len() > SHOWN).then(|| format!("and {} more", sorted.len() - SHOWN));
    Vec::from_iter(shown.chain(rest)).join(", ")
}
