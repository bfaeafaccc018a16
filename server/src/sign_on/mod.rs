//! Single sign-on by OpenID Connect's authorization code flow.

pub mod browser;
mod claims;
mod discovery;
mod exchange;
mod id_token;
mod web;

use headrace_api::{
    Result,
    sign_on::{SetSignOn, SignOn, checked_text},
};
use headrace_control::{Control, access::Admin, sign_on};

pub async fn set(control: Control, admin: Admin, request: SetSignOn) -> Result<SignOn> {
    let mut provider = request.provider.checked()?;
    let client_secret = match request.client_secret {
        Some(secret) if !secret.is_empty() => {
            Some(checked_text("client_secret", "client secret", secret.expose())?.into())
        }
        kept_or_none => kept_or_none,
    };
    let found = discovery::fetch(&provider.issuer).await;
    // As the provider spells it, which is how its tokens will.
    provider.issuer = found.map_err(|problem| problem.field("issuer"))?.issuer.clone();
    sign_on::set(&control, admin, SetSignOn { provider, client_secret }).await
}
