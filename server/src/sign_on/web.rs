//! Requests to the provider. They follow no redirect, and its replies are never quoted.

use std::{sync::LazyLock, time::Duration};

use headrace_api::{Problem, Result};
use headrace_connect::web::{Client, unreachable};
use reqwest::{RequestBuilder, header::ACCEPT};
use serde::de::DeserializeOwned;
use url::{Host, Url};

const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// The standard's words for a refusal. Any other may quote the request.
const ERROR_CODES: [&str; 13] = [
    "access_denied",
    "consent_required",
    "interaction_required",
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "login_required",
    "server_error",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
    "unsupported_response_type",
];

pub static CLIENT: LazyLock<Client> = LazyLock::new(Client::default);

/// Secrets and keys travel by it, so plain HTTP is for this machine alone.
pub fn address(what: &str, text: &str) -> Result<Url> {
    let is_safe = |url: &Url| {
        let is_local = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        let has_login = !url.username().is_empty() || url.password().is_some();
        (url.scheme() == "https" || url.scheme() == "http" && is_local) && !has_login
    };
    Url::parse(text).ok().filter(is_safe).ok_or_else(|| {
        Problem::invalid(format!("The {what} is not an HTTPS address."))
            .fix("Start it with https://, without a login. Only this machine may go without TLS.")
    })
}

pub fn error_code(said: &str) -> &'static str {
    ERROR_CODES.into_iter().find(|code| *code == said).unwrap_or("no standard reason")
}

/// `what` is the thing asked for, such as "its keys".
pub async fn json<T: DeserializeOwned>(
    request: RequestBuilder,
    url: &Url,
    what: &str,
) -> Result<T> {
    let broken = |error| unreachable(&error, url);
    let unfit = |answer: &str| {
        let origin = url.origin().ascii_serialization();
        Problem::unavailable(format!("Asked for {what}, {origin} {answer}."))
            .fix("Check the issuer, and the client's ID, secret and redirect URI at the provider.")
    };
    let request = request.header(ACCEPT, "application/json").timeout(TIME_LIMIT);
    let mut reply = request.send().await.map_err(broken)?;
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(broken)? {
        body.extend(chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(unfit("sent more than 1 MiB"));
        }
    }
    if !reply.status().is_success() {
        let said: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let code = said["error"].as_str().map(|said| format!(" ({})", error_code(said)));
        return Err(unfit(&format!("answered {}{}", reply.status(), code.unwrap_or_default())));
    }
    serde_json::from_slice(&body).map_err(|_| unfit("sent something else"))
}
