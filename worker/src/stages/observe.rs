//! A sandbox with a project installed, in which the verifier reports what the tests show.

use std::time::Duration;

use slipway_recipes::change::Suite;
use slipway_recipes::contrast::{Cut, Focus, Pace, Side};
use slipway_recipes::plan::TESTS;
use slipway_recipes::states::States;
use slipway_recipes::task::config::VERIFIER_OVERHEAD_SEC;
use slipway_recipes::task::observer::{self, Request};
use slipway_recipes::text::tail;
use slipway_recipes::toolchain::Environment;
use slipway_recipes::vocabulary::{Ending, Rules, TestReport, TestScope};
use slipway_shared::support::fault::{Fault, Result};

use super::install;
use crate::sandbox::{Exec, Exit, Rented, User};
use crate::work::{Attempt, Work};

const MAX_REPORT_BYTES: usize = 256 << 20;

pub struct Rig<'a> {
    pub sandbox: Rented,
    pub suite: Suite<'a>,
    rules: Rules,
    timeout: Duration,
}

impl<'a> Rig<'a> {
    /// For up to so many `runs`. A skip means that the project does not install.
    pub async fn start(
        work: &mut Work<'_>,
        environment: &Environment,
        states: &'a States,
        runs: u32,
    ) -> Attempt<Self> {
        let (rules, suite) =
            (environment.rules(&work.campaign.rules), Suite::new(states, environment));
        // The wait for a test that hangs does not count towards the tests' own time.
        let tests_sec = rules.profile.limits.timeout_sec + Pace::MOST_LOST_SEC;
        let timeout = Duration::from_secs(suite.rebuild_sec() + tests_sec + VERIFIER_OVERHEAD_SEC);
        let sandbox =
            install::sandbox_with(work, environment, &states.start, timeout * runs).await?;
        Ok(Self { sandbox, suite, rules, timeout })
    }

    pub async fn choose_tests(&self, cut: Option<&Cut>, focus: Option<&Focus>) -> Result<()> {
        self.choose_tests_of(self.suite, cut, focus).await
    }

    /// `suite` may have further private files.
    pub async fn choose_tests_of(
        &self,
        suite: Suite<'_>,
        cut: Option<&Cut>,
        focus: Option<&Focus>,
    ) -> Result<()> {
        self.sandbox.put(TESTS, &observer::files(suite, &self.rules, cut, focus)).await
    }

    /// Finds the tests that read the changed data, if there is any. The tests must then be chosen again.
    pub async fn focus(&self) -> Result<Option<Focus>> {
        if !Focus::is_needed(self.suite.states) {
            return Ok(None);
        }
        let mut listing = TestReport::default();
        if Focus::can_use_listing(self.suite) {
            let whole = Rules { test_scope: TestScope::Suite, ..self.rules.clone() };
            self.sandbox.put(TESTS, &observer::files(self.suite, &whole, None, None)).await?;
            listing = self.observe(&Request::listing(Side::New)).await?;
        }
        Ok(Some(Focus::new(self.suite, &listing)).filter(|focus| !focus.is_empty()))
    }

    pub async fn list(&self) -> Result<TestReport> {
        self.observe(&Request::listing(Side::Old)).await
    }

    pub async fn observe(&self, request: &Request) -> Result<TestReport> {
        let exec = Exec::new(User::Trusted, &observer::COMMAND, self.timeout);
        let stdin = request.to_input(self.suite);
        let ran =
            self.sandbox.exec(Exec { stdin, max_output_bytes: MAX_REPORT_BYTES, ..exec }).await?;
        let ended = |ending| TestReport {
            ending,
            output: format!("the tests {}", ran.exit),
            ..TestReport::default()
        };
        let report = match ran.exit {
            Exit::TimedOut => ended(Ending::TimedOut),
            Exit::OutOfMemory => ended(Ending::OutOfMemory),
            Exit::TooManyProcesses => ended(Ending::Aborted),
            Exit::Code(_) => observer::read_report(&ran.stdout).ok_or_else(|| {
                Fault::Transient(format!("the test runner broke: {}", tail(&ran.log(), 500)))
            })?,
        };
        if report.full_disk {
            return Err(Fault::Transient("the sandbox's disk is full".into()));
        }
        Ok(report)
    }
}
