//! MySQL's types and values in Arrow's.

use std::sync::Arc;

use arrow::{
    array::{
        ArrayBuilder, ArrayRef, BinaryBuilder, PrimitiveBuilder, StringArray, StringBuilder,
        types::{
            ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
            Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
        },
    },
    datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit},
};
use headrace_api::table::ColumnType;
use mysql_async::{
    Column, Row, Value,
    consts::{ColumnFlags, ColumnType as Wire},
};

use super::values;
use crate::{
    Cells,
    batch::{BATCH_BYTES, BATCH_ROWS},
};

const BINARY_CHARSET: u16 = 63;

/// The narrowest warehouse type that holds every value of a result's column.
pub fn column_type(column: &Column) -> ColumnType {
    let unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    match (column.column_type(), unsigned) {
        (Wire::MYSQL_TYPE_TINY, false) => ColumnType::TinyInt,
        (Wire::MYSQL_TYPE_TINY | Wire::MYSQL_TYPE_YEAR, _) | (Wire::MYSQL_TYPE_SHORT, false) => {
            ColumnType::SmallInt
        }
        (Wire::MYSQL_TYPE_SHORT | Wire::MYSQL_TYPE_INT24, _) | (Wire::MYSQL_TYPE_LONG, false) => {
            ColumnType::Int
        }
        (Wire::MYSQL_TYPE_LONG, true) | (Wire::MYSQL_TYPE_LONGLONG, false) => ColumnType::BigInt,
        (Wire::MYSQL_TYPE_LONGLONG, true) => ColumnType::Decimal { precision: 20, scale: 0 },
        (Wire::MYSQL_TYPE_FLOAT, _) => ColumnType::Float,
        (Wire::MYSQL_TYPE_DOUBLE, _) => ColumnType::Double,
        (Wire::MYSQL_TYPE_DECIMAL | Wire::MYSQL_TYPE_NEWDECIMAL, _) => {
            // The length counts the sign and the point.
            let scale = column.decimals();
            let marks = u32::from(!unsigned) + u32::from(scale > 0);
            match u8::try_from(column.column_length().saturating_sub(marks).max(scale.into())) {
                Ok(precision @ 1..=DECIMAL128_MAX_PRECISION) => {
                    ColumnType::Decimal { precision, scale }
                }
                _ => ColumnType::String,
            }
        }
        (Wire::MYSQL_TYPE_DATE | Wire::MYSQL_TYPE_NEWDATE, _) => ColumnType::Date,
        (Wire::MYSQL_TYPE_DATETIME, _) => ColumnType::DateTime,
        (Wire::MYSQL_TYPE_TIMESTAMP, _) => ColumnType::Timestamp,
        (Wire::MYSQL_TYPE_TIME | Wire::MYSQL_TYPE_JSON | Wire::MYSQL_TYPE_NULL, _) => {
            ColumnType::String
        }
        _ if column.character_set() == BINARY_CHARSET => ColumnType::Binary,
        _ => ColumnType::String,
    }
}

/// Collects a result's rows column by column.
pub struct Decoders {
    columns: Vec<Box<dyn Decoder>>,
    rows: usize,
    bytes: usize,
}

