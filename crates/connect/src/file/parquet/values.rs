//! Parquet's types as the warehouse's.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Int64Array, StringArray, new_null_array},
    compute::{CastOptions, cast_with_options, nullif},
    datatypes::{DataType, Date32Type, Int64Type, TimeUnit, TimestampMicrosecondType},
    error::ArrowError,
};
use chrono::DateTime;
use headrace_api::table::ColumnType;

use crate::Cells;

type Result<T> = std::result::Result<T, ArrowError>;

/// The years 1 to 9999, in days since 1970.
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;
const NANOS_PER_DAY: i128 = 86_400_000_000_000;

pub fn arrow_type(column_type: &ColumnType) -> DataType {
    match *column_type {
        ColumnType::Json | ColumnType::Array(_) | ColumnType::Map(..) | ColumnType::Struct(_) => {
            DataType::Utf8
        }
        ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_) => DataType::Utf8,
        ColumnType::TinyInt => DataType::Int8,
        ColumnType::SmallInt => DataType::Int16,
        ColumnType::Int => DataType::Int32,
        ColumnType::BigInt => DataType::Int64,
        ColumnType::Float => DataType::Float32,
        ColumnType::Double => DataType::Float64,
        ColumnType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Binary => DataType::Binary,
        ColumnType::Date => DataType::Date32,
        ColumnType::DateTime => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
    }
}

/// The type that holds every value. Whatever has none of its own is text.
pub fn column_type(data_type: &DataType) -> ColumnType {
    use DataType::*;
    match *data_type {
        Boolean => ColumnType::Boolean,
        Int8 => ColumnType::TinyInt,
        Int16 | UInt8 => ColumnType::SmallInt,
        Int32 | UInt16 => ColumnType::Int,
        Int64 | UInt32 => ColumnType::BigInt,
        UInt64 => ColumnType::Decimal { precision: 20, scale: 0 },
        Float16 | Float32 => ColumnType::Float,
        Float64 => ColumnType::Double,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if precision <= 38 && (0..=precision as i8).contains(&scale) =>
        {
            ColumnType::Decimal { precision, scale: scale as u8 }
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => ColumnType::Binary,
        Date32 | Date64 => ColumnType::Date,
        Timestamp(_, None) => ColumnType::DateTime,
        Timestamp(_, Some(_)) => ColumnType::Timestamp,
        _ => ColumnType::String,
    }
}

/// The values in a type that holds them all. `nanos` are INT96 times, read again in nanoseconds.
pub fn cells(values: &ArrayRef, nanos: Option<&ArrayRef>, to: ColumnType) -> Result<Cells> {
    match (values.data_type(), to.clone()) {
        (DataType::Timestamp(unit, _), _) => times(values, *unit, nanos, to),
        (DataType::Date32, ColumnType::DateTime) => {
            cells(&cast(values, &DataType::Timestamp(TimeUnit::Second, None))?, None, to)
        }
        (DataType::Date32 | DataType::Date64, _) => dates(&cast(values, &DataType::Date32)?),
        (DataType::Time32(unit) | DataType::Time64(unit), _) => Ok(clocks(values, *unit)?.into()),
        (DataType::FixedSizeBinary(_), ColumnType::String) => Ok(uuids(values).into()),
        _ => Ok(cast(values, &arrow_type(&to))?.into()),
    }
}

/// Whether a column of one type may be read from a file that has the other.
pub fn widens(own: &ColumnType, wanted: &ColumnType) -> bool {
    own.fits_in(wanted) && !wanted.is_text() && *own != ColumnType::Date
}

/// One row with a partition's value, which is an outlier if it is not of its type.
pub fn partition_value(text: Option<&str>, to: &ColumnType) -> Cells {
    let (texts, data_type) = (StringArray::from(vec![text]), arrow_type(to));
    // Arrow would round a decimal, and drop a date's time of day.
    let decimals = text.and_then(|text| text.split_once('.')).map_or(0, |(_, rest)| rest.len());
    let is_exact = match to {
        ColumnType::Decimal { scale, .. } => {
            decimals <= usize::from(*scale) && !text.is_some_and(|text| text.contains(['e', 'E']))
        }
        ColumnType::Date => text.is_none_or(|text| text.len() == 10),
        _ => true,
    };
    let typed = is_exact.then(|| cast(&texts, &data_type).ok()).flatten();
    let typed = typed.and_then(|values| cells(&values, None, to.clone()).ok());
    typed.unwrap_or_else(|| Cells { values: new_null_array(&data_type, 1), outliers: Some(texts) })
}

/// Fails where Arrow would put a null by default.
fn cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })
}

