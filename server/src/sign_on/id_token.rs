//! Checking an ID token (OpenID Connect Core 1.0, section 3.1.3.7).

use headrace_api::{Problem, Result, Secret, sign_on::Provider};
use headrace_control::same_secret;
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Header, Validation, decode, decode_header,
    errors::{Error, ErrorKind},
    jwk::Jwk,
};
use serde::Deserialize;
use serde_json::Value;

use super::claims::Claims;

/// As they come, so that a key of a kind that we don't know spoils no other.
#[derive(Deserialize)]
pub struct Keys {
    keys: Vec<Value>,
}

impl Keys {
    /// Those that may have signed a token with this header.
    fn fitting(&self, header: &Header) -> impl Iterator<Item = DecodingKey> {
        let named = self.keys.iter().filter(|key| {
            key["use"].as_str().is_none_or(|purpose| purpose == "sig")
                && header.kid.as_ref().is_none_or(|id| key["kid"] == *id)
        });
        let keys = named.filter_map(|key| DecodingKey::from_jwk(&Jwk::deserialize(key).ok()?).ok());
        keys.filter(|key| key.family() == header.alg.family())
    }
}

pub fn verify(token: &Secret, keys: &Keys, provider: &Provider, nonce: &Secret) -> Result<Claims> {
    let header = decode_header(token.expose()).ok();
    // Whoever can check such a signature can also make it.
    let header = header.filter(|header| header.alg.family() != AlgorithmFamily::Hmac);
    let header = header.ok_or_else(|| untrusted("is not signed with a private key"))?;
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    validation.set_issuer(&[&provider.issuer]);
    validation.set_audience(&[&provider.client_id]);
    validation.validate_nbf = true;
    let is_other_key = |error: &Error| matches!(error.kind(), ErrorKind::InvalidSignature);
    let claims = (keys.fitting(&header))
        .map(|key| decode::<Claims>(token.expose(), &key, &validation))
        .find(|outcome| !outcome.as_ref().is_err_and(is_other_key))
        .ok_or_else(|| untrusted("is signed by none of the provider's keys"))?
        .map_err(|error| untrusted(fault(&error)))?
        .claims;
    let has_other_audience = claims.texts("aud").len() > 1;
    if claims.text("azp").map_or(has_other_audience, |party| party != provider.client_id) {
        return Err(untrusted("is for another client"));
    }
    if !claims.text("nonce").is_some_and(|given| same_secret(&given.into(), nonce)) {
        return Err(untrusted("is for another sign-in"));
    }
    Ok(claims)
}

fn fault(error: &Error) -> &'static str {
    match error.kind() {
        ErrorKind::ExpiredSignature => "has expired by this machine's clock",
        ErrorKind::ImmatureSignature => "is not yet valid by this machine's clock",
        ErrorKind::InvalidIssuer => "is from another issuer",
        ErrorKind::InvalidAudience => "is for another client",
        ErrorKind::MissingRequiredClaim(_) => "lacks `exp`, `iss`, `aud` or `sub`",
        _ => "can't be read",
    }
}

fn untrusted(fault: &str) -> Problem {
    Problem::unavailable(format!("The ID token {fault}."))
}
