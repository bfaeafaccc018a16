//! How the warehouse's column types are held in Arrow.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use headrace_api::table::{Column, ColumnType, StructField, TableDefinition};

pub fn arrow_type(column_type: &ColumnType) -> DataType {
    match column_type {
        ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_) | ColumnType::Json => {
            DataType::Utf8
        }
        ColumnType::TinyInt => DataType::Int8,
        ColumnType::SmallInt => DataType::Int16,
        ColumnType::Int => DataType::Int32,
        ColumnType::BigInt => DataType::Int64,
        ColumnType::Float => DataType::Float32,
        ColumnType::Double => DataType::Float64,
        &ColumnType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Binary => DataType::Binary,
        ColumnType::Date => DataType::Date32,
        ColumnType::DateTime => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        ColumnType::Array(element) => DataType::new_list(arrow_type(element), true),
        ColumnType::Map(key, value) => {
            let key = Field::new("key", arrow_type(key), false);
            let value = Field::new("value", arrow_type(value), true);
            DataType::Map(Field::new_struct("entries", vec![key, value], false).into(), false)
        }
        ColumnType::Struct(fields) => {
            let field =
                |field: &StructField| Field::new(&field.name, arrow_type(&field.kind), true);
            DataType::Struct(fields.iter().map(field).collect())
        }
    }
}

/// The column type that holds an Arrow type's values, if there is one.
pub fn column_type(data_type: &DataType) -> Option<ColumnType> {
    Some(match data_type {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => ColumnType::String,
        DataType::Int8 => ColumnType::TinyInt,
        DataType::Int16 | DataType::UInt8 => ColumnType::SmallInt,
        DataType::Int32 | DataType::UInt16 => ColumnType::Int,
        DataType::Int64 | DataType::UInt32 => ColumnType::BigInt,
        DataType::UInt64 => ColumnType::Decimal { precision: 20, scale: 0 },
        DataType::Float32 => ColumnType::Float,
        DataType::Float64 => ColumnType::Double,
        &DataType::Decimal128(precision, scale) => {
            ColumnType::Decimal { precision, scale: scale.try_into().ok()? }
        }
        DataType::Boolean => ColumnType::Boolean,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => ColumnType::Binary,
        DataType::Date32 => ColumnType::Date,
        DataType::Timestamp(_, None) => ColumnType::DateTime,
        DataType::Timestamp(_, Some(_)) => ColumnType::Timestamp,
        DataType::Dictionary(_, values) => return column_type(values),
        DataType::List(element) | DataType::LargeList(element) => {
            ColumnType::array(inner(element)?)
        }
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else { return None };
            ColumnType::map(inner(pair.first()?)?, inner(pair.last()?)?)
        }
        DataType::Struct(fields) => {
            let field = |field: &FieldRef| {
                Some(StructField { name: field.name().clone(), kind: inner(field)? })
            };
            ColumnType::Struct(fields.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// A part that is always NULL counts as text.
fn inner(field: &Field) -> Option<ColumnType> {
    if field.data_type().is_null() {
        Some(ColumnType::String)
    } else {
        column_type(field.data_type())
    }
}

/// The schema of a table's data files, which hold no partition columns.
pub fn file_schema(definition: &TableDefinition) -> SchemaRef {
    schema_of(&definition.columns)
}

pub(crate) fn schema_of(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| {
        Field::new(&column.name, arrow_type(&column.column_type), !column.not_null)
    };
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}
