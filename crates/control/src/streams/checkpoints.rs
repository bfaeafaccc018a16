//! The whole states from which a captured table is read, and the log's files after them.

use headrace_api::{
    Problem, Result, Timestamp,
    capture::{Facet, Shapes},
    job::{CaptureFiles, Checkpoint, LogFile, Sight},
};

use super::Capture;
use crate::{
    access::Permit,
    catalog::{Entry, files, revision::Revision},
    store::{Db, Micros},
};

pub(super) struct NewCheckpoint {
    pub shape: usize,
    pub record: i64,
    /// It has no change that was committed after this time.
    pub at: Timestamp,
    /// Between it and the last one that is kept.
    pub log_rows: u64,
}

impl NewCheckpoint {
    /// Its files are all that the table has after this revision.
    pub(super) async fn commit(
        self,
        db: &mut Db,
        permit: &Permit,
        table: &Entry,
        revision: Revision<'_>,
    ) -> Result<()> {
        revision.commit(db, permit, table).await?;
        sql!(
            "INSERT INTO checkpoints (table_id, version, capture_id, shape, last_record, last_at,
               log_rows)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
            table.id,
            table.versions,
            table.captured.as_ref().map(|captured| captured.id),
            self.shape as u64,
            self.record,
            Micros(self.at),
            self.log_rows,
        )
        .run(db)
        .await
        .map(drop)
    }
}

/// The changes up to a record id and, if there is a time, before that.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub record: i64,
    pub before: Option<Timestamp>,
}

impl Limit {
    fn before_micros(self) -> i64 {
        self.before.map_or(i64::MAX, |time| time.timestamp_micros())
    }
}

/// The files that make up a facet within a limit.
pub(super) async fn files_of(
    db: &mut Db,
    capture: &Capture,
    facet: Facet,
    limit: Limit,
) -> Result<CaptureFiles> {
    let start = start(db, capture, facet, limit).await?;
    let log_files = match facet {
        Facet::State | Facet::History => log_files(db, capture, start.record, limit).await?,
        Facet::Base | Facet::Log => Vec::new(),
    };
    let shapes = capture.shapes.0.iter().enumerate().take_while(|(index, shape)| {
        let is_within = shape.record <= limit.record && limit.before.is_none_or(|it| shape.at < it);
        *index <= start.shape || is_within
    });
    let log_version = sql!("SELECT versions - 1 FROM tables WHERE id = $1", capture.log);
    Ok(CaptureFiles {
        capture: capture.id,
        target: capture.target().into(),
        stream: capture.subscription,
        shapes: Shapes(shapes.map(|(_, shape)| shape.clone()).collect()),
        partition_by: capture.partition_by,
        start,
        log: capture.log,
        log_version: log_version.count(db).await?,
        log_files,
        last_record: limit.record,
        before: limit.before,
        sight: Sight::default(),
    })
}

/// The base, and the log's files with changes between two record ids. Unless the base is above
/// `after`, none of them is missing.
pub(super) async fn changes_of(
    db: &mut Db,
    capture: &Capture,
    after: i64,
    up_to: i64,
) -> Result<CaptureFiles> {
    let limit = Limit { record: up_to, before: None };
    // The log first, so that a new base that has taken some of it is seen.
    let log_files = log_files(db, capture, after, limit).await?;
    Ok(CaptureFiles { log_files, ..files_of(db, capture, Facet::Base, limit).await? })
}

async fn start(db: &mut Db, capture: &Capture, facet: Facet, limit: Limit) -> Result<Checkpoint> {
    const WITHIN: &str = "last_at < $2 AND last_record <= $3 AND retired_at IS NULL";
    let (before, record) = (limit.before_micros(), limit.record);
    let newest = match facet {
        Facet::State => sql!(
            "SELECT * FROM checkpoints WHERE capture_id = $1 AND {WITHIN}
             ORDER BY last_at DESC, last_record DESC LIMIT 1",
            capture.id,
            before,
            record
        ),
        _ => sql!(
            "SELECT * FROM checkpoints WHERE table_id = $1 AND {WITHIN}",
            capture.base,
            before,
            record
        ),
    };
    let found = newest.first(db, |row| {
        let checkpoint = Checkpoint {
            table: row.get("table_id")?,
            shape: row.get::<u64>("shape")? as usize,
            record: row.get("last_record")?,
            at: row.get::<Micros>("last_at")?.0,
            files: Vec::new(),
        };
        Ok((checkpoint, row.get("version")?))
    });
    let (checkpoint, version) = found.await?.ok_or_else(|| {
        let message = format!("`{}` got a new base while the query began.", capture.target());
        Problem::conflict(message).fix("Run it again.")
    })?;
    Ok(Checkpoint { files: files::all(db, checkpoint.table, version).await?, ..checkpoint })
}

async fn log_files(
    db: &mut Db,
    capture: &Capture,
    after: i64,
    limit: Limit,
) -> Result<Vec<LogFile>> {
    let mut found = sql!(
        "SELECT * FROM files WHERE table_id = $1 AND removed_in IS NULL
           AND last_record > $2 AND first_record <= $3 AND first_at < $4",
        capture.log,
        after,
        limit.record,
        limit.before_micros(),
    )
    .all(db, files::Placed::from_row)
    .await?;
    found.sort_by_key(|it| (it.span.map(|span| span.first_record), it.place));
    Ok(found.into_iter().filter_map(|it| Some(it.span?.with(it.file))).collect())
}
