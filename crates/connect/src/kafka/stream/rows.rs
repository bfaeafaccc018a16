//! A table's rows on their way into a portion. The stream converts their text to the columns' types.

use arrow::array::BooleanArray;
use headrace_api::{Problem, Result, source::SourceColumn, table::ColumnType};

use crate::{
    changes::{Rows, Transaction},
    database::{columns::VariableColumn, portion::RowMarks},
    kafka::formats::{Row, Value},
};

pub struct RowBuilder {
    marks: RowMarks,
    columns: Vec<Column>,
}

struct Column {
    values: VariableColumn,
    is_key: bool,
    absent: Vec<usize>,
}

impl RowBuilder {
    pub fn new(columns: &[SourceColumn]) -> Self {
        let column = |it: &SourceColumn| Column {
            values: VariableColumn::new(it.column_type != ColumnType::Binary),
            is_key: it.primary_key,
            absent: Vec::new(),
        };
        Self { marks: RowMarks::default(), columns: columns.iter().map(column).collect() }
    }

    /// `places` has the field that each column takes. Gives the bytes that the row takes up.
    pub fn push(&mut self, row: &Row, places: &[Option<usize>], transaction: Transaction) -> usize {
        let mut bytes = self.columns.len() * size_of::<i64>();
        for (index, column) in self.columns.iter_mut().enumerate() {
            let value = match places.get(index).copied().flatten() {
                Some(place) => &row.fields[place].value,
                None if row.is_key_only && !column.is_key => &Value::Absent,
                None => &Value::Null,
            };
            let held = match value {
                Value::Text(text) => Some(text.as_bytes()),
                Value::Bytes(bytes) => Some(&bytes[..]),
                Value::Null => None,
                Value::Absent => {
                    column.absent.push(self.marks.len());
                    None
                }
            };
            match held {
                Some(held) => column.values.push(held),
                None => column.values.push_null(),
            }
            bytes += held.map_or(0, <[u8]>::len);
        }
        self.marks.push(row.kind, transaction);
        bytes
    }

    pub fn finish(&mut self) -> Result<Option<Rows>> {
        let rows = self.marks.len();
        if rows == 0 {
            return Ok(None);
        }
        let cells = self.columns.iter_mut().map(|it| it.values.finish()).collect::<Option<_>>();
        let cells = cells.ok_or_else(|| Problem::internal("a column of text has other bytes"))?;
        let absent = self.columns.iter_mut().map(|column| {
            (!column.absent.is_empty()).then(|| {
                let mut flags = vec![false; rows];
                column.absent.drain(..).for_each(|row| flags[row] = true);
                BooleanArray::from(flags)
            })
        });
        Ok(Some(Rows { absent: absent.collect(), ..self.marks.finish(cells) }))
    }
}
