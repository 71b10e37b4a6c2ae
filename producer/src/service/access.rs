//! Who may use the service.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::Response;
use slipway_recipes::digest::Digest;

use super::errors::Failure;

/// The token is compared by its hash, so that the time taken says nothing of it.
pub async fn guard(
    State(token): State<Option<Digest>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let headers = request.headers();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match token {
        Some(token) => {
            let given = header(AUTHORIZATION).and_then(|value| value.split_once(' '));
            if !given.is_some_and(|(scheme, given)| {
                scheme.eq_ignore_ascii_case("bearer") && Digest::of(given.trim()) == token
            }) {
                let advice = "send the service's token, as `Authorization: Bearer TOKEN`";
                return Err(Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", advice));
            }
        }
        // Any page in the user's browser can reach loopback, under that name or one of its own.
        None if headers.contains_key(ORIGIN) || !header(HOST).is_none_or(is_loopback) => {
            let advice = "without a token, the service answers only programs that ask for a loopback address";
            return Err(Failure::new(StatusCode::FORBIDDEN, "forbidden", advice));
        }
        None => {}
    }
    Ok(next.run(request).await)
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|own| {
        let name = own.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
