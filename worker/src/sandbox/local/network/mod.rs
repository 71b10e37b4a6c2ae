//! A build's way to the registries of packages, and to the public network.
//!
//! A sandbox has a network of its own, with nothing but loopback. A relay there passes connections to a
//! socket in its files, where the gateway answers. So the user's settings stay in this process.

mod addresses;
pub mod certificates;
mod gateway;
mod mirrors;
mod pages;
mod routes;

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use hyper_util::client::proxy::matcher::Matcher;
use slipway_recipes::plan::Registry;
use slipway_recipes::text::shell_words;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio_util::task::AbortOnDropHandle;

use gateway::Gateway;
use mirrors::Mirrors;
use routes::Routes;

/// On the sandbox's own loopback, and below the ports that the kernel hands out.
const RELAY_PORT: &str = "17493";

/// Open for as long as it is kept.
pub struct Network {
    /// What sends a build's tools through it.
    pub variables: BTreeMap<String, String>,
    /// A shell command that starts the relay, and ends once that listens.
    pub start: String,
    _gateway: AbortOnDropHandle<()>,
    _folder: TempDir,
}

impl Network {
    /// The sandbox sees the folder `outside` as `inside`, and runs scripts with `interpreter`.
    pub fn open(
        registry: &Registry,
        outside: &Path,
        inside: &str,
        interpreter: &str,
    ) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(outside)?;
        let script = folder.path().join("relay");
        fs::write(&script, format!("#!{interpreter} -IS\n{}", include_str!("relay.py")))?;
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
        let name = folder.path().file_name().unwrap_or_default();
        let relay = format!("{inside}/{}/relay", name.display());
        // A socket's path has room for only 107 bytes, and the cache may lie anywhere.
        let opened = fs::File::open(folder.path())?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/gateway", opened.as_raw_fd()))?;

        let origin = format!("http://127.0.0.1:{RELAY_PORT}");
        let mirrors = Mirrors::new(registry, |name| std::env::var(name).ok(), &origin);
        let mut variables = mirrors.variables.clone();
        for (name, value) in [
            ("http_proxy", &*origin),
            ("https_proxy", &origin),
            ("no_proxy", "localhost,127.0.0.1,::1"),
        ] {
            variables.extend([name.into(), name.to_uppercase()].map(|name| (name, value.into())));
        }
        variables.insert("GIT_PROXY_COMMAND".into(), relay.clone());
        let gateway = Gateway::new(Routes::new(Matcher::from_env()), mirrors);
        Ok(Self {
            variables,
            start: shell_words([interpreter, "-IS", &relay, RELAY_PORT]),
            _gateway: AbortOnDropHandle::new(tokio::spawn(gateway.serve(listener))),
            _folder: folder,
        })
    }
}
