//! From one shard's columns to those of the merged table.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, StringArray, UInt32Array},
    compute::take,
};
use headrace_api::{Result, job::LogEntry, problem::OrInternal, shards::Shard};

use super::in_shard;
use crate::{Batch, Cells, Origin, Sink, Split, changes::Rows};

#[derive(Clone)]
pub enum Pick {
    /// The shard's column of this index.
    Column(usize),
    /// One value for all rows.
    Constant(Cells),
}

/// A pick for each column of the merged table.
#[derive(Clone)]
pub struct Layout {
    pub shard: Shard,
    pub picks: Vec<Pick>,
}

impl Pick {
    pub fn text(text: Option<&str>) -> Self {
        Self::Constant((Arc::new(StringArray::from(vec![text])) as ArrayRef).into())
    }

    pub fn origin(shard: &Shard) -> [Self; 3] {
        shard.origin().map(|text| Self::text(Some(text)))
    }
}

impl Layout {
    pub fn batch(&self, batch: Batch) -> Result<Batch> {
        let origin = match batch.origin {
            Origin::RowsFrom(first) => {
                let rows = (first..first + batch.rows as u64).collect();
                Origin::FileRows { file: self.shard.to_string().into(), rows }
            }
            origin => origin,
        };
        Ok(Batch { columns: self.cells(&batch.columns, batch.rows)?, origin, ..batch })
    }

    pub fn rows(&self, rows: &Rows) -> Result<Rows> {
        let absent = |pick: &Pick| match pick {
            Pick::Column(index) => rows.absent.get(*index).cloned().flatten(),
            Pick::Constant(_) => None,
        };
        Ok(Rows {
            kinds: rows.kinds.clone(),
            transactions: rows.transactions.clone(),
            columns: self.cells(&rows.columns, rows.kinds.len())?,
            absent: self.picks.iter().map(absent).collect(),
        })
    }

    /// The same splits, giving the merged table's columns.
    pub fn splits(self, splits: Vec<Box<dyn Split>>) -> Vec<Box<dyn Split>> {
        let layout = Arc::new(self);
        let laid_out =
            |split| Box::new(LaidOut { split, layout: layout.clone() }) as Box<dyn Split>;
        splits.into_iter().map(laid_out).collect()
    }

    fn cells(&self, columns: &[Cells], rows: usize) -> Result<Vec<Cells>> {
        let first_row = UInt32Array::from_value(0, rows);
        let pick = |pick: &Pick| match pick {
            Pick::Column(index) => Ok(columns[*index].clone()),
            Pick::Constant(value) => rows_at(value, &first_row),
        };
        self.picks.iter().map(pick).collect()
    }
}

pub fn rows_at(cells: &Cells, rows: &UInt32Array) -> Result<Cells> {
    let taken = |values: &dyn Array| take(values, rows, None).or_internal();
    let outliers = cells.outliers.as_ref().map(|outliers| taken(outliers)).transpose()?;
    let outliers = outliers.map(|outliers| outliers.as_string().clone());
    Ok(Cells { values: taken(cells.values.as_ref())?, outliers })
}

struct LaidOut {
    split: Box<dyn Split>,
    layout: Arc<Layout>,
}

impl Split for LaidOut {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let Self { split, layout } = *self;
        let outcome = split.read(&mut |batch| sink(layout.batch(batch)?));
        outcome.map_err(|problem| in_shard(&layout.shard, problem))
    }
}
