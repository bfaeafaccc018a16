//! What changes in metadata that is to be used in a new place.

use headrace_api::{Result, Timestamp, problem::OrInternal};
use sqlx::Connection;

use super::{Metadata, metadata::OFFLINE};
use crate::{
    audit::Event,
    jobs::loss,
    queries,
    store::{Db, MIGRATIONS},
    streams::deliveries::restored,
};

pub enum Origin {
    Backup {
        /// The original may have gone on after this moment.
        taken_at: Timestamp,
        /// A new id. With the original's, a server could be started on this metadata and the
        /// original's files, and would remove those that came after the backup.
        installation: String,
    },
    /// The original has stopped, and is used no more.
    Move,
}

pub struct Arrival {
    pub origin: Origin,
    /// The new warehouse's [`address`](crate::warehouse::address).
    pub warehouse: String,
}

impl Arrival {
    pub(super) async fn settle(&self, db: &mut Db) -> Result<()> {
        MIGRATIONS.run(&mut *db).await.or_internal()?;
        sql!("UPDATE installation SET warehouse = $1", self.warehouse).run(db).await?;
        for table in ["workers", "servers", "sign_in_failures"] {
            sql!("DELETE FROM {table}").run(db).await?;
        }
        // What they have staged stayed behind, so no runner that outlives the change may commit it.
        loss::end_left_behind(db).await?;
        // Results and uploads are not brought along.
        queries::expire(db).await?;
        sql!("DELETE FROM jobs WHERE run_id IS NULL AND finished_at IS NOT NULL").run(db).await?;
        sql!("DELETE FROM uploads").run(db).await?;
        let event = |action| Event::by(OFFLINE, action, &self.warehouse);
        match &self.origin {
            Origin::Backup { taken_at, installation } => {
                sql!("UPDATE installation SET id = $1", installation).run(db).await?;
                restored::note_restore(db).await?;
                let detail = format!("From a backup of {}", taken_at.format("%F %T UTC"));
                event("installation.restore").detail(detail).record(db).await
            }
            Origin::Move => event("installation.move").record(db).await,
        }
    }
}

impl Metadata {
    /// For metadata that stays where it is, while its files have moved.
    pub async fn settle(&mut self, arrival: &Arrival) -> Result<()> {
        let mut db = self.db.begin().await.or_internal()?;
        arrival.settle(&mut db).await?;
        db.commit().await.or_internal()
    }
}
