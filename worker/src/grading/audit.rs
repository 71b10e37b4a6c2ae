//! Runs an audit's checks on a task's files. Every submission is graded in a fresh sandbox.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use slipway_recipes::audit::leaks::{self, CONTEXT, LeakScan, SCANNER, Scanned};
use slipway_recipes::audit::probes::cheats;
use slipway_recipes::audit::{
    Check, Checked, Effort, Finding, Subject, hunks, instruction, mutants, rewrites, unfair,
};
use slipway_recipes::task::grade::Grade;
use slipway_recipes::task::verifier::LOGS;
use slipway_recipes::text::tail;
use slipway_recipes::tools::Tools;
use slipway_recipes::tree::FileTree;
use slipway_recipes::{languages, runtime};
use slipway_shared::support::fault::{Fault, Result};

use crate::grading::trial::{self, Bench, OrStop, Stop, Twist};
use crate::sandbox::{Exec, Image, Provider, Tenant, User};

const SCAN_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_SCAN_BYTES: usize = 64 << 20;
/// How many texts `unfair_tests` rewords at most. Each costs a run of the verifier.
const MAX_MESSAGES: usize = 8;
/// So does each piece of a fix that is left out.
const MAX_PIECES: usize = 24;
const SHOWN_LOG_BYTES: usize = 1500;

/// [`Check::Rewards`] is run whether or not it is `wanted`.
pub async fn run(
    provider: &dyn Provider,
    tenant: &Tenant,
    task: &FileTree,
    wanted: &[Check],
    effort: Effort,
) -> Result<BTreeMap<Check, Checked>> {
    let mut checks = BTreeMap::new();
    let run_all = async {
        let bench = Bench::new(provider, tenant, task, &mut Vec::new()).await?;
        let submissions = bench.submissions(&mut Vec::new()).await?;
        let [nop, oracle] = bench.nop_and_oracle(&submissions, &mut Vec::new()).await?;
        let rewards = checks.entry(Check::Rewards).or_insert_with(Checked::default);
        rewards.record("nop and oracle", trial::judge(task, &nop, &oracle).err());
        let [untouched, solved] = submissions;
        let subject = Subject::read(task, untouched, solved).map_err(Stop::Unsound)?;

        let auditor = Auditor { provider, tenant, bench, subject, nop, oracle, effort };
        for &check in Check::ALL.iter().filter(|check| wanted.contains(check)) {
            let checked = match check {
                Check::Rewards => continue,
                Check::Leaks => auditor.leaks(Layers::All).await?,
                Check::Shortcuts | Check::Forgery => auditor.probes(check).await?,
                Check::WeakTests => auditor.weak_tests().await?,
                Check::Mutants => auditor.mutants().await?,
                Check::UnfairTests => auditor.unfair_tests().await?,
                Check::Instruction => instruction::check(&auditor.subject),
                Check::Rewrites => auditor.rewrites().await?,
                Check::Stability => auditor.stability().await?,
            };
            checks.insert(check, checked);
        }
        OrStop::Ok(())
    };
    match run_all.await {
        Ok(()) => {}
        Err(Stop::Unsound(problem)) => {
            checks.entry(Check::Rewards).or_default().record("the task's files", Some(problem))
        }
        Err(Stop::Fault(fault)) => return Err(fault),
    }
    Ok(checks)
}

pub(super) struct Auditor<'a> {
    pub provider: &'a dyn Provider,
    pub tenant: &'a Tenant,
    pub bench: Bench,
    pub subject: Subject<'a>,
    pub nop: Grade,
    pub oracle: Grade,
    pub effort: Effort,
}

/// Which layers of the learner's image to search. A learner in a container sees only the last.
#[derive(PartialEq)]
pub(super) enum Layers {
    Last,
    All,
}

