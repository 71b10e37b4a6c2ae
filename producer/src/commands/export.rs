//! `producer export`: a campaign's tasks and lists so far, from the artifact store into a folder.

use std::path::PathBuf;

use serde_json::json;
use slipway_shared::settings::Settings;
use slipway_worker::collector::Collector;

use crate::cli::{ExportArguments, Format};
use crate::exit::Exit;
use crate::store::{self, IfSeveral};
use crate::ui::Style;

pub async fn run(
    arguments: ExportArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let found =
        store::find(arguments.campaign.into_flags(), settings, IfSeveral::TakeNewest).await?;
    let campaign = found.campaign().await?;
    let own =
        Some(&campaign.output.destination).filter(|destination| !destination.starts_with("s3://"));
    let folder = arguments.out.or(own.map(PathBuf::from)).unwrap_or("out".into());
    let exported = found.context.machine.progress(&found.run_id).await?.exported();
    let collector = Collector::new(&found.context, &campaign, Some(&folder))?;
    match arguments.format {
        Format::Harbor => collector.write_lists().await?,
        Format::SweBench => collector.write_swe_bench().await?,
    }
    let (lost, exported) = (collector.lost(), exported.saturating_sub(collector.lost()));
    if lost > 0 {
        eprintln!("error: the artifact store has lost what {lost} of the tasks need");
    }
    style.emit(
        format!("{exported} tasks of {} are in {}", found.run_id, folder.display()),
        json!({"event": "downloaded", "run_id": found.run_id, "exported": exported, "destination": folder}),
    );
    Ok(if lost == 0 { Exit::Success } else { Exit::SomethingFailed })
}
