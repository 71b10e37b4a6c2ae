//! `producer solve`: an agent tries each task blind, under Harbor, on a service of this command's own.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context as _;
use serde_json::{Value, json};
use slipway_recipes::audit::Audit;
use slipway_shared::data::{Llm, Settings};
use slipway_worker::queue::service::interruption;
use slipway_worker::rollouts::{Catalogue, secret};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::catalogue;
use crate::cli::SolveArguments;
use crate::exit::{Exit, refuse, usage};
use crate::service::{Options, Service, TOKEN_VARIABLE};
use crate::ui::{Style, one_line};

/// From the package in `integrations/harbor`. It reads a job, and prints a line for each attempt.
const DRIVER: &str = "slipway-solve";
const GRACE: Duration = Duration::from_secs(10);

pub async fn run(
    arguments: SolveArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let (tasks, told_to_stop) = (&arguments.tasks, interruption()?);
    let catalogue = catalogue::read(&tasks.folder, tasks.split.as_deref()).await?;
    if catalogue.export.is_none() {
        refuse!("{} is in no export, so no solve rate could be kept", tasks.folder.display());
    }
    // As `audit --harbor-results` names it, so that the two never count one attempt twice.
    let agent = format!(
        "terminus-2/{}",
        arguments.model.split_once('/').map_or(&*arguments.model, |(_, name)| name)
    );
    let job = json!({
        "trials": trials(&catalogue, &agent, arguments.attempts).await?, "agent": agent, "model": arguments.model,
        "endpoint": arguments.endpoint, "max_turns": arguments.max_turns, "at_once": arguments.max_rollouts,
        "budget_usd": arguments.budget_usd, "prices": arguments.input_usd_per_mtok.zip(arguments.output_usd_per_mtok),
        "assumed_prices": Llm::ASSUMED_PRICES, "out": std::path::absolute(&arguments.out)?,
    });
    std::fs::create_dir_all(&arguments.out)
        .map_err(|error| usage(format!("cannot write to {}: {error}", arguments.out.display())))?;
    let token = secret()?;
    let options = Options {
        address: "127.0.0.1:0",
        token: Some(token.clone()),
        sandbox: tasks.on.sandbox,
        limits: arguments.limits(),
    };
    let service = Service::start(catalogue, options, &settings).await?;
    let mut driver = Command::new(DRIVER);
    driver
        .env("SLIPWAY_SERVE_URL", format!("http://{}", service.address))
        .env(TOKEN_VARIABLE, token);
    let ended = tokio::select! {
        ended = drive(driver, &job, style) => Some(ended),
        () = told_to_stop => None,
    };
    let desk = service.desk.clone();
    service.stop(GRACE).await;
    match ended {
        Some(ended) => summarise(desk.catalogue(), &agent, ended?, &arguments.out, style).await,
        None => Ok(Exit::Interrupted),
    }
}

async fn audits(catalogue: &Catalogue) -> anyhow::Result<Vec<(&String, &Path, Audit)>> {
    let mut audits = Vec::new();
    for (name, listed) in &catalogue.tasks {
        if let Some((export, digest)) = catalogue.export.as_ref().zip(listed.digest.as_ref()) {
            audits.push((name, &*listed.folder, export.audit_at(name, digest).await?));
        }
    }
    Ok(audits)
}

/// The attempts that are still wanted. Each task gets one before any gets another, in case the budget runs out.
async fn trials<'a>(
    catalogue: &'a Catalogue,
    agent: &str,
    attempts: u32,
) -> anyhow::Result<Vec<&'a Path>> {
    let mut trials = Vec::new();
    for (_, folder, audit) in audits(catalogue).await? {
        let made = audit
            .solvers
            .iter()
            .find(|solver| solver.agent == agent)
            .map_or(0, |solver| solver.attempts);
        trials.extend((made..attempts).map(|round| (round, folder)));
    }
    trials.sort();
    Ok(trials.into_iter().map(|(_, folder)| folder).collect())
}

/// Gives the driver's last line.
async fn drive(mut driver: Command, job: &Value, style: Style) -> anyhow::Result<Value> {
    let started = driver
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .process_group(0)
        .spawn();
    let mut driver = started.map_err(|error| match error.kind() {
        ErrorKind::NotFound => usage(format!("{DRIVER} is not on the path; install the package slipway-harbor, as docs/guides/training.md says")),
        _ => error.into(),
    })?;
    let (mut input, output) =
        driver.stdin.take().zip(driver.stdout.take()).context("both are piped")?;
    // Its input stays open. It stops when that closes, so a kill of this process ends the spending too.
    let _ = input.write_all(format!("{job}\n").as_bytes()).await;
    let mut lines = BufReader::new(output).lines();
    while let Some(line) = lines.next_line().await? {
        let event: Value = serde_json::from_str(&line).unwrap_or_default();
        let text = |key: &str| event[key].as_str().unwrap_or("");
        match (text("event"), event["reward"].as_f64()) {
            ("attempted", Some(reward)) => {
                let word = if reward >= 1.0 { "solved" } else { "failed" };
                style.emit(format!("{word}  {}  reward {reward}", text("task")), event.clone());
            }
            ("attempted", None) => style.emit(
                format!("ERROR   {}  {}", text("task"), one_line(text("problem"))),
                event.clone(),
            ),
            ("ended", _) => return Ok(event),
            _ => {}
        }
    }
    anyhow::bail!("{DRIVER} stopped early ({})", driver.wait().await?)
}

async fn summarise(
    catalogue: &Catalogue,
    agent: &str,
    ended: Value,
    out: &Path,
    style: Style,
) -> anyhow::Result<Exit> {
    let (mut text, mut reviews, mut solved, mut attempts) = (String::new(), Vec::new(), 0, 0);
    for (task, _, audit) in audits(catalogue).await? {
        for solver in audit.solvers.iter().filter(|solver| solver.agent == agent) {
            (solved, attempts) = (solved + solver.solved, attempts + solver.attempts);
        }
        if let Some(review) = audit.review {
            text += &format!("\nreview  {task}  {review}");
            reviews.push(crate::ui::extended(json!({"task": task}), json!(review)));
        }
    }
    let (usd, stopped) = (ended["usd"].as_f64().unwrap_or(0.0), ended["stopped"].as_str());
    text += &format!(
        "\n\n{agent} has solved {solved} of {attempts} attempts. This run cost ${usd:.2}, and its traces are in {}",
        out.display()
    );
    text.extend(stopped.map(|why| {
        format!("\nIt stopped early: {why}. The same command makes the attempts that are left.")
    }));
    style.emit(text, json!({"event": "summary", "agent": agent, "solved": solved, "attempts": attempts, "usd": usd, "stopped": stopped, "review": reviews, "out": out}));
    Ok(Exit::success_if(ended["errors"] == 0))
}
