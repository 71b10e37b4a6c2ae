//! Reaching Modal through the proxy that `HTTPS_PROXY` or `ALL_PROXY` names.

use hyper::Uri;
use hyper_util::client::legacy::connect::{HttpConnector, proxy};
use hyper_util::client::proxy::matcher::Matcher;
use slipway_shared::support::fault::{Fault, Result};

pub type Tunnel = proxy::Tunnel<HttpConnector>;

/// The tunnel to `server`, unless it is to be reached directly.
pub fn tunnel_to(server: &Uri) -> Result<Option<Tunnel>> {
    let Some(proxy) = Matcher::from_env().intercept(server) else { return Ok(None) };
    if proxy.uri().scheme_str() != Some("http") {
        return Err(Fault::Permanent(
            "the modal sandbox can use only an http:// proxy; change HTTPS_PROXY or ALL_PROXY, \
             or set MODAL_DISABLE_API_PROXY=1"
                .into(),
        ));
    }
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    Ok(Some(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth)))
}
