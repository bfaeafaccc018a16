//! Publishing the files that a job has staged.

use headrace_api::{
    Problem, Result, Uuid,
    history::Operation,
    job::{DataFile, Replace, Storage, TableWrite},
};

use super::{
    Entry,
    partitions::{self, Partitions},
    revision::{Removal, Revision, appended},
};
use crate::{access::Permit, store::Db};

/// An overwrite removes whatever its partitions hold at this moment, so of two that overlap the
/// later one stands alone.
pub(crate) async fn publish(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    write: &TableWrite,
) -> Result<()> {
    let table = super::write_target(db, &permit.workspace, write.table).await?;
    revision(db, permit, &table, job, write).await?.commit(db, permit, &table).await
}

/// The version that a write makes.
pub(super) async fn revision<'a>(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    job: Uuid,
    write: &'a TableWrite,
) -> Result<Revision<'a>> {
    check(table, job, write)?;
    crate::quality::admit(db, table, job, write).await?;
    crate::lineage::record(db, table, job, write).await?;
    crate::masks::follow_write(db, permit, table, job, write).await?;
    let mut written: Partitions = write.partitions.iter().cloned().collect();
    // A write of no rows still keeps an unpartitioned table from expiring.
    if write.replace == Replace::Table || !table.is_partitioned() {
        written.extend(partitions::all(db, table.id).await?);
    }
    let removal = match write.replace {
        Replace::Nothing => Removal::Nothing,
        Replace::Partitions | Replace::Table => Removal::Partitions,
        Replace::Files => Removal::Files(write.removed.iter().map(String::as_str).collect()),
    };
    // A merge that only adds rows does so because it found them missing.
    let relies_on_rows = write.replace != Replace::Nothing || write.operation == Operation::Merge;
    Ok(Revision {
        written,
        removal,
        added: appended(table, &write.files),
        read_version: write.read_version.filter(|_| relies_on_rows),
        searched: write.searched.as_deref(),
        cursor: write.cursor.as_deref(),
        ..Revision::new(write.operation, Some(job))
    })
}

pub(crate) fn check(table: &Entry, job: Uuid, write: &TableWrite) -> Result<()> {
    table.require_rows()?;
    check_layout(table, write.layout)?;
    let levels = table.definition.partition_columns.len();
    if write.table != table.id || write.partitions.iter().any(|values| values.len() != levels) {
        return Err(foreign_files(table));
    }
    check_files(table, job, &write.files)
}

pub(crate) fn check_files(table: &Entry, job: Uuid, files: &[DataFile]) -> Result<()> {
    let (levels, prefix) = (table.definition.partition_columns.len(), Storage::file_prefix(job));
    let fits = |file: &DataFile| {
        file.name.starts_with(&prefix) && !file.name.contains('/') && file.partition.len() == levels
    };
    if files.iter().all(fits) { Ok(()) } else { Err(foreign_files(table)) }
}

fn foreign_files(table: &Entry) -> Problem {
    let name = &table.definition.name;
    Problem::internal(format!("the files staged for `{name}` are not this job's"))
}

pub(super) fn check_layout(table: &Entry, layout: u64) -> Result<()> {
    if layout != table.layout {
        let name = &table.definition.name;
        let message = format!("The columns of `{name}` were changed while it was being written.");
        return Err(Problem::conflict(message).fix("Nothing was written. Run it again."));
    }
    Ok(())
}
