//! `producer dataset check`: verifies tasks again, and records in the manifest what has changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use serde_json::json;
use slipway_recipes::dataset::{Amendment, ManifestLine};
use slipway_recipes::task::dataset::manifest_digest;
use slipway_shared::data::Settings;
use slipway_shared::support::fault;
use slipway_worker::destination::Slot;

use crate::cli::CheckArguments;
use crate::dataset::Export;
use crate::exit::{Exit, refuse};
use crate::failed::Failed;
use crate::store::Finder;
use crate::subject::Named;
use crate::tasks::{self, Grader};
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
    amendment: Option<Amendment>,
}

pub async fn run(
    arguments: CheckArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (place, only) =
        match Named::find(&Finder::everywhere(settings.clone()), &arguments.place).await? {
            Some(Named::Task { place, task }) => (place, Some(task)),
            _ => (arguments.place, None),
        };
    if place.starts_with("s3://") {
        refuse!("a bucket keeps no file modes, so check a copy from `producer export`");
    }
    let export = Export::open(Path::new(&place)).await?;
    let grader = Grader::connect(arguments.on.sandbox, &settings).await?;
    let is_wanted = |slot: &&Slot| only.as_ref().is_none_or(|task| *task == slot.task);
    let (slots, all) = (export.listing.slots().iter().filter(is_wanted), RefCell::new(Vec::new()));
    let tally = tasks::each(slots, &arguments.on.concurrency, async |slot| {
        let checked = check(&export, slot, arguments.edited, &grader).await?;
        let passed = checked.problem.is_none();
        show(&checked, style);
        all.borrow_mut().push(checked);
        Some(passed)
    });
    let (tally, all) = (tally.await?, all.take());
    record(&export, &all).await?;
    let failed = Failed::default();
    for own in all.iter().filter(|own| matches!(own.verdict, Verdict::Refused | Verdict::Rotted)) {
        failed.note(
            &export.folder.join("tasks").join(&own.slot.task),
            own.problem.as_deref().unwrap_or(""),
        );
    }
    failed.set_aside(&arguments.keeping, style).await?;

    let with = |verdict| {
        Vec::from_iter(all.iter().filter(|own| own.verdict == verdict).map(|own| &*own.slot.task))
    };
    let (accepted, rotted) = (with(Verdict::Accepted), with(Verdict::Rotted));
    let (passed, all, edits) = (tally.passed, tally.all, accepted.len());
    let mut text = format!("\n{passed} of {all} passed, {edits} of them with a new edit.");
    if !rotted.is_empty() {
        text += "\nThese have rotted, and `producer dataset build` leaves them out: ";
        text += &rotted.join(" ");
    }
    let mut outdated = Vec::new();
    for slot in export.listing.slots().iter().filter(is_wanted) {
        outdated.extend(export.listing.line(slot)?.is_outdated().then_some(&*slot.task));
    }
    if !outdated.is_empty() {
        text += "\nThese have an earlier release's verifier, which a submission can cheat. ";
        text += &format!(
            "`producer run --update --remake` makes the unedited ones again: {}",
            outdated.join(" ")
        );
    }
    Ok(tally.finish(
        style,
        text,
        json!({"accepted": accepted, "rotted": rotted, "outdated": outdated}),
    ))
}

/// `None` if it is not wanted.
async fn check<'a>(
    export: &Export,
    slot: &'a Slot,
    only_if_edited: bool,
    grader: &Grader,
) -> Option<Checked<'a>> {
    let checked = |verdict, problem, amendment| Some(Checked { slot, verdict, problem, amendment });
    let files = match export.destination.read_task(&slot.task).await {
        Ok(files) => files,
        Err(fault) => return checked(Verdict::Missing, Some(fault.to_string()), None),
    };
    let is_edited = manifest_digest(&files) != slot.digest;
    if only_if_edited && !is_edited {
        return None;
    }
    let tried = async {
        fault::Result::Ok((export.listing.line(slot)?, grader.verify(&files).await?.problem()))
    };
    match tried.await {
        Err(fault) => checked(Verdict::Unchecked, Some(fault.to_string()), None),
        Ok((line, None)) if is_edited => {
            checked(Verdict::Accepted, None, Some(line.accepting(&files)))
        }
        Ok((line, None)) => checked(Verdict::Sound, None, line.passing(&files)),
        Ok((_, problem)) if is_edited => checked(Verdict::Refused, problem, None),
        Ok((_, problem)) => {
            checked(Verdict::Rotted, problem.clone(), Some(Amendment::rotted(problem.as_deref())))
        }
    }
}

/// A line that has been given other files since they were checked stays as it is.
async fn record(export: &Export, all: &[Checked<'_>]) -> fault::Result<()> {
    let amendments =
        HashMap::<_, _>::from_iter(all.iter().filter_map(|Checked { slot, amendment, .. }| {
            Some((&*slot.task, (&slot.digest, amendment.as_ref()?)))
        }));
    let amend = |line: &mut ManifestLine| {
        if let Some((_, amendment)) =
            amendments.get(line.task()).filter(|(digest, _)| *digest == line.digest())
        {
            line.amend(amendment);
        }
        true
    };
    if amendments.is_empty() { Ok(()) } else { export.destination.relist(None, amend, &[]).await }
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
