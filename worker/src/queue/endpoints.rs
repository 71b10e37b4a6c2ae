//! `/metrics`, `/healthz` and `/readyz`. The only user of `hyper`.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use slipway_shared::data::Stage;
use slipway_shared::metrics::fleet::FleetMetrics;
use slipway_shared::metrics::process;
use slipway_shared::queue::machine::{Machine, Offer};
use slipway_shared::support::fault::{OrFault, Result};
use tokio::net::TcpListener;

const READINESS_TIMEOUT: Duration = Duration::from_secs(2);
/// The wait after a failed `accept`, which usually means that no file descriptor is free.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Whether the process is taking jobs. Only `Working` can be ready.
#[derive(Clone, Copy)]
pub enum Life {
    Starting,
    Working,
    Draining,
}

pub struct Endpoints {
    machine: Machine,
    fleet: Option<FleetMetrics>,
    life: Mutex<Life>,
}

impl Endpoints {
    pub fn new(machine: Machine, fleet: Option<FleetMetrics>) -> Arc<Self> {
        Arc::new(Self { machine, fleet, life: Mutex::new(Life::Starting) })
    }

    pub fn enter(&self, life: Life) {
        *self.life.lock().unwrap_or_else(PoisonError::into_inner) = life;
    }

    /// Serves in the background, for as long as the process lives. `:PORT` is every IPv4 address.
    pub async fn listen(self: &Arc<Self>, address: &str) -> Result<()> {
        let host = if address.starts_with(':') { "0.0.0.0" } else { "" };
        let listener = TcpListener::bind(format!("{host}{address}"))
            .await
            .or_permanent(format_args!("listen on {address} (--metrics-addr HOST:PORT)"))?;
        let endpoints = self.clone();
        tokio::spawn(async move {
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                };
                let endpoints = endpoints.clone();
                let service = service_fn(move |request| endpoints.clone().answer(request));
                // The timer closes connections that send no request.
                let mut server = http1::Builder::new();
                server.timer(TokioTimer::new());
                tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(())
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> std::result::Result<Response<String>, Infallible> {
        let (status, text) = match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
            }
            "/metrics" => match &self.fleet {
                Some(fleet) => (StatusCode::OK, process::text() + &fleet.text().await),
                None => (StatusCode::OK, process::text()),
            },
            // An outage elsewhere is no reason to restart a process that holds finished work.
            "/healthz" => (StatusCode::OK, "ok\n".into()),
            "/readyz" => match self.why_not_ready().await {
                None => (StatusCode::OK, "ok\n".into()),
                Some(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"),
            },
            _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".into()),
        };
        let response = Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
        Ok(response.body(text).expect("the header is valid"))
    }

    async fn why_not_ready(&self) -> Option<String> {
        let life = *self.life.lock().unwrap_or_else(PoisonError::into_inner);
        match life {
            Life::Starting => return Some("starting".into()),
            Life::Draining => return Some("draining".into()),
            Life::Working => {}
        }
        // Spawned, so that the timeout below does not cancel a reconnection in progress.
        let machine = self.machine.clone();
        let check = tokio::spawn(async move {
            machine.limits().offers(Offer::Slot).await?;
            machine.broker().depth(Stage::Dispatch).await
        });
        match tokio::time::timeout(READINESS_TIMEOUT, check).await {
            Ok(Ok(answer)) => answer.err().map(|fault| fault.to_string()),
            _ => Some("Redis or RabbitMQ gives no answer".into()),
        }
    }
}
