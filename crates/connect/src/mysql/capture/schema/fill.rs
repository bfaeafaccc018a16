//! The value that a new column has in the rows that were there. Where the server would round or
//! reinterpret a default, there is no answer.

use arrow::{
    array::new_null_array,
    datatypes::{
        ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
        Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
    },
};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use headrace_api::table::ColumnType;

use super::{Field, Kind, Preset, same_name};
use crate::{
    Cells,
    database::columns::{FixedColumn, VariableColumn},
    mysql::{
        capture::rows::data_type,
        read::values::{Format, unscaled},
    },
};

pub fn null(field: &Field) -> Cells {
    new_null_array(&data_type(&field.column_type()), 1).into()
}

pub fn fill(field: &Field) -> Option<Cells> {
    match field.preset {
        _ if field.is_generated || field.is_counter => return None,
        Preset::Computed => return None,
        Preset::Null | Preset::Absent if field.is_nullable => {
            return Some(null(field));
        }
        _ => {}
    }
    let column_type = field.column_type();
    match column_type {
        ColumnType::TinyInt => one::<Int8Type>(field, Ok(whole(field)?.try_into().ok()?)),
        ColumnType::SmallInt => one::<Int16Type>(field, Ok(whole(field)?.try_into().ok()?)),
        ColumnType::Int => one::<Int32Type>(field, Ok(whole(field)?.try_into().ok()?)),
        ColumnType::BigInt => one::<Int64Type>(field, Ok(whole(field)?.try_into().ok()?)),
        ColumnType::Decimal { scale: 0, .. } => one::<Decimal128Type>(field, Ok(whole(field)?)),
        ColumnType::Decimal { scale, .. } => {
            one::<Decimal128Type>(field, Ok(unscaled(number(field)?.as_bytes(), scale)?))
        }
        ColumnType::Float => one::<Float32Type>(field, Ok(real(field)? as f32)),
        ColumnType::Double => one::<Float64Type>(field, Ok(real(field)?)),
        ColumnType::Date => {
            one::<Date32Type>(field, moment(field)?.map(|clock| clock.date().to_epoch_days()))
        }
        ColumnType::DateTime | ColumnType::Timestamp => {
            let micros = moment(field)?.map(|clock| clock.and_utc().timestamp_micros());
            one::<TimestampMicrosecondType>(field, micros)
        }
        _ => {
            let mut column = VariableColumn::new(column_type == ColumnType::String);
            column.push(&string(field)?);
            column.finish()
        }
    }
}

/// The error is an outlier.
fn one<T: ArrowPrimitiveType>(field: &Field, value: Result<T::Native, String>) -> Option<Cells> {
    let mut column = FixedColumn::<T>::new(data_type(&field.column_type()));
    match value {
        Ok(value) => column.push(value),
        Err(text) => column.push_outlier(&text),
    }
    Some(column.finish())
}

fn number(field: &Field) -> Option<&str> {
    match &field.preset {
        Preset::Absent => Some("0"),
        Preset::Number(text) | Preset::Text(text) if !text.is_empty() => Some(text),
        _ => None,
    }
}

fn whole(field: &Field) -> Option<i128> {
    match (&field.kind, &field.preset) {
        (Kind::Bit(_), Preset::Bytes(bytes)) if bytes.len() <= 8 => {
            Some(bytes.iter().fold(0, |number, byte| number << 8 | i128::from(*byte)))
        }
        (Kind::Bit(_), Preset::Text(_)) => None,
        // Shorter ones stand for years of this century or the last.
        (Kind::Year, Preset::Text(text)) if text.len() != 4 => None,
        (Kind::Year, _) => number(field)?.parse().ok().filter(|year| *year == 0 || *year > 1900),
        _ => unscaled(number(field)?.as_bytes(), 0),
    }
}

fn real(field: &Field) -> Option<f64> {
    let text = number(field)?;
    if let Kind::Float(Some((_, scale))) | Kind::Double(Some((_, scale))) = field.kind {
        // The server rounds the fraction alone, and adds it back.
        unscaled(text.as_bytes(), scale)?;
        let (value, unit) = (text.parse::<f64>().ok()?, 10_f64.powi(scale.into()));
        return Some(((value - value.floor()) * unit).round_ties_even() / unit + value.floor());
    }
    text.parse().ok().filter(|value: &f64| *value != 0.0 || value.is_sign_positive())
}

