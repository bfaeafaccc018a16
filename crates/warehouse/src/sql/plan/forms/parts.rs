//! The functions by which table functions take their values apart.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Int32Array, ListArray, ListBuilder, StringBuilder},
    buffer::{NullBuffer, OffsetBuffer},
    compute::{is_null, nullif},
    datatypes::Field,
};
use datafusion::logical_expr::Expr;
use headrace_api::{problem::OrInternal, table::ColumnType};
use serde::{Deserialize, Serialize};

use crate::sql::typing::{Binder, Step};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::sql) enum Part {
    Keys,
    Values,
    /// Those of a list's elements.
    Positions,
    Field(usize),
    /// The JSON path of a key.
    Path,
    /// What lies between such separators.
    Split(String),
}

impl Part {
    /// `kind` is the part's type.
    pub fn of(self, binder: Binder, value: Expr, kind: ColumnType) -> Expr {
        let _noted = binder.note(Step::Part(self.clone(), kind.clone()), [&value]);
        let args = vec![value];
        match self {
            Self::Keys => binder.kernel("keys", args, kind, |it| Ok(entries(&it[0], 0))),
            Self::Values => binder.kernel("values", args, kind, |it| Ok(entries(&it[0], 1))),
            Self::Positions => binder.kernel("positions", args, kind, |it| Ok(positions(&it[0]))),
            Self::Field(index) => binder.kernel(format!("field<{index}>"), args, kind, move |it| {
                let absent = is_null(&it[0]).or_internal()?;
                nullif(it[0].as_struct().column(index), &absent).or_internal()
            }),
            Self::Path => binder.per_row("path", args, |row| Ok(Some(path(row.text(0))))),
            Self::Split(separator) => {
                let name = format!("parts<{separator}>");
                binder.kernel(name, args, kind, move |it| Ok(parts(&it[0], &separator)))
            }
        }
    }
}

fn list(offsets: OffsetBuffer<i32>, values: ArrayRef, nulls: Option<&NullBuffer>) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Arc::new(ListArray::new(field, offsets, values, nulls.cloned()))
}

/// The keys of each map for 0, and its values for 1.
fn entries(maps: &ArrayRef, side: usize) -> ArrayRef {
    let maps = maps.as_map();
    list(maps.offsets().clone(), Arc::clone(maps.entries().column(side)), maps.nulls())
}

fn positions(lists: &ArrayRef) -> ArrayRef {
    let lengths = || lists.as_list::<i32>().offsets().lengths();
    let values = Int32Array::from_iter_values(lengths().flat_map(|length| 0..length as i32));
    list(OffsetBuffer::from_lengths(lengths()), Arc::new(values), lists.nulls())
}

pub(super) fn path(key: &str) -> String {
    format!("${}{key}", if key.starts_with('[') { "" } else { "." })
}

/// NULL has one part, which is NULL, so that its row stays.
fn parts(texts: &ArrayRef, separator: &str) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for text in texts.as_string::<i32>() {
        match text {
            Some(text) => lists.append_value(text.split(separator).map(Some)),
            None => lists.append_value([None::<&str>]),
        }
    }
    Arc::new(lists.finish())
}
