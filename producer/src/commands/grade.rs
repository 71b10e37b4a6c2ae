//! `producer grade`: scores someone's own fix, or a model's predictions for a whole export.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use slipway_recipes::task::grade::GradeVerdict;
use slipway_recipes::text::{head, some_of};
use slipway_shared::data::Settings;
use slipway_shared::support::disk::read_tree;
use slipway_shared::support::fault::Result;
use slipway_shared::support::retry;
use slipway_worker::grading::graded::{Graded, Ungraded};
use slipway_worker::grading::learner::{self, Fix};
use slipway_worker::sandbox::Provider;

use crate::cli::GradeArguments;
use crate::exit::{Exit, refuse, usage};
use crate::predictions;
use crate::scores::Scores;
use crate::tasks::{self, Grader};
use crate::ui::{Style, extended, one_line, verdict_line};

const MAX_SHOWN_TESTS: usize = 20;
const SHOWN_FIELD_BYTES: usize = 60;

struct Entry {
    task: PathBuf,
    fix: Fix,
    /// A prediction's own.
    fields: Option<Map<String, Value>>,
    /// Tells it from the same fix as another sample of a model's.
    mark: String,
}

/// A result as text, and as an event.
type Shown = (String, Value);

pub async fn run(
    arguments: GradeArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (entries, ungraded) = entries(&arguments).await?;
    let Grader { provider, timing } = Grader::connect(arguments.on.sandbox, &settings).await?;
    let printer = RefCell::new(InOrder::default());
    let scores = Scores::of(entries.first().map(|entry| &*entry.task)).await;
    let numbered = entries.iter().enumerate();
    let tally =
        tasks::each(numbered, &arguments.on.concurrency, async |(at, entry): (usize, &Entry)| {
            let outcome = retry::for_a_while(timing, || grade(&*provider, entry)).await;
            if let Ok(outcome) = &outcome {
                let model = entry
                    .fields
                    .as_ref()
                    .and_then(|fields| fields.get("model_name_or_path")?.as_str());
                let agent = arguments.agent.as_deref().or(model).unwrap_or("grade");
                scores.add(&entry.task, agent, &entry.mark, outcome).await;
            }
            let shown = describe(at, entry, outcome);
            let is_solved = shown.1["solved"] == true;
            printer.borrow_mut().add(at, shown).for_each(|(text, event)| style.emit(text, event));
            Some(is_solved)
        });
    let tally = tally.await?;
    scores.finish(entries.len() > 1).await;
    // After an interruption, these still wait for an earlier one.
    printer.take().waiting.into_values().for_each(|(text, event)| style.emit(text, event));
    if arguments.fix.predictions.is_some() && !tally.is_interrupted {
        let solved = tally.passed;
        let mut text = format!("\n{solved} of {} solved.", entries.len());
        text.extend((ungraded > 0).then(|| format!(" {ungraded} more tasks have no prediction.")));
        style.emit(text, json!({"event": "summary", "solved": solved, "graded": entries.len(), "without_prediction": ungraded}));
    }
    Ok(tally.exit())
}

/// Holds each result back until those before it are out. A slow entry so delays no other's grading.
#[derive(Default)]
struct InOrder {
    next: usize,
    waiting: BTreeMap<usize, Shown>,
}

impl InOrder {
    /// Gives the results whose turn has come.
    fn add(&mut self, at: usize, shown: Shown) -> impl Iterator<Item = Shown> {
        self.waiting.insert(at, shown);
        std::iter::from_fn(|| self.waiting.remove(&self.next).inspect(|_| self.next += 1))
    }
}

