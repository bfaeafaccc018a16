//! The rows of a binary `COPY` in Arrow's buffers.
//!
//! A group of rows is decoded column by column, each column eating its field from the front of
//! every row. So the inner loops are free of dispatch, and the rows stay in the first cache.

use std::{mem, sync::Arc};

use arrow::{
    array::{
        ArrayBuilder, ArrayRef, BinaryArray, BooleanBuilder, NullBufferBuilder, PrimitiveArray,
        StringArray, StringBuilder,
    },
    buffer::OffsetBuffer,
    datatypes::*,
};
use headrace_api::table::ColumnType;
use tokio_postgres::types::Type;

use super::{
    types::ValueType,
    values::{self, Unusual, exactly},
};
use crate::{
    Cells,
    batch::{BATCH_BYTES, BATCH_ROWS},
};

/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = &[0xff, 0xff];
const GROUP_ROWS: usize = 128;

/// Collects the rows of one `COPY` after another. `None` means that a reply is malformed.
pub struct Decoders {
    columns: Vec<Box<dyn Decoder>>,
    /// Whether a header has come, and its trailer not yet.
    pub is_inside_copy: bool,
    pub rows: usize,
    pub bytes: usize,
}

impl Decoders {
    pub fn new(types: &[ValueType]) -> Self {
        let columns = types.iter().map(decoder).collect();
        Self { columns, is_inside_copy: false, rows: 0, bytes: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    /// Takes messages until they end or the batch is full.
    pub fn fill<'a>(&mut self, messages: &mut impl Iterator<Item = &'a [u8]>) -> Option<()> {
        let field_count = (self.columns.len() as u16).to_be_bytes();
        let mut group = Vec::with_capacity(GROUP_ROWS);
        while !self.is_full()
            && let Some(mut message) = messages.next()
        {
            if !self.is_inside_copy {
                message = message.strip_prefix(HEADER)?;
            }
            self.is_inside_copy = message != TRAILER;
            if self.is_inside_copy {
                group.push(message.strip_prefix(&field_count)?);
                self.rows += 1;
                self.bytes += message.len();
            }
            if group.len() == GROUP_ROWS {
                self.decode(&mut group)?;
            }
        }
        self.decode(&mut group)
    }

    pub fn finish(&mut self) -> Option<Vec<Cells>> {
        (self.rows, self.bytes) = (0, 0);
        self.columns.iter_mut().map(|column| column.finish()).collect()
    }

    fn decode(&mut self, group: &mut Vec<&[u8]>) -> Option<()> {
        self.columns.iter_mut().try_for_each(|column| column.take(group))?;
        group.drain(..).all(<[u8]>::is_empty).then_some(())
    }
}

trait Decoder: Send {
    /// Takes the first field off each row.
    fn take(&mut self, rows: &mut [&[u8]]) -> Option<()>;
    fn finish(&mut self) -> Option<Cells>;
}

/// Takes a field off a row. The inner `None` is NULL.
#[inline(always)]
fn field<'a>(row: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let (length, rest) = row.split_first_chunk()?;
    *row = rest;
    match usize::try_from(i32::from_be_bytes(*length)) {
        Ok(length) => row.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

fn decoder(value_type: &ValueType) -> Box<dyn Decoder> {
    use DataType as Arrow;
    let as_it_is = |bytes: &[u8], all: &mut Vec<u8>| {
        all.extend_from_slice(bytes);
        Some(())
    };
    match value_type.column_type() {
        ColumnType::Boolean => Box::new(BooleanBuilder::new()),
        ColumnType::SmallInt => {
            fixed::<Int16Type>(Arrow::Int16, |bytes| exactly(bytes).map(i16::from_be_bytes))
        }
        ColumnType::Int => {
            fixed::<Int32Type>(Arrow::Int32, |bytes| exactly(bytes).map(i32::from_be_bytes))
        }
        ColumnType::BigInt => {
            fixed::<Int64Type>(Arrow::Int64, |bytes| exactly(bytes).map(i64::from_be_bytes))
        }
        ColumnType::Float => {
            fixed::<Float32Type>(Arrow::Float32, |bytes| exactly(bytes).map(f32::from_be_bytes))
        }
        ColumnType::Double => {
            fixed::<Float64Type>(Arrow::Float64, |bytes| exactly(bytes).map(f64::from_be_bytes))
        }
        ColumnType::Decimal { precision, scale } => {
            let data_type = Arrow::Decimal128(precision, scale as i8);
            fixed::<Decimal128Type>(data_type, move |bytes| values::decimal(bytes, scale))
        }
        ColumnType::Date => fixed::<Date32Type>(Arrow::Date32, values::date),
        ColumnType::DateTime => {
            let data_type = Arrow::Timestamp(TimeUnit::Microsecond, None);
            fixed::<TimestampMicrosecondType>(data_type, |bytes| values::timestamp(bytes, ""))
        }
        ColumnType::Timestamp => {
            let data_type = Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
            fixed::<TimestampMicrosecondType>(data_type, |bytes| values::timestamp(bytes, "+00"))
        }
        ColumnType::Binary => variable(false, as_it_is),
        _ => match value_type.base {
            Type::UUID => variable(true, values::uuid),
            // Its text follows the number of its format.
            Type::JSONB => {
                variable(true, move |bytes, all| as_it_is(bytes.strip_prefix(&[1])?, all))
            }
            _ => variable(true, as_it_is),
        },
    }
}

impl Decoder for BooleanBuilder {
    fn take(&mut self, rows: &mut [&[u8]]) -> Option<()> {
        for row in rows {
            self.append_option(field(row)?.map(|byte| byte != [0]));
        }
        Some(())
    }

    fn finish(&mut self) -> Option<Cells> {
        Some(ArrayBuilder::finish(self).into())
    }
}

/// The rows that are NULL. Most are not, and those cost nothing.
#[derive(Default)]
struct Nulls(Vec<usize>);

impl Nulls {
    fn finish(&mut self, rows: usize) -> Option<arrow::buffer::NullBuffer> {
        let mut nulls = NullBufferBuilder::new(rows);
        nulls.append_n_non_nulls(rows);
        self.0.drain(..).for_each(|row| nulls.set_bit(row, false));
        nulls.finish()
    }
}

struct Fixed<T: ArrowPrimitiveType, F> {
    data_type: DataType,
    decode: F,
    values: Vec<T::Native>,
    nulls: Nulls,
    outliers: Option<StringBuilder>,
}

fn fixed<T: ArrowPrimitiveType>(
    data_type: DataType,
    decode: impl Fn(&[u8]) -> Result<T::Native, Unusual> + Send + 'static,
) -> Box<dyn Decoder> {
    let (values, nulls) = Default::default();
    Box::new(Fixed::<T, _> { data_type, decode, values, nulls, outliers: None })
}

impl<T, F> Decoder for Fixed<T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(&[u8]) -> Result<T::Native, Unusual> + Send,
{
    fn take(&mut self, rows: &mut [&[u8]]) -> Option<()> {
        let first = self.values.len();
        self.values.resize(first + rows.len(), T::Native::default());
        for (index, (row, slot)) in rows.iter_mut().zip(&mut self.values[first..]).enumerate() {
            match field(row)?.map(&self.decode) {
                Some(Ok(value)) => *slot = value,
                None => self.nulls.0.push(first + index),
                Some(Err(Unusual::Malformed)) => return None,
                Some(Err(Unusual::Outlier(text))) => {
                    self.nulls.0.push(first + index);
                    let outliers = self.outliers.get_or_insert_default();
                    outliers.append_nulls(first + index - outliers.len());
                    outliers.append_value(text);
                }
            }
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
        let values = PrimitiveArray::<T>::new(values.into(), self.nulls.finish(rows));
        Some(Cells { values: Arc::new(values.with_data_type(self.data_type.clone())), outliers })
    }
}

struct Variable<F> {
    is_text: bool,
    append: F,
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: Nulls,
}

fn variable(
    is_text: bool,
    append: impl Fn(&[u8], &mut Vec<u8>) -> Option<()> + Send + 'static,
) -> Box<dyn Decoder> {
    let (bytes, nulls) = Default::default();
    Box::new(Variable { is_text, append, bytes, offsets: vec![0], nulls })
}

impl<F: Fn(&[u8], &mut Vec<u8>) -> Option<()> + Send> Decoder for Variable<F> {
    fn take(&mut self, rows: &mut [&[u8]]) -> Option<()> {
        for row in rows {
            match field(row)? {
                Some(value) => (self.append)(value, &mut self.bytes)?,
                None => self.nulls.0.push(self.offsets.len() - 1),
            }
            // The limits on a batch and on a row keep this in range.
            self.offsets.push(self.bytes.len() as i32);
        }
        Some(())
    }

    fn finish(&mut self) -> Option<Cells> {
        let (rows, size) = (self.offsets.len() - 1, self.bytes.len().min(BATCH_BYTES));
        let bytes = mem::replace(&mut self.bytes, Vec::with_capacity(size + size / 8)).into();
        let offsets = mem::replace(&mut self.offsets, Vec::with_capacity(rows + 1));
        self.offsets.push(0);
        let (offsets, nulls) = (OffsetBuffer::new(offsets.into()), self.nulls.finish(rows));
        // Arrow checks a whole column's UTF-8 at once.
        let values: ArrayRef = match self.is_text {
            true => Arc::new(StringArray::try_new(offsets, bytes, nulls).ok()?),
            false => Arc::new(BinaryArray::try_new(offsets, bytes, nulls).ok()?),
        };
        Some(values.into())
    }
}