fn times(
    values: &ArrayRef,
    unit: TimeUnit,
    nanos: Option<&ArrayRef>,
    to: ColumnType,
) -> Result<Cells> {
    let counts = |values: &ArrayRef| -> Result<Int64Array> {
        Ok(cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
    };
    let (stored, nanos) = (counts(values)?, nanos.map(counts).transpose()?);
    let exact = |row: usize| {
        let count = stored.value(row);
        // Far from 1970 the nanoseconds have wrapped around, but their last digits still hold.
        let rest =
            nanos.as_ref().map_or(0, |all| all.value(row).wrapping_sub(count.wrapping_mul(1000)));
        i128::from(count) * nanos_in(unit) + i128::from(rest)
    };
    let range =
        i128::from(*DAYS.start()) * NANOS_PER_DAY..i128::from(DAYS.end() + 1) * NANOS_PER_DAY;
    let fits = |time: i128| range.contains(&time) && time % 1000 == 0;
    let offset = if to == ColumnType::Timestamp { "+00:00" } else { "" };
    let spelled = |time: i128| {
        let (seconds, rest) = (time.div_euclid(1_000_000_000), time.rem_euclid(1_000_000_000));
        let known = seconds.try_into().ok().and_then(|s| DateTime::from_timestamp(s, rest as u32));
        known
            .map_or(format!("{time} ns after 1970"), |time| format!("{}{offset}", time.naive_utc()))
    };
    let micros = (0..stored.len()).map(|row| (exact(row) / 1000) as i64);
    let micros = Int64Array::new(micros.collect(), stored.nulls().cloned());
    let micros =
        micros.reinterpret_cast::<TimestampMicrosecondType>().with_data_type(arrow_type(&to));
    with_outliers(Arc::new(micros), |row| Some(exact(row)).filter(|time| !fits(*time)).map(spelled))
}

fn nanos_in(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Arrow's own spelling fails on `24:00:00`.
fn clocks(values: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef> {
    let is_narrow = matches!(values.data_type(), DataType::Time32(_));
    let counts = cast(values, if is_narrow { &DataType::Int32 } else { &DataType::Int64 })?;
    let counts = cast(&counts, &DataType::Int64)?;
    let text = |count: i64| {
        let (sign, nanos) =
            (if count < 0 { "-" } else { "" }, i128::from(count).abs() * nanos_in(unit));
        let (seconds, fraction) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
        let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
        let clock = format!("{sign}{hours:02}:{minutes:02}:{:02}.{fraction:09}", seconds % 60);
        clock.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let texts = counts.as_primitive::<Int64Type>().iter().map(|count| count.map(text));
    Ok(Arc::new(texts.collect::<StringArray>()))
}

fn dates(values: &ArrayRef) -> Result<Cells> {
    let days = values.as_primitive::<Date32Type>();
    let spelled = |day: i64| match DateTime::from_timestamp(day * 86_400, 0) {
        Some(time) => time.date_naive().to_string(),
        None => format!("{day} days after 1970"),
    };
    let day = |row| Some(days.value(row).into()).filter(|day| !DAYS.contains(day));
    with_outliers(values.clone(), |row| day(row).map(spelled))
}

fn with_outliers(values: ArrayRef, outlier: impl Fn(usize) -> Option<String>) -> Result<Cells> {
    let texts = || (0..values.len()).map(|row| outlier(row).filter(|_| values.is_valid(row)));
    if texts().all(|text| text.is_none()) {
        return Ok(values.into());
    }
    let outliers: StringArray = texts().collect();
    let values = nullif(&values, &arrow::compute::is_not_null(&outliers)?)?;
    Ok(Cells { values, outliers: Some(outliers) })
}

fn uuids(values: &ArrayRef) -> ArrayRef {
    let text = |bytes: &[u8]| Some(headrace_api::Uuid::from_slice(bytes).ok()?.to_string());
    Arc::new(
        values.as_fixed_size_binary().iter().map(|bytes| text(bytes?)).collect::<StringArray>(),
    )
}
