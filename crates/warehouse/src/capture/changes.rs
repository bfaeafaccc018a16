//! A log's rows between two record ids, read back as they were written.

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    compute::{cast, concat_batches},
    datatypes::{Int64Type, TimestampMicrosecondType},
};
use headrace_api::{
    Problem, Result,
    capture::{AFTER_FLAG, COMMIT_TIME, OPERATION_FLAG, RECORD_ID, Shapes, log_columns},
    job::CaptureFiles,
    problem::OrInternal,
};

use super::{LogKind, LogRows, Origin, State, Workbench, part::read_all};
use crate::types::arrow_type;

/// Which columns a change comes with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shaped {
    AsWritten,
    AsLast,
}

/// Hands over the changes above `after` in order, each with the index of its shape. The two rows
/// of an update come together.
pub fn read_changes(
    bench: &Workbench,
    files: &CaptureFiles,
    after: i64,
    shaped: Shaped,
    mut take: impl FnMut(usize, LogRows) -> Result<()>,
) -> Result<()> {
    let mut since = files.clone();
    (since.start.record, since.start.files) = (after, Vec::new());
    let state = State::of(bench, &since);
    let last = files.shapes.0.len() - 1;
    let shape_of = |written: usize| if shaped == Shaped::AsLast { last } else { written };
    for parts in state.tail()?.chunk_by(|a, b| shape_of(a.shape) == shape_of(b.shape)) {
        let shape = shape_of(parts[0].shape);
        let mapping = state.mapping(&files.shapes.0[shape].columns)?.with(&log_columns());
        let mut old_row: Option<RecordBatch> = None;
        for batch in read_all(bench, parts.to_vec(), mapping) {
            let mut batch = batch?;
            if let Some(old_row) = old_row.take() {
                let both = concat_batches(&batch.schema(), [&old_row, &batch]);
                batch = both.or_internal()?;
            }
            let rows = batch.num_rows();
            if rows > 0 && kind(&batch, rows - 1) == LogKind::Before {
                (old_row, batch) = (Some(batch.slice(rows - 1, 1)), batch.slice(0, rows - 1));
            }
            if batch.num_rows() > 0 {
                take(shape, log_rows(&batch))?;
            }
        }
        if old_row.is_some() {
            return Err(Problem::internal("a log ends inside an update"));
        }
    }
    Ok(())
}

/// The last shape's columns that were added after a record id with a value for the rows before:
/// the index of each, and that value.
pub fn fills_since(shapes: &Shapes, record: i64) -> Result<Vec<(usize, ArrayRef)>> {
    let since = &shapes.0[shapes.index_at(record)..];
    let mut fills = Vec::new();
    for (index, column) in since[since.len() - 1].columns.iter().enumerate() {
        if let Origin::Constant(value) = Origin::of(column, since)?
            && !value.is_null()
        {
            let value = value.to_array().or_internal()?;
            fills.push((index, cast(&value, &arrow_type(&column.column_type)).or_internal()?));
        }
    }
    Ok(fills)
}

fn kind(batch: &RecordBatch, row: usize) -> LogKind {
    let flag = |name: &str| batch[name].as_string::<i32>().value(row);
    kind_of(flag(OPERATION_FLAG), flag(AFTER_FLAG))
}

fn kind_of(operation: &str, after: &str) -> LogKind {
    match (operation, after) {
        ("I", _) => LogKind::Insert,
        ("D", _) => LogKind::Delete,
        (_, "Y") => LogKind::After,
        _ => LogKind::Before,
    }
}

fn log_rows(batch: &RecordBatch) -> LogRows {
    let flags = |name: &str| batch[name].as_string::<i32>().iter().flatten();
    let flags = flags(OPERATION_FLAG).zip(flags(AFTER_FLAG));
    LogRows {
        records: batch[RECORD_ID].as_primitive::<Int64Type>().values().to_vec(),
        times: batch[COMMIT_TIME].as_primitive::<TimestampMicrosecondType>().values().to_vec(),
        kinds: flags.map(|(operation, after)| kind_of(operation, after)).collect(),
        columns: batch.columns()[..batch.num_columns() - log_columns().len()].to_vec(),
    }
}
