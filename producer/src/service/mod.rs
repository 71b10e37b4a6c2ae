//! The HTTP service of rollouts, which `openapi.json` describes. The only user of `axum`.

mod access;
mod errors;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use slipway_recipes::digest::Digest;
use slipway_shared::data::{SandboxKind, Settings};
use slipway_worker::rollouts::{Catalogue, Desk, Limits};
use slipway_worker::sandbox::Tenant;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::exit::{refuse, usage};
use crate::tasks::Grader;

pub const TOKEN_VARIABLE: &str = "SLIPWAY_SERVE_TOKEN";
/// For the last replies to reach their clients.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Options<'a> {
    /// `:PORT` is every IPv4 address.
    pub address: &'a str,
    pub token: Option<String>,
    pub sandbox: Option<SandboxKind>,
    pub limits: Limits,
}

pub struct Service {
    pub address: SocketAddr,
    pub desk: Arc<Desk>,
    stop: CancellationToken,
    server: JoinHandle<std::io::Result<()>>,
    tender: JoinHandle<()>,
}

impl Service {
    pub async fn start(
        catalogue: Catalogue,
        options: Options<'_>,
        settings: &Settings,
    ) -> anyhow::Result<Self> {
        let listener = listen(options.address, options.token.is_some()).await?;
        let (address, Grader { provider, timing }) =
            (listener.local_addr()?, Grader::connect(options.sandbox, settings).await?);
        // This process has the address, so an earlier one that had it here has ended.
        let machine = ["/proc/sys/kernel/hostname", "/proc/sys/kernel/random/boot_id"]
            .map(|file| std::fs::read(file).unwrap_or_default());
        let network = std::fs::read_link("/proc/self/ns/net").unwrap_or_default();
        let place = format!("{} {address}", network.display()).into_bytes();
        let tenant = Tenant::of_service(Digest::of_parts(machine.into_iter().chain([place])));
        tenant.evict_all(&*provider).await?;

        let (desk, stop) = (
            Desk::new(catalogue, provider, tenant, timing, options.limits),
            CancellationToken::new(),
        );
        let server = axum::serve(listener, routes::router(desk.clone(), options.token));
        let server = tokio::spawn(
            server.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        let tended = desk.clone();
        Ok(Self {
            address,
            desk,
            stop,
            server,
            tender: tokio::spawn(async move { tended.tend().await }),
        })
    }

    pub async fn stop(self, grace: Duration) {
        self.desk.stop(grace).await;
        self.stop.cancel();
        let _ = tokio::join!(tokio::time::timeout(LAST_WORDS, self.server), self.tender);
        if let Err(fault) = self.desk.catalogue().finish().await {
            tracing::warn!(%fault, "the solve rates could not be written");
        }
    }
}

async fn listen(address: &str, has_token: bool) -> anyhow::Result<TcpListener> {
    let whole = format!("{}{address}", if address.starts_with(':') { "0.0.0.0" } else { "" });
    let cannot = |error| usage(format!("cannot listen on {address} (--addr HOST:PORT): {error}"));
    let places = Vec::from_iter(tokio::net::lookup_host(whole).await.map_err(cannot)?);
    if !has_token && places.iter().any(|place| !place.ip().is_loopback()) {
        refuse!(
            "anyone who can reach {address} could run commands here; set {TOKEN_VARIABLE}, or listen on 127.0.0.1"
        );
    }
    TcpListener::bind(&places[..]).await.map_err(cannot)
}
