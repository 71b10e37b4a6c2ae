//! Daytona takes no login with a pull. It keeps one for each registry, for the whole project.

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use slipway_shared::support::fault::{Fault, Result};

use super::api::{self, Api};
use crate::sandbox::registry::Login;

const OURS: &str = "Stored by Slipway, from docker login";

#[derive(Deserialize)]
struct Page {
    registries: Vec<Stored>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct Stored {
    host: String,
    description: Option<String>,
}

/// A login that someone else has stored for that registry stays, and is the one that Daytona uses.
pub async fn store(api: &Api, login: &Login) -> Result<()> {
    let mut cursor: Option<String> = None;
    loop {
        let query = Vec::from_iter(cursor.map(|cursor| ("cursor", cursor)));
        let page: Page =
            match api::repeat(api.request(Method::GET, "/registries").query(&query)).await? {
                // A key that may not see them can still use them.
                Err(refusal) if refusal.status == StatusCode::FORBIDDEN => return Ok(()),
                answer => api::read(answer).await?,
            };
        let stored = page.registries.iter().find(|stored| stored.host == login.host);
        if stored.is_some_and(|stored| stored.description.as_deref() != Some(OURS)) {
            return Ok(());
        }
        cursor = page.next_cursor.filter(|next| !next.is_empty() && stored.is_none());
        if cursor.is_none() {
            break;
        }
    }
    let body = json!({"kind": "basic", "username": login.username, "password": login.secret, "description": OURS});
    let put = api.request(Method::PUT, &format!("/registries/{}", login.host)).json(&body);
    api::repeat(put).await?.map(drop).map_err(|refusal| {
        Fault::Denied(format!(
            "Daytona will not store the login for {} ({}); store one with `daytona registry set`",
            login.host,
            refusal.describe()
        ))
    })
}
