//! Image registries: who may pull from one, and the user's login for it.

mod access;
mod login;
mod name;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use slipway_shared::support::fault::{Fault, Result};

pub use access::{Access, anonymous_access};
use login::Config;
pub use login::Login;
use name::Name;

/// A helper's tokens run out, and the user may log in again while a worker runs.
const REUSE: Duration = Duration::from_secs(60);

/// Gives a provider the user's login for a registry, but only for an image that needs it.
#[derive(Default)]
pub struct Logins {
    /// By host and repository.
    recent: tokio::sync::Mutex<HashMap<String, (Instant, Option<Login>)>>,
    secrets: Mutex<BTreeSet<String>>,
}

impl Logins {
    pub async fn needed_for(&self, image: &str) -> Result<Option<Login>> {
        let name = Name::of(image);
        if name.is_official() {
            return Ok(None);
        }
        let repository = format!("{}/{}", name.host, name.repository);
        let mut recent = self.recent.lock().await;
        if let Some((_, login)) = recent.get(&repository).filter(|(at, _)| at.elapsed() < REUSE) {
            return Ok(login.clone());
        }
        let mut configs = Config::all();
        configs.retain(|config| config.may_know(name.host));
        let login = match configs.first() {
            Some(config) if anonymous_access(image).await? != Access::Open => {
                config.login(name.host).await?
            }
            _ => None,
        };
        let secret = login.as_ref().map(|login| login.secret.clone());
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner).extend(secret);
        recent.insert(repository, (Instant::now(), login.clone()));
        Ok(login)
    }

    /// A provider's words, without any secret that it was given.
    pub fn hidden_in(&self, text: String) -> String {
        let secrets = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        secrets.iter().fold(text, |text, secret| text.replace(secret, "[secret]"))
    }

    pub fn hidden_in_fault(&self, mut fault: Fault) -> Fault {
        let (Fault::Transient(text)
        | Fault::Busy(text, _)
        | Fault::Denied(text)
        | Fault::Permanent(text)
        | Fault::Newer(text)) = &mut fault;
        *text = self.hidden_in(std::mem::take(text));
        fault
    }
}

/// The fault of a pull or a push that failed in these words.
pub fn blame(problem: String) -> Fault {
    let signs =
        ["denied:", "access denied", "unauthorized", "no basic auth", "authentication required"];
    let words = problem.to_lowercase();
    match signs.iter().any(|sign| words.contains(sign)) {
        true => Fault::Denied(format!("{problem}; check the image's name, and `docker login`")),
        false => Fault::Transient(problem),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_a_provider_repeats_is_hidden() {
        let logins = Logins { secrets: Mutex::new(["hunter2".into()].into()), ..Logins::default() };
        let fault = logins.hidden_in_fault(blame("401 Unauthorized for me:hunter2".into()));
        assert!(matches!(&fault, Fault::Denied(text) if text.contains("me:[secret];")), "{fault}");
    }
}
