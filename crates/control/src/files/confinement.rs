//! Holds a worker's job that runs no SQL to its own tables.
//!
//! SQL names its tables as it goes, so its lease opens what its user may use. The tables of any
//! other job are known beforehand, and a worker gets no more than those.

use headrace_api::{
    Problem, Result, Uuid,
    database_sync::DatabaseSync,
    job::{Intent, Place, TableName, Work},
    sync::Reader,
};
use serde::{Deserialize, Serialize};

use super::admit;
use crate::{
    Control,
    access::Permit,
    jobs::{Job, Lease},
    quality,
    store::Db,
};

/// What such a job may ask for, besides the tables that it has been given to write.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Confinement {
    reads: Vec<TableName>,
    /// For a whole-database sync, which learns its tables from the source.
    copies: Option<Copies>,
}

/// The settings that decide which of the warehouse's tables a whole-database sync may take.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Copies {
    source: String,
    replaces_others: bool,
}

impl Copies {
    fn of(sync: &DatabaseSync) -> Self {
        Self { source: sync.source.clone(), replaces_others: sync.replace_existing }
    }
}

/// Absent for work that runs SQL.
pub(super) fn of(work: &Work) -> Option<Confinement> {
    let copies = match work {
        Work::SyncDatabase(work) => Some(Copies::of(&work.sync)),
        _ => None,
    };
    let reads = match work {
        Work::Sql { .. }
        | Work::SqlNode { .. }
        | Work::CheckSql { .. }
        | Work::Trace(_)
        | Work::Profile { .. }
        | Work::Diff(_)
        | Work::CheckRules(_) => return None,
        Work::Sync(sync) | Work::PreviewSync(sync) => {
            let target = sync.table.iter().map(|table| TableName {
                schema: table.schema.clone(),
                table: table.definition.name.clone(),
            });
            target.chain(table_read(&sync.from, &sync.job.reader)).collect()
        }
        Work::Preview { from, reader, .. } => Vec::from_iter(table_read(from, reader)),
        _ => Vec::new(),
    };
    Some(Confinement { reads, copies })
}

fn table_read(from: &Place, reader: &Reader) -> Option<TableName> {
    match (from, reader) {
        (Place::Warehouse { schema }, Reader::Warehouse(reader)) => Some(reader.name_in(schema)),
        _ => None,
    }
}

/// Before a job opens a table by its name.
pub(crate) async fn check_opening(
    db: &mut Db,
    job: &Job,
    name: &TableName,
    table: Uuid,
    intent: Intent,
) -> Result<()> {
    let Some(Confinement { reads, .. }) = &job.confined else { return Ok(()) };
    let is_allowed = admit::is_staging(db, job, table).await?
        || intent == Intent::Read
            && (reads.contains(name) || quality::reads_other_tables(db, job.id).await?);
    if is_allowed { Ok(()) } else { Err(admit::not_its_table()) }
}

/// Before a job learns more of a table that it should have opened.
pub(crate) async fn check_opened(
    control: &Control,
    db: &mut Db,
    job: &Job,
    table: Uuid,
) -> Result<()> {
    match job.confined {
        Some(_) => admit::require_reading(control, db, job, table).await,
        None => Ok(()),
    }
}

/// Before a job names the tables of a database that it will copy.
pub(crate) fn check_copying(job: &Job, sync: &DatabaseSync) -> Result<()> {
    match &job.confined {
        Some(Confinement { copies, .. }) if *copies != Some(Copies::of(sync)) => {
            Err(Problem::forbidden("That whole-database sync is not this job's."))
        }
        _ => Ok(()),
    }
}

/// The running job's rights, for what only a statement does.
pub(crate) async fn permit_of_sql(db: &mut Db, lease: Lease) -> Result<Permit> {
    let job = lease.running_job(db).await?;
    if job.confined.is_some() {
        return Err(Problem::forbidden("This job runs no SQL, so its lease can't do that."));
    }
    job.permit(db).await
}
