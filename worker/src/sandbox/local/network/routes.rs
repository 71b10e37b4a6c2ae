//! Connections on a build's behalf: directly, or through the user's proxy. Each is checked here.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures::future::select_ok;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tower_service::Service;
use url::{Host, Position, Url};

use super::addresses::is_forbidden;
use super::certificates;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long one of a host's addresses has to itself, before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// Behind a proxy, nothing may answer a lookup at all.
const LOOKUP_BEHIND_PROXY: Duration = Duration::from_secs(5);

pub type Body = BoxBody<Bytes, hyper::Error>;

pub fn body(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed()
}

pub fn bare(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(body(""));
    *response.status_mut() = status;
    response
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Its words hold no URL, since one may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("builds may not reach this machine, or link-local addresses")]
    Forbidden,
    #[error("{0}")]
    Unreachable(String),
}

pub fn unreachable(why: impl ToString) -> Trouble {
    Trouble::Unreachable(why.to_string())
}

/// Who chose an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chooser {
    User,
    Build,
}

enum Route {
    Direct(Vec<SocketAddr>),
    /// With what the proxy is asked for.
    Through(Box<Intercept>, Url),
}

type Lookup = Arc<OnceCell<Vec<SocketAddr>>>;

pub struct Routes {
    proxies: Matcher,
    tls: OnceLock<TlsConnector>,
    /// Some tools open a connection for each of thousands of files, and a resolver drops such a flood.
    looked_up: Mutex<HashMap<(String, u16), Lookup>>,
}

impl Routes {
    pub fn new(proxies: Matcher) -> Self {
        Self { proxies, tls: OnceLock::new(), looked_up: Mutex::default() }
    }

    /// A name is looked up once for a step of a build, unless that fails.
    async fn resolve(&self, url: &Url) -> io::Result<Vec<SocketAddr>> {
        let key = (url.host_str().unwrap_or("").to_owned(), port_of(url));
        let lookup = self.looked_up.lock().await.entry(key).or_default().clone();
        lookup.get_or_try_init(|| look_up(url)).await.cloned()
    }

    /// A connection to the host and port of `url`.
    pub async fn tunnel(&self, url: &Url) -> Result<Box<dyn Stream>, Trouble> {
        self.open(self.route(url, Chooser::Build).await?).await
    }

    /// Sends `request` to `url`, and follows no redirect.
    pub async fn send(
        &self,
        url: &Url,
        mut request: Request<Body>,
        chooser: Chooser,
    ) -> Result<Response<Body>, Trouble> {
        let host = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
        request.headers_mut().insert(HOST, host.map_err(unreachable)?);
        let path = &url[Position::BeforePath..Position::AfterQuery];
        match self.route(url, chooser).await? {
            Route::Through(proxy, to) if url.scheme() == "http" && !is_socks(&proxy) => {
                let whole = to.origin().ascii_serialization() + path;
                *request.uri_mut() = whole.parse().map_err(unreachable)?;
                let response = self.ask_proxy(&proxy, request).await?;
                // A proxy's page of errors may quote the request, with its password.
                Ok(if response.status().as_u16() < 400 {
                    response
                } else {
                    bare(response.status())
                })
            }
            route => {
                *request.uri_mut() = path.parse().map_err(unreachable)?;
                exchange(self.secure(url, self.open(route).await?).await?, request).await
            }
        }
    }

    async fn route(&self, url: &Url, chooser: Chooser) -> Result<Route, Trouble> {
        let Some(proxy) = self.proxy_for(url) else {
            let mut allowed = Vec::new();
            for address in self.resolve(url).await.map_err(unreachable)? {
                if chooser == Chooser::User || self.allows(address).await {
                    allowed.push(address);
                }
            }
            return if allowed.is_empty() {
                Err(Trouble::Forbidden)
            } else {
                Ok(Route::Direct(allowed))
            };
        };
        let found = timeout(LOOKUP_BEHIND_PROXY, self.resolve(url)).await;
        let (found, mut to) = (found.ok().and_then(Result::ok).unwrap_or_default(), url.clone());
        if chooser == Chooser::User {
            let is_here = found.iter().any(|address| address.ip().is_loopback());
            return Ok(if is_here {
                Route::Direct(found)
            } else {
                Route::Through(proxy.into(), to)
            });
        }
        for address in &found {
            if !self.allows(*address).await {
                return Err(Trouble::Forbidden);
            }
        }
        // Proxies admit the web by name, and may alone be able to look one up. For any other port
        // they are given the address that was checked.
        if url.port().is_some() {
            let checked = found.first().ok_or_else(|| unreachable("its name is not known here"))?;
            to.set_ip_host(checked.ip()).map_err(|()| Trouble::Forbidden)?;
        }
        Ok(Route::Through(proxy.into(), to))
    }

    fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        self.proxies.intercept(&url.origin().ascii_serialization().parse().ok()?)
    }

    /// A build that could talk to the user's proxy could ask it for anything.
    async fn allows(&self, address: SocketAddr) -> bool {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        for anywhere in ["http://any.invalid", "https://any.invalid"] {
            if let Some(proxy) = self.proxies.intercept(&Uri::from_static(anywhere))
                && let Ok(proxy) = url_of(&proxy)
                && port_of(&proxy) == address.port()
                && self.resolve(&proxy).await.is_ok_and(|own| own.contains(&address))
            {
                return false;
            }
        }
        !is_forbidden(address.ip())
    }

    async fn open(&self, route: Route) -> Result<Box<dyn Stream>, Trouble> {
        let (proxy, to) = match route {
            Route::Direct(addresses) => return connect(addresses).await,
            Route::Through(proxy, to) => (proxy, to),
        };
        let place = format!("{}:{}", to.host_str().unwrap_or(""), port_of(&to));
        if is_socks(&proxy) {
            let own = url_of(&proxy)?;
            let own = format!("http://{}:{}", own.host_str().unwrap_or(""), port_of(&own));
            let mut socks = SocksV5::new(own.parse().map_err(unreachable)?, HttpConnector::new());
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            let opened = socks.call(format!("http://{place}").parse().map_err(unreachable)?).await;
            return Ok(Box::new(opened.map_err(unreachable)?.into_inner()));
        }
        let request = Request::builder().method(Method::CONNECT).uri(&place).header(HOST, &place);
        let response = self.ask_proxy(&proxy, request.body(body("")).map_err(unreachable)?).await?;
        if !response.status().is_success() {
            return Err(unreachable(format!("the proxy answered {}", response.status())));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(unreachable)?)))
    }

    async fn ask_proxy(
        &self,
        proxy: &Intercept,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Trouble> {
        let url = url_of(proxy)?;
        request
            .headers_mut()
            .extend(proxy.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
        let stream = connect(self.resolve(&url).await.map_err(unreachable)?).await?;
        let response = exchange(self.secure(&url, stream).await?, request).await?;
        match response.status() {
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                Err(unreachable("the proxy wants a login"))
            }
            _ => Ok(response),
        }
    }

    /// Starts TLS, if `url` asks for it.
    async fn secure(&self, url: &Url, stream: Box<dyn Stream>) -> Result<Box<dyn Stream>, Trouble> {
        if url.scheme() != "https" {
            return Ok(stream);
        }
        let tls = self.tls.get_or_init(|| {
            let mut roots = rustls::RootCertStore::empty();
            let bundle =
                certificates::bundle().and_then(|path| CertificateDer::pem_file_iter(path).ok());
            roots.add_parsable_certificates(bundle.into_iter().flatten().flatten());
            slipway_shared::support::tls::install();
            let provider = CryptoProvider::get_default().expect("it has been installed");
            let config = rustls::ClientConfig::builder_with_provider(provider.clone());
            let config = config.with_safe_default_protocol_versions().expect("ring has them");
            Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into()
        });
        let name = url.host_str().unwrap_or("").trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(name).map_err(unreachable)?;
        Ok(Box::new(tls.connect(name, stream).await.map_err(unreachable)?))
    }
}

