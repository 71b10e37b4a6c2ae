//! `producer explain`: one pull request's story.

use futures::TryStreamExt;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use slipway_recipes::change_id::ChangeId;
use slipway_recipes::task::task_name;
use slipway_recipes::verdict::Skip;
use slipway_shared::fault;
use slipway_shared::machine::{Job, Round};
use slipway_shared::settings::Settings;
use slipway_worker::outputs::Log;

use crate::cli::ExplainArguments;
use crate::exit::{Exit, usage};
use crate::store::{self, Found, IfSeveral};
use crate::ui::{Style, name_in};

pub async fn run(
    arguments: ExplainArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let wanted = arguments.pull_request.or(arguments.pr).unwrap_or_default();
    let found = store::find(arguments.campaign, settings, IfSeveral::TakeNewest).await?;
    let (repo, change, job) = find(&found, &wanted).await?;

    let title = job.candidate.as_ref().map_or("", |candidate| &candidate.title);
    let commits = job.candidate.as_ref().and_then(|candidate| candidate.commits.as_ref());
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
    for (stage, spent_ms) in &job.spent {
        let logs = or_why_not(found.output::<IgnoredAny>(&job, *stage).await.map(|o| o.logs));
        let seconds = *spent_ms as f64 / 1000.0;
        if job.rounds.first().is_some_and(|first| first.to <= *stage) && rounds.is_empty() {
            rounds = tell_rounds(&found, &job, &mut text).await?;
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

/// `wanted` is a task's name, or a number or a commit, with or without its repository.
async fn find(found: &Found, wanted: &str) -> anyhow::Result<(String, ChangeId, Job)> {
    let (run_id, campaign) = (&found.run_id, found.campaign().await?);
    let (name, own) = wanted.rsplit_once(['#', '@', '!']).unwrap_or(("", wanted));
    let mut matches = Vec::new();
    for (position, repo) in (0..found.record.repos_started).zip(&campaign.repos) {
        if name.is_empty() || repo.name.eq_ignore_ascii_case(name) {
            let short_name = repo.name.rsplit('/').next().unwrap_or(&repo.name);
            let is_wanted = |change: &ChangeId| {
                let tasks = [&*repo.name, short_name]
                    .map(|repo| task_name(repo, change.0, campaign.rules.recipe));
                change.is_named(own) || tasks.iter().any(|task| task == wanted)
            };
            let mut jobs = std::pin::pin!(found.context.machine.jobs_of(run_id, position));
            while let Some((_, job)) = jobs.try_next().await? {
                if let Some(change) =
                    job.candidate.as_ref().map(|own| ChangeId(own.pr)).filter(is_wanted)
                {
                    matches.push((repo.name.clone(), change, job));
                    break;
                }
            }
        }
    }
    match (matches.pop(), matches.pop()) {
        (Some(only), None) => Ok(only),
        (Some((example, change, _)), Some(_)) => {
            Err(usage(format!("several repositories have a {change}; write {example}{change}")))
        }
        (None, _) if own.parse::<u64>().is_ok() => {
            Err(usage(format!("the campaign {run_id} has no pull request {name}#{own}")))
        }
        (None, _) => Err(usage(format!(
            "the campaign {run_id} has no `{wanted}`; give a number, OWNER/NAME#NUMBER, a commit or a task's name"
        ))),
    }
}
