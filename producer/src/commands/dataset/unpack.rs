//! `producer dataset unpack`: turns a download from the Hub into the export that was sent.

use std::fs;

use anyhow::ensure;
use serde_json::json;
use slipway_recipes::text::some_of;
use slipway_shared::support::disk::real_path;
use slipway_worker::destination::{
    BUILD, CARD, DATASET, Destination, FAILURES, MANIFEST, SKIPS, SWE_BENCH,
};

use crate::cli::UnpackArguments;
use crate::dataset::{Export, hub};
use crate::exit::{Exit, refuse};
use crate::ui::Style;

pub async fn run(
    UnpackArguments { download, out }: UnpackArguments,
    style: Style,
) -> anyhow::Result<Exit> {
    let (export, out) = (Export::open(&download).await?, out.unwrap_or(download.clone()));
    let (is_in_place, to) = (real_path(&out) == real_path(&download), Destination::folder(&out));
    if to
        .text(MANIFEST)
        .await?
        .is_some_and(|own| fs::read_to_string(download.join(MANIFEST)).ok() != Some(own))
    {
        refuse!("{} holds another export; give a new --out", out.display());
    }
    let written = hub::unpack(&export, &to).await?;
    let names = || export.listing.slots().iter().map(|slot| &slot.task);
    let lacking = some_of(names().filter(|name| !written.contains(*name)));
    ensure!(lacking.is_empty(), "no archive holds {lacking}; download the whole dataset again");

    let tables = export.destination.files_in("data").await?;
    let files =
        tables.iter().map(String::as_str).chain([SWE_BENCH, BUILD, DATASET, CARD, MANIFEST]);
    for path in files.filter(|path| !is_in_place && download.join(path).is_file()) {
        fs::copy(download.join(path), to.draft(path)?)?;
        // The manifest gets no receipt, so that the next command works out what others have added.
        if path == MANIFEST { to.publish(path).await? } else { to.publish_own(path).await? }
    }
    for list in [SKIPS, FAILURES].into_iter().filter(|list| !out.join(list).exists()) {
        to.put_own(list, "").await?;
    }
    to.forget_announcements().await?;
    to.write_splits().await?;
    let tasks = written.len();
    style.emit(
        format!(
            "{tasks} tasks are in {}, each with the digest that it was sent with.",
            out.display()
        ),
        json!({"event": "unpacked", "out": out, "tasks": tasks}),
    );
    Ok(Exit::Success)
}