fn is_socks(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

fn url_of(proxy: &Intercept) -> Result<Url, Trouble> {
    Url::parse(&proxy.uri().to_string()).map_err(unreachable)
}

/// Only a SOCKS proxy's URL has no known port.
fn port_of(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or(1080)
}

/// `Url` has already turned every spelling of an address, such as `0x7f.1`, into the address.
async fn look_up(url: &Url) -> io::Result<Vec<SocketAddr>> {
    let at = |address: IpAddr| SocketAddr::new(address, port_of(url));
    match url.host() {
        Some(Host::Ipv4(address)) => Ok(vec![at(address.into())]),
        Some(Host::Ipv6(address)) => Ok(vec![at(address.into())]),
        // RFC 6761 settles these two, though not every resolver knows it.
        Some(Host::Domain(name)) => match name.trim_end_matches('.').rsplit('.').next() {
            Some("localhost") => {
                Ok(vec![at(Ipv4Addr::LOCALHOST.into()), at(Ipv6Addr::LOCALHOST.into())])
            }
            Some("invalid") => Err(io::Error::other("no host has such a name")),
            _ => Ok(tokio::net::lookup_host((name, port_of(url))).await?.collect()),
        },
        None => Err(io::Error::other("no host is named")),
    }
}

async fn connect(addresses: Vec<SocketAddr>) -> Result<Box<dyn Stream>, Trouble> {
    if addresses.is_empty() {
        return Err(unreachable("it has no address"));
    }
    let attempts = addresses.into_iter().zip(0u32..).map(|(address, turn)| {
        Box::pin(async move {
            sleep(HEAD_START * turn).await;
            timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await?
        })
    });
    let (stream, _) = select_ok(attempts).await.map_err(|error: io::Error| unreachable(error))?;
    stream.set_nodelay(true).map_err(unreachable)?;
    Ok(Box::new(stream))
}

async fn exchange(
    stream: Box<dyn Stream>,
    request: Request<Body>,
) -> Result<Response<Body>, Trouble> {
    let mut client = hyper::client::conn::http1::Builder::new();
    let opened = client.title_case_headers(true).handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = opened.map_err(unreachable)?;
    // It ends once the response has been read, or dropped.
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request).await.map_err(unreachable)?.map(BodyExt::boxed))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only decides. Nothing is connected to.
    async fn decided(proxy: &str, url: &str, chooser: Chooser) -> String {
        let routes = Routes::new(Matcher::builder().all(proxy.to_owned()).build());
        match routes.route(&url.parse().unwrap(), chooser).await {
            Ok(Route::Direct(addresses)) => format!("to {}", addresses[0]),
            Ok(Route::Through(_, to)) => format!("ask for {to}"),
            Err(Trouble::Forbidden) => "forbidden".into(),
            Err(Trouble::Unreachable(_)) => "unreachable".into(),
        }
    }

    #[tokio::test]
    async fn no_spelling_and_no_proxy_leads_a_build_to_this_machine() {
        let hosts = "127.0.0.1 localhost LOCALHOST. a.localhost 2130706433 0x7f.1 0177.0.0.1 0 [::1] \
            [::ffff:7f00:1] 169.254.169.254 0xa9fea9fe [fe80::1] [::ffff:169.254.169.254]";
        for host in hosts.split(' ') {
            for proxy in ["", "http://127.0.0.1:3128", "socks5://198.51.100.1"] {
                for url in [format!("http://{host}/"), format!("https://a@{host}:6379/")] {
                    assert_eq!(decided(proxy, &url, Chooser::Build).await, "forbidden", "{url}");
                }
            }
        }
    }

    #[tokio::test]
    async fn a_proxy_is_asked_by_name_only_for_the_web_or_the_user_s_own_index() {
        let proxy = "http://me:word@198.51.100.1:3128";
        for (proxy, url, chooser, expected) in [
            ("", "https://198.51.100.2", Chooser::Build, "to 198.51.100.2:443"),
            ("", "https://a.invalid", Chooser::Build, "unreachable"),
            (proxy, "https://a.invalid", Chooser::Build, "ask for https://a.invalid/"),
            (proxy, "https://a.invalid:6379", Chooser::Build, "unreachable"),
            (proxy, "https://198.51.100.1:3128", Chooser::Build, "forbidden"),
            (proxy, "http://a.invalid:81", Chooser::User, "ask for http://a.invalid:81/"),
            (proxy, "http://localhost:81", Chooser::User, "to 127.0.0.1:81"),
        ] {
            assert_eq!(decided(proxy, url, chooser).await, expected, "{url}");
        }
    }
}
