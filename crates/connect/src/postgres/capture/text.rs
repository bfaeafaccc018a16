//! Values in PostgreSQL's text format, put into the columns that a batch read would give.
//!
//! The log could send them in binary, but only all of them, and arrays, ranges and the types of
//! extensions would then be ours to spell. `None` means that a value is malformed.

use std::str::FromStr;

use arrow::{
    array::{ArrayBuilder, BooleanBuilder},
    datatypes::*,
};
use chrono::NaiveDate;
use headrace_api::table::ColumnType;
use tokio_postgres::types::Type;

use crate::{
    Cells,
    database::columns::{FixedColumn, VariableColumn},
    postgres::{types::ValueType, values::DAY_MICROS},
};

pub enum TextColumn {
    Boolean(BooleanBuilder),
    SmallInt(FixedColumn<Int16Type>),
    Int(FixedColumn<Int32Type>),
    BigInt(FixedColumn<Int64Type>),
    Float(FixedColumn<Float32Type>),
    Double(FixedColumn<Float64Type>),
    /// With its scale.
    Decimal(FixedColumn<Decimal128Type>, u8),
    Date(FixedColumn<Date32Type>),
    Timestamp(FixedColumn<TimestampMicrosecondType>),
    /// With a buffer for one value.
    Bytes(VariableColumn, Vec<u8>),
    /// With a buffer, and its number of decimals.
    Money(VariableColumn, Vec<u8>, usize),
    Text(VariableColumn),
}

impl TextColumn {
    /// For `money`, the modifier is its number of decimals.
    pub fn new(of: &ValueType) -> Self {
        let micros = |zone: Option<&str>| {
            FixedColumn::new(DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into)))
        };
        match of.column_type() {
            ColumnType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(0)),
            ColumnType::SmallInt => Self::SmallInt(FixedColumn::new(DataType::Int16)),
            ColumnType::Int => Self::Int(FixedColumn::new(DataType::Int32)),
            ColumnType::BigInt => Self::BigInt(FixedColumn::new(DataType::Int64)),
            ColumnType::Float => Self::Float(FixedColumn::new(DataType::Float32)),
            ColumnType::Double => Self::Double(FixedColumn::new(DataType::Float64)),
            ColumnType::Decimal { precision, scale } => {
                Self::Decimal(FixedColumn::new(DataType::Decimal128(precision, scale as i8)), scale)
            }
            ColumnType::Date => Self::Date(FixedColumn::new(DataType::Date32)),
            ColumnType::DateTime => Self::Timestamp(micros(None)),
            ColumnType::Timestamp => Self::Timestamp(micros(Some("UTC"))),
            ColumnType::Binary => Self::Bytes(VariableColumn::new(false), Vec::new()),
            _ if of.base == Type::MONEY => {
                Self::Money(VariableColumn::new(true), Vec::new(), of.modifier.max(0) as usize)
            }
            _ => Self::Text(VariableColumn::new(true)),
        }
    }

    /// A column of one value.
    pub fn single(of: &ValueType, text: Option<&str>) -> Option<Cells> {
        let mut column = Self::new(of);
        match text {
            Some(text) => column.push(text.as_bytes())?,
            None => column.push_null(),
        }
        column.finish()
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) -> Option<()> {
        match self {
            Self::Boolean(column) => column.append_value(text.starts_with(b"t")),
            Self::SmallInt(column) => column.push(integer(text)?.try_into().ok()?),
            Self::Int(column) => column.push(integer(text)?.try_into().ok()?),
            Self::BigInt(column) => column.push(integer(text)?),
            Self::Float(column) => column.push(float(text)?),
            Self::Double(column) => column.push(float(text)?),
            Self::Decimal(column, _) if text == b"NaN" => column.push_outlier("NaN"),
            Self::Decimal(column, scale) => column.push(decimal(text, *scale)?),
            Self::Date(column) if is_far_off(text) => {
                column.push_outlier(str::from_utf8(text).ok()?)
            }
            Self::Date(column) => column.push(days(text)?),
            Self::Timestamp(column) if is_far_off(text) => {
                column.push_outlier(str::from_utf8(text).ok()?);
            }
            Self::Timestamp(column) => column.push(micros(text)?),
            Self::Bytes(column, buffer) => column.push(unhex(text, buffer)?),
            Self::Money(column, buffer, decimals) => column.push(amount(text, *decimals, buffer)?),
            Self::Text(column) => column.push(text),
        }
        Some(())
    }

    pub fn push_null(&mut self) {
        match self {
            Self::Boolean(column) => column.append_null(),
            Self::SmallInt(column) => column.push_null(),
            Self::Int(column) => column.push_null(),
            Self::BigInt(column) => column.push_null(),
            Self::Float(column) => column.push_null(),
            Self::Double(column) => column.push_null(),
            Self::Decimal(column, _) => column.push_null(),
            Self::Date(column) => column.push_null(),
            Self::Timestamp(column) => column.push_null(),
            Self::Bytes(column, _) | Self::Money(column, ..) | Self::Text(column) => {
                column.push_null();
            }
        }
    }

    pub fn finish(self) -> Option<Cells> {
        Some(match self {
            Self::Boolean(mut column) => ArrayBuilder::finish(&mut column).into(),
            Self::SmallInt(mut column) => column.finish(),
            Self::Int(mut column) => column.finish(),
            Self::BigInt(mut column) => column.finish(),
            Self::Float(mut column) => column.finish(),
            Self::Double(mut column) => column.finish(),
            Self::Decimal(mut column, _) => column.finish(),
            Self::Date(mut column) => column.finish(),
            Self::Timestamp(mut column) => column.finish(),
            Self::Bytes(mut column, _) | Self::Money(mut column, ..) | Self::Text(mut column) => {
                column.finish()?
            }
        })
    }
}