/// What to grade, and how many tasks have no prediction.
async fn entries(arguments: &GradeArguments) -> anyhow::Result<(Vec<Entry>, usize)> {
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
        return Ok((
            vec![Entry {
                task: tasks::only(&arguments.task).await?,
                fix,
                fields: None,
                mark: String::new(),
            }],
            0,
        ));
    };
    let text = std::fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
    let rows =
        predictions::parse(&text).map_err(|error| usage(format!("{}: {error}", path.display())))?;
    let tasks = tasks::find(&arguments.task).await?;
    let by_name = HashMap::<_, _>::from_iter(
        tasks.keys().filter_map(|task| Some((task.file_name()?.to_str()?, task))),
    );
    let predicted = HashSet::<_>::from_iter(rows.iter().map(|row| &*row.task));
    let unknown = some_of(rows.iter().map(|row| &*row.task).filter(|id| !by_name.contains_key(id)));
    if rows.is_empty() {
        refuse!("{} holds no prediction", path.display());
    } else if !unknown.is_empty() {
        refuse!("{} has no task named {unknown}", arguments.task.display());
    }
    let ungraded = tasks.len() - predicted.len();
    let mut samples = HashMap::<String, u32>::new();
    let entries = rows.into_iter().map(|row| Entry {
        mark: format!(
            "{} {}",
            json!(row.fields),
            samples.entry(row.task.clone()).and_modify(|count| *count += 1).or_default()
        ),
        task: by_name[&*row.task].clone(),
        fix: Fix::Patch(row.patch.into()),
        fields: Some(row.fields),
    });
    Ok((entries.collect(), ungraded))
}

type Outcome = Result<std::result::Result<Graded, Ungraded>>;

async fn grade(provider: &dyn Provider, entry: &Entry) -> Outcome {
    match read_tree(&entry.task) {
        Ok(task) => learner::grade(provider, &task, &entry.fix).await,
        Err(error) => Ok(Err(Ungraded::Task(format!("cannot read the task: {error}")))),
    }
}

fn describe(at: usize, entry: &Entry, outcome: Outcome) -> Shown {
    let task = tasks::name_of(&entry.task);
    // Only where the fix is at fault is there a share, of nothing.
    let ungraded = |ending: &str, partial: Option<f64>, problem: String| {
        let verdict = if partial.is_some() { GradeVerdict::Failed } else { GradeVerdict::Trouble };
        let result = json!({"solved": false, "verdict": verdict, "reward": null, "partial": partial, "ending": ending, "problem": problem});
        (verdict_line(&task, Err(&problem)), result)
    };
    let (mut text, result) = match outcome {
        Ok(Ok(graded)) => scored(&task, graded, entry.fields.is_none()),
        Ok(Err(Ungraded::Patch(problem))) => ungraded("patch_does_not_apply", Some(0.0), problem),
        Ok(Err(Ungraded::Workspace(problem))) => ungraded("bad_workspace", None, problem),
        Ok(Err(Ungraded::Task(problem))) => ungraded("bad_task", None, problem),
        Err(fault) => ungraded("fault", None, format!("could not be graded: {fault}")),
    };
    let mut event = json!({"event": "graded", "task": task});
    if let Some(fields) = &entry.fields {
        let own = fields.iter().filter(|(key, _)| *key != "instance_id");
        let own = own
            .map(|(key, value)| format!(" {key}={}", head(&value.to_string(), SHOWN_FIELD_BYTES)));
        text +=
            &format!("  [{}]", one_line(&format!("entry {}{}", at + 1, String::from_iter(own))));
        event = extended(event, json!({"position": at + 1, "entry": fields}));
    }
    (text, extended(event, result))
}

fn scored(task: &str, graded: Graded, in_full: bool) -> Shown {
    let Graded { grade, verdict, partial, ending, output, left_out, .. } = &graded;
    let details = grade.details.clone().unwrap_or_default();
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
    text += &match verdict {
        GradeVerdict::Solved => format!("solved  {task}  reward {grade}"),
        GradeVerdict::Trouble => format!("TROUBLE  {task}  no reward{}", grade.shortfall()),
        GradeVerdict::Failed | GradeVerdict::Tampered => {
            format!("FAILED  {task}  reward {grade}{}", grade.shortfall())
        }
    };
    if !grade.is_solved() && (!in_full || ending != "finished") {
        text += &format!("  partial {}  {ending}", (partial * 1000.0).floor() / 1000.0);
    }
    text.extend((!left_out.is_empty()).then(|| format!("  not graded: {}", some_of(left_out))));
    (text, graded.to_json())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_waits_only_for_those_before_it() {
        let mut printer = InOrder::default();
        let printed = [2, 0, 3, 1].map(|at: usize| {
            String::from_iter(printer.add(at, (at.to_string(), Value::Null)).map(|(text, _)| text))
        });
        assert_eq!(printed, ["", "0", "", "123"]);
    }
}
