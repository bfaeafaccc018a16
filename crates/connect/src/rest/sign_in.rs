//! OAuth2's grant of client credentials (RFC 6749, section 4.4).

use std::time::{Duration, Instant};

use headrace_api::{Problem, Result, Secret};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::{
    reply::{Reply, patiently},
    settings::{Address, ClientLogin},
    web_address,
};
use crate::{
    Control,
    store::web::{Client, unreachable},
};

/// Any other word of the server's may quote the request.
const ERROR_CODES: [&str; 7] = [
    "access_denied",
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

pub struct Token {
    pub secret: Secret,
    renew_at: Option<Instant>,
}

impl Token {
    pub fn is_stale(&self) -> bool {
        self.renew_at.is_some_and(|time| Instant::now() >= time)
    }

    /// Follows no redirect. A problem's field is one of the connection's.
    pub async fn fetch(
        http: &Client,
        source: &str,
        address: &Address,
        control: &Control,
        has_answered: bool,
    ) -> Result<Self> {
        let (url, asked_at) = (web_address(&address.token_url, "token_url")?, Instant::now());
        let attempt = || async {
            let mut request = (http.post(&url)?.body(form(address)))
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .header(ACCEPT, "application/json");
            if address.client_login == ClientLogin::Header {
                let escaped = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                let secret = escaped(address.client_secret.expose());
                request = request.basic_auth(escaped(&address.client_id), Some(secret));
            }
            let response = request.send().await;
            Reply::read(response.map_err(|error| unreachable(&error, &url).field("token_url"))?)
                .await
        };
        let reply = patiently(source, control, has_answered, attempt).await;
        let reply = reply.map_err(|problem| problem.field("token_url"))?;
        // As a `Value`, a long list would take many times its size.
        let body = Some(&reply.body).filter(|body| body.len() <= 1 << 20);
        let body: Value =
            body.and_then(|body| serde_json::from_slice(body).ok()).unwrap_or_default();
        let secret = body["access_token"].as_str().filter(|_| reply.status.is_success());
        let secret = secret.filter(|it| !it.is_empty() && it.bytes().all(|c| c.is_ascii_graphic()));
        let seconds =
            body["expires_in"].as_u64().or_else(|| body["expires_in"].as_str()?.parse().ok());
        let renew_at =
            seconds.and_then(|it| asked_at.checked_add(Duration::from_secs(it) / 10 * 9));
        Ok(Self { secret: secret.ok_or_else(|| refusal(&reply, &body))?.into(), renew_at })
    }
}

fn form(address: &Address) -> String {
    let mut pairs = vec![
        ("grant_type", "client_credentials"),
        ("scope", address.scope.as_str()),
        ("audience", address.audience.as_str()),
    ];
    if address.client_login == ClientLogin::Form {
        pairs.push(("client_id", address.client_id.as_str()));
        pairs.push(("client_secret", address.client_secret.expose()));
    }
    pairs.retain(|(_, value)| !value.is_empty());
    Serializer::new(String::new()).extend_pairs(pairs).finish()
}

fn refusal(reply: &Reply, body: &Value) -> Problem {
    let code = ERROR_CODES.into_iter().find(|code| body["error"] == *code);
    let (fix, field) = match (code, reply.status.as_u16()) {
        (Some("invalid_scope"), _) => ("Check the scope.", "scope"),
        (Some(_), _) | (_, 400 | 401 | 403) => (
            "Check the client's ID and secret. Some servers take them only with `client_login` set to `form`.",
            "client_secret",
        ),
        _ => ("Check the token URL.", "token_url"),
    };
    let code = code.map(|code| format!(" (`{code}`)")).unwrap_or_default();
    let message = format!("The token URL answered {}{code}, and gave no token.", reply.status);
    Problem::unavailable(message).fix(fix).field(field)
}
