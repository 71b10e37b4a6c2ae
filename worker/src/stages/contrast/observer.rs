//! Single runs of the tests, and what each says of the environment.

use std::collections::BTreeSet;

use slipway_recipes::contrast::{Pace, Side};
use slipway_recipes::repair::{Failure, Repairer, Repairs};
use slipway_recipes::task::observer::Request;
use slipway_recipes::vocabulary::SkipReason::UnhealthyHead;
use slipway_recipes::vocabulary::{Accept, TestLimits, TestReport};

use super::neighbours::Neighbours;
use crate::stages::observe::Rig;
use crate::work::{Attempt, Work};

pub struct Observer<'a, 'w> {
    pub work: &'a mut Work<'w>,
    pub rig: &'a Rig<'a>,
    pub accept: Accept,
    pub reruns: u32,
    pub search: Repairer<'a>,
    pub repairs: Repairs,
    pub failure: &'a mut Option<Failure>,
    pub neighbours: Neighbours,
    /// The tests that have been stopped on the old source.
    pub hung: BTreeSet<String>,
}

impl Observer<'_, '_> {
    /// Takes a first run on the new source. It ends the round if a changed test lacks something that a
    /// repair can add, since that test may be the one that shows the fix.
    pub fn diagnose(&mut self, new: &TestReport) -> Attempt<()> {
        let lack = Failure::of_changed_tests(new, self.rig.suite);
        if self.search.mends(&self.repairs, &lack) {
            let skip = UnhealthyHead.because("on the new source, a changed test cannot run");
            let skip = self.search.explained(skip, &lack);
            *self.failure = Some(lack);
            return Err(skip.into());
        }
        *self.failure = Some(Failure::of_run(new, self.rig.suite, self.accept));
        Ok(())
    }

    /// Runs the chosen tests. `name` is for the log.
    pub async fn run(&mut self, name: &str, request: Request) -> Attempt<TestReport> {
        let report = self.rig.observe(&request).await?;
        self.work.log(format!("{name} on the {} source", request.side), &report.output);
        self.hung.extend(report.hung.iter().filter(|_| request.side == Side::Old).cloned());
        Ok(report)
    }

    pub fn limits(&self) -> TestLimits {
        self.work.campaign.rules.profile.limits
    }

    /// A run on the old source, in which a test that hangs is stopped. `new` gives the tests' times.
    pub fn on_old(&self, new: &[TestReport]) -> Request {
        let limits = Some(Pace::for_finding_hangs(new, &self.hung, self.limits()));
        Request { limits, ..Request::plain(Side::Old) }
    }
}
