//! `producer dataset check`: verifies tasks again, and records in the manifest what has changed.

use std::collections::HashMap;
use std::path::Path;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use slipway_recipes::task::verifier::SPEC_FILE;
use slipway_recipes::tree::FileTree;
use slipway_shared::data::settings::Settings;
use slipway_shared::support::retry;
use slipway_worker::destination::{Slot, manifest_digest};
use slipway_worker::grading::trial;
use slipway_worker::sandbox::{Provider, Tenant};

use crate::cli::CheckArguments;
use crate::commands::verify::connect;
use crate::dataset::{Export, copy};
use crate::exit::{Exit, usage};
use crate::store::Finder;
use crate::subject::Named;
use crate::ui::{Style, one_line};

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Sound,
    /// It has been edited, and passes.
    Accepted,
    /// It has been edited, and fails.
    Refused,
    /// It is as it was made, and no longer passes.
    Rotted,
    Missing,
    /// The trouble was ours, and says nothing of the task.
    Unchecked,
}

struct Checked<'a> {
    slot: &'a Slot,
    verdict: Verdict,
    problem: Option<String>,
    /// The fields of its line that change. A null removes one.
    changes: Value,
}

pub async fn run(
    arguments: CheckArguments,
    settings: Settings,
    style: Style,
    interrupted: impl Future<Output = ()>,
) -> anyhow::Result<Exit> {
    let (place, only) =
        match Named::find(&Finder::everywhere(settings.clone()), &arguments.place).await? {
            Some(Named::Task { place, task }) => (place, Some(task)),
            _ => (arguments.place, None),
        };
    if place.starts_with("s3://") {
        return Err(usage("a bucket keeps no file modes, so check a copy from `producer export`"));
    }
    let (export, provider) =
        (Export::open(Path::new(&place)).await?, connect(arguments.sandbox, &settings).await?);
    let slots = export
        .listing
        .slots()
        .iter()
        .filter(|slot| only.as_ref().is_none_or(|task| *task == slot.task));
    let checks = stream::iter(slots)
        .map(|slot| check(&export, slot, arguments.edited, (&*provider, &settings)))
        .buffer_unordered(arguments.concurrency.get())
        .filter_map(std::future::ready)
        .inspect(|checked| show(checked, style));
    let mut checks = Box::pin(checks).take_until(Box::pin(interrupted));
    let all: Vec<Checked> = checks.by_ref().collect().await;

    let changed = all.iter().filter(|checked| !checked.changes.is_null());
    let changed =
        HashMap::<&str, &Checked>::from_iter(changed.map(|checked| (&*checked.slot.task, checked)));
    let record = |entry: &mut Value| {
        let checked = changed
            .get(entry["task"].as_str().unwrap_or(""))
            .filter(|own| entry["digest"] == *own.slot.digest);
        if let Some((fields, changes)) =
            entry.as_object_mut().zip(checked.and_then(|own| own.changes.as_object()))
        {
            fields.extend(changes.clone());
            fields.retain(|key, _| changes.get(key).is_none_or(|value| !value.is_null()));
        }
        true
    };
    if !changed.is_empty() {
        export.destination.relist(None, record, &[]).await?;
    }
    Ok(if checks.take_result().is_some() { Exit::Interrupted } else { summarise(&all, style) })
}

/// `None` if it is not wanted.
async fn check<'a>(
    export: &Export,
    slot: &'a Slot,
    only_if_edited: bool,
    (provider, settings): (&dyn Provider, &Settings),
) -> Option<Checked<'a>> {
    let checked = |verdict, problem, changes| Some(Checked { slot, verdict, problem, changes });
    let files = match export.destination.read_task(&slot.task).await {
        Ok(files) => files,
        Err(fault) => return checked(Verdict::Missing, Some(fault.to_string()), Value::Null),
    };
    let (is_edited, tenant) = (manifest_digest(&files) != slot.digest, Tenant::default());
    if only_if_edited && !is_edited {
        return None;
    }
    let had_rotted = export.listing.entry(slot).is_ok_and(|entry| entry["rotted"].is_string());
    match retry::for_a_while(settings.timing(), || trial::run(provider, &tenant, &files))
        .await
        .map(|trial| trial.problem)
    {
        Err(fault) => checked(Verdict::Unchecked, Some(fault.to_string()), Value::Null),
        Ok(None) if is_edited => checked(Verdict::Accepted, None, accepting(slot, &files)),
        Ok(None) => checked(
            Verdict::Sound,
            None,
            if had_rotted { json!({"rotted": null}) } else { Value::Null },
        ),
        Ok(problem) if is_edited => checked(Verdict::Refused, problem, Value::Null),
        Ok(problem) => checked(Verdict::Rotted, problem.clone(), json!({"rotted": problem})),
    }
}

/// What was measured of the files as they were no longer holds.
fn accepting(slot: &Slot, files: &FileTree) -> Value {
    let spec: Value =
        serde_json::from_str(&files.text(SPEC_FILE).unwrap_or_default()).unwrap_or_default();
    let mut changes = json!({
        "edited_from": slot.edited_from.as_ref().unwrap_or(&slot.digest), "rotted": null, "audit": null, "solve_rate": null,
    });
    for list in ["fail_to_pass", "pass_to_pass"].into_iter().filter(|list| spec[list].is_array()) {
        changes[list] = spec[list].clone();
    }
    copy::set_digests(&mut changes, files);
    changes
}

fn show(Checked { slot, verdict, problem, .. }: &Checked, style: Style) {
    let (word, remark) = match verdict {
        Verdict::Sound => ("ok", "nop 0, oracle 1"),
        Verdict::Accepted => ("accepted", "its edit passes, and the manifest has its new digest"),
        Verdict::Refused => ("FAILED", "since its edit: "),
        Verdict::Rotted => ("ROTTED", ""),
        Verdict::Missing => ("MISSING", ""),
        Verdict::Unchecked => ("FAILED", "could not be checked: "),
    };
    style.emit(
        format!("{word:<9} {}  {remark}{}", slot.task, one_line(problem.as_deref().unwrap_or(""))),
        json!({"event": "checked", "task": slot.task, "verdict": verdict, "passed": problem.is_none(), "problem": problem}),
    );
}

fn summarise(all: &[Checked], style: Style) -> Exit {
    let with = |verdict| {
        Vec::from_iter(all.iter().filter(|own| own.verdict == verdict).map(|own| &*own.slot.task))
    };
    let (accepted, rotted) = (with(Verdict::Accepted), with(Verdict::Rotted));
    let passed = with(Verdict::Sound).len() + accepted.len();
    let mut text =
        format!("\n{passed} of {} passed, {} of them with a new edit.", all.len(), accepted.len());
    if !rotted.is_empty() {
        text += &format!(
            "\nThese have rotted, and `producer dataset build` leaves them out: {}",
            rotted.join(" ")
        );
    }
    let failed = all.len() - passed;
    style.emit(text, json!({"event": "summary", "passed": passed, "failed": failed, "accepted": accepted, "rotted": rotted}));
    if failed == 0 { Exit::Success } else { Exit::SomethingFailed }
}
