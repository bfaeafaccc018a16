//! The rows of a binary `COPY` in Arrow's buffers.
//!
//! A group of rows is decoded column by column, each column eating its field from the front of
//! every row. So the inner loops are free of dispatch, and the rows stay in the first cache.

use arrow::{
    array::{ArrayBuilder, BooleanBuilder},
    datatypes::*,
};
use headrace_api::table::ColumnType;
use tokio_postgres::types::Type;

use super::{
    instants,
    types::ValueType,
    values::{self, Unusual, exactly},
};
use crate::{
    Cells,
    batch::{BATCH_BYTES, BATCH_ROWS},
    database::columns::{FixedColumn, VariableColumn},
};

/// The signature, no flags and no extension.
pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = &[0xff, 0xff];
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
    let as_it_is = |column: &mut VariableColumn, bytes: &[u8]| {
        column.push(bytes);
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
            Type::UUID => {
                variable(true, move |column, bytes| as_it_is(column, &values::uuid(bytes)?))
            }
            // Its text follows the number of its format.
            Type::JSONB => {
                variable(true, move |column, bytes| as_it_is(column, bytes.strip_prefix(&[1])?))
            }
            _ if instants::are_all_in(&value_type.base) => variable(true, move |column, bytes| {
                as_it_is(column, instants::in_utc(str::from_utf8(bytes).ok()?).as_bytes())
            }),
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

struct Fixed<T: ArrowPrimitiveType, F>(FixedColumn<T>, F);

fn fixed<T: ArrowPrimitiveType>(
    data_type: DataType,
    decode: impl Fn(&[u8]) -> Result<T::Native, Unusual> + Send + 'static,
) -> Box<dyn Decoder> {
    Box::new(Fixed(FixedColumn::<T>::new(data_type), decode))
}

impl<T, F> Decoder for Fixed<T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(&[u8]) -> Result<T::Native, Unusual> + Send,
{
    fn take(&mut self, rows: &mut [&[u8]]) -> Option<()> {
        let Self(column, decode) = self;
        for row in rows {
            match field(row)?.map(&*decode) {
                Some(Ok(value)) => column.push(value),
                None => column.push_null(),
                Some(Err(Unusual::Outlier(text))) => column.push_outlier(&text),
                Some(Err(Unusual::Malformed)) => return None,
            }
        }
        Some(())
    }

    fn finish(&mut self) -> Option<Cells> {
        Some(self.0.finish())
    }
}

struct Variable<F>(VariableColumn, F);

fn variable(
    is_text: bool,
    push: impl Fn(&mut VariableColumn, &[u8]) -> Option<()> + Send + 'static,
) -> Box<dyn Decoder> {
    Box::new(Variable(VariableColumn::new(is_text), push))
}

impl<F: Fn(&mut VariableColumn, &[u8]) -> Option<()> + Send> Decoder for Variable<F> {
    fn take(&mut self, rows: &mut [&[u8]]) -> Option<()> {
        let Self(column, push) = self;
        for row in rows {
            match field(row)? {
                Some(value) => push(column, value)?,
                None => column.push_null(),
            }
        }
        Some(())
    }

    fn finish(&mut self) -> Option<Cells> {
        self.0.finish()
    }
}
