//! MySQL's types and rows in Arrow's.
//!
//! A run of rows is decoded one column at a time, each row keeping its place, so that the loop over
//! the rows is compiled for the column's type.

use std::{mem, sync::Arc};

use arrow::{
    array::{
        ArrayBuilder, ArrayRef, BinaryArray, BooleanBufferBuilder, PrimitiveArray, StringArray,
        StringBuilder,
        types::{
            ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
            Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
        },
    },
    buffer::{NullBuffer, OffsetBuffer},
    datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit},
};
use headrace_api::{source::SourceColumn, table::ColumnType};
use mysql_common::{
    constants::{ColumnFlags, ColumnType as Wire},
    io::ParseBuf,
};

use super::values::{self, Format};
use crate::{
    Cells,
    batch::BATCH_BYTES,
    mysql::{settings::Zone, wire::Column},
};

const BINARY_CHARSET: u16 = 63;
/// A row starts with a byte, then two spare bits, then one bit for each column that is NULL.
const FIRST_NULL_BIT: usize = 10;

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
        (Wire::MYSQL_TYPE_BIT, _) => bit_type(column.column_length()),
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

pub fn bit_type(width: u32) -> ColumnType {
    if width < 64 { ColumnType::BigInt } else { ColumnType::Decimal { precision: 20, scale: 0 } }
}

/// Collects a result's rows column by column.
pub struct Decoders {
    columns: Vec<Box<dyn Decoder>>,
    rows: usize,
    bytes: usize,
}

impl Decoders {
    /// `None` if the results are not what the columns were planned for.
    pub fn new(columns: &[SourceColumn], results: &[Column], zone: Zone) -> Option<Self> {
        let pairs = (columns.len() == results.len()).then(|| columns.iter().zip(results))?;
        let columns = pairs.map(|(column, result)| decoder(column.column_type, result, zone));
        Some(Self { columns: columns.collect::<Option<_>>()?, rows: 0, bytes: 0 })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `None` if a row is malformed.
    pub fn push(&mut self, packets: &[&[u8]]) -> Option<()> {
        let head = (FIRST_NULL_BIT + self.columns.len()).div_ceil(8);
        let mut rows = Vec::with_capacity(packets.len());
        for packet in packets {
            let (head, rest) = packet.split_at_checked(head)?;
            rows.push(Row { head, rest });
            // A NULL takes one bit here, and much more in a batch.
            self.bytes += packet.len().max(self.columns.len() * size_of::<i32>());
        }
        for (index, decoder) in self.columns.iter_mut().enumerate() {
            decoder.push(&mut rows, FIRST_NULL_BIT + index)?;
        }
        self.rows += rows.len();
        rows.iter().all(|row| row.rest.is_empty()).then_some(())
    }

    /// Takes the rows so far, or gives the index of a column whose text is not UTF-8.
    pub fn finish(&mut self) -> Result<Vec<Cells>, usize> {
        (self.rows, self.bytes) = (0, 0);
        let columns = self.columns.iter_mut().enumerate();
        columns.map(|(index, decoder)| decoder.finish().ok_or(index)).collect()
    }
}

struct Row<'a> {
    head: &'a [u8],
    /// From the next column's value on.
    rest: &'a [u8],
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn is_null(&self, bit: usize) -> bool {
        self.head[bit / 8] & (1 << (bit % 8)) != 0
    }

    #[inline(always)]
    fn take(&mut self, width: Option<usize>) -> Option<&'a [u8]> {
        let (length, rest) = match (width, self.rest) {
            (Some(width), rest) => (width, rest),
            (None, [length @ ..0xfb, rest @ ..]) => (usize::from(*length), rest),
            (None, rest) => {
                let mut rest = ParseBuf(rest);
                (rest.checked_eat_lenenc_int()?.try_into().ok()?, rest.0)
            }
        };
        let value;
        (value, self.rest) = rest.split_at_checked(length)?;
        Some(value)
    }
}

