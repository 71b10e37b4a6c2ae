//! A forge's answers, kept on disk so that work which a limit stopped goes on from where it was.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_recipes::digest::Digest;

use crate::data::settings::Settings;
use crate::support::cache::Hold;
use crate::support::codec;

pub struct Answers {
    folder: PathBuf,
    /// An answer that was saved before this is asked for again.
    pub fresh_since: SystemTime,
    _hold: Option<Hold>,
}

impl Answers {
    pub fn of(settings: &Settings, service: &str, repository_url: &str) -> Self {
        let folder = settings.cache_dir.join(service).join(Digest::of(repository_url).to_string());
        Self { _hold: Hold::take(&folder).ok(), folder, fresh_since: SystemTime::UNIX_EPOCH }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let saved = self.folder.join(key).metadata().and_then(|file| file.modified()).ok()?;
        (saved >= self.fresh_since).then(|| self.however_old(key))?
    }

    pub fn however_old<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        codec::decode(key, &std::fs::read(self.folder.join(key)).ok()?).ok()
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
