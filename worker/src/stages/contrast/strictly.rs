//! The runs that the strict rules need.

use chrono::Utc;
use slipway_recipes::contrast::{Contrast, Side, strict};
use slipway_recipes::report::TestReport;

use super::observer::{GRADING_SEED, Observer};
use crate::work::Attempt;

impl Observer<'_, '_> {
    pub async fn compare_strictly(&mut self) -> Attempt<Contrast> {
        self.rig.choose_tests(None, None).await?;
        let new = self.run("run 1", Side::New, GRADING_SEED).await?;
        self.diagnose(&new)?;
        strict::check_run(Side::New, &new)?;
        self.repeat(Side::New, &new).await?;
        let old = self.run("run 1", Side::Old, GRADING_SEED).await?;
        if strict::check_run(Side::Old, &old).is_ok() {
            self.repeat(Side::Old, &old).await?;
        }
        let contrast = strict::compare(&old, &new, self.rig.states)?;
        let is_suspect = strict::may_depend_on_date(&new, Utc::now().date_naive());
        strict::check_undated(&self.dated_ids(&new, is_suspect).await?)?;
        Ok(contrast)
    }

    async fn repeat(&mut self, side: Side, first: &TestReport) -> Attempt<()> {
        for seed in 1..=self.reruns {
            let rerun = self.run(&format!("run {}", seed + 1), side, seed).await?;
            strict::check_rerun(side, first, &rerun)?;
        }
        Ok(())
    }
}
