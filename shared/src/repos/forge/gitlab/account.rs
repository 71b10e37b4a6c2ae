//! Which GitLab servers there are. Each has a token of its own, which goes to it alone.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::data::{PUBLIC_GITLAB, Settings, variable};

const MAIN_TOKEN: &str = "GITLAB_TOKEN";

/// A repository on a server that is known to be GitLab.
#[derive(Debug, PartialEq, Eq)]
pub struct Project {
    pub server: String,
    /// With all its groups.
    pub path: String,
    /// The variable that may hold the server's token.
    pub token_variable: Option<String>,
}

impl Project {
    pub fn at(settings: &Settings, url: &str) -> Option<Self> {
        let further = settings.gitlab_servers.iter();
        let further = further.map(|(name, server)| {
            (&**server, Some(format!("{MAIN_TOKEN}_{}", name.to_uppercase())))
        });
        let usual = [(&*settings.gitlab_url, Some(MAIN_TOKEN.into())), (PUBLIC_GITLAB, None)];
        further.chain(usual).find_map(|(server, token_variable)| {
            let server = server.trim_end_matches('/');
            let host = url::Url::parse(server).ok()?.host_str()?.to_owned();
            let prefixes =
                [format!("{server}/"), format!("git@{host}:"), format!("ssh://git@{host}/")];
            let path = prefixes
                .iter()
                .find_map(|prefix| url.strip_prefix(prefix))?
                .trim_end_matches(".git");
            let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
            (is_plain && path.contains('/')).then(|| Self {
                server: server.into(),
                path: path.into(),
                token_variable,
            })
        })
    }

    pub fn token(&self) -> Option<String> {
        variable(self.token_variable.as_ref()?)
    }
}

/// A git setting that lets a fetch from `url` see a private repository.
pub fn git_login(settings: &Settings, url: &str) -> Option<(String, String)> {
    let project = Project::at(settings, url)?;
    let login = BASE64_STANDARD.encode(format!("oauth2:{}", project.token()?));
    Some((format!("http.{}/.extraHeader", project.server), format!("Authorization: Basic {login}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_has_its_own_token_and_no_other_host_is_gitlab() {
        let settings = Settings {
            gitlab_url: "https://git.example/lab".into(),
            gitlab_servers: [("work".into(), "https://work.example/".into())].into(),
            ..Settings::default()
        };
        let found =
            |url| Project::at(&settings, url).map(|found| (found.path, found.token_variable));
        for (url, variable) in [
            ("https://git.example/lab/a/b/c.git", Some("GITLAB_TOKEN")),
            ("git@work.example:a/b/c.git", Some("GITLAB_TOKEN_WORK")),
            ("https://gitlab.com/a/b/c", None),
        ] {
            assert_eq!(found(url), Some(("a/b/c".into(), variable.map(String::from))), "{url}");
        }
        for url in
            ["https://gitlab.com.example/a/b", "http://work.example/a/b", "https://gitlab.com/a"]
        {
            assert_eq!(found(url), None, "{url}");
        }
    }
}
