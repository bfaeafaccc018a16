//! The driver's values as Arrow's natives. Each function gives `None` rather than alter a value.

use arrow::datatypes::Date32Type;
use chrono::NaiveDate;
use mysql_async::{Column, Value, consts::ColumnType};

pub fn integer<N: TryFrom<i64> + TryFrom<u64>>(value: &Value) -> Option<N> {
    match *value {
        Value::Int(number) => number.try_into().ok(),
        Value::UInt(number) => number.try_into().ok(),
        _ => None,
    }
}

pub fn float(value: &Value) -> Option<f32> {
    if let Value::Float(number) = *value { Some(number) } else { None }
}

pub fn double(value: &Value) -> Option<f64> {
    if let Value::Double(number) = *value { Some(number) } else { None }
}

pub fn decimal(precision: u8, scale: u8) -> impl Fn(&Value) -> Option<i128> {
    let limit = 10_u128.pow(precision.into());
    move |value| {
        let unscaled = match value {
            Value::Bytes(digits) => unscaled(digits, scale.into())?,
            _ if scale == 0 => integer(value)?,
            _ => return None,
        };
        (unscaled.unsigned_abs() < limit).then_some(unscaled)
    }
}

/// `-12.30` as -1230, if it has exactly `scale` decimals, as the server always sends.
fn unscaled(text: &[u8], scale: usize) -> Option<i128> {
    let (sign, text) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    let (whole, fraction) = text.split_at_checked(text.len().checked_sub(scale)?)?;
    let whole = if scale == 0 { whole } else { whole.strip_suffix(b".")? };
    let mut number = 0_u128;
    for digit in whole.iter().chain(fraction) {
        number = number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())?;
    }
    Some(sign * i128::try_from(number).ok()?)
}

/// Days since 1970. MySQL also stores dates with zero parts, and days that a month lacks.
pub fn days(value: &Value) -> Option<i32> {
    let Value::Date(year @ 1.., month, day, ..) = *value else { return None };
    NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).map(Date32Type::from_naive_date)
}

/// Microseconds since 1970.
pub fn micros(value: &Value) -> Option<i64> {
    let Value::Date(year @ 1.., month, day, hour, minute, second, micros) = *value else {
        return None;
    };
    let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into())?;
    let time = date.and_hms_micro_opt(hour.into(), minute.into(), second.into(), micros)?;
    Some(time.and_utc().timestamp_micros())
}

/// A value as MySQL itself writes it.
pub fn text(value: &Value, column: &Column) -> String {
    let fraction = |micros: u32| match usize::from(column.decimals()).min(6) {
        0 => String::new(),
        digits => format!(".{micros:06}")[..=digits].to_owned(),
    };
    match *value {
        Value::Date(year, month, day, ..)
            if column.column_type() == ColumnType::MYSQL_TYPE_DATE =>
        {
            format!("{year:04}-{month:02}-{day:02}")
        }
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let fraction = fraction(micros);
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}")
        }
        Value::Time(negative, days, hours, minutes, seconds, micros) => {
            let sign = if negative { "-" } else { "" };
            let hours = u64::from(days) * 24 + u64::from(hours);
            format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(micros))
        }
        Value::Bytes(ref digits) => digits.escape_ascii().to_string(),
        _ => value.as_sql(true),
    }
}