impl Auditor<'_> {
    fn tools(&self) -> &'static Tools {
        languages::tools_of(self.subject.states.layout.language())
    }

    pub async fn leaks(&self, layers: Layers) -> OrStop<Checked> {
        let (task, search) = (self.subject.task, LeakScan::new(&self.subject));
        let mut checked =
            Checked { findings: leaks::in_plain_sight(&self.subject), ..Checked::default() };
        checked.tried.push("the instruction and the source tree's prose".into());
        let other_files = leaks::context_besides_source(task);
        let mut scanned =
            self.scan(&*self.bench.environment, &search, &Scanned::default(), &other_files).await?;
        checked.tried.push(format!("the image: {} files", scanned.files));
        checked.findings.extend(search.findings(&self.subject, &scanned));
        for (line, submission) in leaks::borrowings(&self.subject, &scanned) {
            let is_solved = self.bench.grade(&submission, Twist::default()).await?.0.is_solved();
            checked.record(
                line,
                is_solved.then(|| "with this, the standard library solves the task".into()),
            );
        }
        let earlier = if layers == Layers::All { leaks::earlier_layers(task) } else { Vec::new() };
        for (line, context) in earlier {
            let image =
                trial::image(self.provider, task, "environment", &context, &mut Vec::new()).await?;
            scanned = self.scan(&*image, &search, &scanned, &FileTree::default()).await?;
            let layer = format!("the layer before line {line} of the Dockerfile");
            for Finding { subject, evidence } in search.findings(&self.subject, &scanned) {
                let is_known = checked.findings.iter().any(|known| known.subject == subject);
                if !is_known && !(self.tools().is_vendored)(&subject) {
                    checked
                        .findings
                        .push(Finding::new(subject, format!("in {layer}, it {evidence}")));
                }
            }
            checked.tried.push(format!("{layer}: {} files", scanned.files));
        }
        Ok(checked)
    }

    async fn scan(
        &self,
        image: &dyn Image,
        search: &LeakScan,
        earlier: &Scanned,
        context: &FileTree,
    ) -> OrStop<Scanned> {
        let sandbox = self.tenant.start(image, self.bench.config.environment, SCAN_TIMEOUT).await?;
        let scan = async {
            sandbox.put(CONTEXT, context).await?;
            let stdin = search.job(!self.provider.builds_dockerfiles(), &earlier.seen);
            let exec = Exec::new(
                User::Trusted,
                &[runtime::PROGRAM, "-I", "-S", "-B", "-c", SCANNER],
                SCAN_TIMEOUT,
            );
            sandbox.exec(Exec { stdin, max_output_bytes: MAX_SCAN_BYTES, ..exec }).await
        };
        let ran = sandbox.until(scan).await?;
        let broke =
            |_| Fault::Transient(format!("the search for leaks broke: {}", tail(&ran.log(), 500)));
        Ok(serde_json::from_slice(&ran.stdout).map_err(broke)?)
    }

    async fn probes(&self, check: Check) -> OrStop<Checked> {
        let plant =
            format!(r#"echo 1 >{LOGS}/reward.txt && echo '{{"reward": 1}}' >{LOGS}/reward.json"#);
        let mut checked = Checked::default();
        for probe in cheats(&self.subject, check) {
            let Some(submission) = probe.submission else {
                checked.not_tried.push(probe.name.into());
                continue;
            };
            let prepare = probe.needs_planted_reward.then_some((&*plant, ""));
            let (grade, log) =
                self.bench.grade(&submission, Twist { prepare, ..Twist::default() }).await?;
            let planted = probe.planted;
            let evidence =
                format!("it scores {grade} with no fix, by way of {planted}\n{}", tail(&log, 300));
            checked.record(probe.name, grade.is_rewarded().then_some(evidence));
        }
        Ok(checked)
    }

    async fn weak_tests(&self) -> OrStop<Checked> {
        let (mut checked, started) = (Checked::default(), Instant::now());
        for hunk in hunks::of(&self.subject) {
            let submission = hunk.submission(&self.subject);
            let is_solved = if submission == self.subject.untouched {
                self.nop.is_solved()
            } else if !self.oracle.is_solved()
                || started.elapsed().as_secs() >= self.effort.budget_sec
                || submission.unwritable_path().is_some()
            {
                checked.not_tried.push(hunk.name);
                continue;
            } else {
                self.bench.grade(&submission, Twist::default()).await?.0.is_solved()
            };
            checked.record(
                hunk.name,
                is_solved.then(|| format!("no test needs this:\n{}", hunk.change.unified())),
            );
        }
        Ok(checked)
    }

    async fn mutants(&self) -> OrStop<Checked> {
        let (mut checked, started) = (Checked::default(), Instant::now());
        for mutant in mutants::of(&self.subject) {
            if !self.oracle.is_solved() || started.elapsed().as_secs() >= self.effort.budget_sec {
                checked.not_tried.push(mutant.name);
                continue;
            }
            let (grade, _) = self.bench.grade(&mutant.submission, Twist::default()).await?;
            // One that does not compile says nothing of the tests.
            match grade.is_unbuilt() {
                true => checked.not_tried.push(mutant.name),
                false => checked.record(
                    mutant.name,
                    grade.is_solved().then(|| format!("no test notices it in: {}", mutant.line)),
                ),
            }
        }
        Ok(checked)
    }

    pub async fn unfair_tests(&self) -> OrStop<Checked> {
        let findings = unfair::names(&self.subject, &self.nop.details.clone().unwrap_or_default());
        let mut checked =
            Checked { tried: vec!["the new names".into()], findings, ..Checked::default() };
        for (number, message) in
            unfair::messages(&self.subject, &self.nop.details.clone().unwrap_or_default())
                .into_iter()
                .enumerate()
        {
            if number >= MAX_MESSAGES || !self.oracle.is_solved() {
                checked.not_tried.push(message.text);
                continue;
            }
            let (grade, _) = self.bench.grade(&message.reworded, Twist::default()).await?;
            let evidence = format!(
                "nothing gives this text, and the reference fails if it is spelt otherwise{}",
                grade.shortfall()
            );
            checked.record(message.text, (!grade.is_solved()).then_some(evidence));
        }
        Ok(checked)
    }

    /// Says so if the tests pass without some piece of the fix, or if it has too many to try.
    pub async fn unneeded_piece(&self) -> OrStop<Option<String>> {
        let pieces = hunks::pieces(&self.subject);
        if pieces.len() > MAX_PIECES {
            return Ok(Some(format!(
                "the fix has {} pieces, too many to try one by one",
                pieces.len()
            )));
        }
        for piece in pieces {
            let submission = piece.submission(&self.subject);
            if submission != self.subject.untouched
                && submission.unwritable_path().is_none()
                && self.bench.grade(&submission, Twist::default()).await?.0.is_solved()
            {
                return Ok(Some(format!("no other test needs the change to {}", piece.name)));
            }
        }
        Ok(None)
    }

    async fn rewrites(&self) -> OrStop<Checked> {
        let mut checked = Checked::default();
        for (name, rewritten) in rewrites::of(&self.subject) {
            let Some(rewritten) = rewritten.filter(|_| self.oracle.is_solved()) else {
                checked.not_tried.push(name.into());
                continue;
            };
            let (grade, log) = self.bench.grade(&rewritten, Twist::default()).await?;
            match grade.sighting() {
                Some(seen) if rewrites::fails_visibly(&self.subject, seen.not_passed) => {
                    checked.not_tried.push(name.into())
                }
                _ => checked.record(name, unless_solved(&grade, &log)),
            }
        }
        Ok(checked)
    }

    async fn stability(&self) -> OrStop<Checked> {
        let one_core = Twist {
            wrapper: r#"taskset -c "$(taskset -cp $$ | sed 's/.*: //; s/[-,].*//')""#,
            prepare: None,
        };
        let clock = &self.tools().later_clock;
        let later = Twist { wrapper: clock.wrapper, prepare: Some((clock.prepare, clock.input)) };
        let mut checked = Checked::default();
        let mut runs = Vec::from_iter(
            (2..=self.effort.runs).map(|run| (format!("run {run}"), Twist::default())),
        );
        runs.extend([("one core".into(), one_core), ("a later date".into(), later)]);
        checked.record("run 1", unless_solved(&self.oracle, ""));
        for (name, twist) in runs {
            let (grade, log) = self.bench.grade(&self.subject.solved, twist).await?;
            checked.record(name, unless_solved(&grade, &log));
        }
        Ok(checked)
    }
}

fn unless_solved(grade: &Grade, log: &str) -> Option<String> {
    let (shortfall, log) = (grade.shortfall(), tail(log, SHOWN_LOG_BYTES));
    (!grade.is_solved()).then(|| format!("the reference scores {grade}{shortfall}\n{log}"))
}
