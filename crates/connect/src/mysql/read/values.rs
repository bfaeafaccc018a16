//! Values in the binary protocol. Each function gives `None` rather than alter a value.

use chrono::NaiveDate;
use mysql_common::constants::{ColumnFlags, ColumnType as Wire};

use crate::mysql::wire::Column;

const MICROS: i64 = 1_000_000;

/// How a column's values are sent.
#[derive(Clone, Copy)]
pub enum Format {
    Integer {
        width: usize,
        unsigned: bool,
    },
    Float,
    Double,
    Date,
    /// With this many digits of a second.
    DateTime(u8),
    Time(u8),
    /// Text, bytes, or a DECIMAL's digits.
    Bytes,
}

impl Format {
    pub fn of(column: &Column) -> Self {
        let unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
        let integer = |width| Self::Integer { width, unsigned };
        match column.column_type() {
            Wire::MYSQL_TYPE_TINY => integer(1),
            Wire::MYSQL_TYPE_SHORT | Wire::MYSQL_TYPE_YEAR => integer(2),
            Wire::MYSQL_TYPE_INT24 | Wire::MYSQL_TYPE_LONG => integer(4),
            Wire::MYSQL_TYPE_LONGLONG => integer(8),
            Wire::MYSQL_TYPE_FLOAT => Self::Float,
            Wire::MYSQL_TYPE_DOUBLE => Self::Double,
            Wire::MYSQL_TYPE_DATE | Wire::MYSQL_TYPE_NEWDATE => Self::Date,
            Wire::MYSQL_TYPE_DATETIME | Wire::MYSQL_TYPE_TIMESTAMP => {
                Self::DateTime(column.decimals())
            }
            Wire::MYSQL_TYPE_TIME => Self::Time(column.decimals()),
            _ => Self::Bytes,
        }
    }

    /// `None` if each value says its own.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Integer { width, .. } => Some(width),
            Self::Float => Some(4),
            Self::Double => Some(8),
            _ => None,
        }
    }

    /// A value as MySQL itself writes it.
    pub fn text(self, value: &[u8]) -> Option<String> {
        let fraction = |micros: u32, digits: u8| match usize::from(digits).min(6) {
            0 => String::new(),
            digits => format!(".{micros:06}")[..=digits].to_owned(),
        };
        Some(match self {
            Self::Integer { unsigned, .. } => integer(value, unsigned)?.to_string(),
            Self::Float => float(value)?.to_string(),
            Self::Double => double(value)?.to_string(),
            Self::Date => {
                let Clock { year, month, day, .. } = Clock::of(value)?;
                format!("{year:04}-{month:02}-{day:02}")
            }
            Self::DateTime(digits) => {
                let Clock { time: [hour, minute, second], micros, .. } = Clock::of(value)?;
                let (date, fraction) = (Self::Date.text(value)?, fraction(micros, digits));
                format!("{date} {hour:02}:{minute:02}:{second:02}{fraction}")
            }
            Self::Time(digits) => {
                // Parts at the end are left out if they are zero.
                let mut parts = [0; 12];
                parts.get_mut(..value.len())?.copy_from_slice(value);
                let [negative, a, b, c, d, hours, minutes, seconds, micros @ ..] = parts;
                let sign = if negative == 1 { "-" } else { "" };
                let hours = u64::from(u32::from_le_bytes([a, b, c, d])) * 24 + u64::from(hours);
                let fraction = fraction(u32::from_le_bytes(micros), digits);
                format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}")
            }
            Self::Bytes => String::from_utf8_lossy(value).into(),
        })
    }
}

#[inline(always)]
pub fn integer(value: &[u8], unsigned: bool) -> Option<i128> {
    let bits = match *value {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => u64::from_le_bytes(value.try_into().ok()?),
    };
    let spare = 64 - 8 * value.len();
    Some(if unsigned { bits.into() } else { ((bits << spare) as i64 >> spare).into() })
}

