//! `producer plan`: what a campaign would try.

use std::collections::BTreeMap;

use serde_json::json;
use slipway_shared::forge;
use slipway_shared::git::Freshness;
use slipway_shared::mining::{Screening, mine_on};
use slipway_shared::retry;
use slipway_shared::settings::Settings;

use crate::cli::CampaignArguments;
use crate::exit::Exit;
use crate::ui::summary::{NOTHING_FOUND, skip_table};
use crate::ui::{Style, one_line};

pub async fn run(
    arguments: CampaignArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let campaign = arguments.load(&settings)?.campaign;
    let (mut tried, mut unused, mut skips, mut exit) = (0, 0, BTreeMap::new(), Exit::Success);
    for repo in &campaign.repos {
        let name = &repo.name;
        let found = retry::for_a_while(settings.timing(), || async {
            let forge = forge::of(repo, &settings)?;
            if let Some(forge) = &forge {
                forge.check().await?;
            }
            let git = repo.location.open(&settings, Freshness::Latest, None).await?;
            mine_on(forge.as_deref(), git, repo, &campaign).await
        });
        let found = found.await.unwrap_or_else(|fault| {
            style.emit(
                format!("failed  {name}  {fault}"),
                json!({"event": "failed", "repo": name, "detail": fault.to_string()}),
            );
            exit = Exit::SomethingFailed;
            Vec::new()
        });
        for (candidate, screening) in found {
            let (action, note, skip) = match screening {
                Screening::Try => {
                    tried += 1;
                    ("try", candidate.title.clone(), None)
                }
                Screening::BeyondLimit => {
                    unused += 1;
                    ("unused", "beyond max_candidates".into(), None)
                }
                Screening::Skip(skip) => {
                    *skips.entry(skip.reason).or_default() += 1;
                    ("skip", format!("{}: {}", skip.reason, skip.detail), Some(skip))
                }
            };
            style.emit(
                format!("{action:<7} {name}#{}  {}", candidate.pr, one_line(&note)),
                json!({
                    "event": "planned", "repo": name, "pr": candidate.pr, "title": candidate.title, "action": action,
                    "reason": skip.as_ref().map(|skip| skip.reason), "detail": skip.map(|skip| skip.detail),
                }),
            );
        }
    }
    let skipped: u64 = skips.values().sum();
    let mut text =
        format!("\n{tried} to try, {skipped} skipped, {unused} unused.{}", skip_table(&skips));
    if tried + skipped == 0 && exit == Exit::Success {
        text += NOTHING_FOUND;
    }
    style.emit(text, json!({"event": "summary", "to_try": tried, "skipped": skipped, "unused": unused, "skips": skips}));
    Ok(exit)
}
