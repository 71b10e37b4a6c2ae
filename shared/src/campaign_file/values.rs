//! Checks of single values in a campaign file. An error says what was expected.

use std::io::Read as _;
use std::path::Path;

use chrono::NaiveDate;
use slipway_recipes::change::Licence;
use slipway_recipes::languages::{self, is_dependency, is_test_variable};
use slipway_recipes::plan::is_package_name;
use slipway_recipes::spec::is_feature;
use slipway_recipes::text::decode;
use slipway_recipes::tree::is_plain_path;

use super::repo::refuse_credentials;

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The bound of a count that has no natural one.
pub const LARGE: usize = 1_000_000_000;

pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot be read: {error}"))? as u64 > MAX_FILE_BYTES {
        return Err(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    str::from_utf8(&bytes).map_err(|_| "is not UTF-8 text; save it as UTF-8")?;
    Ok(decode(&bytes).into())
}

/// A campaign picks the endpoint too, so it must not be able to name any secret of a worker's.
pub fn key_variable(text: &str) -> Result<String, String> {
    let is_valid = text.ends_with("API_KEY")
        && !text.starts_with("DAYTONA")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_valid
        .then(|| text.into())
        .ok_or("expected the name of a model key's variable, ending in API_KEY".into())
}

pub fn slug(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    if words.is_empty() {
        "campaign".into()
    } else {
        words.join("-").to_lowercase().chars().take(60).collect()
    }
}

pub fn folder(text: &str) -> Result<String, String> {
    valid_if(!text.contains("://"), text, "a folder's path")
}

pub fn place(text: &str) -> Result<String, String> {
    refuse_credentials(text)?;
    let is_bucket = url::Url::parse(text).is_ok_and(|url| url.scheme() == "s3" && url.has_host());
    valid_if(is_bucket || !text.contains("://"), text, "a folder's path, or an s3:// URL")
}

pub fn repository_path(text: &str) -> Result<String, String> {
    let path = text.trim_start_matches("./").trim_end_matches('/');
    let path = if path.is_empty() && text.starts_with('.') { "." } else { path };
    let is_valid = (path == "." || is_plain_path(path)) && !path.contains(['*', '\\']);
    valid_if(is_valid, if is_valid { path } else { text }, "a plain path inside the repository")
}

pub fn image(text: &str) -> Result<String, String> {
    if let Some(image) = languages::image_for(text) {
        return Ok(image);
    }
    let is_valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    valid_if(is_valid, text, &format!("an image such as {}", languages::example_image()))
}

pub fn requirement(text: &str) -> Result<String, String> {
    let url = text.split_once('@').map_or("", |(_, url)| url.trim().trim_start_matches("git+"));
    refuse_credentials(url)?;
    valid_if(is_dependency(text), text, "a package such as requests>=2")
}

pub fn system_package(text: &str) -> Result<String, String> {
    valid_if(is_package_name(text), text, "a Debian package's name, such as libxml2-dev")
}

pub fn feature(text: &str) -> Result<String, String> {
    valid_if(is_feature(text), text, "a name of letters, digits, `-` and `_`")
}

pub fn test_variable(text: &str) -> Result<String, String> {
    valid_if(is_test_variable(text), text, "a variable's name that does not steer the verifier")
}

pub fn licence(text: &str) -> Result<String, String> {
    let id = Licence::id(text);
    valid_if(id.is_some(), id.unwrap_or(text), "an SPDX id such as MIT, Apache-2.0 or BSD-3-Clause")
}

pub fn host(text: &str) -> Result<String, String> {
    let name = text.trim_start_matches("https://").trim_end_matches('/').to_lowercase();
    valid_if(url::Host::parse(&name).is_ok(), &name, "a host's name, such as gitlab.com")
}

pub fn endpoint(text: &str) -> Result<String, String> {
    refuse_credentials(text)?;
    let is_valid = url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    valid_if(is_valid, text.trim_end_matches('/'), "a URL such as http://localhost:8080/v1")
}

/// The year must come first: `01/12/2026` is in January for some, and in December for others.
pub fn date(text: &str) -> Result<NaiveDate, String> {
    let day = text.trim_end_matches("T00:00:00Z").replace(['/', '.'], "-");
    let date = match day.find('-') {
        Some(4) => day.parse().ok(),
        None if day.len() == 8 => NaiveDate::parse_from_str(&day, "%Y%m%d").ok(),
        _ => None,
    };
    date.ok_or(format!("expected a date such as 2026-12-01, not `{text}`"))
}

fn valid_if(is_valid: bool, text: &str, expected: &str) -> Result<String, String> {
    if is_valid { Ok(text.into()) } else { Err(format!("expected {expected}, not `{text}`")) }
}
