//! Assembles the task, and proves it with its own files in fresh sandboxes.

use slipway_recipes::audit::instruction::skip_for;
use slipway_recipes::change::{Licence, Suite};
use slipway_recipes::contrast::Contrast;
use slipway_recipes::digest::Digest;
use slipway_recipes::task::{Parts, Provenance, assemble, dataset, task_name, verifier};
use slipway_recipes::text::some_of;
use slipway_recipes::vocabulary::SkipReason;
use slipway_shared::data::Stage;
use slipway_shared::repos::mining::Source;

use super::review::send_back_or_skip;
use super::strengthen::{self, Strengthened};
use crate::collector::remake;
use crate::grading::verification::{self, Verification};
use crate::sandbox::Tenant;
use crate::work::outputs::{Authored, Bootstrapped, Fallback, TaskRecord, Verified};
use crate::work::{Attempt, Work, damaged};

/// How many times tests that vary are left out, and the task is verified again.
const MAX_REVISIONS: u32 = 3;

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    let source: Source = work.input(Stage::Source).await?;
    let (bootstrapped, mut contrast) = super::contrast::found(work).await?;
    let repairs = bootstrapped.repairs().story();
    let Bootstrapped { environment, passed_over, .. } = bootstrapped;
    let Authored::Written(instruction) = work.input(Stage::Author).await? else {
        return Err(damaged("an instruction").into());
    };
    contrast.leave_out_unfair(&instruction.unfair_tests);
    let task = Strengthened { states: source.states, contrast };
    let Strengthened { states, mut contrast } =
        strengthen::run(work, &environment, &instruction, task).await?;
    let (campaign, provider) = (work.campaign.clone(), work.provider().await?);
    let (candidate, commits) = work.candidate()?;
    let merge_commit = commits.merge.clone();
    let provenance = Provenance {
        repo: work.repo()?.name.clone(),
        pr: candidate.pr,
        base_commit: commits.base.clone(),
        solved_commit: commits.solved.clone(),
        author: instruction.author.clone().unwrap_or_else(|| campaign.llm.author()),
    };
    let mut revisions = 0..MAX_REVISIONS;
    let suite = Suite::new(&states, &environment);
    let task = loop {
        if let Some(skip) = Contrast::lack_of_decoys(campaign.rules.decoys)
            && contrast.graded_decoys(suite).is_none()
        {
            return Err(skip.into());
        }
        let task = assemble(&Parts {
            org: &campaign.output.org,
            provenance: &provenance,
            rules: &campaign.rules,
            states: &states,
            environment: &environment,
            contrast: &contrast,
            instruction: &instruction,
        });
        let must_need_all = !contrast.ungraded.is_empty();
        let mut found =
            verification::run(&*provider, &Tenant::of(work.lease), &task, must_need_all).await?;
        work.logs.append(&mut found.logs);
        let is_revised = match found.nop.sighting().zip(found.oracle.sighting()) {
            Some((nop, oracle)) => contrast.revise(nop, oracle, campaign.rules.accept, suite)?,
            None => false,
        };
        match found.unsound.take() {
            None => {
                refuse_findings(work, &found, &contrast).await?;
                break task;
            }
            Some(problem) if !is_revised => {
                return Err(SkipReason::VerifyFailed.because(problem).into());
            }
            Some(problem) if revisions.next().is_none() => {
                let why = format!("each verification finds more tests that vary: {problem}");
                return Err(SkipReason::Flaky.because(why).into());
            }
            Some(problem) => {
                work.log("the lists are revised", problem);
                super::contrast::log_lists(work, &contrast);
            }
        }
    };
    let Provenance { repo, pr, base_commit, solved_commit, author } = provenance;
    let mut options = campaign.shape();
    let stored = remake::stored(work.context, &campaign, &work.task_name()).await?;
    options.extend(stored.into_iter().flat_map(|stored| stored.options));
    let entry = TaskRecord {
        task: task_name(&repo, pr, campaign.rules.recipe),
        repo,
        pr,
        recipe: campaign.rules.recipe,
        without_decoys: contrast.graded_decoys(suite).is_none(),
        decoys: contrast.graded_decoys(suite).map(|decoys| decoys.record()),
        fix_tests: contrast.fix_tests,
        stated_tests: Vec::from_iter(contrast.stated),
        verifier: Some(verifier::FORMAT),
        fail_to_pass: contrast.fail_to_pass,
        pass_to_pass: contrast.pass_to_pass,
        digest: dataset::manifest_digest(&task),
        base_commit,
        solved_commit,
        merge_commit,
        merged_at: source.merged_at,
        author,
        sandbox: campaign.sandbox,
        dockerfile_built: provider.builds_dockerfiles(),
        licence: Licence::of(&states.start, environment.language()).name(),
        harbor_digest: dataset::harbor_digest(&task),
        language: environment.language(),
        accept: campaign.rules.accept,
        base_image: environment.base_image,
        dependencies_as_of: environment.as_of,
        fell_back_from: Vec::from_iter(
            passed_over
                .into_iter()
                .map(|passed| Fallback { environment: passed.label, reason: passed.skip.reason }),
        ),
        left_out: contrast.left_out,
        cut: contrast.cut,
        environment: environment.spec,
        repairs,
        labels: instruction.labels,
        reward: campaign.rules.reward,
        options: Some(options),
        checks: verification::CHECKS.into(),
    };
    let files = work.context.artifacts.put(&campaign.run_id, &task).await?;
    work.finish(Verified { files, entry }).await
}

async fn refuse_findings(
    work: &mut Work<'_>,
    found: &Verification,
    contrast: &Contrast,
) -> Attempt<()> {
    if let Some(unneeded) = found.unneeded.as_ref().filter(|_| !contrast.ungraded.is_empty()) {
        let tests = some_of(&contrast.ungraded);
        return Err(SkipReason::UngradedChange
            .because(format!("{tests} cannot be graded, and {unneeded}"))
            .into());
    }
    let Some((check, finding)) = found.findings.first() else { return Ok(()) };
    let findings = Vec::from_iter(found.findings.iter().map(|(check, finding)| (*check, finding)));
    let lines = findings.iter().map(|(check, finding)| finding.in_a_line(*check) + "\n");
    work.log("what the verification found", lines.collect::<String>());
    Err(send_back_or_skip(work, findings, skip_for(*check, finding)).await?)
}
