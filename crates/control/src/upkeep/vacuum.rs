//! Letting go of what can no longer be restored, and that no running job can still be reading.

use std::collections::HashSet;

use chrono::TimeDelta;
use headrace_api::{Result, Timestamp, Uuid, problem::OrInternal};

use crate::{
    Control,
    catalog::history::RESTORABLE,
    jobs::MAX_TIME_LIMIT,
    store::{Db, now},
    warehouse::on_files,
};

/// How many of a table's versions stay listed, however old they are.
const LISTED_VERSIONS: u64 = 1000;

/// A job may start to read a version just before it is replaced. The hour is for ending that job.
const READING: TimeDelta = TimeDelta::seconds(MAX_TIME_LIMIT as i64 + 3600);
/// A log gets a version with each commit, so they go this much at a time.
const LOG_STRIDE: TimeDelta = TimeDelta::hours(1);

fn grace() -> TimeDelta {
    RESTORABLE + READING
}

/// Discards removed files, dropped tables, and reserved tables whose job has ended.
///
/// No version of a captured table is restored, so only its checkpoints outlast their readers.
pub(super) async fn discard_old(control: &Control) -> Result<()> {
    const GONE: &str = "FROM tables WHERE dropped_at < $1
        OR (versions = 0 AND id NOT IN (SELECT table_id FROM staging))";
    // The Delta log is written from the rows that go, so it has to have them already.
    const LAST_HORIZON: &str = "COALESCE((SELECT MIN(version) FROM checkpoints
        WHERE table_id = tables.id AND version < logged_versions), logged_versions - 1)";
    let (cutoff, unread) = (now() - grace(), now() - READING);
    let mut db = control.store.read().await?;
    let gone = sql!(
        "SELECT (SELECT COUNT(*) {GONE})
           + (SELECT COUNT(*) FROM checkpoints WHERE retired_at < $2)",
        cutoff,
        unread
    );
    let any_gone = gone.count(&mut db).await? > 0;
    let aged: Vec<(Uuid, bool)> = sql!(
        "SELECT id, capture_id FROM tables WHERE horizon < {LAST_HORIZON}
         AND (SELECT committed_at FROM table_versions
           WHERE table_id = tables.id AND version = horizon + 1)
           < CASE WHEN capture_id IS NULL THEN $1 ELSE $2 END",
        cutoff,
        unread - LOG_STRIDE,
    )
    .all(&mut db, |row| Ok((row.get("id")?, row.get::<Option<Uuid>>("capture_id")?.is_some())))
    .await?;
    drop(db);
    if any_gone {
        let mut db = control.store.write().await?;
        sql!("INSERT INTO discarded_tables SELECT id {GONE}", cutoff).run(&mut db).await?;
        sql!("DELETE FROM captures WHERE id IN (SELECT capture_id {GONE})", cutoff)
            .run(&mut db)
            .await?;
        sql!("DELETE {GONE}", cutoff).run(&mut db).await?;
        discard_retired(&mut db, unread).await?;
        db.commit().await?;
    }
    for (table, is_captured) in aged {
        let mut db = control.store.write().await?;
        let horizon = sql!(
            "SELECT version FROM table_versions WHERE table_id = $1 AND committed_at < $2
               AND version + 0 <= (SELECT {LAST_HORIZON} FROM tables WHERE id = $1)
             ORDER BY committed_at DESC, version DESC LIMIT 1",
            table,
            if is_captured { unread } else { cutoff }
        );
        if let Some(horizon) = horizon.value(&mut db).await? {
            advance(&mut db, table, horizon).await?;
        }
        db.commit().await?;
    }
    Ok(())
}

/// Forgets the checkpoints that were retired before a time. A state's files that no other has go
/// too, since earlier checkpoints keep its horizon where it is.
async fn discard_retired(db: &mut Db, before: Timestamp) -> Result<()> {
    const UNUSED: &str = "FROM files WHERE table_id = $1 AND removed_in IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM checkpoints
          WHERE checkpoints.table_id = $1 AND version >= added_in AND version < removed_in)";
    let states = sql!(
        "SELECT id FROM tables WHERE facet = 'state'
           AND id IN (SELECT table_id FROM checkpoints WHERE retired_at < $1)",
        before
    );
    let states: Vec<Uuid> = states.column(db).await?;
    sql!("DELETE FROM checkpoints WHERE retired_at < $1", before).run(db).await?;
    for state in states {
        sql!("INSERT INTO discarded_files (table_id, name) SELECT table_id, name {UNUSED}", state)
            .run(db)
            .await?;
        sql!("DELETE {UNUSED}", state).run(db).await?;
    }
    Ok(())
}

