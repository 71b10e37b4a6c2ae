//! The HTTP client for outside services.

use std::time::Duration;

use crate::support::fault::{OrFault, Result};

pub fn client() -> Result<reqwest::Client> {
    crate::support::tls::install();
    reqwest::Client::builder()
        .user_agent(concat!("slipway/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        // A redirect could carry a key to another host.
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .or_permanent("set up HTTP")
}

/// Reads a response's body, or as much of it as fits.
pub async fn body(mut response: reqwest::Response, max_bytes: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(body)
}
