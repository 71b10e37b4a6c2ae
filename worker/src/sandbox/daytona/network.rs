//! What an account's tier lets a client do to a sandbox's network.
//!
//! Slipway blocks the network as it creates a sandbox. Harbor does it later, which low tiers refuse.

use reqwest::Method;
use serde_json::json;
use slipway_shared::support::fault::Result;

use super::api::{self, Api, Refusal, TIER_ADVICE};

/// Blocks the network of a running sandbox, and says what to do if Daytona will not.
pub async fn obstacle(api: &Api, sandbox: &str) -> Result<Option<String>> {
    let path = format!("/sandboxes/{sandbox}/network-policy");
    let mut answer = api::repeat(api.request(Method::GET, &path)).await?;
    if let Ok(policy) = &answer {
        let revision = policy.headers().get("etag").and_then(|tag| tag.to_str().ok());
        let block = api.request(Method::PUT, &path).header("If-Match", revision.unwrap_or("*"));
        answer = api::repeat(block.json(&json!({"block_all": true}))).await?;
    }
    match answer {
        Err(refusal) if [400, 403].contains(&refusal.status.as_u16()) => Ok(Some(format!(
            "Daytona will not cut a running sandbox's network ({}), so Harbor cannot run these tasks \
             on this account; make them with `agent_setup_network: none`, or {TIER_ADVICE}",
            refusal.describe()
        ))),
        answer => answer.map(|_| None).map_err(Refusal::into_fault),
    }
}
