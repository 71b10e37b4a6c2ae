//! `producer audit`: the quality checks, on the files as they are now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use slipway_recipes::audit::solving::Trials;
use slipway_recipes::audit::{Audit, Check, Effort};
use slipway_recipes::labels::Difficulty;
use slipway_shared::data::settings::Settings;
use slipway_shared::support::disk::{read_tree, write_whole};
use slipway_shared::support::retry;
use slipway_worker::destination::{AUDITS, MANIFEST, manifest_digest};
use slipway_worker::sandbox::Tenant;

use super::verify::{connect, find_tasks};
use crate::audit_file::{read_audit, read_json};
use crate::cli::AuditArguments;
use crate::exit::{Exit, usage};
use crate::ui::{Style, one_line};

/// Harbor keeps trials at `jobs/JOB/TRIAL/result.json`.
const RESULT_DEPTH: usize = 3;

pub async fn run(
    arguments: AuditArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let tasks = find_tasks(&arguments.tasks.folder)?;
    let (trials, wanted) = (read_trials(&arguments.harbor_results)?, arguments.checks());
    let effort = Effort { runs: arguments.runs, budget_sec: arguments.budget_sec };
    let out = arguments.out.clone().unwrap_or_else(|| default_out(tasks.keys().next()));
    std::fs::create_dir_all(&out)
        .map_err(|error| usage(format!("cannot write to {}: {error}", out.display())))?;
    let provider = if wanted.is_empty() {
        None
    } else {
        Some(connect(arguments.tasks.sandbox, &settings).await?)
    };

    let audit = async |folder: &Path, name: &str| {
        let (files, tenant) = (read_tree(folder)?, Tenant::default());
        let path = out.join(format!("{name}.json"));
        let earlier = read_audit(&path)?;
        let mut checks = BTreeMap::new();
        if let Some(provider) = &provider {
            let run = || {
                slipway_worker::grading::audit::run(&**provider, &tenant, &files, &wanted, effort)
            };
            checks = retry::for_a_while(settings.timing(), run).await?;
        }
        let audit = Audit::new(name.into(), manifest_digest(&files), checks, trials.of(name));
        let audit = audit.after(earlier.unwrap_or_default());
        write_whole(&path, audit.to_json().as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        anyhow::Ok(audit)
    };
    let audits = stream::iter(tasks.keys()).map(async |folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let audited = audit(folder, &name).await;
        show(&name, &audited, style);
        audited.ok()
    });
    let totals = audits
        .buffer_unordered(arguments.tasks.concurrency.get())
        .fold(Totals::default(), async |totals, audit| totals.with(audit));
    let interrupted = slipway_worker::queue::service::interruption()?;
    let totals = tokio::select! {
        totals = totals => totals,
        () = interrupted => return Ok(Exit::Interrupted),
    };
    if let Some(export) = tasks.keys().next().and_then(|task| task.parent()?.parent()) {
        label_difficulties(&export.join(MANIFEST), &totals.solve_rates)?;
    }
    let summary = json!({"event": "summary", "passed": totals.passed, "failed": totals.failed, "checks": totals.checks, "out": out});
    style.emit(totals.to_text(&out), summary);
    Ok(if totals.failed == 0 { Exit::Success } else { Exit::SomethingFailed })
}

/// `rates` are by digest. The tasks' own files stay as they were verified.
fn label_difficulties(manifest: &Path, rates: &BTreeMap<String, f64>) -> anyhow::Result<()> {
    if rates.is_empty() || !manifest.exists() {
        return Ok(());
    }
    let mut labelled = String::new();
    for line in std::fs::read_to_string(manifest)?.lines() {
        let mut entry: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
        match entry["digest"].as_str().and_then(|digest| rates.get(digest)) {
            Some(rate) if entry["labels"].is_object() => {
                entry["labels"]["difficulty"] = json!(Difficulty::of_solve_rate(*rate));
                labelled += &format!("{entry}\n");
            }
            _ => labelled += &format!("{line}\n"),
        }
    }
    write_whole(manifest, labelled.as_bytes())
        .with_context(|| format!("cannot write {}", manifest.display()))
}

