//! A value as the text of a field.

use std::{borrow::Cow, fmt::Write};

use arrow::{
    array::{Array, AsArray},
    datatypes::TimestampMicrosecondType,
};
use chrono::{DateTime, NaiveDateTime, Timelike};
use headrace_api::{
    sync::{DatePattern, DecimalMark},
    table::ColumnType,
};

#[derive(Clone)]
pub enum Spelling {
    /// The warehouse's own.
    Plain,
    DecimalComma,
    /// As PostgreSQL does it: `\x`, then two digits for each byte.
    Hex,
    /// With the offset, because a wall clock may stand for two instants.
    Instant,
    Pattern(DatePattern),
}

impl Spelling {
    /// A column's spelling, and the type that it starts from.
    pub fn of(
        column: ColumnType,
        pattern: Option<&DatePattern>,
        mark: Option<DecimalMark>,
    ) -> (Self, ColumnType) {
        use ColumnType::*;
        match (column, pattern) {
            (Binary, _) => (Self::Hex, Binary),
            (Date | DateTime | Timestamp, Some(pattern)) => {
                let sample = pattern.parse(&pattern.format(&Default::default()));
                let has_offset = sample.is_some_and(|moment| moment.offset.is_some());
                (Self::Pattern(pattern.clone()), if has_offset { Timestamp } else { DateTime })
            }
            (Timestamp, None) => (Self::Instant, Timestamp),
            (Float | Double | Decimal { .. }, _) if mark == Some(DecimalMark::Comma) => {
                (Self::DecimalComma, String)
            }
            _ => (Self::Plain, String),
        }
    }

    /// For a value that is not NULL. The error says why it has no exact text.
    pub fn text<'a>(
        &self,
        values: &'a dyn Array,
        row: usize,
    ) -> Result<Cow<'a, str>, &'static str> {
        let time = || -> Result<NaiveDateTime, _> {
            let micros = values.as_primitive::<TimestampMicrosecondType>().value(row);
            let time = DateTime::from_timestamp_micros(micros);
            time.map(|time| time.naive_utc()).ok_or("The time is in no calendar.")
        };
        Ok(match self {
            Self::Plain => values.as_string::<i32>().value(row).into(),
            Self::DecimalComma => values.as_string::<i32>().value(row).replace('.', ",").into(),
            Self::Hex => {
                let mut text = String::from(r"\x");
                for byte in values.as_binary::<i32>().value(row) {
                    let _ = write!(text, "{byte:02x}");
                }
                text.into()
            }
            Self::Instant => match time()? {
                whole if whole.nanosecond() == 0 => format!("{whole}+00:00").into(),
                time => time.format("%Y-%m-%d %H:%M:%S%.6f+00:00").to_string().into(),
            },
            Self::Pattern(pattern) => {
                let time = time()?;
                let text = pattern.format(&time.and_utc().fixed_offset());
                if pattern.parse(&text).is_none_or(|read| read.time != time) {
                    return Err("The date format leaves out a part of the value.");
                }
                text.into()
            }
        })
    }
}
