//! Holds a worker's job that runs no SQL to its own tables.
//!
//! SQL names its tables as it goes, so its lease opens what its user may use. The tables of any
//! other job are known beforehand, and a worker gets no more than those.

use headrace_api::{
    Problem, Result, Uuid,
    job::{Intent, Place, TableName, Work},
    sync::Reader,
};

use super::admit;
use crate::{
    Control,
    access::Permit,
    jobs::{Job, Lease},
    quality,
    store::{Db, Json},
};

pub(super) async fn confine(db: &mut Db, job: Uuid, work: &Work) -> Result<()> {
    let names: Vec<TableName> = match work {
        Work::Sql { .. }
        | Work::SqlNode { .. }
        | Work::CheckSql { .. }
        | Work::Trace(_)
        | Work::Profile { .. }
        | Work::Diff(_)
        | Work::CheckRules(_) => return Ok(()),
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
    sql!("UPDATE jobs SET confined = $2 WHERE id = $1", job, Json(&names)).run(db).await.map(drop)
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
    let Some(names) = &job.confined else { return Ok(()) };
    let is_allowed = admit::is_staging(db, job, table).await?
        || intent == Intent::Read
            && (names.contains(name) || quality::reads_other_tables(db, job.id).await?);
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

/// The running job's rights, for what only a statement does.
pub(crate) async fn permit_of_sql(db: &mut Db, lease: Lease) -> Result<Permit> {
    let job = lease.running_job(db).await?;
    if job.confined.is_some() {
        return Err(Problem::forbidden("This job runs no SQL, so its lease can't do that."));
    }
    job.permit(db).await
}
