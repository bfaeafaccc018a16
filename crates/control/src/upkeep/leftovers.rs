//! Removing from disk what the metadata has let go of.

use std::collections::{BTreeMap, HashSet};

use chrono::TimeDelta;
use headrace_api::{Result, Uuid, job::Storage};

use crate::{
    Control, identity::sessions, quality::HOLDING, queries, store::now, warehouse::on_files,
};

const KEEP_RESULTS: TimeDelta = TimeDelta::hours(24);
/// How many discarded files are removed in one go.
const BATCH: usize = 2000;

/// Removes staged files that no job will publish, and discarded files and tables.
pub(super) async fn remove_abandoned(control: &Control) -> Result<()> {
    let mut db = control.store.read().await?;
    let abandoned = sql!(
        "SELECT staging.* FROM staging LEFT JOIN jobs ON jobs.id = job_id
         WHERE (jobs.id IS NULL OR (finished_at IS NOT NULL AND lease_digest IS NULL))
           AND job_id NOT IN ({HOLDING})"
    )
    .all(&mut db, |row| Ok((row.get("job_id")?, row.get("table_id")?)))
    .await?;
    let tables: Vec<Uuid> = sql!("SELECT table_id FROM discarded_tables").column(&mut db).await?;
    let files = sql!("SELECT * FROM discarded_files LIMIT {BATCH}")
        .all(&mut db, |row| Ok((row.get::<Uuid>("table_id")?, row.get::<String>("name")?)))
        .await?;
    drop(db);
    for (job, table) in abandoned {
        remove_staged(control, job, table).await?;
    }
    for table in tables {
        on_files(control, move |files| files.remove_table(table)).await?;
        let mut db = control.store.write().await?;
        sql!("DELETE FROM discarded_tables WHERE table_id = $1", table).run(&mut db).await?;
        db.commit().await?;
    }
    if files.is_empty() {
        return Ok(());
    }
    let mut by_table = BTreeMap::<Uuid, Vec<String>>::new();
    for (table, name) in &files {
        by_table.entry(*table).or_default().push(name.clone());
    }
    for (table, names) in by_table {
        on_files(control, move |files| files.remove(table, &names)).await?;
    }
    let mut db = control.store.write().await?;
    for (table, name) in files {
        sql!("DELETE FROM discarded_files WHERE table_id = $1 AND name = $2", table, name)
            .run(&mut db)
            .await?;
    }
    db.commit().await
}

async fn remove_staged(control: &Control, job: Uuid, table: Uuid) -> Result<()> {
    let prefix = Storage::file_prefix(job);
    // A script may have published some statements before it failed.
    let published = sql!(
        "SELECT name FROM files WHERE table_id = $1 AND name LIKE $2
         UNION SELECT seen_file FROM cursors WHERE table_id = $1 AND seen_file LIKE $2",
        table,
        format!("{prefix}%")
    );
    let published: Vec<String> = published.column(&mut *control.store.read().await?).await?;
    let published: HashSet<String> = published.into_iter().collect();
    on_files(control, move |files| {
        let staged = files.list(table, &prefix)?.into_iter().map(|(name, _)| name);
        files.remove(table, &Vec::from_iter(staged.filter(|name| !published.contains(name))))
    })
    .await?;
    let mut db = control.store.write().await?;
    sql!("DELETE FROM staging WHERE job_id = $1 AND table_id = $2", job, table)
        .run(&mut db)
        .await?;
    db.commit().await
}

/// Forgets expired sessions, results and uploads.
pub(super) async fn expire(control: &Control) -> Result<()> {
    let mut db = control.store.write().await?;
    sessions::forget_expired(&mut db).await?;
    queries::expire(&mut db).await?;
    sql!("DELETE FROM jobs WHERE run_id IS NULL AND finished_at < $1", now() - KEEP_RESULTS)
        .run(&mut db)
        .await?;
    db.commit().await?;
    crate::files::expire(control).await
}
