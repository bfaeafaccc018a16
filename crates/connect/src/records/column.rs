//! One column's JSON values, as an Arrow array of its type.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BooleanBuilder, Date32Builder, Float64Builder, Int64Builder,
    StringBuilder, TimestampMicrosecondBuilder,
};
use chrono::{DateTime, NaiveDate, NaiveDateTime, Timelike};
use headrace_api::table::ColumnType;

use crate::Cells;

/// The type of a value, given as its JSON. `None` for null.
pub fn type_of(json: &str) -> Option<ColumnType> {
    Some(match json.as_bytes() {
        b"null" => return None,
        [b't' | b'f', ..] => ColumnType::Boolean,
        [b'{' | b'[', ..] => ColumnType::Json,
        [b'"', ..] => match &json[1..json.len() - 1] {
            text if date(text).is_some() => ColumnType::Date,
            text if instant(text).is_some() => ColumnType::Timestamp,
            text if wall_clock(text).is_some() => ColumnType::DateTime,
            _ => ColumnType::String,
        },
        _ if json.parse::<i64>().is_ok() => ColumnType::BigInt,
        _ if json.contains(['.', 'e', 'E']) && double(json).is_some() => ColumnType::Double,
        _ => ColumnType::String,
    })
}

/// Only if it gives back the digits that the number is written with.
pub fn double(text: &str) -> Option<f64> {
    fn digits(number: &str) -> impl Iterator<Item = u8> {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit)
    }
    let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
    let is_short = value.is_normal() && text.len() <= f64::DIGITS as usize;
    (is_short || digits(text).eq(digits(&format!("{value:e}")))).then_some(value)
}

/// Whether it starts as `2027-01-31` does, in the year 1 or later.
fn starts_with_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..])
        && !text.starts_with("0000")
}

fn date(text: &str) -> Option<i32> {
    let is_date = text.len() == 10 && starts_with_date(text);
    Some(is_date.then(|| text.parse::<NaiveDate>().ok())??.to_epoch_days())
}

fn instant(text: &str) -> Option<i64> {
    micros(starts_with_date(text).then(|| DateTime::parse_from_rfc3339(text).ok())??.naive_utc())
}

fn wall_clock(text: &str) -> Option<i64> {
    let (day, time) = (date(text.get(..10)?)?, text[10..].strip_prefix(['T', ' '])?);
    micros(NaiveDate::from_epoch_days(day)?.and_time(time.parse().ok()?))
}

/// Not for nanoseconds, nor for a leap second.
fn micros(time: NaiveDateTime) -> Option<i64> {
    let nanos = time.nanosecond();
    (nanos.is_multiple_of(1000) && nanos < 1_000_000_000).then(|| time.and_utc().timestamp_micros())
}

enum Values {
    Boolean(BooleanBuilder),
    BigInt(Int64Builder),
    Double(Float64Builder),
    Date(Date32Builder),
    Time(TimestampMicrosecondBuilder, fn(&str) -> Option<i64>),
    Text(StringBuilder),
}

pub struct ColumnBuilder {
    values: Values,
    /// As long as the rows up to the last outlier.
    outliers: StringBuilder,
    rows: usize,
}

impl ColumnBuilder {
    /// Any type that `type_of` doesn't give is held as text.
    pub fn new(column_type: &ColumnType) -> Self {
        let times = TimestampMicrosecondBuilder::new;
        let values = match column_type {
            ColumnType::Boolean => Values::Boolean(BooleanBuilder::new()),
            ColumnType::BigInt => Values::BigInt(Int64Builder::new()),
            ColumnType::Double => Values::Double(Float64Builder::new()),
            ColumnType::Date => Values::Date(Date32Builder::new()),
            ColumnType::DateTime => Values::Time(times(), wall_clock),
            ColumnType::Timestamp => Values::Time(times().with_timezone("UTC"), instant),
            _ => Values::Text(StringBuilder::new()),
        };
        Self { values, outliers: StringBuilder::with_capacity(0, 0), rows: 0 }
    }

    #[inline]
    pub fn push(&mut self, text: Option<&str>) {
        macro_rules! append {
            ($values:ident, $read:expr) => {{
                let value = text.and_then($read);
                $values.append_option(value);
                value.is_some()
            }};
        }
        let is_held = match &mut self.values {
            Values::Boolean(values) => append!(values, |text| text.parse::<bool>().ok()),
            Values::BigInt(values) => append!(values, |text| text.parse::<i64>().ok()),
            Values::Double(values) => append!(values, double),
            Values::Date(values) => append!(values, date),
            Values::Time(values, read) => append!(values, *read),
            Values::Text(values) => append!(values, Some),
        };
        if !is_held && text.is_some() {
            self.outliers.append_nulls(self.rows - self.outliers.len());
            self.outliers.append_option(text);
        }
        self.rows += 1;
    }

    pub fn finish(&mut self) -> Cells {
        let values: ArrayRef = match &mut self.values {
            Values::Boolean(values) => Arc::new(values.finish()),
            Values::BigInt(values) => Arc::new(values.finish()),
            Values::Double(values) => Arc::new(values.finish()),
            Values::Date(values) => Arc::new(values.finish()),
            Values::Time(values, _) => Arc::new(values.finish()),
            Values::Text(values) => Arc::new(values.finish()),
        };
        let rows = std::mem::take(&mut self.rows);
        let outliers = (!self.outliers.is_empty()).then(|| {
            self.outliers.append_nulls(rows - self.outliers.len());
            self.outliers.finish()
        });
        Cells { values, outliers }
    }
}
