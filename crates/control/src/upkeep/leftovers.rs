//! Removing from disk what the metadata has let go of.

use std::{collections::HashSet, time::Duration};

use chrono::TimeDelta;
use headrace_api::{Result, Uuid, job::Storage, sync::dirty::DIRTY_ROWS_KEPT_DAYS};

use super::disk::{names_in, remove, remove_if_older};
use crate::{Control, identity::sessions, quality::HOLDING, queries, store::now, uploads};

const KEEP_RESULTS: TimeDelta = TimeDelta::hours(24);
const KEEP_UPLOADS: Duration = Duration::from_secs(24 * 60 * 60);
/// How many discarded files are removed in one go.
const BATCH: usize = 2000;
/// The unfinished jobs that may have files. A node that is still queued has none.
const KEEPING_FILES: &str = "SELECT id FROM jobs
    WHERE state = 'running' OR (state = 'waiting' AND sealed_work IS NOT NULL)";

/// Removes staged files that no job will publish, and discarded files and tables.
pub(super) async fn remove_abandoned(control: &Control) -> Result<()> {
    let storage = &control.settings.storage;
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
        remove(&storage.table(table)).await?;
        let mut db = control.store.write().await?;
        sql!("DELETE FROM discarded_tables WHERE table_id = $1", table).run(&mut db).await?;
        db.commit().await?;
    }
    if files.is_empty() {
        return Ok(());
    }
    for (table, name) in &files {
        remove(&storage.table(*table).join(name)).await?;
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
    let (folder, prefix) = (control.settings.storage.table(table), Storage::file_prefix(job));
    // A script may have published some statements before it failed.
    let published = sql!(
        "SELECT name FROM files WHERE table_id = $1 AND name LIKE $2
         UNION SELECT seen_file FROM cursors WHERE table_id = $1 AND seen_file LIKE $2",
        table,
        format!("{prefix}%")
    );
    let published: Vec<String> = published.column(&mut *control.store.read().await?).await?;
    let published: HashSet<String> = published.into_iter().collect();
    for name in names_in(&folder).await? {
        if name.starts_with(&prefix) && !published.contains(&name) {
            remove(&folder.join(name)).await?;
        }
    }
    let mut db = control.store.write().await?;
    sql!("DELETE FROM staging WHERE job_id = $1 AND table_id = $2", job, table)
        .run(&mut db)
        .await?;
    db.commit().await
}

/// Forgets expired sessions, results and uploads.
pub(super) async fn expire(control: &Control) -> Result<()> {
    let storage = &control.settings.storage;
    // Listed first. Whatever made an entry has committed its row, if any, once the lock is ours.
    let mut listings = Vec::new();
    for folder in [storage.all_scratch(), storage.all_dirty_rows(), uploads::saved(storage)] {
        listings.push((names_in(&folder).await?, folder));
    }
    let mut db = control.store.write().await?;
    sessions::forget_expired(&mut db).await?;
    queries::expire(&mut db).await?;
    sql!("DELETE FROM jobs WHERE run_id IS NULL AND finished_at < $1", now() - KEEP_RESULTS)
        .run(&mut db)
        .await?;
    let wanted: [Vec<String>; 3] = [
        sql!("SELECT id FROM jobs WHERE run_id IS NULL UNION ALL {KEEPING_FILES}")
            .column(&mut db)
            .await?,
        sql!(
            "SELECT id FROM jobs WHERE rows_dirty > 0 AND finished_at > $1 UNION ALL {KEEPING_FILES}",
            now() - TimeDelta::days(DIRTY_ROWS_KEPT_DAYS.into())
        )
        .column(&mut db)
        .await?,
        sql!("SELECT id FROM saved_files").column(&mut db).await?,
    ];
    db.commit().await?;
    for ((names, folder), wanted) in listings.into_iter().zip(wanted) {
        let wanted: HashSet<String> = wanted.into_iter().collect();
        for name in names {
            let id = name.split('.').next().unwrap_or_default();
            if id.parse::<Uuid>().is_ok() && !wanted.contains(id) {
                remove(&folder.join(name)).await?;
            }
        }
    }
    let incoming = uploads::incoming(storage);
    for name in names_in(&incoming).await? {
        remove_if_older(&incoming.join(name), KEEP_UPLOADS).await?;
    }
    Ok(())
}
