//! What a connector promises when a job writes to it.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use headrace_api::{
    Result,
    job::LogEntry,
    source::SourceColumn,
    table::{Column, ColumnType},
};

use crate::Cells;

/// Whether a target has a value for this text, in a column that is otherwise of this type.
pub type TakesOutlier = fn(ColumnType, &str) -> bool;

/// A job's rows, all read and waiting on disk, so that a failed read never reaches the target.
///
/// An error from any method ends the load, which is then undone.
#[async_trait]
pub trait Staged: Send {
    /// The columns to write as they were read, named as the writer lists them if it does.
    fn columns(&self) -> &[SourceColumn];

    /// Chooses the types of the batches to come, one for each of `columns`. A row that doesn't fit
    /// them exactly is set aside as dirty. Call it once, before `next`.
    fn convert_to(&mut self, columns: Vec<Column>) -> Result<()>;

    /// Each row counts as written unless it is refused. Batches are not empty, and come in the
    /// order in which they were read.
    async fn next(&mut self) -> Result<Option<RecordBatch>>;

    /// Like `next`, for a target whose types go beyond the warehouse's. An outlier or a text that
    /// doesn't fit its column's type, but that `takes` accepts for it, such as the DATE `infinity`,
    /// comes as an outlier. Where this is not implemented, such a row is dirty.
    async fn next_with_outliers(&mut self, _takes: TakesOutlier) -> Result<Option<Vec<Cells>>> {
        let cells = |batch: RecordBatch| batch.columns().iter().cloned().map(Cells::from).collect();
        Ok(self.next().await?.map(cells))
    }

    /// Sets aside a row that the target won't take. Fails once there are too many.
    fn refuse(&mut self, refusal: Refusal) -> Result<()>;

    /// Asks for leave to do what can't be undone. Call it after the last batch, and before the
    /// commit or a statement that commits by itself. It checks the dirty-row limit, so call it
    /// again if rows were refused since. After the first call the job is neither stopped nor retried.
    async fn confirm(&mut self) -> Result<()>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    /// Counts from 0 over all the rows that `next` has given.
    pub row: u64,
    /// A position in `Staged::columns`, if one value is at fault.
    pub column: Option<usize>,
    /// A sentence that holds no value, such as "Its key is already in the table."
    pub reason: String,
}

/// Another system that takes rows. A problem's field is a path inside the writer, and is
/// `target.source` if the connection is at fault.
#[async_trait]
pub trait Destination: Send + Sync {
    /// Checks what it can before a row is read, and changes nothing. Gives the columns that the
    /// writer lists, or all that can be written if it lists none. `None` means that any will do, or
    /// that they can't be known before the load.
    async fn columns(&self) -> Result<Option<Vec<Column>>>;

    /// What `load` passes to `Staged::next_with_outliers`, so that such rows aren't set aside early.
    fn takes_outlier(&self) -> Option<TakesOutlier> {
        None
    }

    /// Writes all the rows or none, and gives closing notes for the log.
    async fn load(&self, rows: &mut dyn Staged) -> Result<Vec<LogEntry>>;
}