pub fn float(value: &[u8]) -> Option<f32> {
    value.try_into().ok().map(f32::from_le_bytes)
}

pub fn double(value: &[u8]) -> Option<f64> {
    value.try_into().ok().map(f64::from_le_bytes)
}

/// `-12.3` as -1230, for a scale of 2.
#[inline]
pub fn unscaled(text: &[u8], scale: u8) -> Option<i128> {
    let (negative, text) = text.strip_prefix(b"-").map_or((false, text), |rest| (true, rest));
    let point = text.iter().rposition(|byte| *byte == b'.').unwrap_or(text.len());
    let (whole, fraction) = (&text[..point], text.get(point + 1..).unwrap_or_default());
    let (fraction, beyond) = fraction.split_at(fraction.len().min(scale.into()));
    if beyond.iter().any(|digit| *digit != b'0') {
        return None;
    }
    let mut number = append_digits(append_digits(0, whole)?, fraction)?;
    for _ in fraction.len()..scale.into() {
        number = number.checked_mul(10)?;
    }
    let number = i128::try_from(number).ok()?;
    Some(if negative { -number } else { number })
}

/// Works in 64 bits as far as it can, which is several times faster.
#[inline]
fn append_digits(mut number: u128, digits: &[u8]) -> Option<u128> {
    for digits in digits.chunks(18) {
        let (mut part, mut shift) = (0_u64, 1_u64);
        for digit in digits {
            (part, shift) = (part * 10 + u64::from(char::from(*digit).to_digit(10)?), shift * 10);
        }
        number = number.checked_mul(shift.into())?.checked_add(part.into())?;
    }
    Some(number)
}

/// Days since 1970.
#[inline]
pub fn days(value: &[u8]) -> Option<i32> {
    Clock::of(value)?.days()
}

/// A wall clock's microseconds since 1970.
#[inline]
pub fn micros(value: &[u8]) -> Option<i64> {
    let clock = Clock::of(value)?;
    let [hour, minute, second] = clock.time.map(i64::from);
    let seconds = i64::from(clock.days()?) * 86_400 + hour * 3600 + minute * 60 + second;
    Some(seconds * MICROS + i64::from(clock.micros))
}

/// Seconds since 1970 as microseconds. Zero is no instant, but the zero timestamp.
pub fn instant(value: &[u8], format: Format) -> Option<i64> {
    let micros = match format {
        Format::Integer { unsigned, .. } => integer(value, unsigned)? * i128::from(MICROS),
        _ => unscaled(value, 6)?,
    };
    micros.try_into().ok().filter(|micros| *micros != 0)
}

/// The text of a value that `instant` gave nothing for.
pub fn instant_text(value: &[u8], format: Format) -> Option<String> {
    let text = format.text(value)?;
    Some(match text.strip_prefix('0') {
        Some(fraction) => format!("0000-00-00 00:00:00{fraction}"),
        None => text,
    })
}

struct Clock {
    year: u16,
    month: u8,
    day: u8,
    time: [u8; 3],
    micros: u32,
}

impl Clock {
    #[inline(always)]
    fn of(value: &[u8]) -> Option<Self> {
        let (&[low, high, month, day], rest) =
            value.split_first_chunk().unwrap_or((&[0; 4], value));
        let (time, micros) = match *rest {
            [] => ([0; 3], 0),
            [hour, minute, second] => ([hour, minute, second], 0),
            [hour, minute, second, a, b, c, d] => {
                ([hour, minute, second], u32::from_le_bytes([a, b, c, d]))
            }
            _ => return None,
        };
        Some(Self { year: u16::from_le_bytes([low, high]), month, day, time, micros })
    }

    /// MySQL also stores dates with zero parts, and days that a month lacks.
    #[inline(always)]
    fn days(&self) -> Option<i32> {
        let date = NaiveDate::from_ymd_opt(self.year.into(), self.month.into(), self.day.into());
        date.filter(|_| self.year > 0).map(|date| date.to_epoch_days())
    }
}
