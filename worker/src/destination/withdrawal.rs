//! Taking tasks out of a destination that are known to have failed a check, so that nothing trains on them.

use std::collections::BTreeMap;

use slipway_recipes::audit::Audit;
use slipway_recipes::dataset::ManifestLine;
use slipway_recipes::text::head;
use slipway_recipes::tree::FileTree;
use slipway_recipes::vocabulary::Recipe;
use slipway_shared::support::fault::Result;

use super::lines::Rejection;
use super::list::List;
use super::root::{Destination, REJECTED, audit_file};

const MAX_REASON_BYTES: usize = 2000;

impl Destination {
    /// Rejects tasks, each for its reason, and writes the lists again.
    pub async fn withdraw(&self, reasons: &BTreeMap<String, String>) -> Result<()> {
        if reasons.is_empty() {
            return Ok(());
        }
        let (listing, mut rejections, mut skips) = (self.listing().await?, Vec::new(), Vec::new());
        for (task, why) in reasons {
            let known = listing.rejected.get(task);
            let line = listing
                .get(task)
                .map(|slot| listing.line(slot))
                .transpose()?
                .or_else(|| known?.line.clone());
            let rejection =
                Rejection { task: task.clone(), why: head(why, MAX_REASON_BYTES).into(), line };
            skips.extend(rejection.line.iter().map(|line| {
                rejection.skip(line.repo(), line.change(), line.recipe().unwrap_or(Recipe::SweNext))
            }));
            match known {
                // A kill may have come between its line and its move.
                Some(known) if known.why == rejection.why => self.set_aside(task).await?,
                _ => rejections.push(rejection),
            }
        }
        self.reject(&Vec::from_iter(&rejections)).await?;
        self.relist(None, |_| true, &skips).await
    }

    /// An earlier release left such tasks among the others.
    pub(crate) async fn withdraw_known_failures(&self) -> Result<()> {
        let mut reasons = BTreeMap::new();
        for line in self.listing().await?.lines() {
            let line = line?;
            let finding = self.audit_of(&line).await?.and_then(|audit| audit.problem());
            if let Some(why) = line.rotted().map(String::from).or(finding) {
                tracing::warn!("{} is set aside, since it failed a check: {why}", line.task());
                reasons.insert(line.task().into(), why);
            }
        }
        self.withdraw(&reasons).await
    }

    /// The audit of the very files that a line describes.
    pub(crate) async fn audit_of(&self, line: &ManifestLine) -> Result<Option<Audit>> {
        let text = self.text(&audit_file(line.task())).await?.unwrap_or_default();
        Ok(serde_json::from_str::<Audit>(&text).ok().filter(|audit| audit.digest == line.digest()))
    }

    /// Undoes a rejection.
    pub async fn take_back(&self, line: &ManifestLine, files: FileTree) -> Result<()> {
        self.adopt().await?;
        loop {
            let (version, mut list) = (self.version(REJECTED).await?, List::start(self, REJECTED)?);
            for text in self.texts(REJECTED).await? {
                let text = text?;
                if !serde_json::from_str::<Rejection>(&text)
                    .is_ok_and(|own| own.task == line.task())
                {
                    list.add_line(&text)?;
                }
            }
            list.close()?;
            if self.publish_over(REJECTED, version).await? {
                break;
            }
        }
        self.install(&self.listing().await?, line, files).await?;
        self.relist(None, |_| true, &[]).await
    }
}
