//! Rows on their way out of a source.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use headrace_api::words::grouped;

/// A batch ends at this many rows, or at the row that takes it past this many bytes.
pub const BATCH_ROWS: usize = 8192;
pub(crate) const BATCH_BYTES: usize = 4 << 20;

/// At least one row or one reject.
#[derive(Debug, Clone)]
pub struct Batch {
    pub columns: Vec<Cells>,
    pub rows: usize,
    /// About how much of the source's data the rows took up.
    pub bytes: usize,
    pub origin: Origin,
    /// Rows that could not be split into columns. They are not among `rows`.
    pub rejects: Vec<Reject>,
}

/// A dirty row, as its source found it.
#[derive(Debug, Clone, PartialEq)]
pub struct Reject {
    /// As `Origin::describe` would put it.
    pub position: String,
    /// A sentence that holds no value, such as "It has 4 fields, and the first row has 3."
    pub reason: String,
    /// The setting that may be the cause, and what to do about it.
    pub fix: String,
    pub text: String,
}

/// One column of a batch.
#[derive(Debug, Clone)]
pub struct Cells {
    pub values: ArrayRef,
    /// Values that the array's type can't hold, such as the date `0000-00-00`, as text in their
    /// rows. `values` has a null in those rows, which must not be taken for NULL.
    pub outliers: Option<StringArray>,
}

impl Cells {
    #[must_use]
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        let outliers = self.outliers.as_ref().map(|outliers| outliers.slice(start, rows));
        Self { values: self.values.slice(start, rows), outliers }
    }
}

impl From<ArrayRef> for Cells {
    fn from(values: ArrayRef) -> Self {
        Self { values, outliers: None }
    }
}

/// Where in the source a batch's rows are. Lines and rows count from 1.
#[derive(Debug, Clone)]
pub enum Origin {
    /// The line of the file on which each row starts.
    Lines { file: Arc<str>, lines: Vec<u64> },
    /// Each row's number in a sheet or a Parquet file.
    FileRows { file: Arc<str>, rows: Vec<u64> },
    /// Each row's offset in one partition of a topic.
    Offsets { partition: Arc<str>, offsets: Vec<u64> },
    /// The first row's number, in the order in which the scan's rows arrived.
    RowsFrom(u64),
}

impl Origin {
    /// Such as `orders.csv, line 1,204`, for the batch's row of this index.
    pub fn describe(&self, row: usize) -> String {
        match self {
            Self::Lines { file, lines } => format!("{file}, line {}", grouped(lines[row])),
            Self::FileRows { file, rows } => format!("{file}, row {}", grouped(rows[row])),
            Self::Offsets { partition, offsets } => format!("{partition}, offset {}", offsets[row]),
            Self::RowsFrom(first) => format!("row {}", grouped(first + row as u64)),
        }
    }
}
