//! One Parquet file's rows, in the columns of its scan.

use std::{
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray, UInt32Array},
    compute::{filter, take},
    datatypes::DataType,
    error::ArrowError,
};
use headrace_api::{Problem, Result, source::SourceColumn};
use roaring::RoaringTreemap;

use super::{
    nested::{self, Naming},
    open::Opened,
    values,
};
use crate::{BATCH_ROWS, Batch, Cells, Origin, Sink, batch::BATCH_BYTES, file::Files};

/// Where a column's values come from.
pub enum Fill {
    Field(usize, Naming),
    /// The one value that every row has.
    Same(Cells),
}

impl Fill {
    pub fn text(text: &str) -> Self {
        Self::Same((Arc::new(StringArray::from(vec![text])) as ArrayRef).into())
    }
}

pub struct FileRows {
    /// Among the scan's files.
    index: usize,
    opened: Opened,
    /// One for each column.
    fills: Vec<Fill>,
    /// The rows to pass over, counting from 0.
    pub deleted: RoaringTreemap,
    next_group: AtomicUsize,
}

impl FileRows {
    pub fn new(index: usize, opened: Opened, fills: Vec<Fill>) -> Self {
        Self { index, opened, fills, deleted: RoaringTreemap::new(), next_group: 0.into() }
    }

    pub fn opened(&self) -> &Opened {
        &self.opened
    }

    /// Up to `wanted` rows.
    pub fn first(
        &self,
        files: &Files,
        columns: &[SourceColumn],
        mut wanted: usize,
    ) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        for group in 0..self.opened.groups() {
            if wanted > 0 {
                let limit = wanted.saturating_add(self.deleted.len() as usize);
                self.read_group(files, columns, group, limit, &mut |batch| {
                    if wanted > 0 {
                        wanted = wanted.saturating_sub(batch.rows);
                        batches.push(batch);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(batches)
    }

    /// Reads a row group that no other reader has taken, or gives false if there is none.
    pub fn read_part(&self, files: &Files, columns: &[SourceColumn], sink: Sink) -> Result<bool> {
        let (group, groups) =
            (self.next_group.fetch_add(1, Ordering::Relaxed), self.opened.groups());
        if group >= groups.max(1) {
            return Ok(false);
        }
        let object = &files.objects[self.index];
        let read = match groups {
            0 => Ok(()),
            _ => self.read_group(files, columns, group, usize::MAX, sink),
        };
        object.check_unchanged().and(read)?;
        let up_to = |group: usize| object.size().unwrap_or(0) * group as u64 / groups.max(1) as u64;
        files.taken.fetch_add(up_to(group + 1) - up_to(group), Ordering::Relaxed);
        Ok(true)
    }

    fn read_group(
        &self,
        files: &Files,
        columns: &[SourceColumn],
        group: usize,
        limit: usize,
        sink: Sink,
    ) -> Result<()> {
        let Self { opened, fills, .. } = self;
        let field =
            |fill: &Fill| if let Fill::Field(field, _) = fill { Some(*field) } else { None };
        let mut fields: Vec<usize> = fills.iter().filter_map(field).collect();
        fields.sort_unstable();
        fields.dedup();
        let mut row = opened.rows_before(group) + 1;
        opened.read(group, &fields, limit, |decoded, nanos| {
            files.check_stop()?;
            let mut start = 0;
            while start < decoded.num_rows() {
                let (rows, bytes) = batch_from(decoded, start);
                let mut numbers: Vec<u64> = (row..row + rows as u64).collect();
                let kept = self.keep_undeleted(&mut numbers);
                let part = |all: &ArrayRef| match &kept {
                    Some(kept) => filter(&all.slice(start, rows), kept),
                    None => Ok(all.slice(start, rows)),
                };
                let cells = |fill: &Fill, column: &SourceColumn| match fill {
                    Fill::Same(value) => repeated(value, numbers.len()),
                    Fill::Field(field, naming) => {
                        let at = fields.partition_point(|other| other < field);
                        let values = part(decoded.column(at))?;
                        if values.data_type().is_nested() {
                            return Ok(nested::as_json(&values, naming)?.into());
                        }
                        let nanos = nanos[at].as_ref().map(part).transpose()?;
                        values::cells(&values, nanos.as_ref(), column.column_type.clone())
                    }
                };
                let cells = |(fill, column): (&Fill, &SourceColumn)| {
                    cells(fill, column).map_err(|_| unconvertible(&opened.name, column))
                };
                let columns = fills.iter().zip(columns).map(cells).collect::<Result<_>>()?;
                (start, row) = (start + rows, row + rows as u64);
                if let rows @ 1.. = numbers.len() {
                    let origin = Origin::FileRows { file: opened.name.clone(), rows: numbers };
                    sink(Batch { columns, rows, bytes, origin, rejects: Vec::new() })?;
                }
            }
            Ok(())
        })
    }

    /// Drops the numbers of deleted rows, and tells which were kept if the file has any.
    fn keep_undeleted(&self, numbers: &mut Vec<u64>) -> Option<BooleanArray> {
        if self.deleted.is_empty() {
            return None;
        }
        let is_kept = |number: &u64| !self.deleted.contains(number - 1);
        let kept: Vec<bool> = numbers.iter().map(is_kept).collect();
        numbers.retain(is_kept);
        Some(kept.into())
    }
}

fn repeated(value: &Cells, rows: usize) -> Result<Cells, ArrowError> {
    let first = UInt32Array::from_value(0, rows);
    let outliers = value.outliers.as_ref().map(|text| take(text, &first, None)).transpose()?;
    let outliers = outliers.map(|texts| texts.as_string::<i32>().clone());
    Ok(Cells { values: take(&value.values, &first, None)?, outliers })
}

fn unconvertible(file: &str, column: &SourceColumn) -> Problem {
    let name = &column.name;
    Problem::invalid(format!(
        "The column `{name}` of `{file}` has a value that its type can't hold."
    ))
    .fix("List the other columns, or have it written as text.")
    .field("columns")
}

/// How many rows from `start` on make a batch, and their bytes. A long value that a dictionary
/// repeats takes its room only from here on.
fn batch_from(decoded: &RecordBatch, start: usize) -> (usize, usize) {
    let (mut views, mut fixed) = (Vec::new(), 0);
    for column in decoded.columns() {
        match column.data_type() {
            DataType::Utf8View => views.push(column.as_string_view().views()),
            DataType::BinaryView => views.push(column.as_binary_view().views()),
            other => {
                let average = || column.get_buffer_memory_size() / column.len();
                fixed += other.primitive_width().unwrap_or_else(average);
            }
        }
    }
    let grow = |(rows, bytes): (usize, usize), row: usize| {
        // A view starts with its value's length.
        let lengths: usize = views.iter().map(|views| views[row] as u32 as usize).sum();
        let grown = (rows + 1, bytes + fixed + lengths);
        let is_full = grown.0 >= BATCH_ROWS || grown.1 >= BATCH_BYTES;
        if is_full { ControlFlow::Break(grown) } else { ControlFlow::Continue(grown) }
    };
    match (start..decoded.num_rows()).try_fold((0, 0), grow) {
        ControlFlow::Break(batch) | ControlFlow::Continue(batch) => batch,
    }
}
