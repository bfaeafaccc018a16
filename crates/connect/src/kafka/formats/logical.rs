//! The types of Kafka Connect and Debezium, many of which travel as numbers or in Base64.

use std::collections::HashMap;

use arrow::datatypes::i256;
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use chrono::{DateTime, NaiveDate};
use headrace_api::table::ColumnType;
use serde::Deserialize;

use super::{Value, decimal};

/// PostgreSQL's greatest.
const MOST_SCALE: u32 = 16_383;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schema {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    parameters: Option<HashMap<String, String>>,
    pub field: String,
    pub fields: Vec<Schema>,
}

pub enum Logical {
    AsWritten(ColumnType),
    Bytes,
    Decimal {
        column_type: ColumnType,
        scale: i32,
    },
    /// Each value has a scale of its own.
    AnyDecimal,
    Days,
    /// Since 1970, with so many to the second.
    WallClock(i64),
    /// Since midnight, with so many to the second.
    TimeOfDay(i64),
}

#[derive(Deserialize)]
struct Scaled {
    scale: i32,
    value: String,
}

impl Logical {
    pub fn of(schema: &Schema) -> Self {
        let name = schema.name.as_deref().unwrap_or_default();
        let known = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        let name = known.iter().find_map(|package| name.strip_prefix(package)).unwrap_or_default();
        let parameter = |name: &str| schema.parameters.as_ref()?.get(name)?.parse::<i32>().ok();
        match (name, schema.kind.as_str()) {
            ("Decimal", _) => {
                let (precision, scale) =
                    (parameter("connect.decimal.precision"), parameter("scale"));
                let small = |number: i32| u8::try_from(number).unwrap_or(u8::MAX);
                let column_type = decimal(precision.map(small), scale.map(small));
                Self::Decimal { column_type, scale: scale.unwrap_or(0) }
            }
            ("VariableScaleDecimal", _) => Self::AnyDecimal,
            ("Date", _) => Self::Days,
            ("Timestamp", _) => Self::WallClock(1_000),
            ("MicroTimestamp", _) => Self::WallClock(1_000_000),
            ("NanoTimestamp", _) => Self::WallClock(1_000_000_000),
            ("Time", _) => Self::TimeOfDay(1_000),
            ("MicroTime", _) => Self::TimeOfDay(1_000_000),
            ("NanoTime", _) => Self::TimeOfDay(1_000_000_000),
            ("ZonedTimestamp", _) => Self::AsWritten(ColumnType::Timestamp),
            ("Json", _) | (_, "struct" | "array" | "map") => Self::AsWritten(ColumnType::Json),
            (_, "bytes") => Self::Bytes,
            (_, "boolean") => Self::AsWritten(ColumnType::Boolean),
            (_, "int8") => Self::AsWritten(ColumnType::TinyInt),
            (_, "int16") => Self::AsWritten(ColumnType::SmallInt),
            (_, "int32") => Self::AsWritten(ColumnType::Int),
            (_, "int64") => Self::AsWritten(ColumnType::BigInt),
            (_, "float" | "float32") => Self::AsWritten(ColumnType::Float),
            (_, "double" | "float64") => Self::AsWritten(ColumnType::Double),
            _ => Self::AsWritten(ColumnType::String),
        }
    }

    pub fn column_type(&self) -> ColumnType {
        match self {
            Self::AsWritten(column_type) | Self::Decimal { column_type, .. } => column_type.clone(),
            Self::Bytes => ColumnType::Binary,
            Self::Days => ColumnType::Date,
            Self::WallClock(_) => ColumnType::DateTime,
            Self::AnyDecimal | Self::TimeOfDay(_) => ColumnType::String,
        }
    }

    /// A number that no calendar has, such as PostgreSQL's infinity, gives text that fits no column.
    pub fn value<'a>(&self, json: &'a str) -> Option<Value<'a>> {
        let Value::Text(text) = Value::of(json).ok()? else { return Some(Value::Null) };
        let spelled = match self {
            Self::Bytes => return BASE64.decode(&*text).ok().map(Value::Bytes),
            Self::Decimal { scale, .. } if json.starts_with('"') => digits(&text, *scale)?,
            Self::AsWritten(_) | Self::Decimal { .. } => return Some(Value::Text(text)),
            Self::AnyDecimal => {
                let Scaled { scale, value } = serde_json::from_str(json).ok()?;
                digits(&value, scale)?
            }
            Self::Days => NaiveDate::from_epoch_days(text.parse().ok()?)
                .map_or_else(|| format!("day {text}"), |date| date.to_string()),
            Self::WallClock(rate) => {
                let ticks: i64 = text.parse().ok()?;
                let nanos = ticks.rem_euclid(*rate) * (1_000_000_000 / rate);
                DateTime::from_timestamp(ticks.div_euclid(*rate), nanos as u32)
                    .map_or_else(|| format!("time {text}"), |time| time.naive_utc().to_string())
            }
            Self::TimeOfDay(rate) => time_of_day(text.parse().ok()?, rate.unsigned_abs()),
        };
        Some(Value::Text(spelled.into()))
    }
}

/// MySQL's may be negative, or longer than a day.
fn time_of_day(ticks: i64, rate: u64) -> String {
    let (seconds, part) = (ticks.unsigned_abs() / rate, ticks.unsigned_abs() % rate);
    let sign = if ticks < 0 { "-" } else { "" };
    let (hours, minutes, places) = (seconds / 3600, seconds / 60 % 60, rate.ilog10() as usize);
    let fraction = if part == 0 { String::new() } else { format!(".{part:0places$}") };
    format!("{sign}{hours:02}:{minutes:02}:{:02}{fraction}", seconds % 60)
}

/// Spells a big-endian integer in two's complement, which has `scale` decimal places.
fn digits(base64: &str, scale: i32) -> Option<String> {
    let bytes = BASE64.decode(base64).ok().filter(|_| scale.unsigned_abs() <= MOST_SCALE)?;
    let mut wide = [if *bytes.first()? < 0x80 { 0 } else { 0xff }; 32];
    wide[32usize.checked_sub(bytes.len())?..].copy_from_slice(&bytes);
    let number = i256::from_be_bytes(wide).to_string();
    let (sign, number) = number.split_at(usize::from(number.starts_with('-')));
    let places = scale.unsigned_abs() as usize;
    if scale <= 0 {
        return Some(format!("{sign}{number}{}", "0".repeat(places)));
    }
    let padded = format!("{number:0>width$}", width = places + 1);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    Some(format!("{sign}{whole}.{fraction}"))
}
