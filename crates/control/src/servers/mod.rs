//! The servers of an installation.
//!
//! There can be several if the metadata is in PostgreSQL and the warehouse in a bucket. Each
//! answers any request and keeps the schedule, since all of that is decided under the store's
//! write lock. The one that joined first leads: it does the chores that need doing only once.

mod joining;
mod key;
mod pulse;

use headrace_api::{
    Result, Secret, Uuid,
    server::{ListServers, Server},
};
pub use joining::{Introduction, Membership, join, leave};
pub use key::check_key;
pub(crate) use key::key_check;
use tokio::sync::watch;

use crate::{
    Control,
    access::Admin,
    store::{Db, fenced},
    vault::digest,
};

/// Whether this server led when it last looked.
#[derive(Default)]
pub(crate) struct Lead(watch::Sender<bool>);

impl Lead {
    fn set(&self, leads: bool) {
        self.0.send_if_modified(|led| std::mem::replace(led, leads) != leads);
    }
}

/// Whether other servers may run beside this one.
pub fn is_shared(control: &Control) -> bool {
    control.store.is_postgres() && control.settings.bucket.is_some()
}

/// Runs endless work for as long as this server leads, and again whenever it does. Never returns.
///
/// A server that was frozen may not know yet that it has lost the lead. The work's writes to the
/// metadata fail then, but what it does elsewhere has to be harmless when it comes late.
pub async fn while_leading<F: Future<Output = ()>>(control: &Control, work: impl Fn() -> F) {
    if !is_shared(control) {
        return work().await;
    }
    let mut lead = control.lead.0.subscribe();
    while lead.wait_for(|&leads| leads).await.is_ok() {
        let is_lost = async { lead.wait_for(|&leads| !leads).await.is_ok() };
        tokio::select! {
            () = fenced(work()) => return,
            _ = is_lost => {}
        }
    }
}

pub async fn list(control: Control, _: Admin, _: ListServers) -> Result<Vec<Server>> {
    all(&mut *control.store.read().await?).await
}

pub(crate) async fn all(db: &mut Db) -> Result<Vec<Server>> {
    let mut servers = sql!("SELECT * FROM servers ORDER BY place")
        .all(db, |row| {
            Ok(Server {
                id: row.get::<Uuid>("id")?,
                host: row.get("host")?,
                address: row.get("address")?,
                version: row.get("version")?,
                slots: row.get("slots")?,
                leads: false,
                started_at: row.get("started_at")?,
            })
        })
        .await?;
    if let Some(first) = servers.first_mut() {
        first.leads = true;
    }
    Ok(servers)
}

/// Whether a running server has printed this in its set-up link.
pub async fn is_setup_code(control: &Control, code: &Secret) -> Result<bool> {
    let printed =
        sql!("SELECT COUNT(*) FROM servers WHERE setup_digest = $1", digest(code.expose()));
    Ok(printed.count(&mut *control.store.read().await?).await? > 0)
}
