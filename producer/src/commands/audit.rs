//! `producer audit`: the quality checks, on the files as they are now.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use slipway_recipes::audit::solving::Trials;
use slipway_recipes::audit::{Audit, Check, Effort};
use slipway_recipes::task::dataset::manifest_digest;
use slipway_shared::data::Settings;
use slipway_shared::support::disk::read_tree;
use slipway_worker::destination::{AUDITS, Destination, MANIFEST, export_of};

use crate::audit_file::{read_audit, read_json};
use crate::cli::AuditArguments;
use crate::exit::{Exit, refuse, usage};
use crate::failed::Failed;
use crate::tasks::{self, Grader};
use crate::ui::{Style, one_line, verdict_line};

/// Harbor keeps trials at `jobs/JOB/TRIAL/result.json`.
const RESULT_DEPTH: usize = 3;

pub async fn run(
    arguments: AuditArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let tasks = tasks::find(&arguments.tasks.folder).await?;
    let (trials, wanted) = (read_trials(&arguments.harbor_results)?, arguments.checks());
    let effort = Effort { runs: arguments.runs, budget_sec: arguments.budget_sec };
    let out = arguments.out.clone().unwrap_or_else(|| default_out(tasks.keys().next()));
    std::fs::create_dir_all(&out)
        .map_err(|error| usage(format!("cannot write to {}: {error}", out.display())))?;
    // In an export, what is in an audit's way is set aside with all else.
    let export =
        out.parent().filter(|export| out.ends_with(AUDITS) && export.join(MANIFEST).exists());
    let prefix = export.map_or(String::new(), |_| format!("{AUDITS}/"));
    let evidence = Destination::folder(export.unwrap_or(&out));
    let grader = match wanted.is_empty() {
        true => None,
        false => Some(Grader::connect(arguments.tasks.on.sandbox, &settings).await?),
    };

    let audit = async |folder: &Path, name: &str| {
        let (files, path) = (read_tree(folder)?, out.join(format!("{name}.json")));
        // One from a newer release is refused before the checks, which are slow.
        read_audit(&path)?;
        let checks = match &grader {
            Some(grader) => grader.audit(&files, &wanted, effort).await?,
            None => BTreeMap::new(),
        };
        let audit = Audit::new(name.into(), manifest_digest(&files), checks, trials.of(name));
        let audit = audit.after(read_audit(&path)?.unwrap_or_default());
        evidence.put_audit(&format!("{prefix}{name}.json"), Some(&audit)).await?;
        anyhow::Ok(audit)
    };
    let (totals, failed) = (RefCell::new(Totals::default()), Failed::default());
    let tally = tasks::each(tasks.keys(), &arguments.tasks.on.concurrency, async |folder| {
        let name = tasks::name_of(folder);
        let audited = audit(folder, &name).await;
        show(&name, &audited, style);
        audited
            .as_ref()
            .ok()
            .and_then(Audit::problem)
            .inspect(|problem| failed.note(folder, problem));
        Some(totals.borrow_mut().add(audited.unwrap_or_default()))
    });
    let (tally, totals) = (tally.await?, totals.take());
    let export = tasks.keys().next().and_then(|task| export_of(task));
    if let Some(export) = export.filter(|_| !tally.is_interrupted) {
        Destination::folder(&export).label_by_solve_rates(&totals.solve_rates).await?;
    }
    failed.set_aside(&arguments.tasks.keeping, style).await?;
    let (table, (passed, all)) = (totals.table(), (tally.passed, tally.all));
    let text = format!("{table}\n\n{passed} of {all} passed. The evidence is in {}", out.display());
    Ok(tally.finish(style, text, json!({"checks": totals.checks, "out": out})))
}

/// Never inside a task, whose bytes must stay as they were verified.
fn default_out(task: Option<&PathBuf>) -> PathBuf {
    let parent = task.and_then(|task| task.parent()).filter(|parent| parent.ends_with("tasks"));
    let export =
        task.and_then(|task| export_of(task)).or(parent.map(|tasks| tasks.with_file_name("")));
    export.unwrap_or_default().join(AUDITS)
}

fn read_trials(folders: &[PathBuf]) -> anyhow::Result<Trials> {
    let (mut trials, mut read) = (Trials::default(), std::collections::BTreeSet::new());
    for folder in folders {
        let entries = walkdir::WalkDir::new(folder).max_depth(RESULT_DEPTH).into_iter().flatten();
        let results = entries.filter(|entry| entry.file_name() == "result.json");
        let mut is_used = false;
        for path in results.filter_map(|entry| entry.path().canonicalize().ok()) {
            let details = read_json(&path.with_file_name("verifier/reward-details.json"));
            is_used |= !read.insert(path.clone())
                || read_json(&path).and_then(|result| trials.add(&result, details)).is_some();
        }
        if !is_used {
            refuse!("{} holds no result of a Harbor trial", folder.display());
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
            return style.emit(verdict_line(task, Err(&problem)), event);
        }
    };
    let shares = [
        ("hunks needed", audit.hunks_needed),
        ("mutants killed", audit.mutants_killed),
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
    text.extend(audit.review.iter().map(|review| format!("\n          for review: {review}")));
    let mut event = json!(audit);
    event["event"] = "audited".into();
    style.emit(text, event);
}

#[derive(Default)]
struct Totals {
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
    /// Gives whether the task passed.
    fn add(&mut self, audit: Audit) -> bool {
        let Audit { passed, checks, digest, solve_rate, .. } = audit;
        self.solve_rates.extend(solve_rate.map(|rate| (digest, rate)));
        for (check, checked) in checks {
            let counts = self.checks.entry(check).or_default();
            counts.tried += checked.tried.len();
            counts.findings += checked.findings.len();
            counts.tasks_with_findings += usize::from(!checked.findings.is_empty());
        }
        passed
    }

    fn table(&self) -> String {
        let mut text =
            format!("\n  {:<14}{:>8}{:>10}{:>10}", "check", "tried", "findings", "in tasks");
        for (check, Counts { tried, findings, tasks_with_findings }) in &self.checks {
            let weight = if check.can_fail_a_task() { "" } else { "  (not a failure)" };
            text += &format!(
                "\n  {:<14}{tried:>8}{findings:>10}{tasks_with_findings:>10}{weight}",
                check.to_string()
            );
        }
        text
    }
}
