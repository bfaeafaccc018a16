//! Workers, and each server in its part as the keeper of its own runners.
//!
//! All that is known of a worker is in the store, so any server can answer any of its calls.

mod dispatch;
mod listing;
mod membership;
mod protocol;
mod watch;

pub(crate) use dispatch::Lobby;
pub use dispatch::{claim, keep_dispatching};
use headrace_api::{Problem, ProblemKind, Result, Secret, Timestamp, Uuid, worker::WorkerState};
pub use listing::{fleet, overview};
pub(crate) use listing::{lack, list, queue_depths};
pub(crate) use membership::{dismiss_holders, server_lost};
pub use membership::{drain, enlist_server, join, leave, report_loss};
pub use protocol::{VERSION, protocol};
pub use watch::keep_watch;

use crate::{
    Control,
    groups::tokens::{self, Admitted},
    jobs::lease,
    store::{Db, Row, now},
    vault::digest,
};

/// Proof that the caller has a group's token.
pub struct GroupPass(Admitted);

impl GroupPass {
    pub async fn authenticate(control: &Control, token: &Secret) -> Result<Self> {
        tokens::authenticate(&mut *control.store.read().await?, token).await.map(Self)
    }
}

/// Proof that the caller is a worker. It may have been removed since.
#[derive(Debug, Clone, Copy)]
pub struct WorkerPass {
    id: Uuid,
}

impl WorkerPass {
    pub async fn authenticate(control: &Control, key: &Secret) -> Result<Self> {
        let found =
            sql!("SELECT id, protocol FROM workers WHERE key_digest = $1", digest(key.expose()));
        let read = |row: &Row| Ok((row.get("id")?, row.get::<String>("protocol")?));
        let found = found.first(&mut *control.store.glance().await?, read).await?;
        let (id, spoken) = found.ok_or_else(not_a_member)?;
        if spoken == protocol() {
            return Ok(Self { id });
        }
        // The servers have been upgraded. It learns that when it tries to join again.
        let mut db = control.store.write().await?;
        membership::remove(control, &mut db, id, "is of another version than the server").await?;
        db.commit().await.and(Err(not_a_member()))
    }
}

fn not_a_member() -> Problem {
    Problem::new(ProblemKind::SignedOut, "This needs the key of a worker that is in a group.")
}

pub(crate) struct Member {
    pub id: Uuid,
    pub group: String,
    pub name: String,
    pub slots: u64,
    pub allows_scripts: bool,
    is_server: bool,
    is_draining: bool,
    seen_at: Timestamp,
}

impl Member {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            group: row.get("group_name")?,
            name: row.get("name")?,
            slots: row.get("slots")?,
            allows_scripts: row.get("allows_scripts")?,
            is_server: row.get::<Option<String>>("token_id")?.is_none(),
            is_draining: row.get("draining")?,
            seen_at: row.get("seen_at")?,
        })
    }

    pub(crate) async fn all(db: &mut Db) -> Result<Vec<Self>> {
        sql!("SELECT * FROM workers").all(db, Self::from_row).await
    }

    /// Whether it is a `headrace worker`, which has none of a server's disk.
    pub(crate) fn is_remote(&self) -> bool {
        !self.is_server
    }

    pub(crate) fn state(&self) -> WorkerState {
        match self.is_draining {
            _ if self.seen_at + lease::duration() / 2 < now() => WorkerState::Silent,
            true => WorkerState::Draining,
            false => WorkerState::Active,
        }
    }
}
