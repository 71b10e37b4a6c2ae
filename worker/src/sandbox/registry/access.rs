//! Trying to pull an image as a stranger would, with no login.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use slipway_shared::support::fault::{OrFault, Result};
use slipway_shared::support::{http, tls};
use url::Url;

use super::name::{DOCKER_HUB, Name};

const TIMEOUT: Duration = Duration::from_secs(30);
const MANIFESTS: &str = "application/vnd.docker.distribution.manifest.v2+json, \
                         application/vnd.docker.distribution.manifest.list.v2+json, \
                         application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";

#[derive(Debug, PartialEq)]
pub enum Access {
    Open,
    /// For an image that does not exist, this says nothing of its repository.
    Refused,
    /// With the reason.
    Unknown(String),
}

pub async fn anonymous_access(image: &str) -> Result<Access> {
    let name = Name::of(image);
    let address = name.host.rsplit_once(':').map_or(name.host, |(address, _)| address);
    let address = address.trim_matches(['[', ']']);
    let is_loopback =
        address == "localhost" || address.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    tls::install();
    // A proxy would answer for its own loopback.
    let client = match is_loopback {
        true => Client::builder().no_proxy().build().or_permanent("set up HTTP")?,
        false => http::client()?,
    };
    let host = if name.host == DOCKER_HUB { "registry-1.docker.io" } else { name.host };
    let at =
        |scheme| format!("{scheme}://{host}/v2/{}/manifests/{}", name.repository, name.version);
    let mut access = pull(&client, &at("https"), &name).await;
    // Docker falls back too. Without a port of its own, plain HTTP could reach another server.
    if access.is_err() && (is_loopback || host.contains(':')) {
        access = pull(&client, &at("http"), &name).await.or(access);
    }
    Ok(access.unwrap_or_else(|fault| Access::Unknown(format!("Slipway {fault}"))))
}

async fn pull(client: &Client, url: &str, name: &Name<'_>) -> Result<Access> {
    let manifest = || client.get(url).header(ACCEPT, MANIFESTS);
    let first = send(manifest()).await?;
    let challenges = first.headers().get_all(WWW_AUTHENTICATE).iter();
    let bearer = challenges.filter_map(|value| value.to_str().ok()).find_map(|challenge| {
        Some(challenge[challenge.to_ascii_lowercase().find("bearer ")? + 7..].to_owned())
    });
    let Some(challenge) = bearer.filter(|_| !first.status().is_success()) else {
        return Ok(verdict(first).await);
    };
    // Many registries refuse everyone at first, and then give anyone a token for what is public.
    let Some(realm) = parameter(&challenge, "realm").and_then(|url| Url::parse(url).ok()) else {
        return Ok(Access::Unknown("the registry does not say where its tokens are".into()));
    };
    let scope = format!("repository:{}:pull", name.repository);
    let mut query = vec![("scope", parameter(&challenge, "scope").unwrap_or(&scope))];
    query.extend(parameter(&challenge, "service").map(|service| ("service", service)));
    let granted = send(client.get(realm).query(&query)).await?;
    if !granted.status().is_success() {
        return Ok(verdict(granted).await);
    }
    let granted = json_of(granted).await;
    let mut tokens = ["token", "access_token"].into_iter().filter_map(|key| granted[key].as_str());
    match tokens.find(|token| !token.is_empty()) {
        Some(token) => Ok(verdict(send(manifest().bearer_auth(token)).await?).await),
        None => Ok(Access::Unknown("the registry's token cannot be read".into())),
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    request.timeout(TIMEOUT).send().await.or_transient("reach the registry")
}

async fn json_of(response: Response) -> Value {
    let body = http::body(response, 1 << 20).await.unwrap_or_default();
    serde_json::from_slice(&body).unwrap_or_default()
}

async fn verdict(response: Response) -> Access {
    let status = response.status();
    // A firewall answers 403 too, but not in the words of a registry.
    let is_the_registry_s = json_of(response).await["errors"].is_array();
    match status {
        StatusCode::OK => Access::Open,
        StatusCode::UNAUTHORIZED => Access::Refused,
        StatusCode::FORBIDDEN if is_the_registry_s => Access::Refused,
        _ => Access::Unknown(format!("a pull with no login got {status}")),
    }
}

/// The value of `key` in a list such as `a="b,c", d=e`.
fn parameter<'a>(mut list: &'a str, key: &str) -> Option<&'a str> {
    loop {
        let (name, rest) = list.split_once('=')?;
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(key) {
            return Some(value);
        }
        list = rest;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    const BEARER: &str =
        "401 X\r\nWWW-Authenticate: Bearer scope=\"a:b,c\",realm=\"URL/token\", service=s\r\n\r\n";
    const TOKEN: &str = "200 X\r\n\r\n{\"access_token\": \"t\"}";

    /// What a registry that gives these replies in turn is taken for, and what it was asked.
    async fn access_after(replies: &[&str]) -> (Access, String) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (host, mut asked) = (listener.local_addr().unwrap(), String::new());
        let serve = async {
            let mut replies = replies.iter();
            loop {
                let ((mut stream, _), mut request) = (listener.accept().await.unwrap(), [0; 4096]);
                let length = stream.read(&mut request).await.unwrap();
                if request.starts_with(b"GET ") {
                    asked += str::from_utf8(&request[..length]).unwrap();
                    let reply = replies.next().unwrap().replace("URL", &format!("http://{host}"));
                    let reply = reply.replacen("\r\n", "\r\nConnection: close\r\n", 1);
                    stream.write_all(format!("HTTP/1.1 {reply}").as_bytes()).await.unwrap();
                }
            }
        };
        let image = format!("{host}/team/a@sha256:1");
        let access = tokio::select! { access = anonymous_access(&image) => access, () = serve => unreachable!() };
        (access.unwrap(), asked)
    }

    #[tokio::test]
    async fn only_a_registry_s_own_last_word_counts_as_a_refusal() {
        let (denied, open) = ("403 X\r\n\r\n{\"errors\": []}", "200 X\r\n\r\n");
        for (replies, expected) in [
            (&[open][..], Some(Access::Open)),
            (&[BEARER, TOKEN, open], Some(Access::Open)),
            (&[BEARER, TOKEN, BEARER], Some(Access::Refused)),
            (&[BEARER, TOKEN, denied], Some(Access::Refused)),
            (&[BEARER, denied], Some(Access::Refused)),
            (&["401 X\r\nWWW-Authenticate: Basic realm=\"r\"\r\n\r\n"], Some(Access::Refused)),
            (&["401 X\r\nWWW-Authenticate: Bearer service=s\r\n\r\n"], None),
            (&["403 X\r\n\r\n<html>"], None),
            (&["404 X\r\n\r\n"], None),
            (&[BEARER, open], None),
            (&[BEARER, "500 X\r\n\r\n"], None),
            (&[BEARER, TOKEN, "429 X\r\n\r\n"], None),
        ] {
            let (access, asked) = access_after(replies).await;
            let known = Some(access).filter(|access| !matches!(access, Access::Unknown(_)));
            assert_eq!(known, expected, "{replies:?}");
            assert!(asked.starts_with("GET /v2/team/a/manifests/sha256:1 "), "{asked}");
            if replies.contains(&TOKEN) {
                assert!(asked.contains("GET /token?scope=a%3Ab%2Cc&service=s "), "{asked}");
                assert!(asked.contains("Bearer t\r\n"), "{asked}");
            }
        }
    }
}
