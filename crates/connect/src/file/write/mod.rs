//! Rows as a file's bytes.

mod compress;
mod delimited;
mod parquet;
mod spelling;

use arrow::array::RecordBatch;
use headrace_api::{
    Result,
    source::SourceColumn,
    sync::{FileFormat, FileType},
    table::Column,
};

use crate::Refusal;

pub trait Encoder: Send {
    /// The bytes that are ready, and the rows that the format can't hold.
    fn encode(&mut self, batch: &RecordBatch, first_row: u64) -> Result<(Vec<u8>, Vec<Refusal>)>;

    /// The rest of the file.
    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

/// An encoder, and the types in which it takes the columns. A problem's field is a writer's.
pub fn encoder(
    format: &FileFormat,
    columns: &[SourceColumn],
) -> Result<(Box<dyn Encoder>, Vec<Column>)> {
    match format.file_type {
        FileType::Parquet => parquet::encoder(format, columns),
        _ => delimited::encoder(format, columns).map_err(|problem| problem.within("target")),
    }
}