/// Reads `2027-01-05`, with or without a time.
pub fn wall_clock(text: &str) -> Option<NaiveDateTime> {
    let (date, time) = text.split_once(' ').unwrap_or((text, "00:00:00"));
    let date = NaiveDate::parse_from_str(date, "%Y-%m-%d").ok().filter(|it| it.year() >= 1000)?;
    Some(date.and_time(NaiveTime::parse_from_str(time, "%H:%M:%S%.f").ok()?))
}

fn moment(field: &Field) -> Option<Result<NaiveDateTime, String>> {
    let (format, unit) = match field.kind {
        Kind::DateTime(digits) | Kind::Timestamp(digits) => {
            (Format::DateTime(digits), 10_i64.pow(6 - u32::from(digits)))
        }
        _ => (Format::Date, 86_400_000_000),
    };
    let text = number(field)?;
    if text.bytes().all(|byte| b"0-:. ".contains(&byte)) {
        return format.text(&[]).map(Err);
    }
    let is_exact = |clock: &NaiveDateTime| {
        let instant = clock.and_utc();
        instant.timestamp_micros() % unit == 0
            && instant.timestamp_subsec_nanos().is_multiple_of(1000)
    };
    wall_clock(text).filter(is_exact).map(Ok)
}

fn string(field: &Field) -> Option<Vec<u8>> {
    let is_plain = |digits: &str| digits.parse::<i64>().is_ok_and(|it| it.to_string() == digits);
    let text = match (&field.kind, &field.preset) {
        (Kind::Enum(labels), Preset::Absent) => labels.first()?.clone(),
        (Kind::Enum(labels), Preset::Text(text)) => labels[label(labels, text)?].clone(),
        (Kind::Set(labels), Preset::Text(text)) if !text.is_empty() => {
            let chosen: Vec<_> =
                text.split(',').map(|it| label(labels, it)).collect::<Option<_>>()?;
            let labels = labels.iter().enumerate().filter(|(index, _)| chosen.contains(index));
            labels.map(|(_, label)| label.as_str()).collect::<Vec<_>>().join(",")
        }
        (Kind::Set(_), Preset::Absent | Preset::Text(_)) => String::new(),
        (Kind::Time(digits), Preset::Absent) => Format::Time(*digits).text(&[])?,
        (Kind::Time(digits), Preset::Text(text)) => {
            let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
            NaiveTime::parse_from_str(clock, "%H:%M:%S").ok().filter(|_| clock.len() == 8)?;
            with_fraction(clock, fraction, *digits)?
        }
        (Kind::Decimal { scale, .. }, _) => {
            let text = number(field)?;
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            with_fraction(Some(whole).filter(|whole| is_plain(whole))?, fraction, *scale)?
        }
        (Kind::Json, Preset::Absent) => "null".into(),
        (kind, _) if kind.capacity().is_none() => return None,
        (_, Preset::Bytes(bytes)) if field.is_binary() => return Some(padded(field, bytes)),
        (_, Preset::Absent) => String::new(),
        (_, Preset::Text(text)) if text.is_ascii() || !field.is_binary() => text.clone(),
        (_, Preset::Number(digits)) if is_plain(digits) => digits.clone(),
        _ => return None,
    };
    // Spaces beyond a column's length are dropped without complaint.
    let fits = field.kind.capacity().is_none_or(|most| text.chars().count() as u64 <= most);
    fits.then(|| padded(field, text.as_bytes()))
}

fn label(labels: &[String], text: &str) -> Option<usize> {
    let exact = labels.iter().position(|label| label == text);
    exact.or_else(|| labels.iter().position(|label| same_name(label, text)))
}

fn with_fraction(whole: &str, fraction: &str, digits: u8) -> Option<String> {
    let (fraction, digits) = (fraction.trim_end_matches('0'), usize::from(digits));
    let fits = fraction.len() <= digits && fraction.bytes().all(|byte| byte.is_ascii_digit());
    fits.then(|| if digits == 0 { whole.into() } else { format!("{whole}.{fraction:0<digits$}") })
}

fn padded(field: &Field, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    match field.kind {
        Kind::Char(length) if field.is_binary() => bytes.resize(length as usize, 0),
        Kind::Char(_) => while bytes.pop_if(|last| *last == b' ').is_some() {},
        _ => {}
    }
    bytes
}
