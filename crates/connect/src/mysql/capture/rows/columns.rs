//! The decoder of each column, which is chosen once and fills an Arrow array.

use std::{fmt::Write, net::Ipv4Addr, sync::Arc};

use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use headrace_api::{Uuid, table::ColumnType};

use super::{
    json,
    values::{self, big, little, signed},
};
use crate::{
    Cells,
    database::columns::{FixedColumn, VariableColumn},
    mysql::{
        capture::{
            charset::{Charset, Charsets},
            schema::{Field, Kind},
        },
        read::values::{self as protocol, Format},
    },
};

pub trait Decoder: Send {
    /// `None` if the value is malformed.
    fn push(&mut self, value: &[u8]) -> Option<()>;
    fn push_null(&mut self);
    fn finish(&mut self) -> Option<Cells>;
}

pub fn data_type(column_type: &ColumnType) -> DataType {
    match *column_type {
        ColumnType::TinyInt => DataType::Int8,
        ColumnType::SmallInt => DataType::Int16,
        ColumnType::Int => DataType::Int32,
        ColumnType::BigInt => DataType::Int64,
        ColumnType::Float => DataType::Float32,
        ColumnType::Double => DataType::Float64,
        ColumnType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        ColumnType::Date => DataType::Date32,
        ColumnType::DateTime => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        ColumnType::Binary => DataType::Binary,
        _ => DataType::Utf8,
    }
}

/// `None` if its type can't be captured.
pub fn decoder(field: &Field, charsets: &Charsets, is_mariadb: bool) -> Option<Box<dyn Decoder>> {
    // MariaDB sends a zero without its sign, which adding a positive one takes off.
    let zero = if is_mariadb { 0.0 } else { -0.0_f32 };
    let column_type = field.column_type();
    let (to, is_text) = (data_type(&column_type), column_type == ColumnType::String);
    Some(match field.kind.clone() {
        Kind::Integer { unsigned: true, .. } => whole(to, |value| little(value).into()),
        Kind::Integer { .. } => whole(to, |value| signed(value).into()),
        Kind::Bit(_) => whole(to, |value| big(value).into()),
        Kind::Year => {
            whole(to, |value| if value[0] == 0 { 0 } else { 1900 + i128::from(value[0]) })
        }
        Kind::Decimal { precision, scale } if is_text => {
            written(true, move |it, text| values::write_decimal(it, precision, scale, text))
        }
        Kind::Decimal { precision, scale } => {
            fixed::<Decimal128Type>(to, move |value| Ok(values::unscaled(value, precision, scale)))
        }
        Kind::Float(_) => {
            fixed::<Float32Type>(to, move |it| Ok(f32::from_bits(little(it) as u32) + zero))
        }
        Kind::Double(_) => fixed::<Float64Type>(to, |value| Ok(f64::from_bits(little(value)))),
        Kind::Date => fixed::<Date32Type>(to, |value| {
            let date = values::date(value);
            protocol::days(&date).ok_or_else(|| Format::Date.text(&date))
        }),
        Kind::DateTime(digits) => fixed::<TimestampMicrosecondType>(to, move |value| {
            let clock = values::date_time(value);
            protocol::micros(&clock).ok_or_else(|| Format::DateTime(digits).text(&clock))
        }),
        Kind::Timestamp(digits) => fixed::<TimestampMicrosecondType>(to, move |value| {
            match big(&value[..4]) as i64 * 1_000_000 + i64::from(values::micros(&value[4..])) {
                0 => Err(Format::DateTime(digits).text(&[])),
                micros => Ok(micros),
            }
        }),
        Kind::Time(digits) => {
            written(true, move |value, text| values::write_time(value, digits, text))
        }
        Kind::Char(length) if !is_text => Variable::boxed(false, move |value, _, column| {
            values::padded::<255>(value)?.get(..length as usize).map(|bytes| column.push(bytes))
        }),
        Kind::Varchar(_) | Kind::Lob(_) | Kind::Geometry if !is_text => {
            Variable::boxed(false, |value, _, column| {
                column.push(value);
                Some(())
            })
        }
        Kind::Char(_) | Kind::Varchar(_) | Kind::Lob(_) => text(charsets.loaded(&field.charset)?),
        // Zero stands for a value that was not among the labels.
        Kind::Enum(labels) => Variable::boxed(is_text, move |value, _, column| {
            column.push(match little(value) as usize {
                0 => &[],
                number => labels.get(number - 1)?.as_bytes(),
            });
            Some(())
        }),
        Kind::Set(labels) => written(is_text, move |value, text| {
            let mut bits = little(value);
            while bits != 0 {
                text.push_str(if text.is_empty() { "" } else { "," });
                text.push_str(labels.get(bits.trailing_zeros() as usize)?);
                bits &= bits - 1;
            }
            Some(())
        }),
        Kind::Json => written(true, json::write),
        Kind::Uuid => written(true, |value, text| {
            write!(text, "{}", Uuid::from_bytes(values::padded(value)?)).ok()
        }),
        Kind::Inet4 => written(true, |value, text| {
            write!(text, "{}", Ipv4Addr::from(values::padded::<4>(value)?)).ok()
        }),
        Kind::Geometry | Kind::Other(_) => return None,
    })
}