/// Up to 19 digits, which can't overflow.
#[inline]
fn number(digits: &[u8]) -> Option<u64> {
    let add =
        |sum: u64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    if digits.len() > 19 { None } else { digits.iter().try_fold(0, add) }
}

#[inline]
fn integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'-', digits @ ..] => 0_i64.checked_sub_unsigned(number(digits)?),
        digits => number(digits)?.try_into().ok(),
    }
}

fn float<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn split_at_point(text: &[u8]) -> (&[u8], &[u8]) {
    match text.iter().position(|&byte| byte == b'.') {
        Some(point) => (&text[..point], &text[point + 1..]),
        None => (text, &[]),
    }
}

/// The number times ten to the `scale`.
fn decimal(text: &[u8], scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(b"-");
    let (whole, fraction) = split_at_point(digits.unwrap_or(text));
    let mut value = 0_u128;
    for group in whole.chunks(19).chain(fraction.chunks(19)) {
        let shifted = value.checked_mul(10_u64.pow(group.len() as u32).into())?;
        value = shifted.checked_add(number(group)?.into())?;
    }
    let missing = usize::from(scale).checked_sub(fraction.len())?;
    let value = i128::try_from(value.checked_mul(10_u128.pow(missing as u32))?).ok()?;
    Some(if digits.is_some() { -value } else { value })
}

/// Whether a date or a timestamp is infinite, before the year 1 or after 9999.
fn is_far_off(text: &[u8]) -> bool {
    text.get(4) != Some(&b'-') || text.ends_with(b" BC")
}

fn days(date: &[u8]) -> Option<i32> {
    let [year @ .., b'-', m1, m2, b'-', d1, d2] = <[u8; 10]>::try_from(date).ok()? else {
        return None;
    };
    let (year, month, day) = (number(&year)?, number(&[m1, m2])?, number(&[d1, d2])?);
    Some(NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?.to_epoch_days())
}

fn micros(text: &[u8]) -> Option<i64> {
    let (date, time) = text.strip_suffix(b"+00").unwrap_or(text).split_at_checked(10)?;
    let (&[b' ', h1, h2, b':', m1, m2, b':', s1, s2], fraction) = split_at_point(time) else {
        return None;
    };
    let seconds = number(&[h1, h2])? * 3600 + number(&[m1, m2])? * 60 + number(&[s1, s2])?;
    let unit = 10_u64.pow(6_usize.checked_sub(fraction.len())? as u32);
    let of_day = seconds * 1_000_000 + number(fraction)? * unit;
    Some(i64::from(days(date)?) * DAY_MICROS + of_day as i64)
}

fn unhex<'a>(text: &[u8], buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let (pairs, []) = text.strip_prefix(b"\\x")?.as_chunks() else { return None };
    let half = |digit: u8| (digit & 15) + 9 * (digit >> 6);
    buffer.clear();
    buffer.extend(pairs.iter().map(|&[high, low]| half(high) << 4 | half(low)));
    Some(buffer)
}

/// A plain number, from text with the locale's symbol and separators such as `-$1,234.50`.
fn amount<'a>(text: &[u8], decimals: usize, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    buffer.clear();
    buffer.extend(text.iter().any(|byte| b"-(".contains(byte)).then_some(b'-'));
    buffer.extend(text.iter().filter(|byte| byte.is_ascii_digit()));
    if decimals > 0 {
        buffer.insert(buffer.len().checked_sub(decimals)?, b'.');
    }
    Some(buffer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_is_a_plain_number_in_any_locale() {
        for (text, decimals, expected) in [
            ("-$1,234.50", 2, "-1234.50"),
            ("1.234,05 €", 2, "1234.05"),
            ("(HK$0.07)", 2, "-0.07"),
            ("￥-1,200", 0, "-1200"),
        ] {
            assert_eq!(
                amount(text.as_bytes(), decimals, &mut Vec::new()),
                Some(expected.as_bytes())
            );
        }
    }
}
