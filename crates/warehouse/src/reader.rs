//! Streams the rows of one of a table's files, without the engine.

use std::{iter::repeat_n, sync::Arc};

use arrow::{
    array::{ArrayRef, RecordBatch, StringArray, new_null_array},
    compute::cast,
};
use headrace_api::{
    Problem, Result,
    job::{DataFile, TableRef},
    problem::OrInternal,
    table::Column,
};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection},
    },
    errors::ParquetError,
    file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData},
};

use crate::{
    depot::{Depot, Shelf, Stored},
    types::arrow_type,
};

const BATCH_ROWS: i64 = 8192;
const BATCH_BYTES: i64 = 4 << 20;

/// Its calls block.
pub struct DataFileReader<'a> {
    shelf: Shelf,
    table: &'a TableRef,
    file: &'a DataFile,
    columns: Vec<&'a Column>,
    batches: ParquetRecordBatchReader,
}

/// One row group of a file.
pub(crate) struct Part<'a> {
    pub group: usize,
    /// Only those of these indexes, which rise.
    pub rows: Option<&'a [usize]>,
}

impl<'a> DataFileReader<'a> {
    /// `columns` are any of the table's, its partition columns included.
    pub fn open(
        storage: &Depot,
        table: &'a TableRef,
        file: &'a DataFile,
        columns: Vec<&'a Column>,
    ) -> Result<Self> {
        Self::open_part(storage, table, file, columns, None)
    }

    pub(crate) fn open_part(
        storage: &Depot,
        table: &'a TableRef,
        file: &'a DataFile,
        columns: Vec<&'a Column>,
        part: Option<Part>,
    ) -> Result<Self> {
        let shelf = storage.shelf(table.id);
        let open = || -> Result<_, ParquetError> {
            let stored = shelf.open(&file.name, file.bytes)?;
            let mut builder = ParquetRecordBatchReaderBuilder::try_new(stored.try_clone()?)?;
            let index = |column: &&Column| builder.schema().index_of(&column.name).ok();
            let mask =
                ProjectionMask::roots(builder.parquet_schema(), columns.iter().filter_map(index));
            let groups = builder.metadata().row_groups().iter().enumerate();
            for (_, group) in
                groups.filter(|(at, _)| part.as_ref().is_none_or(|it| it.group == *at))
            {
                stored.will_read(group, |leaf| mask.leaf_included(leaf));
            }
            if let Some(Part { group, rows }) = part {
                let all = builder.metadata().row_group(group).num_rows() as usize;
                builder = builder.with_row_groups(vec![group]);
                if let Some(rows) = rows {
                    let rows = rows.iter().map(|&row| row..row + 1);
                    builder = builder
                        .with_row_selection(RowSelection::from_consecutive_ranges(rows, all));
                }
            }
            let widest = builder.metadata().row_groups().iter().map(row_bytes).max();
            builder.with_projection(mask).with_batch_size(batch_rows(widest.unwrap_or(1))).build()
        };
        let batches = open().map_err(|error| unreadable(&shelf, table, error))?;
        Ok(Self { shelf, table, file, columns, batches })
    }

    /// The next rows' values, column by column, and how many rows they are.
    pub fn next_rows(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let batch = self.batches.next().transpose();
        let Some(batch) = batch.map_err(|error| unreadable(&self.shelf, self.table, error))? else {
            return Ok(None);
        };
        let columns = self.columns.iter().map(|column| self.values(&batch, column));
        Ok(Some((columns.collect::<Result<_>>()?, batch.num_rows())))
    }

    fn values(&self, batch: &RecordBatch, column: &Column) -> Result<ArrayRef> {
        let (rows, data_type) = (batch.num_rows(), arrow_type(&column.column_type));
        let level = self.table.definition.partition_columns.iter().position(|it| it == column);
        let values = match (level, batch.column_by_name(&column.name)) {
            (Some(level), _) => {
                Arc::new(StringArray::from_iter_values(repeat_n(&self.file.partition[level], rows)))
            }
            (None, Some(stored)) => stored.clone(),
            // The column was added after the file was written.
            (None, None) => new_null_array(&data_type, rows),
        };
        cast(&values, &data_type).or_internal()
    }
}

/// A file, opened, and where its row groups and columns lie in it.
pub(crate) fn footer(
    storage: &Depot,
    table: &TableRef,
    file: &DataFile,
) -> Result<(Stored, ParquetMetaData)> {
    let shelf = storage.shelf(table.id);
    let stored = shelf.open(&file.name, file.bytes);
    let stored = stored.map_err(|error| unreadable(&shelf, table, error))?;
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&stored);
    Ok((stored, metadata.map_err(|error| unreadable(&shelf, table, error))?))
}

pub(crate) fn batch_rows(row_bytes: i64) -> usize {
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as usize
}

/// A row's average size once decoded, which for repeated text is far above the stored one.
pub(crate) fn row_bytes(group: &RowGroupMetaData) -> i64 {
    let rows = group.num_rows().max(1);
    let chunks = group.columns().iter();
    let sizes =
        chunks.map(|it| 8 * it.num_values() + it.unencoded_byte_array_data_bytes().unwrap_or(0));
    sizes.sum::<i64>().max(group.total_byte_size()) / rows
}

fn unreadable(shelf: &Shelf, table: &TableRef, error: impl std::error::Error) -> Problem {
    shelf.read_failed(&format!("a file of `{}`", table.full_name()), error)
}
