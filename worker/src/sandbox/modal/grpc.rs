//! gRPC calls to Modal, and what their statuses mean. The only user of `tonic`.

use std::time::Duration;

use prost::Message;
use slipway_recipes::text::head;
use slipway_shared::support::fault::{Fault, OrFault, Result};
use slipway_shared::support::retry;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status, Streaming};
use tonic_prost::ProstCodec;

use super::messages::{Method, RPCRetryPolicy, RPCStatus, Streamed};
use super::proxy;
use crate::sandbox::remote::require_tls;

/// Longer than the longest poll, which takes under a minute.
const CALL_TIMEOUT: Duration = Duration::from_secs(90);
/// The wait when Modal asks for one that makes no sense.
const DEFAULT_WAIT: Duration = Duration::from_secs(10);
const MAX_MESSAGE_BYTES: usize = 100 << 20;

/// What a call may take or give.
pub trait Body: Message + Clone + Default + 'static {}
impl<T: Message + Clone + Default + 'static> Body for T {}

pub type Headers = Vec<(&'static str, String)>;

/// An error status that the caller may want to handle itself.
#[derive(Clone, Debug)]
pub enum Refusal {
    NotFound(String),
    AlreadyExists(String),
    Unauthenticated(String),
    Forbidden(String),
    /// A quota or a spending limit. Modal asks for a wait wherever one would help.
    Exhausted(String),
}

pub type Answer<T> = std::result::Result<T, Refusal>;

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let (Refusal::NotFound(problem)
        | Refusal::AlreadyExists(problem)
        | Refusal::Unauthenticated(problem)
        | Refusal::Forbidden(problem)
        | Refusal::Exhausted(problem)) = refusal;
        Self::Transient(problem)
    }
}

/// Connects on first use, and again if the connection is lost.
#[derive(Clone)]
pub struct Server(Channel);

pub struct Stream<T>(Streaming<T>);

impl Server {
    pub fn new(url: &str, uses_proxy: bool) -> Result<Self> {
        Ok(Self(match route(url, uses_proxy)? {
            (endpoint, Some(tunnel)) => endpoint.connect_with_connector_lazy(tunnel),
            (endpoint, None) => endpoint.connect_lazy(),
        }))
    }

    /// Like [`Self::new`], but fails if the server does not take a connection now.
    pub async fn connect(url: &str, uses_proxy: bool) -> Result<Self> {
        let connected = match route(url, uses_proxy)? {
            (endpoint, Some(tunnel)) => endpoint.connect_with_connector(tunnel).await,
            (endpoint, None) => endpoint.connect().await,
        };
        connected.map(Self).or_transient("reach a Modal sandbox")
    }

    pub async fn call<Q: Body, R: Body>(
        &self,
        method: &Method<Q, R>,
        request: Q,
        headers: &Headers,
    ) -> Result<Answer<R>> {
        let (mut client, request) = self.prepare(request, headers).await?;
        let call =
            client.unary(request, PathAndQuery::from_static(method.0), ProstCodec::default());
        match tokio::time::timeout(CALL_TIMEOUT, call).await.or_transient("hear from Modal")? {
            Ok(response) => Ok(Ok(response.into_inner())),
            Err(status) => classify(&status).map(Err),
        }
    }

    pub async fn stream<Q: Body, R: Body>(
        &self,
        method: &Method<Q, Streamed<R>>,
        request: Q,
        headers: &Headers,
    ) -> Result<Answer<Stream<R>>> {
        let (mut client, request) = self.prepare(request, headers).await?;
        match client
            .server_streaming(request, PathAndQuery::from_static(method.0), ProstCodec::default())
            .await
        {
            Ok(response) => Ok(Ok(Stream(response.into_inner()))),
            Err(status) => classify(&status).map(Err),
        }
    }

    async fn prepare<Q>(
        &self,
        message: Q,
        headers: &Headers,
    ) -> Result<(Grpc<Channel>, tonic::Request<Q>)> {
        let mut request = tonic::Request::new(message);
        for (name, value) in headers {
            let value = value.parse().map_err(|_| {
                Fault::Denied(format!("Modal's {name} holds a character that it cannot"))
            })?;
            request.metadata_mut().insert(*name, value);
        }
        let mut client = Grpc::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        client.ready().await.or_transient("reach Modal")?;
        Ok((client, request))
    }
}

impl<T> Stream<T> {
    pub async fn next(&mut self) -> Result<Option<T>> {
        self.0.message().await.or_else(|status| Err(classify(&status)?.into()))
    }
}

fn route(url: &str, uses_proxy: bool) -> Result<(Endpoint, Option<proxy::Tunnel>)> {
    slipway_shared::support::tls::install();
    let is_tls = require_tls(url)?.scheme() == "https";
    let endpoint = Endpoint::from_shared(url.to_owned())
        .or_permanent("use Modal's URL")?
        .connect_timeout(Duration::from_secs(20))
        .http2_keep_alive_interval(Duration::from_secs(30))
        .keep_alive_timeout(Duration::from_secs(10));
    // Without TLS the server is on this machine, and a proxy could read the token.
    if !is_tls {
        return Ok((endpoint, None));
    }
    let tunnel = if uses_proxy { proxy::tunnel_to(endpoint.uri())? } else { None };
    let tls = ClientTlsConfig::new().with_native_roots();
    Ok((endpoint.tls_config(tls).or_permanent("set up TLS")?, tunnel))
}

fn classify(status: &Status) -> Result<Refusal> {
    let problem = format!("Modal answered {:?}: {}", status.code(), head(status.message(), 300));
    let details = RPCStatus::decode(status.details()).unwrap_or_default().details;
    let policy =
        details.iter().find(|detail| detail.type_url.ends_with("modal.client.RPCRetryPolicy"));
    if let Some(policy) = policy.and_then(|detail| RPCRetryPolicy::decode(&detail.value[..]).ok()) {
        let wait = retry::asked_for(policy.retry_after_secs.into());
        return Err(Fault::Busy(problem, wait.unwrap_or(DEFAULT_WAIT)));
    }
    match status.code() {
        // It has a cause only if the connection failed, and then it is not Modal's answer.
        _ if std::error::Error::source(status).is_some() => Err(Fault::Transient(problem)),
        Code::NotFound => Ok(Refusal::NotFound(problem)),
        Code::AlreadyExists => Ok(Refusal::AlreadyExists(problem)),
        Code::Unauthenticated => Ok(Refusal::Unauthenticated(problem)),
        Code::PermissionDenied => Ok(Refusal::Forbidden(problem)),
        Code::ResourceExhausted => Ok(Refusal::Exhausted(problem)),
        Code::InvalidArgument | Code::Unimplemented | Code::OutOfRange => {
            Err(Fault::Permanent(problem))
        }
        _ => Err(Fault::Transient(problem)),
    }
}
