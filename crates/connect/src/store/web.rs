//! What web servers and buckets share: the HTTP client, and what its failures mean.
//!
//! The client's errors quote the URL with its query string, so none is ever shown.

use std::{error::Error, io, iter::successors};

use headrace_api::{Problem, ProblemKind, Result, problem::OrInternal};
use reqwest::{Client, StatusCode, redirect::Policy};
use url::Url;

use crate::control::{CONNECT_TIMEOUT, KEEPALIVE};

/// It uses no proxy and follows no redirect, so secrets go only where the caller sends them.
pub fn client() -> Result<Client> {
    Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(KEEPALIVE)
        .user_agent(concat!("Headrace/", env!("CARGO_PKG_VERSION")))
        .build()
        .or_internal()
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
