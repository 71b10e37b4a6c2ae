//! What every task must pass: nop 0 and oracle 1, no leak, and no test that is unfair.

use slipway_recipes::audit::{Check, Finding, Subject};
use slipway_recipes::task::grade::Grade;
use slipway_recipes::tree::FileTree;
use slipway_shared::data::Log;
use slipway_shared::support::fault::Result;

use super::audit::{Auditor, Layers};
use super::trial::{Bench, OrStop, Stop, judge};
use crate::sandbox::{Provider, Tenant};

pub const CHECKS: [Check; 3] = [Check::Rewards, Check::Leaks, Check::UnfairTests];

#[derive(Default)]
pub struct Verification {
    pub nop: Grade,
    pub oracle: Grade,
    /// What is wrong with its files or its rewards. Then nothing else was checked.
    pub unsound: Option<String>,
    pub findings: Vec<(Check, Finding)>,
    /// Why the graded tests cannot stand for the whole fix, if that was asked.
    pub unneeded: Option<String>,
    pub logs: Vec<Log>,
}

impl Verification {
    /// `None` means that the task is sound.
    pub fn problem(&self) -> Option<String> {
        let finding = self.findings.first().map(|(check, finding)| finding.in_a_line(*check));
        self.unsound.clone().or(finding)
    }
}

/// `must_need_all` is for a task with an ungraded test, which may be all that covers a part of its fix.
pub async fn run(
    provider: &dyn Provider,
    tenant: &Tenant,
    task: &FileTree,
    must_need_all: bool,
) -> Result<Verification> {
    let mut found = Verification::default();
    let verify = async {
        let bench = Bench::new(provider, tenant, task, &mut found.logs).await?;
        let submissions = bench.submissions(&mut found.logs).await?;
        [found.nop, found.oracle] = bench.nop_and_oracle(&submissions, &mut found.logs).await?;
        judge(task, &found.nop, &found.oracle).map_err(Stop::Unsound)?;
        let [untouched, solved] = submissions;
        // Of a task with a verifier of its own, only the rewards can be checked.
        let Ok(subject) = Subject::read(task, untouched, solved) else { return Ok(()) };
        let (nop, oracle) = (found.nop.clone(), found.oracle.clone());
        let auditor =
            Auditor { provider, tenant, bench, subject, nop, oracle, effort: Default::default() };
        for (check, checked) in [
            (Check::Leaks, auditor.leaks(Layers::Last).await?),
            (Check::UnfairTests, auditor.unfair_tests().await?),
        ] {
            found.findings.extend(checked.findings.into_iter().map(|finding| (check, finding)));
        }
        if must_need_all {
            found.unneeded = auditor.unneeded_piece().await?;
        }
        OrStop::Ok(())
    };
    match verify.await {
        Ok(()) => Ok(found),
        Err(Stop::Unsound(problem)) => Ok(Verification { unsound: Some(problem), ..found }),
        Err(Stop::Fault(fault)) => Err(fault),
    }
}
