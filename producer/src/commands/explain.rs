//! `producer explain`: one pull request's story.

use std::path::Path;

use futures::TryStreamExt;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use slipway_recipes::task::task_name;
use slipway_recipes::vocabulary::{ChangeId, Recipe, Skip};
use slipway_shared::data::{Log, Settings};
use slipway_shared::queue::machine::{Job, Round};
use slipway_shared::support::fault;
use slipway_worker::destination::MANIFEST;

use crate::cli::{ExplainArguments, SelectorFlags};
use crate::exit::{Exit, usage};
use crate::store::{self, Finder, Found};
use crate::subject::{Named, Row, Subject};
use crate::ui::{Style, name_in, one_line};

pub async fn run(
    arguments: ExplainArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (mut wanted, mut place) =
        (arguments.pull_request.or(arguments.pr).unwrap_or_default(), arguments.place);
    if Path::new(&wanted).join(MANIFEST).exists() {
        let Some(pull_request) = place.replace(wanted.clone()) else {
            let finder = Finder::new(arguments.campaign, settings)?;
            return list(&Subject::at(&finder, &wanted).await?, style).await;
        };
        wanted = pull_request;
    }
    let flags = SelectorFlags { run_id: place.or(arguments.campaign.run_id), ..arguments.campaign };
    let (subject, wanted) = subject_of(wanted, flags, settings).await?;
    let (repo, change, (_, found, job)) = find(&subject, &wanted).await?;

    let title = job.candidate.as_ref().map_or("", |candidate| &candidate.title);
    let commits = job.commits();
    let (reason, detail) = store::verdict(&job);
    let mut text =
        format!("{repo}{change}  {title}\nstate:   {}\nstage:   {}\n", job.state(), job.stage);
    text.extend(reason.map(|reason| format!("reason:  {reason}\n")));
    text.extend(detail.map(|detail| format!("detail:  {detail}\n")));
    text.extend(
        reason.and_then(|reason| reason.advice()).map(|advice| format!("advice:  {advice}\n")),
    );
    text.extend(commits.map(|commits| format!("commits: {}..{}\n", commits.base, commits.solved)));

    let sandbox_seconds = job.sandbox_ms.values().sum::<u64>() as f64 / 1000.0;
    text += &format!("sandbox: {sandbox_seconds:.1} s\n");

    text.extend(job.usage.map(|usage| {
        format!("model:   {} tokens in, {} out\n", usage.input_tokens, usage.output_tokens)
    }));
    let (mut stages, mut rounds) = (Vec::new(), Vec::new());
    if found.is_none() || job.is_settled {
        text += "\nThe campaign that tried it is not here, so there are no logs.\n";
    }
    for (found, (stage, spent_ms)) in found.into_iter().cycle().zip(&job.spent) {
        let logs = or_why_not(found.output::<IgnoredAny>(&job, *stage).await.map(|o| o.logs));
        let seconds = *spent_ms as f64 / 1000.0;
        if job.rounds.first().is_some_and(|first| first.to <= *stage) && rounds.is_empty() {
            rounds = tell_rounds(found, &job, &mut text).await?;
        }
        let is_repeated = job.rounds.iter().any(|round| round.outputs.contains_key(stage));
        text += &match is_repeated {
            true if logs.is_empty() => String::new(),
            true => format!("\n== {stage}, last round ({seconds:.1} s in all rounds)\n"),
            false => format!("\n== {stage} ({seconds:.1} s)\n"),
        };
        text += &shown(&logs);
        stages.push(json!({"stage": stage, "seconds": seconds, "logs": logs}));
    }
    let mut story = json!({
        "repo": repo, "pr": null, "title": title, "state": job.state(), "stage": job.stage,
        "reason": reason, "detail": detail, "commits": commits, "usage": job.usage, "sandbox_seconds": sandbox_seconds, "stages": stages,
        "rounds": rounds,
    });
    name_in(&mut story, change);
    style.emit(text.trim_end(), story);
    Ok(Exit::Success)
}

/// Adds each round that ended in a revise to `text`, and gives the same as JSON.
async fn tell_rounds(found: &Found, job: &Job, text: &mut String) -> anyhow::Result<Vec<Value>> {
    let mut rounds = Vec::new();
    for (round, number) in job.rounds.iter().zip(1..) {
        let mut stages = Vec::new();
        for &stage in round.outputs.keys() {
            let logs = or_why_not(found.logs_in(round, stage).await);
            *text += &format!("\n== {stage}, round {number}\n{}", shown(&logs));
            stages.push(json!({"stage": stage, "logs": logs}));
        }
        let Round { from, to, evidence: Skip { reason, detail }, .. } = round;
        *text += &format!("\n== round {number} ends: {from} sends it back to {to}\n");
        *text += &format!("{reason}: {detail}\n");
        rounds.push(json!({
            "round": number, "from": from, "to": to, "reason": reason, "detail": detail, "stages": stages,
        }));
    }
    Ok(rounds)
}

