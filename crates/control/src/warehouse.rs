//! Which warehouse the metadata describes, and what the services need done to its files.

use std::{sync::Arc, time::SystemTime};

use chrono::Utc;
use headrace_api::{
    Result, Uuid,
    job::{Bucket, TableCommit},
    problem::OrInternal,
};
use tokio::task::spawn_blocking;

use crate::{Control, Store, store::Db};

/// Stands for the data directory where a bucket's address would.
pub const LOCAL: &str = "local";

/// The tables' folders, wherever they are. Its calls block, and each can be repeated.
pub trait TableFiles: Send + Sync {
    /// Writes a commit's Delta log entry durably. One that is there already stays as it is.
    fn write_log_entry(&self, commit: &TableCommit) -> Result<()>;
    /// Sums up a Delta log in a checkpoint, from a commit that adds all the files of its version.
    fn write_checkpoint(&self, state: &TableCommit) -> Result<()>;
    /// Removes from a table's Delta log what only the versions before `oldest` need.
    fn trim_log(&self, table: Uuid, oldest: u64) -> Result<()>;
    /// The files beside the log whose names begin with `start`, and when each was written.
    fn list(&self, table: Uuid, start: &str) -> Result<Vec<(String, SystemTime)>>;
    fn remove(&self, table: Uuid, names: &[String]) -> Result<()>;
    /// Removes a table's folder, with its log.
    fn remove_table(&self, table: Uuid) -> Result<()>;
}

/// Does `work` on a thread that may block.
pub(crate) async fn on_files<T: Send + 'static>(
    control: &Control,
    work: impl FnOnce(&dyn TableFiles) -> Result<T> + Send + 'static,
) -> Result<T> {
    let tables = Arc::clone(&control.settings.tables);
    spawn_blocking(move || work(&*tables)).await.or_internal()?
}

/// As the metadata records it.
pub fn address(bucket: Option<&Bucket>) -> String {
    bucket.map_or(LOCAL.into(), Bucket::url)
}

/// Nothing for the data directory.
pub(crate) async fn bucket_url(db: &mut Db) -> Result<Option<String>> {
    sql!("SELECT warehouse FROM installation WHERE warehouse <> $1", LOCAL).value(db).await
}

impl Store {
    /// The installation's id, and its warehouse's [`address`] once that is settled.
    pub async fn warehouse(&self) -> Result<(String, Option<String>)> {
        let row = sql!("SELECT id, warehouse FROM installation")
            .first(&mut *self.read().await?, |row| Ok((row.get("id")?, row.get("warehouse")?)))
            .await?;
        row.ok_or("the metadata has no installation").or_internal()
    }

    /// Records a warehouse unless there is one, and tells which is recorded.
    pub async fn settle_warehouse(&self, bucket: Option<&Bucket>) -> Result<String> {
        let mut db = self.write().await?;
        sql!("UPDATE installation SET warehouse = $1 WHERE warehouse IS NULL", address(bucket))
            .run(&mut db)
            .await?;
        let recorded = sql!("SELECT warehouse FROM installation").value(&mut db).await?;
        db.commit().await.map(|()| recorded.unwrap_or_default())
    }

    /// Gives a new, higher stamp. Nothing if the one `found` in the bucket is ahead of ours.
    pub async fn raise_stamp(&self, found: u64) -> Result<Option<u64>> {
        let mut db = self.write().await?;
        let ours = sql!("SELECT stamp FROM installation").count(&mut db).await?;
        if ours < found {
            return Ok(None);
        }
        // By the clock, so that two copies don't count in step.
        let next = Utc::now().timestamp_millis().unsigned_abs().max(ours + 1);
        sql!("UPDATE installation SET stamp = $1", next).run(&mut db).await?;
        db.commit().await.map(|()| Some(next))
    }
}
