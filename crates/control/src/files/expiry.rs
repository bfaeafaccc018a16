//! Removing the kept files that the metadata no longer names.

use std::collections::HashSet;

use chrono::TimeDelta;
use headrace_api::{Result, Uuid, sync::dirty::DIRTY_ROWS_KEPT_DAYS};

use super::{Area, with_kept};
use crate::{
    Control,
    store::{Statement, now},
};

const KEEP_UPLOADS: TimeDelta = TimeDelta::hours(24);
const AREAS: [Area; 3] = [Area::Results, Area::DirtyRows, Area::Uploads];
/// The unfinished jobs that may have files. A node that is still queued has none.
const KEEPING_FILES: &str = "SELECT id FROM jobs
    WHERE state = 'running' OR (state = 'waiting' AND sealed_work IS NOT NULL)";

/// Removes the uploads of runs that have ended. They can be large, so it does not wait for `expire`.
pub(crate) async fn remove_spent_uploads(control: &Control) -> Result<()> {
    let spent = sql!(
        "SELECT id FROM uploads WHERE run_id IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = run_id AND finished_at IS NULL)"
    );
    let spent: Vec<String> = spent.column(&mut *control.store.read().await?).await?;
    if spent.is_empty() {
        return Ok(());
    }
    let mut db = control.store.write_unsynced().await?;
    for removal in Statement::among("DELETE FROM uploads WHERE id", &spent) {
        removal.run(&mut db).await?;
    }
    db.commit().await?;
    with_kept(control, move |kept| spent.iter().try_for_each(|id| kept.remove(Area::Uploads, id)))
        .await
}

pub(crate) async fn expire(control: &Control) -> Result<()> {
    // Listed first. Whatever made an entry has committed its row, if any, once the lock is ours.
    let listings: Vec<_> =
        with_kept(control, |kept| AREAS.iter().map(|&area| kept.list(area)).collect()).await?;
    let mut db = control.store.write().await?;
    sql!("DELETE FROM uploads WHERE run_id IS NULL AND sent_at < $1", now() - KEEP_UPLOADS)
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
        sql!("SELECT id FROM saved_files UNION ALL SELECT id FROM uploads").column(&mut db).await?,
    ];
    db.commit().await?;
    with_kept(control, move |kept| {
        for ((area, names), wanted) in AREAS.into_iter().zip(listings).zip(wanted) {
            let wanted: HashSet<String> = wanted.into_iter().collect();
            for name in names {
                let id = name.split('.').next().unwrap_or_default();
                if id.parse::<Uuid>().is_ok() && !wanted.contains(id) {
                    kept.remove(area, &name)?;
                }
            }
        }
        kept.remove_unfinished()
    })
    .await
}