/// Keeps only what the versions from `horizon` on need.
async fn advance(db: &mut Db, table: Uuid, horizon: u64) -> Result<()> {
    let steps = [
        // A file that was restored has a later row too.
        sql!(
            "INSERT INTO discarded_files (table_id, name)
             SELECT DISTINCT table_id, name FROM files WHERE table_id = $1 AND removed_in <= $2
               AND NOT EXISTS (SELECT 1 FROM files later
                 WHERE later.table_id = $1 AND later.name = files.name
                   AND COALESCE(later.removed_in, $2 + 1) > $2)",
            table,
            horizon
        ),
        sql!("DELETE FROM files WHERE table_id = $1 AND removed_in <= $2", table, horizon),
        sql!("UPDATE tables SET horizon = $2 WHERE id = $1", table, horizon),
    ];
    for step in steps {
        step.run(db).await?;
    }
    let versions = sql!("SELECT versions FROM tables WHERE id = $1", table).count(db).await?;
    let listed_from = horizon.min(versions.saturating_sub(LISTED_VERSIONS));
    const UNLISTED: &str = "WHERE table_id = $1 AND version < $2";
    sql!("DELETE FROM partition_changes {UNLISTED}", table, listed_from).run(db).await?;
    sql!("DELETE FROM table_versions {UNLISTED} AND definition IS NULL", table, listed_from)
        .run(db)
        .await
        .map(drop)
}

/// The part of vacuum that looks at all that a table has, and is therefore rare.
pub(super) async fn sweep_folders(control: &Control) -> Result<()> {
    let tables = sql!("SELECT id, horizon FROM tables")
        .all(&mut *control.store.read().await?, |row| Ok((row.get("id")?, row.get("horizon")?)))
        .await?;
    let mut outcome = Ok(());
    for (table, horizon) in tables {
        outcome = outcome.and(remove_orphans(control, table).await);
        if horizon > 0 {
            outcome = outcome.and(forget_before(control, table, horizon).await);
        }
    }
    outcome
}

/// Removes old data files that the catalog has never heard of, such as a power cut leaves.
async fn remove_orphans(control: &Control, table: Uuid) -> Result<()> {
    // Listed first. A file's job then either still has its note, or has published all it will.
    let listed = on_files(control, move |files| files.list(table, "")).await?;
    let mut db = control.store.read().await?;
    let known: Vec<String> =
        sql!("SELECT name FROM files WHERE table_id = $1", table).column(&mut db).await?;
    let writers: Vec<String> =
        sql!("SELECT job_id FROM staging WHERE table_id = $1", table).column(&mut db).await?;
    drop(db);
    let (known, age) = (HashSet::<String>::from_iter(known), grace().to_std().or_internal()?);
    let orphans = listed.into_iter().filter(|(name, written)| {
        name.ends_with(".parquet")
            && !known.contains(name)
            && !writers.iter().any(|job| name.starts_with(job))
            && written.elapsed().is_ok_and(|it| it > age)
    });
    let orphans = Vec::from_iter(orphans.map(|(name, _)| name));
    on_files(control, move |files| files.remove(table, &orphans)).await
}

async fn forget_before(control: &Control, table: Uuid, horizon: u64) -> Result<()> {
    on_files(control, move |files| files.trim_log(table, horizon)).await?;
    let mut db = control.store.write_unsynced().await?;
    sql!(
        "DELETE FROM partition_prefixes WHERE table_id = $1 AND NOT EXISTS (SELECT 1 FROM files
           WHERE files.table_id = $1 AND files.partition_values = partition_prefixes.partition_values)",
        table
    )
    .run(&mut db)
    .await?;
    db.commit().await
}
