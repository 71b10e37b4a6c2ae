//! Adding graded attempts to the audits of an export, where they give each task its solve rate.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use slipway_recipes::audit::solving::Attempt;
use slipway_recipes::audit::{Audit, FORMAT};
use slipway_recipes::dataset::ManifestLine;
use slipway_shared::support::fault::{Fault, OrFault, Result};

use super::root::{AUDITS, Destination, MANIFEST, SPLITS, audit_file};

/// The export that a task's folder lies in: under `tasks`, or under one of its splits.
pub fn export_of(task: &Path) -> Option<PathBuf> {
    let (parent, above) = (task.parent()?, task.parent()?.parent()?);
    let export = if above.ends_with(SPLITS) {
        above.parent()?
    } else {
        Some(above).filter(|_| parent.ends_with("tasks"))?
    };
    export.join(MANIFEST).exists().then(|| export.into())
}

impl Destination {
    /// `digest` must be the manifest's for the task. Gives the audit as it then is.
    pub async fn add_attempts(
        &self,
        task: &str,
        digest: &str,
        attempts: &[Attempt],
    ) -> Result<Audit> {
        let _turn = self.lock_audits().await?;
        let earlier = self.audit_at(task, digest).await?;
        let mut solvers = earlier.solvers;
        attempts.iter().for_each(|attempt| attempt.add_to(&mut solvers, true));
        let audit = Audit::new(task.into(), digest.into(), earlier.checks, solvers);
        self.put_audit(&audit_file(task), Some(&audit)).await.map(|()| audit)
    }

    /// An empty one, unless there is an audit of the files that have this digest.
    pub async fn audit_at(&self, task: &str, digest: &str) -> Result<Audit> {
        let text = self.text(&audit_file(task)).await?.unwrap_or_default();
        let found = serde_json::from_str::<serde_json::Value>(&text).unwrap_or_default();
        if found["format"].as_u64() > Some(FORMAT.into()) {
            return Err(Fault::Newer(audit_file(task)));
        }
        Ok(serde_json::from_value(found)
            .ok()
            .filter(|audit: &Audit| audit.digest == digest)
            .unwrap_or_default())
    }

    /// `rates` are by digest. The tasks' own files stay as they were verified.
    pub async fn label_by_solve_rates(&self, rates: &BTreeMap<String, f64>) -> Result<()> {
        let label = |line: &mut ManifestLine| {
            if let Some(rate) = rates.get(line.digest()) {
                line.set_solve_rate(*rate);
            }
        };
        if rates.is_empty() {
            return Ok(());
        }
        self.amend_manifest(label).await?;
        self.refresh_tables().await
    }

    /// Several processes may be grading one export's tasks.
    async fn lock_audits(&self) -> Result<Option<File>> {
        let Some(folder) = self.local_path().map(|top| top.join(AUDITS)) else { return Ok(None) };
        let lock = std::fs::create_dir_all(&folder).and_then(|()| File::open(&folder));
        let lock = lock.or_transient(format_args!("write to {}", folder.display()))?;
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(Some(lock))
    }
}
