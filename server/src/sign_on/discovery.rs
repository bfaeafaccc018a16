//! What a provider says of itself (OpenID Connect Discovery 1.0).

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use headrace_api::{Problem, Result};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use super::web::{self, CLIENT};

const WELL_KNOWN: &str = "/.well-known/openid-configuration";
const KEEP_ANSWER: Duration = Duration::from_secs(300);
const KEEP_FAILURE: Duration = Duration::from_secs(2);

pub struct Discovery {
    pub issuer: String,
    pub authorization: Url,
    pub token: Url,
    pub keys: Url,
    pub user_info: Option<Url>,
    /// The client's secret goes into the form, and not into a header.
    pub posts_secret: bool,
}

#[derive(Deserialize)]
struct Document {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

struct Kept {
    issuer: String,
    until: Instant,
    outcome: Result<Arc<Discovery>>,
}

/// Anyone may start to sign in, and that must not let them flood the provider through us.
static LATEST: Mutex<Option<Kept>> = Mutex::const_new(None);

pub async fn recent(issuer: &str) -> Result<Arc<Discovery>> {
    let mut latest = LATEST.lock().await;
    if let Some(kept) = latest.as_ref()
        && kept.issuer == issuer
        && Instant::now() < kept.until
    {
        return kept.outcome.clone();
    }
    let outcome = fetch(issuer).await.map(Arc::new);
    let until = Instant::now() + if outcome.is_ok() { KEEP_ANSWER } else { KEEP_FAILURE };
    latest.insert(Kept { issuer: issuer.into(), until, outcome }).outcome.clone()
}

pub async fn fetch(issuer: &str) -> Result<Discovery> {
    let base = issuer.trim_end_matches(WELL_KNOWN).trim_end_matches('/');
    let url = web::address("issuer", &format!("{base}{WELL_KNOWN}"))?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err(Problem::invalid("An issuer has no `?` or `#` part.").fix("Leave it out."));
    }
    let found: Document = web::json(CLIENT.get(&url)?, &url, "its OpenID configuration").await?;
    if found.issuer.trim_end_matches('/') != base {
        return Err(Problem::unavailable("The provider at this address names another issuer.")
            .fix(format!("Enter exactly the `issuer` that {url} gives.")));
    }
    let address = |what: &str, text: &str| web::address(&format!("provider's {what}"), text);
    let methods = &found.token_endpoint_auth_methods_supported;
    let supports = |method: &str| methods.iter().any(|supported| supported == method);
    let user_info = found.userinfo_endpoint.map(|url| address("userinfo_endpoint", &url));
    Ok(Discovery {
        authorization: address("authorization_endpoint", &found.authorization_endpoint)?,
        token: address("token_endpoint", &found.token_endpoint)?,
        keys: address("jwks_uri", &found.jwks_uri)?,
        user_info: user_info.transpose()?,
        posts_secret: supports("client_secret_post") && !supports("client_secret_basic"),
        issuer: found.issuer,
    })
}
