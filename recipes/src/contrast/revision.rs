//! Lets a task's verification count as one more run of each side.

use std::collections::{BTreeMap, BTreeSet};

use super::lists::{Contrast, LeftOut, changed_tests};
use crate::base::text::some_of;
use crate::change::Suite;

use crate::vocabulary::SkipReason::Flaky;
use crate::vocabulary::{Accept, Verdict};

/// So many tests may be found to vary at once, or a tenth of them if that is more. Beyond that,
/// it is the task that is broken.
const FEW: usize = 10;
const MISSING: &str = "missing";

/// What a verifier that ran to its end saw.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    /// The outcome of each listed test that did not pass.
    pub not_passed: &'a BTreeMap<String, String>,
    /// The tests in neither list that passed.
    pub other_passes: &'a [String],
}

impl Contrast {
    /// A case that only the new source had, and that is now gone again, owes its id to the run.
    fn note_unstable_ids(&mut self, oracle: Sighting, suite: Suite) {
        let is_changed = changed_tests(suite);
        self.ungraded.retain(|id| {
            let why = self.left_out.get_mut(suite.id(id).test());
            let is_one_sided =
                |why: &&mut LeftOut| matches!(why, LeftOut::OnOneSide | LeftOut::UnstableId);
            let Some(why) = why.filter(is_one_sided).filter(|_| !oracle.other_passes.contains(id))
            else {
                return true;
            };
            *why = LeftOut::UnstableId;
            is_changed(&id)
        });
    }

    /// Leaves out the tests that went otherwise than the lists say. True means that the lists have
    /// changed, so that the task must be made and verified again.
    pub fn revise(
        &mut self,
        nop: Sighting,
        oracle: Sighting,
        accept: Accept,
        suite: Suite,
    ) -> Verdict<bool> {
        for id in nop.other_passes.iter().chain(oracle.other_passes) {
            if let Some(why @ LeftOut::FailsOnBothSides) = self.left_out.get_mut(id) {
                *why = LeftOut::Varies;
            }
        }
        self.note_unstable_ids(oracle, suite);
        let passed_early = self.fail_to_pass.iter().filter(|id| !nop.not_passed.contains_key(*id));
        let failed_early = self.pass_to_pass.iter().filter(|id| nop.not_passed.contains_key(*id));
        let varying: BTreeSet<String> =
            passed_early.chain(failed_early).chain(oracle.not_passed.keys()).cloned().collect();
        let listed = self.fail_to_pass.len() + self.pass_to_pass.len();
        let is_missing =
            |id: &String| oracle.not_passed.get(id).is_some_and(|seen| seen == MISSING);
        // A solution that lets none of them run has not reached the verifier whole.
        let is_broken = self.fail_to_pass.iter().all(is_missing)
            && self.fail_to_pass.iter().any(|id| suite.id(id).case.is_none());
        // Any number of cases may be named after the day, or after the cores.
        let unexplained =
            varying.iter().filter(|id| !is_missing(id) || suite.id(id).case.is_none());
        if varying.is_empty() || unexplained.count() > FEW.max(listed / 10) || is_broken {
            return Ok(false);
        }
        self.ungraded.extend(varying.iter().filter(changed_tests(suite)).cloned());
        for id in &varying {
            self.unlist(id);
            self.leave_out(
                id,
                if is_missing(id) { LeftOut::UnstableId } else { LeftOut::Varies },
                suite,
            );
        }
        let ran_on_old = |id: &String| nop.not_passed.get(id).is_some_and(|seen| seen != MISSING);
        if accept == Accept::Wide && self.shows_a_fix(ran_on_old, suite) {
            return Ok(true);
        }
        Err(Flaky.because(format!("the verification shows that these vary: {}", some_of(&varying))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    type Failures<'a> = &'a [(&'a str, &'a str)];
    const UNSOLVED: [(&str, &str); 2] = [("t::a", "failed"), ("t::b", "failed")];

    fn revised(nop: Failures, oracle: Failures) -> (Verdict<bool>, Contrast) {
        let mut contrast = Contrast {
            fail_to_pass: vec!["t::a".into(), "t::b".into()],
            pass_to_pass: (0..20).map(|case| format!("t::p[{case}]")).collect(),
            left_out: [("t::bad".into(), LeftOut::FailsOnBothSides)].into(),
            ..Contrast::default()
        };
        let [nop, oracle] = [nop, oracle].map(|seen| {
            BTreeMap::from_iter(seen.iter().map(|(id, how)| (id.to_string(), how.to_string())))
        });
        let states =
            states_of(&[("pkg/__init__.py", "")], &[("tests/test_a.py", "def test_new(): pass")]);
        let verdict = contrast.revise(
            Sighting { not_passed: &nop, other_passes: &[] },
            Sighting { not_passed: &oracle, other_passes: &["t::bad".into()] },
            Accept::Wide,
            Suite::of(&states),
        );
        (verdict, contrast)
    }

    #[test]
    fn what_goes_otherwise_on_either_side_is_left_out() {
        let (verdict, contrast) = revised(
            &[UNSOLVED[0], ("t::p[0]", "error")],
            &[("t::p[1]", "failed"), ("t::p[2]", MISSING)],
        );
        assert_eq!((verdict, contrast.pass_to_pass.len()), (Ok(true), 17));
        assert_eq!(contrast.fail_to_pass, ["t::a"]);
        assert_eq!(
            Vec::from_iter(contrast.left_out.iter().map(|(id, why)| format!("{id} {why}"))),
            [
                "t::b varies",
                "t::bad varies",
                "t::p unstable_id",
                "t::p[0] varies",
                "t::p[1] varies"
            ]
        );
    }

    #[test]
    fn with_no_steady_sign_of_the_fix_there_is_no_task() {
        assert_eq!(revised(&UNSOLVED, &UNSOLVED).0.unwrap_err().reason, Flaky);
        assert_eq!(revised(&[("t::a", MISSING)], &[]).0.unwrap_err().reason, Flaky);
    }

    #[test]
    fn a_sound_task_and_a_broken_one_keep_their_lists() {
        let many = Vec::from_iter((0..=FEW).map(|case| format!("t::p[{case}]")));
        let many = Vec::from_iter(many.iter().map(|id| (id.as_str(), "failed")));
        for oracle in [&[][..], &many, &[("t::a", MISSING), ("t::b", MISSING)]] {
            let (verdict, contrast) = revised(&UNSOLVED, oracle);
            assert_eq!(
                (verdict, contrast.fail_to_pass.len() + contrast.pass_to_pass.len()),
                (Ok(false), 22)
            );
        }
    }
}
