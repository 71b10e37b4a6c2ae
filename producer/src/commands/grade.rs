//! `producer grade`: scores someone's own fix, or a model's predictions for a whole export.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::json;
use slipway_recipes::task::verifier::Grade;
use slipway_recipes::text::{some_of, tail};
use slipway_shared::data::Settings;
use slipway_shared::support::disk::read_tree;
use slipway_shared::support::fault::Result;
use slipway_shared::support::retry;
use slipway_worker::grading::learner::{self, Fix};
use slipway_worker::grading::trial::Stop;
use slipway_worker::sandbox::Provider;

use crate::cli::GradeArguments;
use crate::exit::{Exit, refuse, usage};
use crate::predictions;
use crate::tasks::{self, Grader};
use crate::ui::{Style, verdict_line};

const MAX_SHOWN_TESTS: usize = 20;
const SHOWN_OUTPUT_BYTES: usize = 12_000;

pub async fn run(
    arguments: GradeArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (fixes, ungraded) = fixes(&arguments).await?;
    let Grader { provider, timing } = Grader::connect(arguments.on.sandbox, &settings).await?;
    let is_single = arguments.fix.predictions.is_none();
    let tally = tasks::each(&fixes, &arguments.on.concurrency, async |(folder, fix)| {
        let graded = retry::for_a_while(timing, || grade(&*provider, folder, fix)).await;
        let graded = graded.unwrap_or_else(|fault| Err(format!("could not be graded: {fault}")));
        show(&tasks::name_of(folder), &graded, is_single, style);
        Some(graded.is_ok_and(|(grade, _)| grade.is_solved()))
    });
    let tally = tally.await?;
    if !is_single && !tally.is_interrupted {
        let solved = tally.passed;
        let mut text = format!("\n{solved} of {} solved.", fixes.len());
        text.extend((ungraded > 0).then(|| format!(" {ungraded} more tasks have no prediction.")));
        style.emit(text, json!({"event": "summary", "solved": solved, "graded": fixes.len(), "without_prediction": ungraded}));
    }
    Ok(tally.exit())
}

/// Each task's folder with its fix, and how many tasks have none.
async fn fixes(arguments: &GradeArguments) -> anyhow::Result<(Vec<(PathBuf, Fix)>, usize)> {
    let unreadable = |path: &Path, error| usage(format!("cannot read {}: {error}", path.display()));
    let given = &arguments.fix;
    let Some(path) = &given.predictions else {
        let fix = match (&given.patch, &given.workspace) {
            (Some(path), _) => {
                Fix::Patch(std::fs::read(path).map_err(|error| unreadable(path, error))?)
            }
            (_, folder) => {
                let folder = folder.clone().unwrap_or_default();
                Fix::Folder(folder.canonicalize().map_err(|error| unreadable(&folder, error))?)
            }
        };
        return Ok((vec![(tasks::only(&arguments.task).await?, fix)], 0));
    };
    let text = std::fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
    let rows =
        predictions::parse(&text).map_err(|error| usage(format!("{}: {error}", path.display())))?;
    let tasks = tasks::find(&arguments.task).await?;
    let by_name = HashMap::<_, _>::from_iter(
        tasks.keys().filter_map(|task| Some((task.file_name()?.to_str()?, task))),
    );
    let predicted = HashSet::<_>::from_iter(rows.iter().map(|row| &*row.instance_id));
    let unknown =
        some_of(rows.iter().map(|row| &*row.instance_id).filter(|id| !by_name.contains_key(id)));
    if rows.is_empty() {
        refuse!("{} holds no prediction", path.display());
    } else if !unknown.is_empty() {
        refuse!("{} has no task named {unknown}", arguments.task.display());
    }
    let ungraded = tasks.len() - predicted.len();
    let fixes = rows.into_iter().map(|row| {
        (by_name[&*row.instance_id].clone(), Fix::Patch(row.model_patch.unwrap_or_default().into()))
    });
    Ok((fixes.collect(), ungraded))
}

/// A grade with the verifier's output, or why there is none.
type Graded = std::result::Result<(Grade, String), String>;

async fn grade(provider: &dyn Provider, folder: &Path, fix: &Fix) -> Result<Graded> {
    let task = match read_tree(folder) {
        Ok(task) => task,
        Err(error) => return Ok(Err(format!("cannot read the task: {error}"))),
    };
    match learner::grade(provider, &task, fix).await {
        Ok(graded) => Ok(Ok(graded)),
        Err(Stop::Unsound(problem)) => Ok(Err(problem)),
        Err(Stop::Fault(fault)) => Err(fault),
    }
}

fn show(task: &str, graded: &Graded, in_full: bool, style: Style) {
    let (grade, output) = match graded {
        Ok(graded) => graded,
        Err(problem) => {
            let event = json!({"event": "graded", "task": task, "solved": false, "reward": null, "problem": problem});
            return style.emit(verdict_line(task, Err(problem)), event);
        }
    };
    let (details, output) =
        (grade.details.clone().unwrap_or_default(), tail(output, SHOWN_OUTPUT_BYTES));
    let mut text = String::new();
    if in_full && !grade.is_solved() {
        text += &format!("{output}\n\n");
        for (test, outcome) in details.not_passed.iter().take(MAX_SHOWN_TESTS) {
            let message =
                details.messages.get(test).into_iter().flat_map(|message| message.lines());
            text += &format!("{outcome}: {test}\n");
            text.extend(message.map(|line| format!("    {line}\n")));
        }
        text.extend(
            (!details.ignored_files.is_empty())
                .then(|| format!("not graded: {}\n", some_of(&details.ignored_files))),
        );
        text += "\n";
    }
    text += &match grade.is_solved() {
        true => format!("solved  {task}  reward {grade}"),
        false => format!("FAILED  {task}  reward {grade}{}", grade.shortfall()),
    };
    style.emit(
        text,
        json!({
            "event": "graded", "task": task, "solved": grade.is_solved(), "reward": grade.reward,
            "not_passed": details.not_passed, "messages": details.messages, "output": output,
        }),
    );
}
