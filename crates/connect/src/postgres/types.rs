//! PostgreSQL's types in the warehouse's.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use headrace_api::{source::SourceColumn, table::ColumnType};
use tokio_postgres::{
    Column,
    types::{Kind, Type},
};

/// The type of a result's column. For a domain, the server gives the type underneath.
#[derive(Debug, Clone)]
pub struct ValueType {
    pub base: Type,
    /// Encodes a length or a precision, and is -1 without one.
    pub modifier: i32,
}

impl From<&Column> for ValueType {
    fn from(column: &Column) -> Self {
        Self { base: column.type_().clone(), modifier: column.type_modifier() }
    }
}

impl ValueType {
    /// The narrowest warehouse type that holds every value but the outliers.
    pub fn column_type(&self) -> ColumnType {
        match self.base {
            Type::BOOL => ColumnType::Boolean,
            Type::INT2 => ColumnType::SmallInt,
            Type::INT4 => ColumnType::Int,
            Type::INT8 => ColumnType::BigInt,
            Type::FLOAT4 => ColumnType::Float,
            Type::FLOAT8 => ColumnType::Double,
            Type::BYTEA => ColumnType::Binary,
            Type::DATE => ColumnType::Date,
            Type::TIMESTAMP => ColumnType::DateTime,
            Type::TIMESTAMPTZ => ColumnType::Timestamp,
            Type::NUMERIC => self.decimal().unwrap_or(ColumnType::String),
            _ => ColumnType::String,
        }
    }

    pub fn describe(&self, name: &str, type_name: &str) -> SourceColumn {
        let capacity = self.max_chars().map(Into::into);
        SourceColumn { capacity, ..SourceColumn::new(name, type_name, self.column_type()) }
    }

    pub fn max_chars(&self) -> Option<u32> {
        self.sizes().filter(|_| matches!(self.base, Type::VARCHAR | Type::BPCHAR))
    }

    /// A `numeric`'s. The scale may be negative, or above the precision.
    pub fn precision_and_scale(&self) -> Option<(i32, i32)> {
        let sizes = self.sizes()? as i32;
        Some((sizes >> 16, ((sizes & 0x7ff) ^ 1024) - 1024))
    }

    /// SQL that has the server spell `value`, for a type whose binary form we don't decode.
    pub fn as_text(&self, value: &str) -> Option<String> {
        match self.base {
            Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME => None,
            Type::JSON | Type::JSONB | Type::UUID => None,
            _ if self.column_type() != ColumnType::String => None,
            _ if matches!(self.base.kind(), Kind::Enum(_)) => None,
            // Its own text has the locale's symbol and separators.
            Type::MONEY => Some(format!("{value}::numeric::text")),
            // A cast would add `/32` to a host's address.
            Type::INET => Some(format!("abbrev({value})")),
            // A cast would keep a declaration that the type's own text, as in the log, leaves out.
            Type::XML => Some(format!("CASE WHEN {value} IS NOT NULL THEN concat({value}) END")),
            _ => Some(format!("{value}::text")),
        }
    }

    fn decimal(&self) -> Option<ColumnType> {
        let (precision, scale) = self.precision_and_scale()?;
        let digits = u8::try_from((precision - scale).max(0) + scale.max(0)).ok()?;
        (digits <= DECIMAL128_MAX_PRECISION)
            .then_some(ColumnType::Decimal { precision: digits, scale: scale.max(0) as u8 })
    }

    fn sizes(&self) -> Option<u32> {
        u32::try_from(self.modifier).ok()?.checked_sub(4)
    }
}
