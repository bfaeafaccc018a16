//! What workspaces use, and how much they may store.
//!
//! Use is added to its day's sums in the transaction of its cause, so it is counted once and
//! outlives the runs that it came from.

pub(crate) mod meter;
pub mod quota;
pub mod report;
pub(crate) mod storage;

use chrono::NaiveDate;
use headrace_api::{Result, Uuid, history::Operation, problem::OrInternal};

use crate::{
    access::Scope,
    catalog::Entry,
    store::{Db, Row, now},
};

impl Scope {
    fn usage_day(&self) -> NaiveDate {
        now().with_timezone(&self.timezone).date_naive()
    }
}

fn day_of(row: &Row) -> Result<NaiveDate> {
    row.get::<String>("day")?.parse().or_internal()
}

/// What a version does to the size of a table that no stream fills.
pub(crate) struct Written {
    pub operation: Operation,
    pub job: Option<Uuid>,
    pub rows_added: u64,
    pub rows_removed: u64,
    pub bytes_added: u64,
    /// Less those that it removes.
    pub growth: i64,
}

/// Checks a version against the quota, and counts it. Call it before the table's size changes.
pub(crate) async fn admit(db: &mut Db, table: &Entry, written: Written) -> Result<()> {
    use Operation::{Append, Create, Merge, Overwrite, Update};
    let Written { operation, job, rows_added, rows_removed, bytes_added, growth } = written;
    // A delete, a change of columns, an undo and upkeep always go on, even if their files are larger.
    if matches!(operation, Append | Create | Merge | Overwrite | Update) {
        let growth = growth.max(0).unsigned_abs();
        quota::admit(db, table.workspace, &table.definition.name, growth).await?;
    }
    // The files of the others mostly hold rows that were there before.
    let rows = match operation {
        Append | Create | Overwrite => rows_added,
        _ => rows_added.saturating_sub(rows_removed),
    };
    match job.filter(|_| bytes_added > 0) {
        Some(job) => meter::note_write(db, job, table.id, rows, bytes_added).await,
        None => Ok(()),
    }
}
