//! Modal's control service: authentication, and the app that owns our images and sandboxes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use slipway_shared::data::Settings;
use slipway_shared::support::fault::{Fault, Result};
use tokio::sync::{Mutex, OnceCell};

use super::credentials::{ADVICE, Credentials};
use super::grpc::{Answer, Body, Headers, Refusal, Server};
use super::messages::*;
use crate::sandbox::remote::{uuid, with_retries};

pub const APP_NAME: &str = "slipway";
const EXHAUSTED_ADVICE: &str = "check the workspace's billing and limits, or lower max_sandboxes";
/// Far shorter than any token's lifetime, so its expiry need not be parsed.
const AUTH_TOKEN_REUSE: Duration = Duration::from_secs(60);

pub struct Control {
    pub credentials: Credentials,
    client_version: String,
    servers: Vec<Server>,
    /// The index of the server in use. It moves to the next after each failure.
    current: AtomicUsize,
    app_id: OnceCell<String>,
    auth_token: Mutex<Option<(Instant, String)>>,
}

impl Control {
    pub fn new(settings: &Settings) -> Result<Self> {
        let credentials = Credentials::load()?;
        let servers =
            credentials.servers.iter().map(|url| Server::new(url, credentials.uses_proxy));
        let servers = servers.collect::<Result<_>>()?;
        let (current, app_id, auth_token) = Default::default();
        let client_version = settings.modal_client_version.clone();
        Ok(Self { credentials, client_version, servers, current, app_id, auth_token })
    }

    pub fn server(&self) -> &Server {
        &self.servers[self.current.load(Ordering::Relaxed) % self.servers.len()]
    }

    pub fn headers(&self) -> Headers {
        vec![
            ("x-modal-token-id", self.credentials.token_id.clone()),
            ("x-modal-token-secret", self.credentials.token_secret.clone()),
            ("x-modal-client-type", "1".into()),
            ("x-modal-client-version", self.client_version.clone()),
        ]
    }

    pub async fn call<Q: Body, R: Body>(&self, method: &Method<Q, R>, request: Q) -> Result<R> {
        match self.ask(method, request, Vec::new()).await? {
            Err(Refusal::Unauthenticated(problem)) => Err(self.denied(&problem, ADVICE)),
            answer => Ok(answer?),
        }
    }

    /// For the calls about sandboxes, which need a short-lived token too.
    pub async fn ask_about_sandbox<Q: Body, R: Body>(
        &self,
        method: &Method<Q, R>,
        request: Q,
        sandbox_token: &str,
    ) -> Result<Answer<R>> {
        let mut more = vec![("x-modal-auth-token", self.auth_token().await?)];
        more.extend(
            (!sandbox_token.is_empty()).then(|| ("x-modal-sandbox-token", sandbox_token.into())),
        );
        let answer = self.ask(method, request, more).await?;
        // The short-lived token may just have expired. Fetching a new one checks the account's
        // token, and if that works the call can be retried.
        if let Err(Refusal::Unauthenticated(problem)) = answer {
            *self.auth_token.lock().await = None;
            return self.auth_token().await.and(Err(Fault::Transient(self.redact(&problem))));
        }
        Ok(answer)
    }

    pub async fn app_id(&self) -> Result<String> {
        let request = AppGetOrCreateRequest {
            app_name: APP_NAME.into(),
            environment_name: self.credentials.environment.clone(),
            object_creation_type: OBJECT_CREATION_TYPE_CREATE_IF_MISSING,
        };
        let find = || async { self.call(&AppGetOrCreate, request).await.map(|app| app.app_id) };
        self.app_id.get_or_try_init(find).await.cloned()
    }

    async fn auth_token(&self) -> Result<String> {
        let mut kept = self.auth_token.lock().await;
        if let Some((_, token)) =
            kept.as_ref().filter(|(fetched, _)| fetched.elapsed() < AUTH_TOKEN_REUSE)
        {
            return Ok(token.clone());
        }
        let token = self.call(&AuthTokenGet, AuthTokenGetRequest {}).await?.token;
        Ok(kept.insert((Instant::now(), token)).1.clone())
    }

    async fn ask<Q: Body, R: Body>(
        &self,
        method: &Method<Q, R>,
        request: Q,
        more: Headers,
    ) -> Result<Answer<R>> {
        let headers = [self.headers(), more, vec![("x-idempotency-key", uuid())]].concat();
        let attempts = AtomicUsize::new(0);
        let answer = with_retries(|| async {
            let attempt = ("x-retry-attempt", attempts.fetch_add(1, Ordering::Relaxed).to_string());
            let headers = [&headers[..], &[attempt]].concat();
            let answer = self.server().call(method, request.clone(), &headers).await;
            let is_away = matches!(answer, Err(Fault::Transient(_)));
            self.current.fetch_add(is_away.into(), Ordering::Relaxed);
            answer
        });
        match answer.await? {
            Err(Refusal::Forbidden(problem)) => Err(self.denied(&problem, ADVICE)),
            Err(Refusal::Exhausted(problem)) => Err(self.denied(&problem, EXHAUSTED_ADVICE)),
            answer => Ok(answer),
        }
    }

    fn denied(&self, problem: &str, advice: &str) -> Fault {
        Fault::Denied(format!("{}; {advice}", self.redact(problem)))
    }

    fn redact(&self, problem: &str) -> String {
        problem.replace(&self.credentials.token_secret, "[secret]")
    }
}
