//! Servers that share an installation have to share the key to its secrets.

use headrace_api::{Problem, Result, Secret};

use super::is_shared;
use crate::{Control, Vault, store::Db};

/// Refuses another key than the installation's, unless it `is_new` and no other server runs.
/// A server that can have no other beside it may always bring another.
pub async fn check_key(control: &Control, is_new: bool) -> Result<()> {
    let ours = fingerprint(control)?;
    let mut db = control.store.write().await?;
    match stored(&mut db).await? {
        Some(known) if known == ours.expose() => return Ok(()),
        Some(_) if is_shared(control) => {
            if !is_new {
                return Err(another_key());
            }
            if let Some(other) = control.store.connected_servers(&mut db).await?.first() {
                return Err(Problem::conflict(format!(
                    "The server on {} ({}) still uses the old secret key.",
                    other.host, other.address
                ))
                .fix("Stop every server before you change the key."));
            }
        }
        _ => {}
    }
    sql!("UPDATE installation SET key_check = $1", ours.expose()).run(&mut db).await?;
    db.commit().await
}

/// For a server that comes back, as the key may have changed while it was away.
pub(super) async fn require_same(control: &Control, db: &mut Db) -> Result<()> {
    let ours = fingerprint(control)?;
    match stored(db).await? {
        Some(known) if known != ours.expose() => Err(another_key()),
        _ => Ok(()),
    }
}

fn fingerprint(control: &Control) -> Result<Secret> {
    key_check(&control.vault)
}

pub(crate) fn key_check(vault: &Vault) -> Result<Secret> {
    vault.derive("recognising the key")
}

async fn stored(db: &mut Db) -> Result<Option<String>> {
    Ok(sql!("SELECT key_check FROM installation").value::<Option<_>>(db).await?.flatten())
}

fn another_key() -> Problem {
    Problem::conflict("This server has another secret key than the installation's.").fix(
        "Set HEADRACE_SECRET_KEY to what secret.key holds in the first server's data directory. \
         If that key is lost, stop every server and start one with --new-secret-key.",
    )
}
