//! `producer report`: a destination or a campaign as one HTML page.

use std::io::{self, BufWriter, Read};
use std::path::Path;

use anyhow::Context as _;
use serde_json::json;
use slipway_shared::data::Settings;
use slipway_shared::support::disk::file_beside;
use slipway_worker::queue::service::interruption;
use tempfile::NamedTempFile;

use crate::cli::ReportArguments;
use crate::exit::{Exit, usage};
use crate::report::{self, Bounds};
use crate::store::Finder;
use crate::subject::Subject;
use crate::ui::Style;

pub async fn run(
    arguments: ReportArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let ReportArguments { campaign, out, max_log_kb, max_details_mb } = arguments;
    let flags = campaign.into_flags();
    let (is_named, finder) = (flags.run_id.is_some(), Finder::new(flags, settings)?);
    let subject = Subject::find(&finder).await?;
    let subject = if is_named { subject } else { subject.widened(&finder).await? };
    let bounds = Bounds {
        text_bytes: (max_log_kb.get() as usize) << 10,
        details_bytes: (max_details_mb as usize) << 20,
    };
    let interrupted = interruption()?;
    let cannot_write = || format!("cannot write {}", out.display());
    let draft = draft_of(&out).map_err(|error| usage(format!("{}: {error}", cannot_write())))?;
    let mut page = BufWriter::new(draft);
    let written = tokio::select! {
        written = report::write(&subject, bounds, &mut page) => written.with_context(cannot_write)?,
        () = interrupted => return Ok(Exit::Interrupted),
    };
    let publish = || {
        let draft = page.into_inner()?;
        draft.as_file().sync_all()?;
        draft.persist(&out)?.metadata()
    };
    let bytes = publish().with_context(cannot_write)?.len();

    let (run_id, all) = (subject.name(), written.pull_requests);
    let left_out = written.left_out.map_or(0, |left_out| left_out.number);
    let mut text = format!("The report on {run_id} ({all} pull requests) is in {}", out.display());
    if left_out > 0 {
        text += &format!(
            "\nThe details of {left_out} were left out. Raise `--max-details-mb`, or use `producer explain`."
        );
    }
    text.extend(written.unread_note().map(|note| format!("\n{note}")));
    let event = json!({
        "event": "reported", "run_id": run_id, "file": out.to_string_lossy(), "bytes": bytes,
        "pull_requests": all, "left_out": left_out, "unread_artifacts": written.unread_artifacts,
    });
    style.emit(text, event);
    Ok(Exit::Success)
}

fn draft_of(target: &Path) -> io::Result<NamedTempFile> {
    // Renaming would replace a device or a link, not write through it.
    let is_special = target.symlink_metadata().is_ok_and(|found| !found.is_file());
    if is_special || target.file_name().is_none() || target.to_string_lossy().ends_with('/') {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut start = Vec::new();
    if let Ok(found) = std::fs::File::open(target) {
        found.take(2000).read_to_end(&mut start)?;
    }
    if !start.is_empty() && !String::from_utf8_lossy(&start).contains(report::TITLE) {
        return Err(io::Error::other("it is not one of Slipway's reports; give another --out"));
    }
    file_beside(target)
}
