//! A forge's answers, kept on disk so that work which a limit stopped goes on from where it was.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_recipes::author::Issue;
use slipway_recipes::credentials::redact;
use slipway_recipes::digest::Digest;

use crate::data::Settings;
use crate::support::cache::Hold;
use crate::support::codec;
use crate::support::fault::{Fault, Result};

const MAX_REPOSITORY_BYTES: u64 = 4 << 30;

/// Earlier releases kept a refusal as an empty answer, under a name without this.
const VOUCHED: &str = "answered-";

/// What a forge can say. A refusal is none of these, and is never kept.
pub trait Answer: Serialize + DeserializeOwned {
    /// Whether a refusal would have looked the same to an earlier release.
    fn is_blank(&self) -> bool;
}

impl Answer for u64 {
    fn is_blank(&self) -> bool {
        false
    }
}

impl Answer for Issue {
    fn is_blank(&self) -> bool {
        false
    }
}

impl<T: Answer> Answer for Option<T> {
    fn is_blank(&self) -> bool {
        self.as_ref().is_none_or(T::is_blank)
    }
}

impl<T: Serialize + DeserializeOwned> Answer for Vec<T> {
    fn is_blank(&self) -> bool {
        self.is_empty()
    }
}

/// A page, and the way to the next.
impl<T: Answer, Next: Serialize + DeserializeOwned> Answer for (T, Next) {
    fn is_blank(&self) -> bool {
        self.0.is_blank()
    }
}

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

    pub fn get<T: Answer>(&self, key: &str) -> Option<T> {
        self.saved_since(self.fresh_since, key)
    }

    pub fn however_old<T: Answer>(&self, key: &str) -> Option<T> {
        self.saved_since(SystemTime::UNIX_EPOCH, key)
    }

    fn saved_since<T: Answer>(&self, time: SystemTime, key: &str) -> Option<T> {
        let read = |name: &str| -> Option<T> {
            let file = self.folder.join(name);
            file.metadata().and_then(|file| file.modified()).ok().filter(|saved| *saved >= time)?;
            codec::decode(key, &std::fs::read(file).ok()?).ok()
        };
        read(&format!("{VOUCHED}{key}")).or_else(|| read(key).filter(|earlier| !earlier.is_blank()))
    }

    /// The kept answer, or else the one that `ask` gives. Either is then kept as new. `ask` gives
    /// `None` if we may not see it, which counts as an empty answer for now.
    pub async fn get_or<T: Answer + Default>(
        &self,
        key: &str,
        ask: impl Future<Output = Result<Option<T>>>,
    ) -> Result<T> {
        let answer = match self.get(key) {
            Some(kept) => Some(kept),
            None => ask.await?,
        };
        Ok(answer.inspect(|answer| self.save(key, answer)).unwrap_or_default())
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
    pub fn save(&self, key: &str, value: &impl Answer) {
        let file = self.folder.join(format!("{VOUCHED}{key}"));
        let _ = std::fs::create_dir_all(&self.folder)
            .and_then(|()| std::fs::write(file, codec::encode(value)));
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
    let text = |key: &str| redact(&item[key].as_str().unwrap_or("").replace('\r', ""));
    Issue { title: text("title"), body: text(body) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn only_what_a_forge_really_said_is_used_again() {
        let cache = tempfile::tempdir().unwrap();
        let settings = Settings { cache_dir: cache.path().into(), ..Settings::default() };
        let answers = Answers::of(&settings, "forge", "url");
        let get = async |key: &str, said: Option<Vec<u64>>| {
            answers.get_or(key, async { Ok(said) }).await.unwrap()
        };
        assert!(
            get("refused", None).await.is_empty() && get("empty", Some(vec![])).await.is_empty()
        );
        assert_eq!(get("refused", Some(vec![1])).await, [1]);
        assert!(get("empty", Some(vec![1])).await.is_empty());

        let token = format!("glpat-{}", "a1".repeat(10));
        let earlier = [
            ("blank", json!([])),
            ("full", json!([2])),
            ("issue", json!({"title": token, "body": ""})),
        ];
        for (key, stored) in earlier {
            std::fs::write(answers.folder.join(key), codec::encode(&stored)).unwrap();
        }
        assert_eq!(
            [get("blank", Some(vec![1])).await, get("full", Some(vec![1])).await],
            [[1], [2]]
        );
        assert_eq!(answers.get::<Issue>("issue").unwrap().title, "[redacted]");
    }
}
