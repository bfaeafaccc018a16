//! SASL: PLAIN, and SCRAM as in RFC 5802.

use std::num::NonZeroU32;

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use bytes::Bytes;
use headrace_api::{Problem, Result};
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};

use super::broker::Broker;
use crate::kafka::settings::{Address, Login};

/// Kafka allows 4,096 to 16,384.
const ROUNDS: std::ops::RangeInclusive<u32> = 4096..=100_000;

type Hash = (pbkdf2::Algorithm, hmac::Algorithm);

pub async fn sign_in(broker: &mut Broker, address: &Address) -> Result<()> {
    let (mechanism, hash) = match address.login {
        Login::Nobody => return Ok(()),
        Login::Plain => ("PLAIN", None),
        Login::Scram256 => ("SCRAM-SHA-256", Some((pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256))),
        Login::Scram512 => ("SCRAM-SHA-512", Some((pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512))),
    };
    let handshake = SaslHandshakeRequest::default().with_mechanism(mechanism.into());
    let offer = broker.send(&handshake).await.map_err(|problem| problem.field("login"))?;
    if offer.error_code != 0 {
        let offered = Vec::from_iter(offer.mechanisms.iter().map(|it| it.as_str())).join(", ");
        let fix = match offered.is_empty() {
            true => "Set the login to `none`, or use a listener that has SASL.".into(),
            false => format!("Choose one that it offers: {offered:.200}."),
        };
        let message = format!("The broker doesn't offer the login {mechanism}.");
        return Err(Problem::unavailable(message).fix(fix).field("login"));
    }
    let (user, password) = (&address.user, address.password.expose());
    match hash {
        Some(hash) => scram(broker, hash, user, password).await,
        None => say(broker, user, format!("\0{user}\0{password}")).await.map(drop),
    }
}

async fn scram(broker: &mut Broker, hash: Hash, user: &str, password: &str) -> Result<()> {
    let impostor = || {
        Problem::unavailable("The broker didn't prove that it knows the account.")
            .fix("Check that the host is the broker that you mean.")
            .field("login")
    };
    let nonce = format!("{:032x}", rand::random::<u128>());
    let opening = format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C"));
    let challenge = say(broker, user, format!("n,,{opening}")).await?;
    let challenge = String::from_utf8_lossy(&challenge);
    let part = |name: &str| challenge.split(',').find_map(|part| part.strip_prefix(name));
    let nonces = part("r=").filter(|both| both.starts_with(&nonce)).ok_or_else(impostor)?;
    let salt = part("s=").and_then(|salt| BASE64.decode(salt).ok()).ok_or_else(impostor)?;
    let rounds = part("i=").and_then(|it| it.parse().ok()).filter(|it| ROUNDS.contains(it));
    let rounds = rounds.and_then(NonZeroU32::new).ok_or_else(impostor)?;

    let (stretch, mac) = hash;
    let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
    let mut salted = vec![0; mac.digest_algorithm().output_len()];
    pbkdf2::derive(stretch, rounds, &salt, password.as_bytes(), &mut salted);
    let answer = format!("c=biws,r={nonces}");
    let transcript = format!("{opening},{challenge},{answer}");
    let key = sign(&salted, "Client Key");
    let stored = digest::digest(mac.digest_algorithm(), key.as_ref());
    let signature = sign(stored.as_ref(), &transcript);
    let proof = Vec::from_iter(key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b));
    let verdict = say(broker, user, format!("{answer},p={}", BASE64.encode(proof))).await?;
    let expected = BASE64.encode(sign(sign(&salted, "Server Key").as_ref(), &transcript));
    if verdict.starts_with(format!("v={expected}").as_bytes()) { Ok(()) } else { Err(impostor()) }
}

async fn say(broker: &mut Broker, user: &str, words: String) -> Result<Bytes> {
    let request = SaslAuthenticateRequest::default().with_auth_bytes(words.into());
    let reply = broker.send(&request).await?;
    if reply.error_code == 0 {
        return Ok(reply.auth_bytes);
    }
    Err(Problem::unavailable(format!("The broker refused the user `{user}` or its password."))
        .fix("Check both, and that the account has this kind of login.")
        .field("password"))
}
