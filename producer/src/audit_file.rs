//! Reading an audit that an earlier command wrote.

use std::path::Path;

use anyhow::ensure;
use slipway_recipes::audit::{Audit, FORMAT};

/// `None` if there is none, or it is damaged.
pub fn read_audit(path: &Path) -> anyhow::Result<Option<Audit>> {
    let Some(json) = read_json(path) else { return Ok(None) };
    ensure!(
        json["format"].as_u64() <= Some(FORMAT.into()),
        "{} is from a newer release; upgrade Slipway",
        path.display()
    );
    Ok(serde_json::from_value(json).ok())
}

pub fn read_json(path: &Path) -> Option<serde_json::Value> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}
