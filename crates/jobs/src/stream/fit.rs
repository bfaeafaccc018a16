//! Brings a source's values into a shape's types, by the rules of a batch sync.

use arrow::array::ArrayRef;
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    capture::{Shape, ShapeColumn},
    stream::SourceTable,
    table::Column,
};
use headrace_connect::Cells;
use headrace_warehouse::convert::Misfit;

use crate::sync::{Converter, shortened, text_at};

pub struct Fit<'a> {
    pub table: &'a SourceTable,
    pub shape: &'a Shape,
    pub unfit_as_null: bool,
    pub zone: Tz,
}

#[derive(Default)]
pub struct Fitted {
    /// NULL wherever a value doesn't fit.
    pub columns: Vec<ArrayRef>,
    /// The row of each value that may be NULL for that reason.
    pub unfit: Vec<usize>,
    /// The first row with one that may not.
    pub refused: Option<(usize, Problem)>,
}

impl Fit<'_> {
    /// Looks only at the misfits in rows that `matter`.
    pub fn apply(&self, columns: &[Cells], matter: impl Fn(usize) -> bool) -> Result<Fitted> {
        if columns.len() != self.shape.columns.len() {
            return Err(Problem::internal(format!("rows of `{}` lack its shape", self.table)));
        }
        let mut fitted = Fitted::default();
        for (cells, column) in columns.iter().zip(&self.shape.columns) {
            let target = Column::new(&column.name, column.column_type.clone());
            let sifted = Converter::plain(target, self.zone).sift(cells)?;
            let mut misfits = sifted.misfits.iter().filter(|misfit| matter(misfit.row));
            if self.unfit_as_null && !column.is_key {
                fitted.unfit.extend(misfits.map(|misfit| misfit.row));
            } else if let Some(misfit) = misfits.next()
                && fitted.refused.as_ref().is_none_or(|(row, _)| misfit.row < *row)
            {
                fitted.refused = Some((misfit.row, self.refusal(column, cells, misfit)));
            }
            fitted.columns.push(sifted.values);
        }
        Ok(fitted)
    }

    fn refusal(&self, column: &ShapeColumn, cells: &Cells, misfit: &Misfit) -> Problem {
        let (table, name, cause) = (self.table, &column.source_name, &misfit.cause);
        let fix = if column.is_key {
            "Correct the value at the source, then resync the table."
        } else {
            "Correct the value at the source, leave the column out, or have the stream store such \
             values as NULL (`--unfit-as-null`). Then resync the table."
        };
        let value = text_at(cells, misfit.row, self.zone).unwrap_or_default();
        Problem::invalid(format!("A value in the column `{name}` of `{table}` {cause}."))
            .fix(fix)
            .row_data(shortened(value, 200))
    }
}
