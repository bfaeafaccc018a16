//! What web servers and buckets share: the HTTP client, and what its failures mean.
//!
//! The client's errors quote the URL with its query string, so none is ever shown.

use std::{
    collections::HashMap,
    error::Error,
    io,
    iter::successors,
    sync::{Arc, Mutex},
};

use headrace_api::{Problem, ProblemKind, Result, problem::OrInternal};
use reqwest::{
    RequestBuilder, StatusCode,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use url::{Host, Url};

use crate::{
    control::{CONNECT_TIMEOUT, KEEPALIVE},
    outbound,
};

/// It uses no proxy and follows no redirect, so secrets go only where the caller sends them, and
/// each hop meets the outbound rules. Inside is a client for each port, as a resolver isn't told it.
#[derive(Debug, Clone, Default)]
pub struct Client(Arc<Mutex<HashMap<(u16, bool), reqwest::Client>>>);

impl Client {
    pub fn get(&self, url: &Url) -> Result<RequestBuilder> {
        Ok(self.towards(url)?.get(url.clone()))
    }

    pub fn post(&self, url: &Url) -> Result<RequestBuilder> {
        Ok(self.towards(url)?.post(url.clone()))
    }

    /// For one request to this URL, and to no other.
    pub(crate) fn towards(&self, url: &Url) -> Result<reqwest::Client> {
        let port = url.port_or_known_default().unwrap_or_default();
        match url.host() {
            Some(Host::Ipv4(address)) => outbound::check_url(url, address.into(), port)?,
            Some(Host::Ipv6(address)) => outbound::check_url(url, address.into(), port)?,
            Some(Host::Domain(_)) | None => {}
        }
        let (mut clients, is_own) = (self.0.lock().or_internal()?, outbound::is_own_file(url));
        if let Some(client) = clients.get(&(port, is_own)) {
            return Ok(client.clone());
        }
        let builder = reqwest::Client::builder();
        // A worker may know its server by a name.
        let builder =
            if is_own { builder } else { builder.dns_resolver(Arc::new(Allowed { port })) };
        let client = builder
            .no_proxy()
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_keepalive(KEEPALIVE)
            .user_agent(concat!("Headrace/", env!("CARGO_PKG_VERSION")))
            .build()
            .or_internal()?;
        Ok(clients.entry((port, is_own)).or_insert(client).clone())
    }
}

/// Resolves a name to those of its addresses that may be reached at a port.
struct Allowed {
    port: u16,
}

impl Resolve for Allowed {
    fn resolve(&self, name: Name) -> Resolving {
        let port = self.port;
        Box::pin(async move {
            let addresses = outbound::resolve(name.as_str(), port).await??;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// Whether the same request may work later.
pub fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..)
}

pub fn unreachable(error: &reqwest::Error, url: &Url) -> Problem {
    let origin = url.origin().ascii_serialization();
    // An `io::Error` hides the error that it wraps from `source`.
    let causes = || {
        successors(Some(error as &(dyn Error + 'static)), |&error| {
            match error.downcast_ref::<io::Error>() {
                Some(error) => error.get_ref().map(|inner| inner as _),
                None => error.source(),
            }
        })
    };
    if let Some(denial) = causes().find_map(|cause| cause.downcast_ref::<Problem>()) {
        return denial.clone();
    }
    let is_refused = causes()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::ConnectionRefused);
    let tls = causes().find_map(|cause| cause.downcast_ref::<rustls::Error>());
    let (cause, fix) = match tls {
        Some(rustls::Error::InvalidCertificate(_)) => (
            format!("The TLS certificate of {origin} is not trusted."),
            "Check that it is current and names this host, and that this machine trusts its CA.",
        ),
        Some(_) => (
            format!("The TLS handshake with {origin} failed."),
            "Check that the server speaks HTTPS at this port. If it doesn't, start its address with http://.",
        ),
        None if is_refused => (
            format!("Nothing accepts connections at {origin}."),
            "Check the host and the port, and that the server is running.",
        ),
        None if error.is_connect() => (
            format!("{origin} can't be reached."),
            "Check the host's spelling, and that a firewall lets this machine through.",
        ),
        None => (
            format!("{origin} did not answer as a web server does."),
            "Check the port, or try again.",
        ),
    };
    let kind = if tls.is_some() { ProblemKind::Unavailable } else { ProblemKind::Interrupted };
    Problem::new(kind, cause).fix(fix)
}
