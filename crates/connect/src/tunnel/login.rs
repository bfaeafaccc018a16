//! Signing in at an SSH server, with a key, a password, or one after the other.

use std::sync::Arc;

use headrace_api::{
    Problem, Result, Secret,
    problem::OrInternal,
    source::{Tunnel, TunnelLogin},
};
use russh::{
    MethodKind,
    client::{AuthResult, KeyboardInteractiveAuthResponse as Dialogue},
    keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, decode_secret_key},
};
use tokio::task::spawn_blocking;

use super::{Session, errors};

const MAX_KEY_BYTES: usize = 64 << 10;
/// PAM asks once, and may then send a round without questions.
const MOST_ROUNDS: usize = 3;

pub async fn private_key(login: &TunnelLogin) -> Result<Option<PrivateKey>> {
    let TunnelLogin { private_key, passphrase, .. } = login.clone();
    let unreadable = Problem::invalid("The SSH private key can't be read.")
        .fix("Give it whole, from its BEGIN line to its END line. Ed25519, ECDSA and RSA work.")
        .field("tunnel.private_key");
    match private_key.expose().trim().len() {
        0 => return Ok(None),
        1..=MAX_KEY_BYTES => {}
        _ => return Err(unreadable),
    }
    // A passphrase is slow to try, by design.
    let decode = move || {
        let text = private_key.expose().trim();
        match decode_secret_key(text, None) {
            Ok(key) => Ok(Some(key)),
            Err(keys::Error::KeyIsEncrypted) => unlock(text, &passphrase).map(Some),
            Err(_) if text.contains("ENCRYPTED") => unlock(text, &passphrase).map(Some),
            Err(_) => Err(unreadable),
        }
    };
    spawn_blocking(decode).await.or_internal()?
}

fn unlock(key: &str, passphrase: &Secret) -> Result<PrivateKey> {
    decode_secret_key(key, Some(passphrase.expose())).map_err(|_| {
        Problem::invalid("The SSH private key is encrypted, and the passphrase doesn't open it.")
            .fix("Enter the key's passphrase.")
            .field("tunnel.passphrase")
    })
}

pub async fn sign_in(
    session: &mut Session,
    at: &Tunnel,
    key: Option<PrivateKey>,
    password: &Secret,
) -> Result<()> {
    let (user, broken) = (&at.user, |error| errors::connecting(&error, at));
    let (field, given) = match (&key, password.is_empty()) {
        (None, true) => {
            return Err(Problem::invalid("The SSH tunnel has no private key and no password.")
                .fix("Enter one of them.")
                .field("tunnel.private_key"));
        }
        (None, false) => ("tunnel.password", "password"),
        (Some(_), true) => ("tunnel.private_key", "key"),
        (Some(_), false) => ("tunnel.private_key", "key and password"),
    };
    if let Some(key) = key
        && by_key(session, user, key).await.map_err(broken)?
    {
        return Ok(());
    }
    if !password.is_empty() && by_password(session, user, password).await.map_err(broken)? {
        return Ok(());
    }
    Err(Problem::unavailable(format!(
        "The SSH server refused the user `{user}` with this {given}."
    ))
    .fix("Check both, and that the server lets the user sign in this way.")
    .field(field))
}

async fn by_key(session: &mut Session, user: &str, key: PrivateKey) -> Result<bool, russh::Error> {
    let hash = match key.algorithm().is_rsa() {
        true => session.best_supported_rsa_hash().await?.flatten().or(Some(HashAlg::Sha256)),
        false => None,
    };
    let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash);
    Ok(session.authenticate_publickey(user, key).await?.success())
}

/// Some servers take a password only as the answer to a prompt.
async fn by_password(
    session: &mut Session,
    user: &str,
    password: &Secret,
) -> Result<bool, russh::Error> {
    match session.authenticate_password(user, password.expose()).await? {
        AuthResult::Failure { remaining_methods: methods, .. }
            if methods.contains(&MethodKind::KeyboardInteractive)
                && !methods.contains(&MethodKind::Password) => {}
        outcome => return Ok(outcome.success()),
    }
    let mut reply = session.authenticate_keyboard_interactive_start(user, None::<String>).await?;
    let mut unsent = Some(password.expose().to_owned());
    for _ in 0..MOST_ROUNDS {
        let Dialogue::InfoRequest { prompts, .. } = &reply else { break };
        let answers = prompts.iter().map(|_| unsent.take().unwrap_or_default()).collect();
        reply = session.authenticate_keyboard_interactive_respond(answers).await?;
    }
    Ok(matches!(reply, Dialogue::Success))
}
