//! Some of one table's changes, in the types of its shape.

use std::ops::Range;

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray},
    buffer::BooleanBuffer,
    compute::{FilterBuilder, concat},
};
use headrace_api::{Result, problem::OrInternal, stream::ChangeCounts};
use headrace_connect::changes::RowKind;

/// What is known of a row besides its values.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub record: i64,
    /// Its commit time.
    pub micros: i64,
    pub transaction: u64,
    pub kind: RowKind,
    pub in_copy: bool,
}

#[derive(Debug, Clone)]
pub struct Changes {
    pub marks: Vec<Mark>,
    pub columns: Vec<ArrayRef>,
    /// As in the connector's `Rows`, but one for each column.
    pub absent: Vec<Option<BooleanArray>>,
}

pub fn is_new(kind: RowKind) -> bool {
    matches!(kind, RowKind::Insert | RowKind::After)
}

impl Changes {
    pub fn whole(marks: Vec<Mark>, columns: Vec<ArrayRef>) -> Self {
        Self { marks, absent: vec![None; columns.len()], columns }
    }

    pub fn len(&self) -> usize {
        self.marks.len()
    }

    pub fn lacks_values(&self) -> bool {
        self.absent.iter().flatten().any(|rows| rows.has_true())
    }

    /// The memory that it keeps from being freed.
    pub fn bytes(&self) -> usize {
        let values = self.columns.iter().map(|values| values.get_array_memory_size());
        values.sum::<usize>() + self.marks.capacity() * size_of::<Mark>()
    }

    pub fn counts(&self) -> ChangeCounts {
        let count = |kind| self.marks.iter().filter(|mark| mark.kind == kind).count() as u64;
        let [inserts, updates, deletes] =
            [RowKind::Insert, RowKind::After, RowKind::Delete].map(count);
        ChangeCounts { inserts, updates, deletes }
    }

    /// Where a part ends that starts at `start` and has about so many rows, and no half update.
    pub fn end_of_part(&self, start: usize, rows: usize) -> usize {
        let end = (start + rows.max(1)).min(self.len());
        end + usize::from(self.marks[end - 1].kind == RowKind::Before)
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let (start, rows) = (range.start, range.len());
        let absent = self.absent.iter().map(|it| it.as_ref().map(|it| it.slice(start, rows)));
        Self {
            columns: self.columns.iter().map(|values| values.slice(start, rows)).collect(),
            absent: absent.collect(),
            marks: self.marks[range].to_vec(),
        }
    }

    /// The rows of the transactions before this one.
    pub fn before(&self, transaction: u64) -> Self {
        self.slice(0..self.marks.partition_point(|mark| mark.transaction < transaction))
    }

    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        let marks = keep.values().set_indices().map(|row| self.marks[row]).collect();
        let keep = FilterBuilder::new(keep).optimize().build();
        let columns = self.columns.iter().map(|values| keep.filter(values).or_internal());
        let kept = |rows: &BooleanArray| Ok(keep.filter(rows).or_internal()?.as_boolean().clone());
        let absent = self.absent.iter().map(|rows| rows.as_ref().map(kept).transpose());
        Ok(Self {
            marks,
            columns: columns.collect::<Result<_>>()?,
            absent: absent.collect::<Result<_>>()?,
        })
    }

    /// Which rows lack the value of this column.
    pub fn absent_in(&self, column: usize) -> BooleanArray {
        let none = || BooleanBuffer::new_unset(self.len()).into();
        self.absent[column].clone().unwrap_or_else(none)
    }

    /// Nothing, if there are no pieces.
    pub fn join(mut pieces: Vec<Self>) -> Result<Option<Self>> {
        let [first, _, ..] = &pieces[..] else { return Ok(pieces.pop()) };
        let (mut columns, mut absent) = (Vec::new(), Vec::new());
        for column in 0..first.columns.len() {
            columns.push(joined(pieces.iter().map(|it| it.columns[column].as_ref()))?);
            absent.push(if pieces.iter().any(|it| it.absent[column].is_some()) {
                let all: Vec<_> = pieces.iter().map(|it| it.absent_in(column)).collect();
                Some(joined(all.iter().map(|it| it as &dyn Array))?.as_boolean().clone())
            } else {
                None
            });
        }
        let marks = Vec::from_iter(pieces.iter().map(|it| &it.marks[..])).concat();
        Ok(Some(Self { marks, columns, absent }))
    }
}

fn joined<'a>(arrays: impl Iterator<Item = &'a dyn Array>) -> Result<ArrayRef> {
    concat(&Vec::from_iter(arrays)).or_internal()
}
