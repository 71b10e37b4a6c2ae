//! Audits the verified task, and keeps one that fails out of the export.

use slipway_recipes::audit::{Audit, Check};

use slipway_recipes::digest::Digest;
use slipway_recipes::tree::FileTree;

use slipway_recipes::vocabulary::SkipReason::AuditFailed;
use slipway_shared::data::Stage;
use slipway_shared::metrics::process;

use super::review::send_back_or_skip;
use crate::sandbox::Tenant;
use crate::work::outputs::{AUDIT_LOG, Verified};
use crate::work::{Attempt, Work};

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
        let skip = AuditFailed.because(finding.in_a_line(check));
        return Err(send_back_or_skip(work, audit.failures().collect(), skip).await?);
    }
    work.finish(&audit).await
}
