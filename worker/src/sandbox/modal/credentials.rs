//! Modal's usual configuration: environment variables, which override a profile in `~/.modal.toml`.

use std::path::PathBuf;

use slipway_shared::support::fault::{Fault, Result};

use slipway_shared::data::variable;

const DEFAULT_SERVERS: &str = "https://api.modal.com,https://api.modal2.com";
pub const ADVICE: &str = "run `modal token new`, or set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET";

/// It has no `Debug`, because it holds a secret.
pub struct Credentials {
    pub token_id: String,
    pub token_secret: String,
    /// Empty means the workspace's default.
    pub environment: String,
    pub servers: Vec<String>,
    pub image_builder_version: Option<String>,
    pub uses_proxy: bool,
}

impl Credentials {
    pub fn load() -> Result<Self> {
        let path = variable("MODAL_CONFIG_PATH")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".modal.toml")));
        Self::from_sources(
            &path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default(),
            variable,
        )
    }

    fn from_sources(file: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        // The parser's message could quote the secret.
        let profiles: toml::Table = file
            .parse()
            .map_err(|_| Fault::Denied("Modal's configuration file is not valid TOML".into()))?;
        let is_active = |profile: &&toml::Value| {
            profile.get("active").and_then(toml::Value::as_bool) == Some(true)
        };
        let profile = match variable("MODAL_PROFILE") {
            Some(name) => profiles.get(&name),
            None => profiles.values().find(is_active).or(profiles.get("default")),
        };
        let setting = |key: &str| {
            variable(&format!("MODAL_{}", key.to_uppercase())).or_else(|| {
                let value = profile?.get(key)?;
                Some(value.as_str().map_or_else(|| value.to_string(), String::from))
            })
        };
        let required = |key| {
            setting(key)
                .ok_or_else(|| Fault::Denied(format!("the modal sandbox has no token; {ADVICE}")))
        };
        Ok(Self {
            token_id: required("token_id")?,
            token_secret: required("token_secret")?,
            environment: setting("environment").unwrap_or_default(),
            servers: setting("server_url")
                .unwrap_or(DEFAULT_SERVERS.into())
                .split(',')
                .map(|url| url.trim().into())
                .collect(),
            image_builder_version: setting("image_builder_version"),
            uses_proxy: setting("disable_api_proxy")
                .is_none_or(|value| ["", "0", "false"].contains(&&*value.to_lowercase())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_outranks_the_named_profile_which_outranks_the_active_one() {
        let file = "[default]\ntoken_id = 'd'\ntoken_secret = 's'\n[work]\ntoken_id = 'w'\ntoken_secret = 's'\nactive = true";
        let token_id = |set: (&str, &str)| {
            Credentials::from_sources(file, |name| (name == set.0).then(|| set.1.into()))
                .ok()
                .map(|found| found.token_id)
        };
        assert_eq!(token_id(("", "")).as_deref(), Some("w"));
        assert_eq!(token_id(("MODAL_PROFILE", "default")).as_deref(), Some("d"));
        assert_eq!(token_id(("MODAL_TOKEN_ID", "e")).as_deref(), Some("e"));
        assert_eq!(token_id(("MODAL_PROFILE", "missing")), None);
    }
}
