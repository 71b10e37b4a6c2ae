//! What one pull request finds out about a suite, kept in the ledger for its neighbours: those of
//! its project that have the same dependencies.

use slipway_recipes::change::Suite;
use slipway_recipes::contrast::Cut;
use slipway_recipes::digest::Digest;
use slipway_recipes::states::States;
use slipway_recipes::toolchain::Environment;
use slipway_recipes::vocabulary::{Accept, Ending, TestScope};
use slipway_shared::queue::machine::Permit;
use slipway_shared::support::fault::Result;

use crate::stages::layers;
use crate::work::{Attempt, Work};

pub struct Neighbours {
    project: Digest,
    layer: Digest,
    changed_tests: Vec<String>,
    /// The right to be among the first to run the suite.
    permit: Option<Permit>,
}

impl Neighbours {
    /// Until the project's suite has been seen to finish, neighbours try it one at a time. But most
    /// suites do finish, so the very first try is made by two, and leaves no core of a laptop idle.
    pub async fn join(
        work: &Work<'_>,
        environment: &Environment,
        states: &States,
    ) -> Attempt<Self> {
        let mut neighbours = Self {
            project: Digest::of_parts([&work.repo()?.name, states.layout.project_dir()]),
            layer: environment.layer().key(),
            changed_tests: Suite::new(states, environment).targets(TestScope::Changed),
            permit: None,
        };
        let (rules, facts) =
            (&work.campaign.rules, work.context.machine.facts(&work.lease.campaign));
        if (rules.accept, rules.test_scope) == (Accept::Wide, TestScope::Suite)
            && facts.get::<Ending>(&neighbours.has_run_fact()).await?.is_none()
            && neighbours.overrun_of(work, None).await?.is_none()
        {
            let is_slow = facts.get::<Ending>(&neighbours.has_overrun_fact()).await?.is_some();
            let (fact, most) = (neighbours.overrun_fact(None), if is_slow { 1 } else { 2 });
            neighbours.permit = Some(layers::permit_to_find(work, &fact, most).await?);
        }
        Ok(neighbours)
    }

    pub async fn let_others_go(&mut self) {
        if let Some(permit) = self.permit.take() {
            permit.give_back().await;
        }
    }

    /// How the suite, or this cut of it, ran out of time or memory for a neighbour.
    pub async fn overrun_of(&self, work: &Work<'_>, cut: Option<&Cut>) -> Result<Option<Ending>> {
        work.context.machine.facts(&work.lease.campaign).get(&self.overrun_fact(cut)).await
    }

    pub async fn note_endings(
        &self,
        work: &Work<'_>,
        endings: &[(Option<&Cut>, Ending)],
    ) -> Result<()> {
        let facts = work.context.machine.facts(&work.lease.campaign);
        for &(cut, ending) in endings {
            let names = match ending {
                Ending::TimedOut | Ending::OutOfMemory => {
                    vec![self.overrun_fact(cut), self.has_overrun_fact()]
                }
                Ending::Finished | Ending::Aborted => vec![self.has_run_fact()],
            };
            for name in names {
                facts.put_if_absent(&name, ending).await?;
            }
        }
        Ok(())
    }

    fn has_run_fact(&self) -> String {
        format!("suite:{}", self.project)
    }

    fn has_overrun_fact(&self) -> String {
        format!("slow:{}", self.project)
    }

    /// Cuts that differ only in the changed tests count as one.
    fn overrun_fact(&self, cut: Option<&Cut>) -> String {
        let others = cut.map(|cut| {
            Vec::from_iter(cut.targets.iter().filter(|target| !self.changed_tests.contains(target)))
        });
        let parts = [
            self.project.to_string(),
            self.layer.to_string(),
            serde_json::json!(others).to_string(),
        ];
        format!("overrun:{}", Digest::of_parts(parts))
    }
}