trait Decoder: Send {
    fn push(&mut self, rows: &mut [Row], null_bit: usize) -> Option<()>;
    fn finish(&mut self) -> Option<Cells>;
}

fn decoder(planned: ColumnType, result: &Column, zone: Zone) -> Option<Box<dyn Decoder>> {
    use values::{days, double, float, instant, integer, micros, unscaled};
    let (format, sent) = (Format::of(result), column_type(result));
    let plain = Spelling { format, text: |value, format| format.text(value) };
    let time =
        |zone: Option<&str>| DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into));
    Some(match (planned, format) {
        (ColumnType::TinyInt, Format::Integer { unsigned, .. }) => {
            plain.whole::<Int8Type>(unsigned)
        }
        (ColumnType::SmallInt, Format::Integer { unsigned, .. }) => {
            plain.whole::<Int16Type>(unsigned)
        }
        (ColumnType::Int, Format::Integer { unsigned, .. }) => plain.whole::<Int32Type>(unsigned),
        (ColumnType::BigInt, Format::Integer { unsigned, .. }) => {
            plain.whole::<Int64Type>(unsigned)
        }
        (ColumnType::Float, Format::Float) => plain.fixed::<Float32Type>(DataType::Float32, float),
        (ColumnType::Double, Format::Double) => {
            plain.fixed::<Float64Type>(DataType::Float64, double)
        }
        (ColumnType::Decimal { precision, scale }, Format::Bytes | Format::Integer { .. }) => {
            let (limit, unit) = (10_u128.pow(precision.into()), 10_i128.pow(scale.into()));
            plain.fixed::<Decimal128Type>(
                DataType::Decimal128(precision, scale as i8),
                move |value| {
                    let number = match format {
                        Format::Integer { unsigned, .. } => {
                            integer(value, unsigned)?.checked_mul(unit)
                        }
                        _ => unscaled(value, scale),
                    };
                    number.filter(|number| number.unsigned_abs() < limit)
                },
            )
        }
        (ColumnType::Date, Format::Date) => plain.fixed::<Date32Type>(DataType::Date32, days),
        (ColumnType::DateTime, _) if sent == planned => {
            plain.fixed::<TimestampMicrosecondType>(time(None), micros)
        }
        (ColumnType::Timestamp, _) if sent == planned && zone.is_fixed => {
            let decode = move |value: &[u8]| Some(micros(value)? - zone.offset * 1_000_000);
            plain.fixed::<TimestampMicrosecondType>(time(Some("UTC")), decode)
        }
        (ColumnType::Timestamp, Format::Bytes | Format::Integer { .. }) if !zone.is_fixed => {
            let seconds = Spelling { format, text: values::instant_text };
            let decode = move |value: &[u8]| instant(value, format);
            seconds.fixed::<TimestampMicrosecondType>(time(Some("UTC")), decode)
        }
        (ColumnType::String, _) | (ColumnType::Binary, Format::Bytes) => Box::new(Variable {
            format,
            is_text: planned == ColumnType::String,
            offsets: vec![0],
            bytes: Vec::new(),
            nulls: Vec::new(),
        }),
        _ => return None,
    })
}

/// How a column's values are sent, and how its outliers are written.
#[derive(Clone, Copy)]
struct Spelling {
    format: Format,
    text: fn(&[u8], Format) -> Option<String>,
}

impl Spelling {
    fn whole<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        self,
        unsigned: bool,
    ) -> Box<dyn Decoder> {
        self.fixed::<T>(T::DATA_TYPE, move |value| {
            values::integer(value, unsigned)?.try_into().ok()
        })
    }

    fn fixed<T: ArrowPrimitiveType>(
        self,
        data_type: DataType,
        decode: impl Fn(&[u8]) -> Option<T::Native> + Send + 'static,
    ) -> Box<dyn Decoder> {
        let (values, nulls) = (Vec::new(), Vec::new());
        Box::new(Fixed::<T, _> { spelling: self, data_type, decode, values, nulls, outliers: None })
    }
}

