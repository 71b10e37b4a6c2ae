//! A forge's answers, kept on disk so that work which a limit stopped goes on from where it was.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_recipes::author::Issue;
use slipway_recipes::digest::Digest;

use crate::data::Settings;
use crate::support::cache::Hold;
use crate::support::codec;
use crate::support::fault::{Fault, Result};

const MAX_REPOSITORY_BYTES: u64 = 4 << 30;

pub struct Answers {
    url: String,
    folder: PathBuf,
    /// An answer that was saved before this is asked for again.
    pub fresh_since: SystemTime,
    _hold: Option<Hold>,
}

impl Answers {
    pub fn of(settings: &Settings, service: &str, repository_url: &str) -> Self {
        let folder = settings.cache_dir.join(service).join(Digest::of(repository_url).to_string());
        let (_hold, fresh_since) = (Hold::take(&folder).ok(), SystemTime::UNIX_EPOCH);
        Self { url: repository_url.into(), _hold, folder, fresh_since }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let saved = self.folder.join(key).metadata().and_then(|file| file.modified()).ok()?;
        (saved >= self.fresh_since).then(|| self.however_old(key))?
    }

    pub fn however_old<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        codec::decode(key, &std::fs::read(self.folder.join(key)).ok()?).ok()
    }

    /// The kept answer, or else the one that `ask` gives. Either is then kept as new.
    pub async fn get_or<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let answer = match self.get(key) {
            Some(kept) => kept,
            None => ask.await?,
        };
        self.save(key, &answer);
        Ok(answer)
    }

    /// Refuses a repository that is missing or huge. `ask` gives its size in units of so many bytes.
    pub async fn check_size(
        &self,
        name: &str,
        unit: u64,
        ask: impl Future<Output = Result<Option<u64>>>,
    ) -> Result<()> {
        let size = match self.however_old("size") {
            Some(size) => size,
            None => ask.await?.ok_or_else(|| {
                let why = "does not exist, or is private and needs a token that can read it";
                Fault::Permanent(format!("{} {why}", self.url))
            })?,
        };
        if size > MAX_REPOSITORY_BYTES / unit {
            let (size, most) = (size / ((1 << 20) / unit), MAX_REPOSITORY_BYTES >> 20);
            return Err(Fault::Permanent(format!(
                "{name} has {size} MiB, and the limit is {most}; use a shallow local clone"
            )));
        }
        self.save("size", &size);
        Ok(())
    }

    /// A file that is missing or half written only costs the request again.
    pub fn save(&self, key: &str, value: &impl Serialize) {
        let _ = std::fs::create_dir_all(&self.folder)
            .and_then(|()| std::fs::write(self.folder.join(key), codec::encode(value)));
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A commit's id goes into git's arguments, so nothing else may pass for one.
pub fn commit_id(id: &Value) -> Option<String> {
    let is_id = |id: &&str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    id.as_str().filter(is_id).map(String::from)
}

/// The title of an issue or a pull request, and the text under the key `body`.
pub fn words_of(item: &Value, body: &str) -> Issue {
    let text = |key: &str| item[key].as_str().unwrap_or("").replace('\r', "");
    Issue { title: text("title"), body: text(body) }
}
