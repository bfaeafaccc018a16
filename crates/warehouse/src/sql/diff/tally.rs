//! Counts the differences among rows that come in the order of their keys.
//!
//! Within a key, equal rows of the two sides cancel out. If one row is then left on each side, it
//! has changed. Any other rows that are left count as added or removed.

use std::{mem, ops::Range, slice, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    row::{RowConverter, Rows, SortField},
};
use headrace_api::{Result, diff::DataDiff, problem::OrInternal};

use super::samples::Samples;
use crate::sql::run::Sink;

/// A batch's values, each column also as bytes that can be compared.
struct Chunk {
    values: Vec<ArrayRef>,
    bytes: Vec<Rows>,
}

#[derive(Clone)]
pub(super) struct Row {
    chunk: Arc<Chunk>,
    pub index: usize,
}

impl Row {
    pub fn columns(&self) -> &[ArrayRef] {
        &self.chunk.values
    }

    fn differences(&self, other: &Self, columns: Range<usize>) -> impl Iterator<Item = usize> {
        columns.filter(move |&at| {
            self.chunk.bytes[at].row(self.index).data()
                != other.chunk.bytes[at].row(other.index).data()
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    dev: u64,
    prod: u64,
}

/// What is known of the current key.
#[derive(Default)]
struct Group {
    rows: Counts,
    /// The one row that is left of each side so far.
    dev: Option<Row>,
    prod: Option<Row>,
    /// More are left, so there is no telling which became which.
    is_ambiguous: bool,
}

pub(super) struct Tally {
    diff: DataDiff,
    keys: usize,
    samples: Samples,
    /// The latest row, and how many equal ones each side has had.
    run: Option<(Row, Counts)>,
    group: Group,
}

impl Tally {
    pub fn new(diff: DataDiff, samples: Samples) -> Self {
        Self { keys: diff.key().count(), diff, samples, run: None, group: Group::default() }
    }

    pub fn into_diff(self) -> DataDiff {
        DataDiff { samples: self.samples.into_rows(), ..self.diff }
    }

    fn add(&mut self, row: Row, is_dev: bool) {
        let all = 0..self.diff.columns.len();
        if let Some(first) = self.run.as_ref().and_then(|(it, _)| it.differences(&row, all).next())
        {
            self.end_run();
            if first < self.keys {
                self.end_group();
            }
        }
        let (_, counts) = self.run.get_or_insert((row, Counts::default()));
        *(if is_dev { &mut counts.dev } else { &mut counts.prod }) += 1;
    }

    fn end_run(&mut self) {
        let Some((row, Counts { dev, prod })) = self.run.take() else { return };
        self.group.rows.dev += dev;
        self.group.rows.prod += prod;
        self.diff.same += dev.min(prod);
        let (left, is_dev) = (dev.abs_diff(prod), dev > prod);
        let place = if is_dev { &mut self.group.dev } else { &mut self.group.prod };
        match left {
            0 => {}
            1 if self.keys > 0 && !self.group.is_ambiguous && place.is_none() => *place = Some(row),
            _ => {
                self.group.is_ambiguous = true;
                self.give_up_pairing();
                self.unpaired(&row, is_dev, left);
            }
        }
    }

    fn end_group(&mut self) {
        if let (Some(dev), Some(prod)) = (&self.group.dev, &self.group.prod) {
            let changed: Vec<_> =
                dev.differences(prod, self.keys..self.diff.columns.len()).collect();
            changed.iter().for_each(|&column| self.diff.columns[column].changed += 1);
            self.diff.changed += 1;
            self.samples.changed(dev, prod, changed);
        } else {
            self.give_up_pairing();
        }
        let rows = mem::take(&mut self.group).rows;
        for (side, rows) in [(&mut self.diff.dev, rows.dev), (&mut self.diff.prod, rows.prod)] {
            side.rows += rows;
            side.repeated_keys += u64::from(self.keys > 0 && rows > 1);
        }
    }

    fn give_up_pairing(&mut self) {
        for (row, is_dev) in [(self.group.dev.take(), true), (self.group.prod.take(), false)] {
            if let Some(row) = row {
                self.unpaired(&row, is_dev, 1);
            }
        }
    }

    fn unpaired(&mut self, row: &Row, is_dev: bool, times: u64) {
        *(if is_dev { &mut self.diff.added } else { &mut self.diff.removed }) += times;
        self.samples.unpaired(row, is_dev, times);
    }
}

impl Sink for Tally {
    /// The column after the compared ones tells each row's side.
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (values, rest) = batch.columns().split_at(self.diff.columns.len());
        let bytes = values.iter().map(|column| {
            RowConverter::new(vec![SortField::new(column.data_type().clone())])?
                .convert_columns(slice::from_ref(column))
        });
        let bytes = bytes.collect::<Result<_, _>>().or_internal()?;
        let chunk = Arc::new(Chunk { values: values.to_vec(), bytes });
        for (index, is_dev) in rest[0].as_boolean().values().iter().enumerate() {
            self.add(Row { chunk: chunk.clone(), index }, is_dev);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.end_run();
        self.end_group();
        Ok(())
    }
}
