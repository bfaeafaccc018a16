//! Taking a copy back to where some changes begin, when it may have some of them already.

use std::collections::HashSet;

use arrow::{
    array::{ArrayRef, UInt32Array},
    row::{self, RowConverter, SortField},
};
use headrace_api::{Result, problem::OrInternal, source::SourceColumn};

use crate::{
    Cells,
    changes::{RowKind, Rows},
    shards::layout::rows_at,
};

/// The keys that the changes touch.
pub struct Overlap {
    key: Vec<usize>,
    converter: RowConverter,
    touched: HashSet<Vec<u8>>,
}

impl Overlap {
    /// Also gives the rows that those keys had before the changes. Nothing, if there is no change or
    /// the log has left values out. The changes are then applied by key, over the copy.
    pub fn of(
        columns: &[SourceColumn],
        changes: &[Rows],
    ) -> Result<Option<(Self, Vec<Vec<Cells>>)>> {
        let is_whole = |rows: &Rows| rows.absent.iter().flatten().all(|it| !it.has_true());
        let Some(first) = changes.first().filter(|_| changes.iter().all(is_whole)) else {
            return Ok(None);
        };
        let key = Vec::from_iter((0..columns.len()).filter(|&nth| columns[nth].primary_key));
        let field = |&nth: &usize| SortField::new(first.columns[nth].values.data_type().clone());
        let converter = RowConverter::new(key.iter().map(field).collect()).or_internal()?;
        let (mut overlap, mut earlier) =
            (Self { key, converter, touched: HashSet::new() }, Vec::new());
        for rows in changes {
            let keys = overlap.keys(&rows.columns)?;
            let was_there = |&row: &usize| {
                overlap.touched.insert(keys.row(row).as_ref().to_vec())
                    && matches!(rows.kinds[row], RowKind::Before | RowKind::Delete)
            };
            earlier.push(only(&rows.columns, (0..rows.kinds.len()).filter(was_there))?);
        }
        Ok(Some((overlap, earlier)))
    }

    pub fn untouched(&self, columns: &[Cells]) -> Result<Vec<Cells>> {
        let keys = self.keys(columns)?;
        let is_untouched = |&row: &usize| !self.touched.contains(keys.row(row).as_ref());
        only(columns, (0..keys.num_rows()).filter(is_untouched))
    }

    fn keys(&self, columns: &[Cells]) -> Result<row::Rows> {
        let key: Vec<ArrayRef> = self.key.iter().map(|&nth| columns[nth].values.clone()).collect();
        self.converter.convert_columns(&key).or_internal()
    }
}

fn only(columns: &[Cells], rows: impl Iterator<Item = usize>) -> Result<Vec<Cells>> {
    let rows = UInt32Array::from_iter_values(rows.map(|row| row as u32));
    columns.iter().map(|cells| rows_at(cells, &rows)).collect()
}
