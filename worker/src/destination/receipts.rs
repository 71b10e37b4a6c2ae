//! Writing a destination's files so that nothing of the user's is lost.
//!
//! Each file that Slipway writes gets a receipt: its hash. A file that no longer matches its receipt,
//! or never had one, is copied to `set-aside` before anything takes its place.

use std::collections::HashSet;
use std::fs::File;

use slipway_recipes::audit::Audit;
use slipway_recipes::diff::merged;
use slipway_recipes::digest::Digest;
use slipway_recipes::task::dataset::MARK;
use slipway_shared::support::fault::{OrFault, Result};

use super::root::{Destination, texts_of};
use super::store::{SET_ASIDE, digest_of};

const RECEIPTS: &str = ".written";

fn receipt(path: &str) -> String {
    format!("{RECEIPTS}/{}.hash", path.replace('/', "+"))
}

/// For a document that people add to, the receipt is all that Slipway last had to say in it.
fn base(path: &str) -> String {
    format!("{RECEIPTS}/{path}.base")
}

impl Destination {
    /// Publishes the draft of a file.
    pub async fn publish_own(&self, path: &str) -> Result<()> {
        self.with_receipt(path, async { self.publish(path).await.map(|()| true) }).await.map(drop)
    }

    pub async fn put_own(&self, path: &str, text: &str) -> Result<()> {
        std::fs::write(self.draft(path)?, text).or_transient(format_args!("write {path}"))?;
        self.publish_own(path).await
    }

    /// Makes way for a draft, and has it published. That says whether it was.
    pub(super) async fn with_receipt(
        &self,
        path: &str,
        publish: impl Future<Output = Result<bool>>,
    ) -> Result<bool> {
        let (new, old) = (digest_of(self.open_draft(path)?)?, self.digest_at(path).await?);
        let is_ours = self.is_ours(path, old).await?;
        if !is_ours {
            // The user's lines live on in the new file, which must then not pass for Slipway's alone.
            if self.draft_keeps_every_line(path).await? && self.has_receipt(path).await? {
                return publish.await;
            }
            if old != Some(new) {
                self.copy_aside(path).await?;
            }
        }
        // A kill may leave either of the two.
        let replaced = old.filter(|old| is_ours && *old != new);
        let either = String::from_iter(replaced.iter().chain([&new]).map(|own| format!("{own}\n")));
        self.put_file(&receipt(path), either.into()).await?;
        let was_published = publish.await?;
        if was_published && replaced.is_some() {
            self.put_file(&receipt(path), format!("{new}\n").into()).await?;
        }
        Ok(was_published)
    }

    /// Removes a file that Slipway once wrote. If it has been changed since, it is set aside.
    pub(super) async fn retire(&self, path: &str) -> Result<()> {
        if !self.has_receipt(path).await? {
            return Ok(());
        }
        if !self.is_ours(path, self.digest_at(path).await?).await? {
            self.copy_aside(path).await?;
        }
        self.remove_file(path).await?;
        self.remove_file(&receipt(path)).await
    }

    /// Publishes a document with what the user has added to the last one. One that Slipway did not
    /// start is left alone.
    pub(super) async fn publish_merged(&self, path: &str) -> Result<()> {
        let (new, last) = (self.draft_text(path)?, self.text(&base(path)).await?);
        let text = match self.text(path).await? {
            Some(found) if !found.contains(MARK) => return Ok(()),
            Some(found) => last
                .and_then(|last| merged(&last, &found, &new))
                .or((found == new).then_some(found)),
            None => Some(new.clone()),
        };
        if text.is_none() {
            self.copy_aside(path).await?;
        }
        self.put_file(path, text.unwrap_or(new.clone()).into()).await?;
        self.put_file(&base(path), new.into()).await
    }

    /// Writes an audit, or with none removes it. An audit shows by its very text that it is Slipway's.
    pub async fn put_audit(&self, path: &str, audit: Option<&Audit>) -> Result<()> {
        if let Some(text) = self.text(path).await?
            && !serde_json::from_str::<Audit>(&text).is_ok_and(|found| found.to_json() == text)
        {
            self.copy_aside(path).await?;
        }
        match audit {
            Some(audit) => self.put_file(path, audit.to_json().into()).await,
            None => self.remove_file(path).await,
        }
    }

    pub async fn has_receipt(&self, path: &str) -> Result<bool> {
        Ok(self.open(&receipt(path)).await?.is_some())
    }

    /// Takes this content for what Slipway wrote at `path`.
    pub(super) async fn give_receipt(&self, path: &str, content: File) -> Result<()> {
        self.put_file(&receipt(path), format!("{}\n", digest_of(content)?).into()).await
    }

    /// Takes the draft of a document for what Slipway last said in it.
    pub(super) async fn give_base(&self, path: &str) -> Result<()> {
        self.put_file(&base(path), self.draft_text(path)?.into()).await
    }

    /// A file that is not there is in nobody's way.
    async fn is_ours(&self, path: &str, found: Option<Digest>) -> Result<bool> {
        let Some(found) = found else { return Ok(true) };
        let written = self.text(&receipt(path)).await?.unwrap_or_default();
        Ok(written.contains(&found.to_string()))
    }

    async fn digest_at(&self, path: &str) -> Result<Option<Digest>> {
        self.open(path).await?.map(digest_of).transpose()
    }

    async fn draft_keeps_every_line(&self, path: &str) -> Result<bool> {
        if !path.ends_with(".jsonl") {
            return Ok(false);
        }
        let keys = |file| texts_of(file).map(|line| line.map(|line| Digest::of(line).as_number()));
        let mut kept = keys(self.open_draft(path)?).collect::<Result<HashSet<_>>>()?;
        kept.insert(Digest::of("").as_number());
        let mut found = self.open(path).await?.into_iter().flat_map(keys);
        Ok(found.all(|line| line.is_ok_and(|line| kept.contains(&line))))
    }

    /// Its hash goes into its name, so that doing this twice leaves one copy.
    async fn copy_aside(&self, path: &str) -> Result<()> {
        let (Some(digest), Some(mut file)) = (self.digest_at(path).await?, self.open(path).await?)
        else {
            return Ok(());
        };
        let (stem, extension) = path.rsplit_once('.').unwrap_or((path, "old"));
        let aside = format!("{SET_ASIDE}/{stem}.{}.{extension}", digest.short());
        let copied = File::create(self.draft(&aside)?)
            .and_then(|mut copy| std::io::copy(&mut file, &mut copy));
        copied.or_transient(format_args!("copy {path}"))?;
        self.publish(&aside).await?;
        self.tell_of(path, &aside);
        Ok(())
    }

    pub(super) fn tell_of(&self, path: &str, aside: &str) {
        let place = &self.place;
        tracing::warn!("{place}/{path} may hold work of yours, so it is kept as {place}/{aside}");
    }

    pub(super) fn open_draft(&self, path: &str) -> Result<File> {
        File::open(self.draft(path)?).or_transient(format_args!("read the draft of {path}"))
    }

    fn draft_text(&self, path: &str) -> Result<String> {
        std::io::read_to_string(self.open_draft(path)?).or_transient("read a draft")
    }
}
