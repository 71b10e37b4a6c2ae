//! The host's way to the registries of packages, which a build borrows.

use std::path::PathBuf;

use slipway_recipes::languages::all_tools;

const CERTIFICATE_BUNDLES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
const PROXY_VARIABLES: [&str; 6] =
    ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"];

/// The variables that name a file of certificates.
pub fn certificate_variables() -> impl Iterator<Item = &'static str> {
    let own = all_tools().flat_map(|tools| tools.registry.certificate_variables);
    ["SSL_CERT_FILE"].into_iter().chain(own.copied())
}

pub fn certificate_bundle() -> Option<PathBuf> {
    let chosen = certificate_variables().filter_map(std::env::var_os).map(PathBuf::from);
    chosen.chain(CERTIFICATE_BUNDLES.map(PathBuf::from)).find(|path| path.is_file())
}

/// The variables that name the user's proxy and mirrors, except any that holds credentials.
pub fn variables() -> Vec<(String, String)> {
    let mirrors = all_tools().flat_map(|tools| tools.registry.mirror_variables).copied();
    let mut variables = Vec::new();
    for (name, in_build) in PROXY_VARIABLES.map(|name| (name, name)).into_iter().chain(mirrors) {
        match std::env::var(name) {
            Ok(value) if value.contains(['@', '?']) => {
                tracing::warn!("{name} may hold credentials, so builds run without it");
            }
            Ok(value) => variables.push((in_build.into(), value)),
            Err(_) => {}
        }
    }
    variables
}
