//! Tidying up after crashes, failures and time. Every step can be repeated safely.

use std::{collections::HashSet, io, path::Path, time::Duration};

use chrono::TimeDelta;
use headrace_api::{
    Result, Uuid, job::Storage, problem::OrInternal, sync::dirty::DIRTY_ROWS_KEPT_DAYS,
};
use tokio::fs;

use crate::{Control, catalog::delta_log, identity::sessions, jobs::lease, store::now, uploads};

const KEEP_RESULTS: TimeDelta = TimeDelta::hours(24);
const KEEP_UPLOADS: Duration = Duration::from_secs(24 * 60 * 60);

/// Completes or ends all that an earlier server left half done. Call it before serving.
pub async fn recover(control: &Control) -> Result<()> {
    delta_log::catch_up_all(control).await?;
    lease::end_interrupted(control).await?;
    remove_abandoned_files(control).await
}

/// Removes staged files that no job will publish, and the folders of deleted workspaces' tables.
pub async fn remove_abandoned_files(control: &Control) -> Result<()> {
    let storage = &control.settings.storage;
    let mut db = control.store.read().await?;
    let abandoned = sql!(
        "SELECT staging.* FROM staging LEFT JOIN jobs ON jobs.id = job_id
         WHERE jobs.id IS NULL OR (finished_at IS NOT NULL AND lease_digest IS NULL)"
    )
    .all(&mut db, |row| Ok((row.get::<Uuid>("job_id")?, row.get::<Uuid>("table_id")?)))
    .await?;
    let discarded: Vec<Uuid> =
        sql!("SELECT table_id FROM discarded_tables").column(&mut db).await?;
    drop(db);
    for (job, table) in abandoned {
        let prefix = Storage::file_prefix(job);
        // A script may have published some statements before it failed.
        let published = sql!(
            "SELECT name FROM files WHERE table_id = $1 AND name LIKE $2",
            table,
            format!("{prefix}%")
        );
        let published: Vec<String> = published.column(&mut *control.store.read().await?).await?;
        let published: HashSet<String> = published.into_iter().collect();
        for name in names_in(&storage.table(table)).await.or_internal()? {
            if name.starts_with(&prefix) && !published.contains(&name) {
                unless_missing(fs::remove_file(storage.table(table).join(name)).await)
                    .or_internal()?;
            }
        }
        let mut db = control.store.write().await?;
        sql!("DELETE FROM staging WHERE job_id = $1 AND table_id = $2", job, table)
            .run(&mut db)
            .await?;
        db.commit().await?;
    }
    for table in discarded {
        unless_missing(fs::remove_dir_all(storage.table(table)).await).or_internal()?;
        let mut db = control.store.write().await?;
        sql!("DELETE FROM discarded_tables WHERE table_id = $1", table).run(&mut db).await?;
        db.commit().await?;
    }
    Ok(())
}

/// Forgets expired sessions, results and files, and retries Delta log entries that failed.
pub async fn expire(control: &Control) -> Result<()> {
    let storage = &control.settings.storage;
    // Listed first. Whatever made an entry has committed its row, if any, once the lock is ours.
    let mut listings = Vec::new();
    for folder in [storage.all_scratch(), storage.all_dirty_rows(), uploads::saved(storage)] {
        listings.push((names_in(&folder).await.or_internal()?, folder));
    }
    let mut db = control.store.write().await?;
    sessions::forget_expired(&mut db).await?;
    sql!("DELETE FROM jobs WHERE run_id IS NULL AND finished_at < $1", now() - KEEP_RESULTS)
        .run(&mut db)
        .await?;
    let wanted: [Vec<String>; 3] = [
        sql!("SELECT id FROM jobs WHERE run_id IS NULL OR finished_at IS NULL")
            .column(&mut db)
            .await?,
        sql!(
            "SELECT id FROM jobs WHERE finished_at IS NULL OR (rows_dirty > 0 AND finished_at > $1)",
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
                unless_missing(remove(&folder.join(name)).await).or_internal()?;
            }
        }
    }
    remove_unused_uploads(&uploads::incoming(storage)).await.or_internal()?;
    delta_log::catch_up_all(control).await
}

async fn remove_unused_uploads(folder: &Path) -> io::Result<()> {
    for path in names_in(folder).await?.into_iter().map(|name| folder.join(name)) {
        let Some(details) = unless_missing(fs::metadata(&path).await)? else { continue };
        if details.modified()?.elapsed().is_ok_and(|age| age > KEEP_UPLOADS) {
            unless_missing(fs::remove_file(path).await)?;
        }
    }
    Ok(())
}

async fn remove(path: &Path) -> io::Result<()> {
    match fs::metadata(path).await?.is_dir() {
        true => fs::remove_dir_all(path).await,
        false => fs::remove_file(path).await,
    }
}

async fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    if let Some(mut entries) = unless_missing(fs::read_dir(folder).await)? {
        while let Some(entry) = entries.next_entry().await? {
            names.extend(entry.file_name().into_string());
        }
    }
    Ok(names)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