impl Decoders {
    pub fn new(columns: &[Column]) -> Self {
        Self { columns: columns.iter().map(decoder).collect(), rows: 0, bytes: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    pub fn push(&mut self, row: &Row) {
        for (index, decoder) in self.columns.iter_mut().enumerate() {
            self.bytes += decoder.push(&row[index]);
        }
        self.rows += 1;
    }

    /// Takes the rows so far, or gives the index of a column whose text is not UTF-8.
    pub fn finish(&mut self) -> Result<Vec<Cells>, usize> {
        (self.rows, self.bytes) = (0, 0);
        let columns = self.columns.iter_mut().enumerate();
        columns.map(|(index, decoder)| decoder.finish().ok_or(index)).collect()
    }
}

trait Decoder: Send {
    /// Adds a value, and gives its size.
    fn push(&mut self, value: &Value) -> usize;
    fn finish(&mut self) -> Option<Cells>;
}

fn decoder(column: &Column) -> Box<dyn Decoder> {
    use values::{days, decimal, double, float, integer, micros};
    match column_type(column) {
        ColumnType::TinyInt => fixed::<Int8Type>(column, DataType::Int8, integer),
        ColumnType::SmallInt => fixed::<Int16Type>(column, DataType::Int16, integer),
        ColumnType::Int => fixed::<Int32Type>(column, DataType::Int32, integer),
        ColumnType::BigInt => fixed::<Int64Type>(column, DataType::Int64, integer),
        ColumnType::Float => fixed::<Float32Type>(column, DataType::Float32, float),
        ColumnType::Double => fixed::<Float64Type>(column, DataType::Float64, double),
        ColumnType::Decimal { precision, scale } => {
            let data_type = DataType::Decimal128(precision, scale as i8);
            fixed::<Decimal128Type>(column, data_type, decimal(precision, scale))
        }
        ColumnType::Date => fixed::<Date32Type>(column, DataType::Date32, days),
        // Sessions are in UTC, so both are read alike.
        time @ (ColumnType::DateTime | ColumnType::Timestamp) => {
            let zone = (time == ColumnType::Timestamp).then(|| "UTC".into());
            let data_type = DataType::Timestamp(TimeUnit::Microsecond, zone);
            fixed::<TimestampMicrosecondType>(column, data_type, micros)
        }
        other => Box::new(Variable {
            column: column.clone(),
            is_text: other != ColumnType::Binary,
            values: BinaryBuilder::new(),
        }),
    }
}

fn fixed<T: ArrowPrimitiveType>(
    column: &Column,
    data_type: DataType,
    decode: impl Fn(&Value) -> Option<T::Native> + Send + 'static,
) -> Box<dyn Decoder> {
    let values = PrimitiveBuilder::<T>::new().with_data_type(data_type.clone());
    Box::new(Fixed { column: column.clone(), data_type, decode, values, outliers: None })
}

struct Fixed<T: ArrowPrimitiveType, F> {
    column: Column,
    data_type: DataType,
    decode: F,
    values: PrimitiveBuilder<T>,
    outliers: Option<StringBuilder>,
}

impl<T: ArrowPrimitiveType, F> Fixed<T, F> {
    #[cold]
    fn push_outlier(&mut self, value: &Value) {
        let outliers = self.outliers.get_or_insert_default();
        outliers.append_nulls(self.values.len() - outliers.len());
        outliers.append_value(values::text(value, &self.column));
        self.values.append_null();
    }
}

impl<T: ArrowPrimitiveType, F: Fn(&Value) -> Option<T::Native> + Send> Decoder for Fixed<T, F> {
    fn push(&mut self, value: &Value) -> usize {
        match (self.decode)(value) {
            Some(native) => self.values.append_value(native),
            None if matches!(value, Value::NULL) => self.values.append_null(),
            None => self.push_outlier(value),
        }
        size_of::<T::Native>()
    }

    fn finish(&mut self) -> Option<Cells> {
        let rows = self.values.len();
        let outliers = self.outliers.take().map(|mut outliers| {
            outliers.append_nulls(rows - outliers.len());
            outliers.finish()
        });
        let values = Arc::new(self.values.finish());
        // The next batch is likely as large, and then never has to grow.
        self.values = PrimitiveBuilder::with_capacity(rows).with_data_type(self.data_type.clone());
        Some(Cells { values, outliers })
    }
}

struct Variable {
    column: Column,
    is_text: bool,
    values: BinaryBuilder,
}

impl Decoder for Variable {
    fn push(&mut self, value: &Value) -> usize {
        let before = self.values.values_slice().len();
        match value {
            Value::Bytes(bytes) => self.values.append_value(bytes),
            Value::NULL => self.values.append_null(),
            other => self.values.append_value(values::text(other, &self.column)),
        }
        self.values.values_slice().len() - before + size_of::<i32>()
    }

    fn finish(&mut self) -> Option<Cells> {
        let (rows, bytes) = (self.values.len(), self.values.values_slice().len().min(BATCH_BYTES));
        let array = self.values.finish();
        self.values = BinaryBuilder::with_capacity(rows, bytes + bytes / 8);
        // Checking a whole column at once is much faster than checking each value.
        let values: ArrayRef = match self.is_text {
            true => Arc::new(StringArray::try_from_binary(array).ok()?),
            false => Arc::new(array),
        };
        Some(values.into())
    }
}
