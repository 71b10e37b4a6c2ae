//! Repeating the few tests that show the fix, since two sightings miss one that shows it only mostly.

use std::collections::BTreeSet;

use super::lists::{Contrast, LeftOut, changed_tests};
use crate::base::text::some_of;
use crate::change::Suite;
use crate::vocabulary::SkipReason::Flaky;
use crate::vocabulary::{Accept, Outcome, TestReport, Verdict};

const MAX_REPEATED: usize = 50;

impl Contrast {
    /// The tests worth repeating. A changed test may have passed on the old source by luck.
    pub fn signs(&self, suite: Suite) -> Vec<String> {
        let changed = self.pass_to_pass.iter().filter(changed_tests(suite));
        self.fix_tests.iter().chain(changed).take(MAX_REPEATED).cloned().collect()
    }

    /// Leaves out the tests that pass in some rounds of `repeats` and not in others.
    pub fn leave_out_lucky(
        &mut self,
        repeats: &TestReport,
        old: &TestReport,
        accept: Accept,
        suite: Suite,
    ) -> Verdict<()> {
        // One that goes the same way in all of them may only miss the tests that run before it. The
        // first round is no guide: a test may leave a file behind that each later round finds.
        let rounds = repeats.rounds.get(1..).unwrap_or_default();
        let is_lucky = |id: &&String| {
            let passes =
                rounds.iter().filter_map(|round| Some(*round.get(*id)? == Outcome::Passed));
            BTreeSet::from_iter(passes).len() > 1
        };
        let lucky = Vec::from_iter(
            self.fail_to_pass.iter().chain(&self.pass_to_pass).filter(is_lucky).cloned(),
        );
        for id in &lucky {
            self.unlist(id);
            self.ungraded.insert(id.clone());
            self.leave_out(id, LeftOut::Varies, suite);
        }
        let is_sound = || {
            accept == Accept::Wide && self.shows_a_fix(|id| old.outcomes.contains_key(id), suite)
        };
        if lucky.is_empty() || is_sound() {
            return Ok(());
        }
        Err(Flaky.because(format!("when they are repeated, these vary: {}", some_of(&lucky))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;
    use crate::vocabulary::Outcome::{Failed, Passed};
    use crate::vocabulary::report_of;

    #[test]
    fn only_a_test_that_goes_both_ways_after_the_first_round_is_lucky() {
        let states = states_of(&[("pkg/__init__.py", "")], &[]);
        let old = report_of(&[("t::a", Failed), ("t::b", Failed)]);
        let judge = |outcomes: [Outcome; 3], accept| {
            let rounds = outcomes
                .map(|outcome| report_of(&[("t::a", outcome), ("t::b", Failed)]).outcomes)
                .into();
            let mut contrast = Contrast {
                fail_to_pass: old.outcomes.keys().cloned().collect(),
                ..Contrast::default()
            };
            let repeats = TestReport { rounds, ..TestReport::default() };
            let verdict = contrast.leave_out_lucky(&repeats, &old, accept, Suite::of(&states));
            verdict.map(|()| Vec::from_iter(contrast.ungraded)).map_err(|skip| skip.reason)
        };
        assert_eq!(judge([Failed, Passed, Failed], Accept::Wide), Ok(vec!["t::a".into()]));
        assert_eq!(judge([Failed, Passed, Failed], Accept::Strict), Err(Flaky));
        assert_eq!(judge([Passed, Failed, Failed], Accept::Strict), Ok(Vec::new()));
        assert_eq!(judge([Passed; 3], Accept::Strict), Ok(Vec::new()));
    }
}
