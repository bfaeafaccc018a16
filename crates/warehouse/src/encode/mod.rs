//! Arrow batches as a Parquet file.
//!
//! The parquet crate writes the headers and the footer. The pages are made here, because its column
//! writers take three times as long, and a megabyte for each column of whole numbers.

mod bits;
mod chunk;
mod copy;
mod dictionary;
mod sketch;
#[cfg(test)]
mod tests;
mod values;

use std::{
    io::{BufWriter, Write},
    sync::Arc,
};

use arrow::{array::RecordBatch, datatypes::Schema};
use headrace_api::job::ColumnSketch;
use parquet::{arrow::ArrowSchemaConverter, errors::Result, file::writer::SerializedFileWriter};

use self::chunk::{Chunk, Workspace};
pub(crate) use self::copy::GroupCopy;
use crate::depot::NewFile;

const PAGE_ROWS: usize = 16_384;
/// Sketches of more columns would make the catalog large.
const SKETCHED_COLUMNS: usize = 32;

/// Takes only the warehouse's column types. Its calls block.
pub(crate) struct FileEncoder {
    file: SerializedFileWriter<BufWriter<NewFile>>,
    /// The row group so far.
    chunks: Vec<Chunk>,
    group_rows: usize,
    workspace: Workspace,
}

impl FileEncoder {
    pub fn new(file: impl Into<NewFile>, schema: &Schema) -> Result<Self> {
        let schema = ArrowSchemaConverter::new().convert(schema)?;
        let file = BufWriter::with_capacity(256 << 10, file.into());
        Ok(Self {
            file: SerializedFileWriter::new(file, schema.root_schema_ptr(), Arc::default())?,
            chunks: schema.columns().iter().cloned().map(Chunk::new).collect(),
            group_rows: 0,
            workspace: Workspace::default(),
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for start in (0..batch.num_rows()).step_by(PAGE_ROWS) {
            let rows = PAGE_ROWS.min(batch.num_rows() - start);
            for (chunk, array) in self.chunks.iter_mut().zip(batch.columns()) {
                chunk.add_page(&array.slice(start, rows), &mut self.workspace)?;
            }
            self.group_rows += rows;
        }
        Ok(())
    }

    pub fn group_rows(&self) -> usize {
        self.group_rows
    }

    /// What the row group so far holds in memory.
    pub fn group_bytes(&self) -> usize {
        self.chunks.iter().map(Chunk::bytes).sum()
    }

    pub fn end_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.group_rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for chunk in &mut self.chunks {
            chunk.empty_into(&mut group, &mut self.workspace)?;
        }
        group.close().map(drop)
    }

    /// Ends the file, and tells how many rows it has.
    pub fn finish(&mut self) -> Result<u64> {
        self.end_group()?;
        let rows = self.file.finish()?.file_metadata().num_rows();
        self.file.inner_mut().flush()?;
        Ok(rows as u64)
    }

    /// Of the row groups that have ended.
    pub fn sketches(&self) -> Vec<ColumnSketch> {
        self.chunks.iter().take(SKETCHED_COLUMNS).map(Chunk::sketch).collect()
    }

    pub fn bytes_written(&self) -> usize {
        self.file.bytes_written()
    }

    pub fn file(&mut self) -> &mut NewFile {
        self.file.inner_mut().get_mut()
    }
}
