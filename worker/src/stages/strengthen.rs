//! Runs the tests that a model wrote for an instruction, and adds those that hold to the task.

use slipway_recipes::author::{Brief, Description, Instruction};
use slipway_recipes::change::Suite;
use slipway_recipes::contrast::{Borne, Contrast, Cut, Side, StatedTest};
use slipway_recipes::states::States;
use slipway_recipes::task::observer::{Repeats, Request};
use slipway_recipes::text::head;
use slipway_recipes::toolchain::Environment;
use slipway_recipes::vocabulary::SkipReason::ReviewFailed;
use slipway_recipes::vocabulary::{Ending, Outcome, Verdict};

use super::observe::Rig;
use super::review::send_back;
use crate::work::{Attempt, Work};

const RUNS_FOR_A_TEST: u32 = 3;
const ROUNDS: u32 = 20;
const ROUNDS_SEC: u64 = 5;

/// What a task is made from, with the tests that have been kept so far.
pub struct Strengthened {
    pub states: States,
    pub contrast: Contrast,
}

struct Prover<'a> {
    rig: &'a Rig<'a>,
    environment: &'a Environment,
    instruction: &'a Instruction,
}

enum Tried {
    Kept(Box<Strengthened>),
    Refuted(String),
    Dropped(&'static str),
}

/// If the reference fails one, the instruction goes back to its author.
pub async fn run(
    work: &mut Work<'_>,
    environment: &Environment,
    instruction: &Instruction,
    mut task: Strengthened,
) -> Attempt<Strengthened> {
    let tests = &instruction.stated_tests;
    if tests.is_empty() {
        return Ok(task);
    }
    let states = task.states.clone();
    let rig = Rig::start(work, environment, &states, RUNS_FOR_A_TEST * tests.len() as u32).await?;
    let (prover, mut problems) = (Prover { rig: &rig, environment, instruction }, Vec::new());
    let try_all = async {
        // A test that is not kept leaves its number, and so its file, to the next.
        let mut place = 1;
        for (test, number) in tests.iter().zip(1..) {
            let fate = match prover.try_test(work, &task, test, place).await? {
                Tried::Kept(more) => {
                    (task, place) = (*more, place + 1);
                    "is kept"
                }
                Tried::Refuted(problem) => {
                    problems.push(problem);
                    "fails on the reference"
                }
                Tried::Dropped(why) => why,
            };
            work.log(
                format!("added test {number} {fate}"),
                format!("{}\n\n{}", test.sentence, test.code),
            );
        }
        Attempt::Ok(())
    };
    rig.sandbox.until(try_all).await?;
    match problems.first().map(|first| ReviewFailed.because(head(first, 400))) {
        Some(skip) => Err(send_back(work, problems, skip).await?),
        None => Ok(task),
    }
}

impl Prover<'_> {
    async fn try_test(
        &self,
        work: &mut Work<'_>,
        task: &Strengthened,
        test: &StatedTest,
        number: usize,
    ) -> Attempt<Tried> {
        let known = &task.contrast;
        let Some((states, target)) =
            test.added_to(known, Suite::new(&task.states, self.environment), number)
        else {
            return Ok(Tried::Dropped("has no place"));
        };
        let suite = Suite::new(&states, self.environment);
        self.rig
            .choose_tests_of(
                suite,
                Some(&Cut { because: Ending::Finished, targets: vec![target.clone()] }),
                None,
            )
            .await?;
        let limits =
            known.pace.as_ref().map(|pace| pace.for_grading(work.campaign.rules.profile.limits));
        let on = |side| Request { limits: limits.clone(), ..Request::plain(side) };
        let new =
            self.rig.observe(&Request { is_elsewhere: true, seed: 1, ..on(Side::New) }).await?;
        work.log("an added test on the new source", &new.output);
        let ids = match test.borne(known, &new, suite) {
            Borne::Out(ids) => ids,
            Borne::Refuted(problem) => return Ok(Tried::Refuted(problem)),
            Borne::Unusable => return Ok(Tried::Dropped("does not run")),
        };
        let repeats = Some(Repeats { tests: ids.clone(), rounds: ROUNDS, budget_sec: ROUNDS_SEC });
        let repeats =
            self.rig.observe(&Request { keeps_tree: true, repeats, ..on(Side::New) }).await?;
        if repeats
            .rounds
            .iter()
            .flat_map(|round| round.values())
            .any(|outcome| *outcome != Outcome::Passed)
        {
            return Ok(Tried::Dropped("varies"));
        }
        let old = self.rig.observe(&on(Side::Old)).await?;
        let Some(contrast) = known.with_stated(&ids, target, (&old, &new)) else {
            return Ok(Tried::Dropped("keeps other tests from running on the old source"));
        };
        let more = Strengthened { states, contrast };
        Ok(match self.demands(work, &more) == self.demands(work, task) {
            true => Tried::Kept(more.into()),
            false => Tried::Dropped("needs what the instruction does not give"),
        })
    }

    fn demands(&self, work: &Work, task: &Strengthened) -> Verdict<String> {
        let (suite, description) =
            (Suite::new(&task.states, self.environment), Description::default());
        Brief::new(&work.campaign.rules, &description, suite, &task.contrast)?
            .demands_beyond(self.instruction)
    }
}
