//! A GET request that follows redirects, and keeps its secrets at the origin they belong to.
//!
//! The HTTP client's errors quote the URL with its query string, so none is ever shown.

use std::{error::Error, io, iter::successors};

use headrace_api::{Problem, Result, source::Credentials};
use reqwest::{
    Client, Response,
    header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue, LOCATION},
    redirect::Policy,
};
use url::Url;

use crate::control::{CONNECT_TIMEOUT, KEEPALIVE};

const MAX_REDIRECTS: usize = 10;

/// Gives the last reply, whatever its status. A problem's field is one of the connection's.
pub async fn get(mut url: Url, user: &str, credentials: &Credentials) -> Result<Response> {
    let client = Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(KEEPALIVE)
        .user_agent(concat!("Headrace/", env!("CARGO_PKG_VERSION")))
        .build()
        .map_err(Problem::internal)?;
    let headers = parse_headers(credentials.headers.expose())?;
    let signature = credentials.query.expose().trim().trim_start_matches('?');
    let home = url.origin();
    let mut trusted = true;
    for _ in 0..=MAX_REDIRECTS {
        // For good: another origin must not choose what we ask of ours with our secrets.
        trusted &= url.origin() == home;
        set_signature(&mut url, signature, trusted);
        let mut request = client.get(url.clone()).header(ACCEPT_ENCODING, "identity");
        if trusted {
            if !user.is_empty() || !credentials.password.is_empty() {
                request = request.basic_auth(user, Some(credentials.password.expose()));
            }
            request = request.headers(headers.clone());
        }
        let response = request.send().await.map_err(|error| unreachable(&error, &url))?;
        match response.headers().get(LOCATION) {
            Some(location) if response.status().is_redirection() => url = follow(&url, location)?,
            _ => return Ok(response),
        }
    }
    Err(bad_redirect(&format!("more than {MAX_REDIRECTS} times")))
}

/// Adds the secret query string, or removes it: a redirect often repeats the one it was sent.
fn set_signature(url: &mut Url, signature: &str, wanted: bool) {
    if signature.is_empty() {
        return;
    }
    let mut escaped = url.clone();
    escaped.set_query(Some(signature));
    let signature = escaped.query().unwrap_or_default();
    let query = format!("&{}&", url.query().unwrap_or_default());
    let mut query = query.replace(&format!("&{signature}&"), "&");
    if wanted {
        query += signature;
    }
    url.set_query(Some(query.trim_matches('&')).filter(|query| !query.is_empty()));
}

fn parse_headers(lines: &str) -> Result<HeaderMap> {
    let header = |(index, line): (usize, &str)| {
        let parsed = line.split_once(':').and_then(|(name, value)| {
            HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok())
        });
        parsed.ok_or_else(|| {
            Problem::invalid(format!("Line {} of the headers is not a header.", index + 1))
                .fix("Write each on a line of its own, as `Name: value`.")
                .field("headers")
        })
    };
    lines.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(header).collect()
}

fn follow(from: &Url, location: &HeaderValue) -> Result<Url> {
    let to = str::from_utf8(location.as_bytes()).ok().and_then(|text| from.join(text).ok());
    match to {
        Some(to) if to.scheme() == "https" || to.scheme() == from.scheme() => Ok(to),
        Some(to) if to.scheme() == "http" => Err(bad_redirect("from HTTPS to plain HTTP")),
        _ => Err(bad_redirect("to something that is not a web address")),
    }
}

fn bad_redirect(how: &str) -> Problem {
    Problem::unavailable(format!("The server redirects {how}."))
        .fix("Use the address that the files are really at.")
        .field("base_url")
}

fn unreachable(error: &reqwest::Error, url: &Url) -> Problem {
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
    let (cause, fix) = match causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(_)) => (
            format!("The TLS certificate of {origin} is not trusted."),
            "Check that it is current and names this host, and that this machine trusts its CA.",
        ),
        Some(_) => (
            format!("The TLS handshake with {origin} failed."),
            "Check that the server speaks HTTPS at this port.",
        ),
        None if is_refused => (
            format!("Nothing accepts connections at {origin}."),
            "Check the host and the port, and that the server is running.",
        ),
        None if error.is_connect() => (
            format!("{origin} can't be reached."),
            "Check the host's spelling, and that a firewall lets this machine through.",
        ),
        None => (format!("{origin} did not answer as a web server does."), "Check the port."),
    };
    Problem::unavailable(cause).fix(fix).field("base_url")
}
