//! The certificates that the host trusts, which a build borrows.

use std::path::PathBuf;

use slipway_recipes::languages::all_tools;
use slipway_recipes::plan::Registry;

const BUNDLES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/// The variables that name a file of certificates to a registry's tools.
pub fn variables(registry: &Registry) -> impl Iterator<Item = &'static str> + use<> {
    ["SSL_CERT_FILE"].into_iter().chain(registry.certificate_variables.iter().copied())
}

pub fn bundle() -> Option<PathBuf> {
    let names = all_tools().flat_map(|tools| variables(tools.registry));
    let chosen = names.filter_map(std::env::var_os).map(PathBuf::from);
    chosen.chain(BUNDLES.map(PathBuf::from)).find(|path| path.is_file())
}
