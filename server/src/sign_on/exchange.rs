//! The two halves of the flow: the request that the browser carries, and trading its code.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use headrace_api::{Problem, Result, Secret};
use headrace_control::sign_on::{Attempt, Identity, Registration};
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use url::{
    Url,
    form_urlencoded::{Serializer, byte_serialize},
};

use super::{
    claims::Claims,
    discovery::Discovery,
    id_token::{self, Keys},
    web::{self, CLIENT},
};

#[derive(Deserialize)]
struct Tokens {
    id_token: Secret,
    access_token: Option<Secret>,
}

pub fn authorization_url(client: &Registration, at: &Discovery, attempt: &Attempt) -> Url {
    let others = client.provider.scopes.split_whitespace().filter(|scope| *scope != "openid");
    let scopes = Vec::from_iter(["openid"].into_iter().chain(others)).join(" ");
    let challenge = digest(&SHA256, attempt.verifier.expose().as_bytes());
    let mut url = at.authorization.clone();
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", &client.provider.client_id),
        ("redirect_uri", &client.redirect_uri),
        ("scope", &scopes),
        ("state", attempt.state.expose()),
        ("nonce", attempt.nonce.expose()),
        ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(challenge)),
        ("code_challenge_method", "S256"),
    ]);
    url
}

/// Whose code this is.
pub async fn identify(
    client: &Registration,
    at: &Discovery,
    attempt: &Attempt,
    code: &Secret,
) -> Result<Identity> {
    let provider = &client.provider;
    let tokens = redeem(client, at, attempt, code).await?;
    // Asked for each time, so a new key counts at once, and a withdrawn one no longer does.
    let keys: Keys = web::json(CLIENT.get(&at.keys)?, &at.keys, "its keys").await?;
    let mut claims = id_token::verify(&tokens.id_token, &keys, provider, &attempt.nonce)?;
    if !claims.is_complete(provider)
        && let (Some(url), Some(token)) = (&at.user_info, &tokens.access_token)
    {
        let request = CLIENT.get(url)?.bearer_auth(token.expose());
        let more: Claims = web::json(request, url, "the user's claims").await?;
        if more.text("sub") != claims.text("sub") {
            return Err(Problem::unavailable("The provider gave the claims of another user."));
        }
        claims.complete_from(more);
    }
    claims.identity(provider)
}

async fn redeem(
    client: &Registration,
    at: &Discovery,
    attempt: &Attempt,
    code: &Secret,
) -> Result<Tokens> {
    let id = client.provider.client_id.as_str();
    let mut request = CLIENT.post(&at.token)?;
    let mut form = vec![
        ("grant_type", "authorization_code"),
        ("code", code.expose()),
        ("redirect_uri", &client.redirect_uri),
        ("code_verifier", attempt.verifier.expose()),
    ];
    match client.secret.as_ref().map(Secret::expose) {
        None => form.push(("client_id", id)),
        Some(secret) if at.posts_secret => {
            form.extend([("client_id", id), ("client_secret", secret)]);
        }
        Some(secret) => {
            let escaped = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(escaped(id), Some(escaped(secret)));
        }
    }
    let body = Serializer::new(String::new()).extend_pairs(form).finish();
    let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body);
    web::json(request, &at.token, "an ID token").await
}
