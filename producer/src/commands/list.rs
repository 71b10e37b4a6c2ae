//! `producer list`: the campaigns of the fleet and of this folder.

use serde_json::json;
use slipway_shared::data::Settings;
use slipway_shared::queue::machine::State;

use crate::cli::{ListArguments, SelectorFlags};
use crate::exit::Exit;
use crate::store::Finder;
use crate::ui::Style;

pub async fn run(
    arguments: ListArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let flags = SelectorFlags { campaign_dir: arguments.campaign_dir, config: None, run_id: None };
    let campaigns = Finder::new(flags, settings)?.all().await?;
    if campaigns.is_empty() {
        eprintln!("There are no campaigns.");
    }
    let width = campaigns.iter().map(|found| found.run_id.len()).max().unwrap_or(0);
    for found in campaigns {
        let (run_id, state) = (&found.run_id, found.record.state());
        let progress = found.context.machine.progress(run_id).await?;
        let (exported, skipped, failed) =
            (progress.exported(), progress.prs_in(State::Skipped), progress.failed());
        let created =
            chrono::DateTime::from_timestamp_millis(found.record.created).unwrap_or_default();
        let place = if found.folder.is_some() { "here" } else { "fleet" };
        style.emit(
            format!(
                "{run_id:<width$}  {place:<5}  {state:<10}  {}  {exported} exported, {skipped} skipped, {failed} failed",
                created.format("%Y-%m-%d %H:%M")
            ),
            json!({
                "event": "campaign", "run_id": run_id, "fleet": found.folder.is_none(), "state": state,
                "created": created, "exported": exported, "skipped": skipped, "failed": failed,
            }),
        );
    }
    Ok(Exit::Success)
}
