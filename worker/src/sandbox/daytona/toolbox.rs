//! Calls into one Daytona sandbox. They carry its own token, never the account's key.
//!
//! Input and output travel as files, because a process's log may lose its beginning.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::json;
use slipway_shared::support::fault::{OrFault, Result};
use tokio::sync::Mutex;

use super::api::{self, Answer, Api, Refusal};
use crate::sandbox::remote::{Session, require_tls, unique_name, with_retries};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Toolbox {
    api: Api,
    id: String,
    url: String,
    token: Mutex<Option<String>>,
}

#[derive(Deserialize)]
struct Process {
    id: String,
    state: String,
}

impl Toolbox {
    pub fn new(api: Api, id: String, proxy_url: &str, token: Option<String>) -> Result<Self> {
        require_tls(proxy_url)?;
        let url = format!("{}/{id}", proxy_url.trim_end_matches('/'));
        Ok(Self { api, url, id, token: Mutex::new(token) })
    }

    async fn token(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Minted {
            access_token: String,
        }
        let mut token = self.token.lock().await;
        if token.is_none() {
            let mint = self
                .api
                .request(Method::POST, &format!("/sandboxes/{}/access-token", self.id))
                .json(&json!({}));
            *token = Some(self.api.json::<Minted>(mint).await?.access_token);
        }
        Ok(token.clone().unwrap_or_default())
    }

    /// Sends a request. If the token is refused, sends it again with a new one, which is safe
    /// because a refused request had no effect.
    async fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer> {
        let attempt = async || {
            let request = self.api.http.request(method.clone(), format!("{}{path}", self.url));
            api::send(fill(request.bearer_auth(self.token().await?).timeout(REQUEST_TIMEOUT))).await
        };
        match attempt().await? {
            Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {
                *self.token.lock().await = None;
                attempt().await
            }
            answer => Ok(answer),
        }
    }

    async fn fetch(&self, path: &str) -> Result<bytes::Bytes> {
        with_retries(|| async {
            let response = self
                .send(Method::GET, path, |request| request)
                .await?
                .map_err(Refusal::into_fault)?;
            response.bytes().await.or_transient("read from a Daytona sandbox")
        })
        .await
    }
}

#[async_trait]
impl Session for Toolbox {
    fn id(&self) -> &str {
        &self.id
    }

    async fn run(&self, argv: Vec<String>, stdin: &[u8], limit: Duration) -> Result<Vec<u8>> {
        let files = format!("/run/{}", unique_name());
        if !stdin.is_empty() {
            let path = format!("/files/upload?path={files}.in");
            let file = || Part::bytes(stdin.to_vec()).file_name("in");
            let form =
                |request: RequestBuilder| request.multipart(Form::new().part("file", file()));
            with_retries(|| self.send(Method::POST, &path, form))
                .await?
                .map_err(Refusal::into_fault)?;
        }
        // A retried request could start the command twice. With this lock only the first copy runs
        // it, and any other waits for that one. The input loses its name first, or the search for leaks
        // would find the very passages that it was sent.
        let once = r#"umask 077; touch "$0.in"; flock "$0.lock" sh -c '[ -e "$0.out" ] || { exec >"$0.out" <"$0.in"; rm "$0.in"; umask 022; "$@"; }' "$0" "$@""#;
        let argv: Vec<String> =
            ["sh", "-c", once, &files].map(String::from).into_iter().chain(argv).collect();
        let start = json!({"kind": "exec", "argv": argv, "user": "root", "stdin": "closed", "timeoutMs": limit.as_millis() as u64, "keepLogs": "on_exit_ttl"});
        let started =
            with_retries(|| self.send(Method::POST, "/processes", |request| request.json(&start)))
                .await?;
        let mut process: Process = api::read(started).await?;
        // The reply's `timed_out` may refer to the poll itself, so go by the process's state.
        while process.state != "terminal" {
            self.fetch(&format!("/processes/{}/wait?timeoutMs=30000", process.id)).await?;
            let state = self.fetch(&format!("/processes/{}", process.id)).await?;
            process = serde_json::from_slice(&state).or_transient("read Daytona's answer")?;
        }
        Ok(self.fetch(&format!("/files/download?path={files}.out")).await?.into())
    }

    /// Daytona's API does not report this. Only the kernel's counter inside the sandbox shows it.
    async fn died_of_memory(&self) -> bool {
        false
    }
}
