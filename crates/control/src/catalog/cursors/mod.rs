//! The cursors of incremental syncs. They move in the commits of their tables.

mod follow;
mod manage;

pub(super) use follow::{follow_overwrite, follow_removal, follow_undo};
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    cursor::{CursorState, StoredCursor},
    sync::SyncJob,
};
pub use manage::{list, reset};

use super::{Entry, history::RESTORABLE};
use crate::{
    access::Permit,
    store::{Db, Json, Row, now},
};

/// One revision of a cursor.
struct Record {
    cursor: StoredCursor,
    version: u64,
    moved_at: Timestamp,
    moved_by: Option<String>,
}

impl Record {
    fn from_row(row: &Row) -> Result<Self> {
        let (name, revision) = (row.get("name")?, row.get("revision")?);
        Ok(Self {
            cursor: StoredCursor { name, revision, state: row.optional_json("state")? },
            version: row.get("version")?,
            moved_at: row.get("moved_at")?,
            moved_by: row.get("moved_by")?,
        })
    }
}

/// The table's cursors as they are now, by name, also those that have been reset.
async fn current(db: &mut Db, table: Uuid) -> Result<Vec<Record>> {
    let latest = sql!(
        "SELECT * FROM cursors WHERE table_id = $1 AND (name, revision) IN
           (SELECT name, MAX(revision) FROM cursors WHERE table_id = $1 GROUP BY name)",
        table
    );
    let mut records = latest.all(db, Record::from_row).await?;
    records.sort_by(|a, b| a.cursor.name.cmp(&b.cursor.name));
    Ok(records)
}

pub(crate) async fn stored(db: &mut Db, table: Uuid, name: &str) -> Result<StoredCursor> {
    let latest = sql!(
        "SELECT * FROM cursors WHERE table_id = $1 AND name = $2 ORDER BY revision DESC LIMIT 1",
        table,
        name
    );
    let unused = || StoredCursor { name: name.into(), revision: 0, state: None };
    Ok(latest.first(db, Record::from_row).await?.map_or_else(unused, |record| record.cursor))
}

/// Where a job, with its parameters filled in, goes on from.
pub(crate) async fn of_job(
    db: &mut Db,
    table: Uuid,
    job: &SyncJob,
) -> Result<Option<StoredCursor>> {
    let Some(name) = job.cursor_name() else { return Ok(None) };
    stored(db, table, &name).await.map(Some)
}

/// Moves a cursor together with the table's next version, unless it has moved since it was read.
pub(super) async fn advance(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    moved: &StoredCursor,
) -> Result<()> {
    let present = stored(db, table.id, &moved.name).await?;
    if present.revision != moved.revision {
        let (cursor, name) = (&moved.name, &table.definition.name);
        return Err(Problem::conflict(format!(
            "The cursor `{cursor}` of `{name}` was moved by another run, or reset, after this run \
             had read it."
        ))
        .fix("Nothing was written. Run it again."));
    }
    store(db, permit, table.id, &present, moved.state.as_ref(), table.versions).await
}

/// Gives a cursor its next revision, if `state` is another than it has.
async fn store(
    db: &mut Db,
    permit: &Permit,
    table: Uuid,
    present: &StoredCursor,
    state: Option<&CursorState>,
    version: u64,
) -> Result<()> {
    if present.state.as_ref() == state {
        return Ok(());
    }
    sql!(
        "INSERT INTO cursors (table_id, name, revision, version, state, seen_file, moved_at, moved_by)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        table,
        present.name,
        present.revision + 1,
        version,
        state.map(Json),
        state.and_then(|state| state.seen.as_ref()).map(|file| file.name.as_str()),
        now(),
        permit.user_name(),
    )
    .run(db)
    .await?;
    forget_old(db, table, &present.name).await
}

/// Lets go of the revisions to which no undo can lead back.
async fn forget_old(db: &mut Db, table: Uuid, name: &str) -> Result<()> {
    const OWN: &str = "FROM cursors WHERE table_id = $1 AND name = $2";
    let oldest = sql!(
        "SELECT revision {OWN} AND moved_at < $3 ORDER BY revision DESC LIMIT 1",
        table,
        name,
        now() - RESTORABLE
    );
    let Some(oldest) = oldest.value::<u64>(db).await? else { return Ok(()) };
    sql!(
        "INSERT INTO discarded_files (table_id, name)
         SELECT DISTINCT table_id, seen_file {OWN} AND revision < $3 AND seen_file IS NOT NULL
           AND seen_file NOT IN (SELECT seen_file {OWN} AND revision >= $3 AND seen_file IS NOT NULL)",
        table,
        name,
        oldest
    )
    .run(db)
    .await?;
    sql!("DELETE {OWN} AND revision < $3", table, name, oldest).run(db).await.map(drop)
}