/// A lost artifact must not hide the rest of the story, which may be about just that.
fn or_why_not(logs: fault::Result<Vec<Log>>) -> Vec<Log> {
    logs.unwrap_or_else(|fault| vec![Log::new("the logs cannot be read", fault.to_string())])
}

fn shown(logs: &[Log]) -> String {
    logs.iter().map(|log| format!("\n-- {}\n{}\n", log.title, log.text.trim_end())).collect()
}

/// Where to look, and for what. A run id confines the search to that campaign.
async fn subject_of(
    wanted: String,
    flags: SelectorFlags,
    settings: Settings,
) -> anyhow::Result<(Subject, String)> {
    let (is_confined, finder) = (flags.run_id.is_some(), Finder::new(flags, settings)?);
    if finder.name.is_none()
        && wanted.contains(['-', '/'])
        && let Some(Named::Task { place, task }) = Named::find(&finder, &wanted).await?
    {
        return Ok((Subject::at(&finder, &place).await?, task));
    }
    let subject = Subject::find(&finder).await?;
    Ok((if is_confined { subject } else { subject.widened(&finder).await? }, wanted))
}

/// `wanted` is a task's name, or a number or a commit, with or without its repository.
async fn find<'a>(
    subject: &'a Subject,
    wanted: &str,
) -> anyhow::Result<(String, ChangeId, Row<'a>)> {
    let (place, repos) = (subject.name(), subject.repos().await?);
    let (name, own) = wanted.rsplit_once(['#', '@', '!']).unwrap_or(("", wanted));
    let (mut rows, mut matches) = (subject.rows(), Vec::<(String, ChangeId, Row)>::new());
    while let Some(row) = rows.try_next().await? {
        let (repo, Some(candidate)) = (&repos[row.0 as usize], &row.2.candidate) else { continue };
        let (change, mut is_wanted) = (ChangeId(candidate.pr), false);
        if name.is_empty() || repo.eq_ignore_ascii_case(name) {
            is_wanted = change.is_named(own);
        }
        if wanted.contains(&format!("-{}", change.bare())) {
            let recipes = match row.1 {
                Some(found) => vec![found.campaign().await?.rules.recipe],
                None => vec![Recipe::SweNext, Recipe::SweGen],
            };
            let names = [repo, repo.rsplit('/').next().unwrap_or(repo)];
            is_wanted |= recipes.iter().any(|recipe| {
                names.iter().any(|repo| task_name(repo, change.0, *recipe) == wanted)
            });
        }
        if is_wanted && matches.iter().all(|(other, ..)| other != repo) {
            matches.push((repo.clone(), change, row));
        }
    }
    match (matches.pop(), matches.pop()) {
        (Some(only), None) => Ok(only),
        (Some((example, change, _)), Some(_)) => {
            Err(usage(format!("several repositories have a {change}; write {example}{change}")))
        }
        (None, _) if own.parse::<u64>().is_ok() => {
            Err(usage(format!("{place} has no pull request {name}#{own}")))
        }
        (None, _) => Err(usage(format!(
            "{place} has no `{wanted}`; give a number, OWNER/NAME#NUMBER, a commit or a task's name"
        ))),
    }
}

/// A line for each pull request.
async fn list(subject: &Subject, style: Style) -> anyhow::Result<Exit> {
    let (repos, mut rows) = (subject.repos().await?, subject.rows());
    while let Some((repo, _, job)) = rows.try_next().await? {
        let (repo, Some(candidate)) = (&repos[repo as usize], &job.candidate) else { continue };
        let (change, state, (reason, detail)) =
            (ChangeId(candidate.pr), job.state(), store::verdict(&job));
        let why = reason.map_or(candidate.title.clone(), |reason| {
            format!("{reason}: {}", detail.unwrap_or(""))
        });
        let mut line =
            json!({"repo": repo, "pr": null, "state": state, "reason": reason, "detail": detail});
        name_in(&mut line, change);
        style.emit(format!("{state:<9} {repo}{change}  {}", one_line(&why)), line);
    }
    Ok(Exit::Success)
}