/// The type holds every value that `read` can give.
fn whole(to: DataType, read: impl Fn(&[u8]) -> i128 + Send + 'static) -> Box<dyn Decoder> {
    match to {
        DataType::Int8 => fixed::<Int8Type>(to, move |value| Ok(read(value) as i8)),
        DataType::Int16 => fixed::<Int16Type>(to, move |value| Ok(read(value) as i16)),
        DataType::Int32 => fixed::<Int32Type>(to, move |value| Ok(read(value) as i32)),
        DataType::Int64 => fixed::<Int64Type>(to, move |value| Ok(read(value) as i64)),
        _ => fixed::<Decimal128Type>(to, move |value| Ok(read(value))),
    }
}

/// The error of `decode` is an outlier's text.
fn fixed<T: ArrowPrimitiveType>(
    to: DataType,
    decode: impl Fn(&[u8]) -> Result<T::Native, Option<String>> + Send + 'static,
) -> Box<dyn Decoder> {
    Box::new(Fixed { decode, column: FixedColumn::<T>::new(to) })
}

fn written(
    is_text: bool,
    write: impl Fn(&[u8], &mut String) -> Option<()> + Send + 'static,
) -> Box<dyn Decoder> {
    Variable::boxed(is_text, move |value, text, column| {
        text.clear();
        write(value, text).map(|()| column.push(text.as_bytes()))
    })
}

fn text(charset: Arc<Charset>) -> Box<dyn Decoder> {
    Variable::boxed(true, move |value, text, column| {
        if charset.is_verbatim(value) {
            column.push(value);
            return Some(());
        }
        text.clear();
        charset.convert(value, text).map(|()| column.push(text.as_bytes()))
    })
}

struct Fixed<T: ArrowPrimitiveType, F> {
    decode: F,
    column: FixedColumn<T>,
}

impl<T, F> Decoder for Fixed<T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(&[u8]) -> Result<T::Native, Option<String>> + Send,
{
    fn push(&mut self, value: &[u8]) -> Option<()> {
        match (self.decode)(value) {
            Ok(native) => self.column.push(native),
            Err(outlier) => self.column.push_outlier(&outlier?),
        }
        Some(())
    }

    fn push_null(&mut self) {
        self.column.push_null();
    }

    fn finish(&mut self) -> Option<Cells> {
        Some(self.column.finish())
    }
}

struct Variable<F> {
    decode: F,
    scratch: String,
    column: VariableColumn,
}

impl<F: Fn(&[u8], &mut String, &mut VariableColumn) -> Option<()> + Send + 'static> Variable<F> {
    fn boxed(is_text: bool, decode: F) -> Box<dyn Decoder> {
        Box::new(Self { decode, scratch: String::new(), column: VariableColumn::new(is_text) })
    }
}

impl<F: Fn(&[u8], &mut String, &mut VariableColumn) -> Option<()> + Send> Decoder for Variable<F> {
    fn push(&mut self, value: &[u8]) -> Option<()> {
        (self.decode)(value, &mut self.scratch, &mut self.column)
    }

    fn push_null(&mut self) {
        self.column.push_null();
    }

    fn finish(&mut self) -> Option<Cells> {
        self.column.finish()
    }
}
