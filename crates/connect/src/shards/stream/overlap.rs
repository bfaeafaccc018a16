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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::{
        array::{AsArray, Int32Array},
        datatypes::Int32Type,
    };
    use headrace_api::table::ColumnType;

    use super::*;
    use crate::changes::RowKind::{After, Before, Delete, Insert};

    fn cells(rows: &[[i32; 2]]) -> Vec<Cells> {
        let column = |nth: usize| Int32Array::from_iter_values(rows.iter().map(|row| row[nth]));
        Vec::from([0, 1].map(|nth| Cells::from(Arc::new(column(nth)) as ArrayRef)))
    }

    fn rows(cells: &[Cells]) -> Vec<[i32; 2]> {
        let value = |nth: usize, row| cells[nth].values.as_primitive::<Int32Type>().value(row);
        (0..cells[0].values.len()).map(|row| [value(0, row), value(1, row)]).collect()
    }

    #[test]
    fn a_copy_is_taken_back_however_many_of_the_changes_it_has() {
        let column = |name| SourceColumn::new(name, "int", ColumnType::Int);
        let columns = [SourceColumn { primary_key: true, ..column("id") }, column("v")];
        let changes = [Rows {
            kinds: vec![Before, After, Insert, Delete, Before, After, Delete],
            transactions: Vec::new(),
            columns: cells(&[[1, 0], [1, 1], [4, 0], [2, 0], [1, 1], [5, 1], [4, 0]]),
            absent: Vec::new(),
        }];
        let (overlap, earlier) = Overlap::of(&columns, &changes).unwrap().unwrap();
        let before = [[1, 0], [2, 0], [3, 0]];
        for copy in [&before[..], &[[1, 1], [2, 0], [3, 0], [4, 0]], &[[3, 0], [5, 1]]] {
            let untouched = rows(&overlap.untouched(&cells(copy)).unwrap());
            assert_eq!([rows(&earlier[0]), untouched].concat(), before, "{copy:?}");
        }
    }
}
