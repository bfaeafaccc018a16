//! Reaching an SSH server, and making sure that it is the pinned one before anything is sent.

use std::sync::Arc;

use headrace_api::{Problem, Result, source::Tunnel};
use russh::{
    Preferred,
    client::{self, Config, Handler},
    keys::{Algorithm, HashAlg, PublicKey, PublicKeyOrCertificate},
};

use super::{Session, errors};
use crate::{control::KEEPALIVE, database::reach};

/// The fingerprint that the server's key must have.
pub struct Pin(String);

#[derive(Debug)]
pub enum Failure {
    Ssh(russh::Error),
    OtherKey(Box<PublicKey>),
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        Self::Ssh(error)
    }
}

impl Handler for Pin {
    type Error = Failure;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } if fingerprint(key) == self.0 => Ok(true),
            PublicKeyOrCertificate::PublicKey { key, .. } => {
                Err(Failure::OtherKey(key.clone().into()))
            }
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}

/// A server has a key of each type and shows one, so it is asked for each until the pinned one comes.
pub async fn connect(at: &Tunnel) -> Result<Session> {
    let pinned = pinned(at)?;
    let addresses = reach::addresses(&at.host, at.port).await.map_err(|it| it.within("tunnel"))?;
    let mut types = Preferred::DEFAULT.key.to_vec();
    // This one signs with SHA-1.
    types.retain(|it| *it != Algorithm::Rsa { hash: None });
    let mut first_shown = None;
    loop {
        let mut config = Config::default();
        config.preferred.key = types.clone().into();
        (config.keepalive_interval, config.nodelay) = (Some(KEEPALIVE), true);
        match client::connect(Arc::new(config), &addresses[..], Pin(pinned.clone())).await {
            Ok(session) => return Ok(session),
            Err(Failure::OtherKey(key)) => {
                let (before, shown) = (types.len(), key.algorithm());
                types.retain(|it| *it != shown && !(is_rsa(it) && is_rsa(&shown)));
                let first = first_shown.get_or_insert_with(|| fingerprint(&key));
                if pinned.is_empty() || types.is_empty() || types.len() == before {
                    return Err(not_pinned(at, first));
                }
            }
            Err(Failure::Ssh(error)) => {
                return Err(match (first_shown, &error) {
                    (Some(shown), russh::Error::NoCommonAlgo { .. }) => not_pinned(at, &shown),
                    _ => errors::connecting(&error, at),
                });
            }
        }
    }
}

fn is_rsa(algorithm: &Algorithm) -> bool {
    matches!(algorithm, Algorithm::Rsa { .. })
}

fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

fn pinned(Tunnel { host_key, .. }: &Tunnel) -> Result<String> {
    if host_key.is_empty() || host_key.starts_with(Tunnel::SHA256) {
        return Ok(host_key.clone());
    }
    PublicKey::from_openssh(host_key).map(|key| fingerprint(&key)).map_err(|_| {
        Problem::invalid("The host key can't be read.")
            .fix("Paste the whole public key, or enter its fingerprint.")
            .field("tunnel.host_key")
    })
}

fn not_pinned(Tunnel { host, port, host_key, .. }: &Tunnel, shown: &str) -> Problem {
    const COMPARE: &str = "`ssh-keygen -lf` prints the fingerprint of each key in its /etc/ssh.";
    let problem = match host_key.is_empty() {
        true => Problem::unavailable(format!(
            "The SSH server {host}:{port} shows the key {shown}, and no key is pinned yet."
        ))
        .fix(format!("If that is the server's own, enter it as the host key. {COMPARE}")),
        false => Problem::unavailable(format!(
            "The SSH server {host}:{port} shows the key {shown}, which is not the pinned one."
        ))
        .fix(format!(
            "Another machine may be posing as it. Pin the new key only if it is the server's \
             own. {COMPARE}"
        )),
    };
    problem.field("tunnel.host_key")
}
