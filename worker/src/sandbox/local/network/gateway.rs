//! The HTTP proxy that is a build's only way out, and that serves the stand-ins of its indexes.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::HeaderMap;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use url::Url;

use super::mirrors::Mirrors;
use super::routes::{Body, Chooser, Routes, Stream, Trouble, bare, body, unreachable};

/// A build must not use up the worker's files, or fill its log.
const MAX_CONNECTIONS: usize = 128;
const MAX_WARNINGS: usize = 10;
const FOR_ONE_HOP: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

type Tunnels = mpsc::Sender<(OnUpgrade, Box<dyn Stream>)>;

pub struct Gateway {
    routes: Routes,
    mirrors: Mirrors,
    warned: Mutex<BTreeSet<String>>,
}

impl Gateway {
    pub fn new(routes: Routes, mirrors: Mirrors) -> Arc<Self> {
        Arc::new(Self { routes, mirrors, warned: Mutex::default() })
    }

    /// Dropping this ends every connection.
    pub async fn serve(self: Arc<Self>, listener: UnixListener) {
        let mut connections = JoinSet::new();
        loop {
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            match listener.accept().await {
                Ok((stream, _)) => drop(connections.spawn(self.clone().converse(stream))),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: UnixStream) {
        let (tunnels, mut opened) = mpsc::channel(1);
        let service = service_fn(move |request| {
            let (gateway, tunnels) = (self.clone(), tunnels.clone());
            async move { Ok::<_, Infallible>(gateway.answer(request, tunnels).await) }
        });
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).half_close(true);
        let _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
        if let Ok((upgrade, mut outside)) = opened.try_recv()
            && let Ok(inside) = upgrade.await
        {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(inside), &mut outside).await;
        }
    }

    async fn answer(&self, request: Request<Incoming>, tunnels: Tunnels) -> Response<Body> {
        let host = request.uri().host().map(String::from);
        let answered = match host {
            None => self.mirrors.answer(&request.into_parts().0, &self.routes).await,
            Some(_) if request.method() == Method::CONNECT => self.tunnel(request, tunnels).await,
            Some(_) => self.forward(request).await,
        };
        answered.unwrap_or_else(|trouble| {
            self.warn(format!("{}: {trouble}", host.as_deref().unwrap_or("the configured index")));
            match trouble {
                Trouble::Forbidden => {
                    bare(StatusCode::FORBIDDEN).map(|_| body(trouble.to_string()))
                }
                // Tools report this as a server that is down, which is how an outage is known.
                Trouble::Unreachable(_) => bare(StatusCode::BAD_GATEWAY),
            }
        })
    }

    async fn tunnel(
        &self,
        request: Request<Incoming>,
        tunnels: Tunnels,
    ) -> Result<Response<Body>, Trouble> {
        let url = Url::parse(&format!("https://{}", request.uri())).map_err(unreachable)?;
        let outside = self.routes.tunnel(&url).await?;
        let _ = tunnels.try_send((hyper::upgrade::on(request), outside));
        Ok(bare(StatusCode::OK))
    }

    /// A redirect goes back to the build, whose next request is checked like any other.
    async fn forward(&self, mut request: Request<Incoming>) -> Result<Response<Body>, Trouble> {
        let url = Url::parse(&request.uri().to_string()).map_err(unreachable)?;
        // `TRACE` would have the user's proxy repeat its password.
        if !["http", "https"].contains(&url.scheme()) || request.method() == Method::TRACE {
            return Ok(bare(StatusCode::NOT_IMPLEMENTED));
        }
        end_hop(request.headers_mut());
        let mut response =
            self.routes.send(&url, request.map(BodyExt::boxed), Chooser::Build).await?;
        end_hop(response.headers_mut());
        Ok(response)
    }

    /// A tool shows only the status, so the reason is told here.
    fn warn(&self, trouble: String) {
        if let Ok(mut warned) = self.warned.lock()
            && warned.len() < MAX_WARNINGS
            && warned.insert(trouble.clone())
        {
            tracing::warn!("a build could not reach {trouble}");
        }
    }
}

fn end_hop(headers: &mut HeaderMap) {
    for name in FOR_ONE_HOP {
        headers.remove(name);
    }
}
