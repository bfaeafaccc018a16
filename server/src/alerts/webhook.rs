//! Requests to a URL: the generic webhook, the heartbeat, and what the chat bots build on.

use aws_lc_rs::hmac;
use chrono::Utc;
use headrace_api::{Problem, ProblemKind, Result, Secret, problem::OrInternal};
use headrace_connect::web;
use headrace_control::alerts::{Message, channels::Target};
use reqwest::{RequestBuilder, StatusCode, header::CONTENT_TYPE};
use url::Url;

const MAX_REPLY_BYTES: usize = 16 << 10;

pub fn parse(url: &Secret) -> Result<Url> {
    let url = Url::parse(url.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Problem::invalid("This is not the URL of a web server.")
            .fix("Paste the whole of it, from https:// or http:// on.")
    })
}

pub fn sign(key: &str, text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), text.as_bytes())
}

pub async fn send(target: &Target, message: &Message) -> Result<()> {
    let (url, body) = (parse(&target.url)?, serde_json::to_string(message).or_internal()?);
    let mut request = post(&url)?;
    if !target.secret.is_empty() {
        let time = Utc::now().timestamp();
        let tag = sign(target.secret.expose(), &format!("{time}.{body}"));
        let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        request = request
            .header("Headrace-Timestamp", time)
            .header("Headrace-Signature", format!("sha256={hex}"));
    }
    status_of(request.body(body), &url).await
}

pub async fn beat(target: &Target) -> Result<()> {
    let url = parse(&target.url)?;
    status_of(web::Client::default().get(&url)?, &url).await
}

async fn status_of(request: RequestBuilder, url: &Url) -> Result<()> {
    let reply = request.send().await.map_err(|error| web::unreachable(&error, url))?;
    check(reply.status(), url, None)
}

pub fn post(url: &Url) -> Result<RequestBuilder> {
    let request = web::Client::default().post(url)?;
    Ok(request.header(CONTENT_TYPE, "application/json; charset=utf-8"))
}

/// Posts JSON, and gives the status and the start of the reply.
pub async fn exchange(url: &Url, body: &serde_json::Value) -> Result<(StatusCode, Vec<u8>)> {
    let broken = |error| web::unreachable(&error, url);
    let mut reply = post(url)?.body(body.to_string()).send().await.map_err(broken)?;
    let mut bytes = Vec::new();
    while bytes.len() < MAX_REPLY_BYTES
        && let Some(chunk) = reply.chunk().await.map_err(broken)?
    {
        bytes.extend(chunk);
    }
    Ok((reply.status(), bytes))
}

pub fn check(status: StatusCode, url: &Url, reason: Option<String>) -> Result<()> {
    let (kind, fix) = match status {
        _ if status.is_success() => return Ok(()),
        _ if web::is_passing(status) => (ProblemKind::Interrupted, "It may work later."),
        _ if status.is_redirection() => {
            (ProblemKind::Unavailable, "Redirects are not followed, so enter the final URL.")
        }
        _ => (ProblemKind::Unavailable, "Check the channel's URL."),
    };
    let origin = url.origin().ascii_serialization();
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    Err(Problem::new(kind, format!("{origin} answered {status}{reason}.")).fix(fix))
}