struct Fixed<T: ArrowPrimitiveType, F> {
    spelling: Spelling,
    data_type: DataType,
    decode: F,
    values: Vec<T::Native>,
    nulls: Vec<usize>,
    outliers: Option<StringBuilder>,
}

impl<T: ArrowPrimitiveType, F> Fixed<T, F> {
    #[cold]
    fn note_outlier(&mut self, value: &[u8]) -> Option<()> {
        let outliers = self.outliers.get_or_insert_default();
        outliers.append_nulls(self.values.len() - outliers.len());
        outliers.append_value((self.spelling.text)(value, self.spelling.format)?);
        Some(())
    }
}

impl<T: ArrowPrimitiveType, F: Fn(&[u8]) -> Option<T::Native> + Send> Decoder for Fixed<T, F> {
    fn push(&mut self, rows: &mut [Row], null_bit: usize) -> Option<()> {
        let width = self.spelling.format.width();
        for row in rows {
            if !row.is_null(null_bit) {
                let value = row.take(width)?;
                if let Some(native) = (self.decode)(value) {
                    self.values.push(native);
                    continue;
                }
                self.note_outlier(value)?;
            }
            self.nulls.push(self.values.len());
            self.values.push(T::Native::default());
        }
        Some(())
    }

    fn finish(&mut self) -> Option<Cells> {
        let rows = self.values.len();
        let outliers = self.outliers.take().map(|mut outliers| {
            outliers.append_nulls(rows - outliers.len());
            outliers.finish()
        });
        // The next batch is likely as large, and then never has to grow.
        let values = mem::replace(&mut self.values, Vec::with_capacity(rows));
        let values = PrimitiveArray::<T>::new(values.into(), take_nulls(&mut self.nulls, rows));
        Some(Cells { values: Arc::new(values.with_data_type(self.data_type.clone())), outliers })
    }
}

struct Variable {
    format: Format,
    is_text: bool,
    offsets: Vec<i32>,
    bytes: Vec<u8>,
    nulls: Vec<usize>,
}

impl Decoder for Variable {
    fn push(&mut self, rows: &mut [Row], null_bit: usize) -> Option<()> {
        for row in rows {
            match self.format {
                _ if row.is_null(null_bit) => self.nulls.push(self.offsets.len() - 1),
                Format::Bytes => self.bytes.extend_from_slice(row.take(None)?),
                other => self.bytes.extend(other.text(row.take(other.width())?)?.bytes()),
            }
            // A batch ends long before 2 GiB.
            self.offsets.push(self.bytes.len() as i32);
        }
        Some(())
    }

    fn finish(&mut self) -> Option<Cells> {
        let (rows, size) = (self.offsets.len() - 1, self.bytes.len().min(BATCH_BYTES));
        let bytes = mem::replace(&mut self.bytes, Vec::with_capacity(size + size / 8)).into();
        let offsets = mem::replace(&mut self.offsets, Vec::with_capacity(rows + 1));
        self.offsets.push(0);
        let (offsets, nulls) =
            (OffsetBuffer::new(offsets.into()), take_nulls(&mut self.nulls, rows));
        // Arrow checks a whole column's text at once, which is much faster than value by value.
        let values: ArrayRef = match self.is_text {
            true => Arc::new(StringArray::try_new(offsets, bytes, nulls).ok()?),
            false => Arc::new(BinaryArray::new(offsets, bytes, nulls)),
        };
        Some(values.into())
    }
}

fn take_nulls(nulls: &mut Vec<usize>, rows: usize) -> Option<NullBuffer> {
    if nulls.is_empty() {
        return None;
    }
    let mut valid = BooleanBufferBuilder::new(rows);
    valid.append_n(rows, true);
    nulls.drain(..).for_each(|row| valid.set_bit(row, false));
    Some(valid.finish().into())
}
