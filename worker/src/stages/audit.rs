//! Audits the verified task, and keeps one that fails out of the export.

use slipway_recipes::audit::instruction::problem_for_author;
use slipway_recipes::audit::{Audit, Check};
use slipway_recipes::author::Revision;
use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;
use slipway_recipes::vocabulary::Skip;
use slipway_recipes::vocabulary::SkipReason::AuditFailed;
use slipway_shared::data::Stage;
use slipway_shared::metrics::process;
use slipway_shared::queue::machine::Revise;

use super::review::SentBack;
use crate::sandbox::Tenant;
use crate::work::outputs::{AUDIT_LOG, Authored, Verified};
use crate::work::{Attempt, Halt, Work, damaged};

pub async fn run(work: &mut Work<'_>) -> Attempt<Digest> {
    let provider = work.provider().await?;
    let Verified { files, entry } = work.input(Stage::Verify).await?;
    let task: FileTree = work.context.artifacts.get(&work.lease.campaign, files).await?;
    let effort = work.campaign.rules.audit.unwrap_or_default();
    let checks =
        crate::grading::audit::run(&*provider, &Tenant::of(work.lease), &task, Check::ALL, effort)
            .await?;
    let audit = Audit::new(entry.task, entry.digest, checks, Vec::new());
    process::audited(&audit);
    work.log(AUDIT_LOG, audit.to_text());
    if let Some((check, finding)) = audit.failures().next() {
        work.log("audit.json", audit.to_json());
        let skip =
            AuditFailed.because(format!("{check}: {}: {}", finding.subject, finding.evidence));
        return Err(send_back_or_skip(work, &audit, skip).await?);
    }
    work.finish(&audit).await
}

/// Under review, what only the instruction is to blame for goes back to its author.
async fn send_back_or_skip(work: &Work<'_>, audit: &Audit, skip: Skip) -> Attempt<Halt> {
    let problems: Option<Vec<String>> =
        audit.failures().map(|(check, finding)| problem_for_author(check, finding)).collect();
    let Some((problems, max_rounds)) = problems.zip(work.campaign.rules.review_rounds) else {
        return Ok(skip.into());
    };
    let Authored::Written(instruction) = work.input(Stage::Author).await? else {
        return Err(damaged("an instruction").into());
    };
    if instruction.revisions >= max_rounds {
        return Ok(skip.into());
    }
    let revision = Revision::new(&instruction.text, problems, skip.clone());
    let evidence =
        work.store(Some(SentBack { revision, rounds: instruction.revisions + 1 })).await?;
    Ok(Halt::Revise(Revise { to: Stage::Author, evidence: skip, max_rounds }, evidence))
}