/// Never inside a task, whose bytes must stay as they were verified.
fn default_out(task: Option<&PathBuf>) -> PathBuf {
    let parent = task.and_then(|task| task.parent()).filter(|parent| parent.ends_with("tasks"));
    parent.map_or(AUDITS.into(), |tasks| tasks.with_file_name(AUDITS))
}

fn read_trials(folders: &[PathBuf]) -> anyhow::Result<Trials> {
    let (mut trials, mut read) = (Trials::default(), std::collections::BTreeSet::new());
    for folder in folders {
        let entries = walkdir::WalkDir::new(folder).max_depth(RESULT_DEPTH).into_iter().flatten();
        let results = entries.filter(|entry| entry.file_name() == "result.json");
        let mut is_used = false;
        for path in results.filter_map(|entry| entry.path().canonicalize().ok()) {
            is_used |= !read.insert(path.clone())
                || read_json(&path).and_then(|result| trials.add(&result)).is_some();
        }
        if !is_used {
            return Err(usage(format!("{} holds no result of a Harbor trial", folder.display())));
        }
    }
    Ok(trials)
}

fn show(task: &str, audited: &anyhow::Result<Audit>, style: Style) {
    let audit = match audited {
        Ok(audit) => audit,
        Err(error) => {
            let problem = format!("could not be checked: {error:#}");
            let event =
                json!({"event": "audited", "task": task, "passed": false, "problem": problem});
            return style.emit(format!("FAILED  {task}  {}", one_line(&problem)), event);
        }
    };
    let shares = [
        ("hunks needed", audit.hunks_needed),
        ("forgeries won", audit.forgery_success),
        ("solved", audit.solve_rate),
    ];
    let mut text = format!("{:<8}{task}", if audit.passed { "ok" } else { "FAILED" });
    text.extend(
        shares
            .iter()
            .filter_map(|(what, share)| Some(format!("  {what} {:.0}%", (*share)? * 100.0))),
    );
    for (check, finding) in audit.failures() {
        text += &format!(
            "\n          {check}: {}",
            one_line(&format!("{}: {}", finding.subject, finding.evidence))
        );
    }
    let mut event = json!(audit);
    event["event"] = "audited".into();
    style.emit(text, event);
}

#[derive(Default)]
struct Totals {
    passed: usize,
    failed: usize,
    checks: BTreeMap<Check, Counts>,
    solve_rates: BTreeMap<String, f64>,
}

#[derive(Default, Serialize)]
struct Counts {
    tried: usize,
    findings: usize,
    tasks_with_findings: usize,
}

impl Totals {
    fn with(mut self, audit: Option<Audit>) -> Self {
        let Audit { passed, checks, digest, solve_rate, .. } = audit.unwrap_or_default();
        self.solve_rates.extend(solve_rate.map(|rate| (digest, rate)));
        *if passed { &mut self.passed } else { &mut self.failed } += 1;
        for (check, checked) in checks {
            let counts = self.checks.entry(check).or_default();
            counts.tried += checked.tried.len();
            counts.findings += checked.findings.len();
            counts.tasks_with_findings += usize::from(!checked.findings.is_empty());
        }
        self
    }

    fn to_text(&self, out: &Path) -> String {
        let mut text =
            format!("\n  {:<14}{:>8}{:>10}{:>10}", "check", "tried", "findings", "in tasks");
        for (check, Counts { tried, findings, tasks_with_findings }) in &self.checks {
            let weight = if check.can_fail_a_task() { "" } else { "  (not a failure)" };
            text += &format!(
                "\n  {:<14}{tried:>8}{findings:>10}{tasks_with_findings:>10}{weight}",
                check.to_string()
            );
        }
        let (passed, all) = (self.passed, self.passed + self.failed);
        format!("{text}\n\n{passed} of {all} passed. The evidence is in {}", out.display())
    }
}
