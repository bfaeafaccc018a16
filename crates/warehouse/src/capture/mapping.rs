//! Where the values of a column are, for the rows of each shape.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use headrace_api::{
    Problem, Result,
    capture::{Shape, ShapeColumn, Shapes},
    problem::OrInternal,
    table::Column,
};

use super::fill::fill_value;
use crate::types::arrow_type;

/// Its type is the column's, or widens to that.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Origin {
    Stored(Column),
    Constant(ScalarValue),
}

impl Origin {
    /// `shapes` start with that of the rows.
    pub fn of(column: &ShapeColumn, shapes: &[Shape]) -> Result<Self> {
        let mut having = shapes.iter().map(|shape| shape.column(column.number)).enumerate();
        match having.find_map(|(index, own)| Some((index, own?))) {
            Some((0, own)) => Ok(Self::Stored(Column::new(&own.stored, own.column_type.clone()))),
            Some((_, ShapeColumn { fill: Some(text), column_type, name, .. })) => {
                let value = fill_value(text, column_type).ok_or_else(|| {
                    Problem::internal(format!("the first value of the column `{name}` is damaged"))
                })?;
                ScalarValue::try_from_array(&value, 0).map(Self::Constant).or_internal()
            }
            _ => ScalarValue::try_from(arrow_type(&column.column_type))
                .map(Self::Constant)
                .or_internal(),
        }
    }
}

/// Some columns, to be read from rows of any shape.
#[derive(Debug, Clone)]
pub(super) struct Mapping {
    /// Has the stored names.
    pub schema: SchemaRef,
    pub by_shape: Arc<[Vec<Origin>]>,
    /// Whether a log's old rows are told from its new ones.
    pub is_flagged: bool,
}

impl Mapping {
    pub fn new(shapes: &Shapes, columns: &[ShapeColumn]) -> Result<Self> {
        let field = |it: &ShapeColumn| Field::new(&it.stored, arrow_type(&it.column_type), true);
        let origins = |shape| columns.iter().map(|it| Origin::of(it, &shapes.0[shape..])).collect();
        Ok(Self {
            schema: Arc::new(Schema::new(Vec::from_iter(columns.iter().map(field)))),
            by_shape: (0..shapes.0.len()).map(origins).collect::<Result<_>>()?,
            is_flagged: false,
        })
    }

    /// Also reads columns that every file has.
    pub fn with(self, more: &[Column]) -> Self {
        let field = |it: &Column| Field::new(&it.name, arrow_type(&it.column_type), true).into();
        let fields = self.schema.fields().iter().cloned().chain(more.iter().map(field));
        let stored = Vec::from_iter(more.iter().cloned().map(Origin::Stored));
        Self {
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            by_shape: self.by_shape.iter().map(|own| [&own[..], &stored[..]].concat()).collect(),
            ..self
        }
    }

    pub fn flagged(self) -> Self {
        Self { is_flagged: true, ..self }
    }
}

/// The last shape's key, if it has one and all these shapes have the same.
pub(crate) fn lasting_key(shapes: &[Shape]) -> Option<Vec<ShapeColumn>> {
    let last = shapes.last()?;
    let key = last.key_numbers();
    let lasts = !key.is_empty() && shapes.iter().all(|shape| shape.key_numbers() == key);
    lasts.then(|| last.key().cloned().collect())
}
