//! Cookie sessions. The store holds only a digest of each session's id.

use headrace_api::{Result, Timestamp, Uuid};
use serde::{Deserialize, Serialize};

use crate::{
    Control,
    access::{Actor, signed_out},
    store::{Db, now},
    vault::digest,
};

/// Whose a session is.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Holder {
    user: Uuid,
    epoch: u64,
}

impl From<&Actor> for Holder {
    fn from(actor: &Actor) -> Self {
        Self { user: actor.id, epoch: actor.epoch }
    }
}

impl Holder {
    pub async fn actor(self, control: &Control) -> Result<Actor> {
        self.find(&mut *control.store.read().await?).await
    }

    async fn find(self, db: &mut Db) -> Result<Actor> {
        sql!(
            "SELECT * FROM users WHERE id = $1 AND epoch = $2 AND disabled = 0",
            self.user,
            self.epoch
        )
        .first(db, Actor::from_row)
        .await?
        .ok_or_else(signed_out)
    }
}

/// Refuses an actor whose sessions have ended since they were recognised.
pub(crate) async fn ensure_current(db: &mut Db, actor: &Actor) -> Result<()> {
    Holder::from(actor).find(db).await.map(drop)
}

pub struct StoredSession {
    pub record: String,
    pub expires_at: Timestamp,
}

pub async fn save(
    control: &Control,
    id: &str,
    holder: Holder,
    session: StoredSession,
) -> Result<()> {
    let mut db = control.store.write().await?;
    let actor = holder.find(&mut db).await?;
    let id = digest(id);
    let replaced = sql!("DELETE FROM sessions WHERE id_digest = $1", id).run(&mut db).await?;
    sql!(
        "INSERT INTO sessions (id_digest, user_id, record, expires_at) VALUES ($1, $2, $3, $4)",
        id,
        holder.user,
        session.record,
        session.expires_at,
    )
    .run(&mut db)
    .await?;
    if replaced == 0 {
        actor.did("user.sign-in", &actor.name).record(&mut db).await?;
    }
    db.commit().await
}

pub async fn load(control: &Control, id: &str) -> Result<Option<StoredSession>> {
    sql!("SELECT * FROM sessions WHERE id_digest = $1 AND expires_at > $2", digest(id), now())
        .first(&mut *control.store.read().await?, |row| {
            Ok(StoredSession { record: row.get("record")?, expires_at: row.get("expires_at")? })
        })
        .await
}

pub async fn delete(control: &Control, id: &str) -> Result<()> {
    let mut db = control.store.write().await?;
    sql!("DELETE FROM sessions WHERE id_digest = $1", digest(id)).run(&mut db).await?;
    db.commit().await
}

pub(crate) async fn end_all(db: &mut Db, user: Uuid) -> Result<()> {
    sql!("UPDATE users SET epoch = epoch + 1 WHERE id = $1", user).run(db).await?;
    sql!("DELETE FROM sessions WHERE user_id = $1", user).run(db).await.map(drop)
}

pub(crate) async fn forget_expired(db: &mut Db) -> Result<()> {
    sql!("DELETE FROM sessions WHERE expires_at <= $1", now()).run(db).await.map(drop)
}
