//! What a message says: a row of JSON, or a change record of Canal's or Debezium's.

mod canal;
mod debezium;
mod logical;
mod plain;

use std::borrow::Cow;

use headrace_api::table::ColumnType;

pub use self::plain::{PLAIN_KEY, unreadable_row};
use super::{client::Message, settings::Format};
use crate::{
    changes::RowKind,
    records::{object, type_of},
};

/// Why a message can't be read, as a sentence that holds none of its values.
pub type Reason = String;

#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Null,
    /// The record leaves it out, since it hasn't changed.
    Absent,
    Text(Cow<'a, str>),
    Bytes(Vec<u8>),
}

#[derive(Debug, Clone)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    /// Unknown for a null whose record declares no types.
    pub column_type: Option<ColumnType>,
    pub value: Value<'a>,
}

#[derive(Debug)]
pub struct Row<'a> {
    pub kind: RowKind,
    pub fields: Vec<Field<'a>>,
    /// Only its key counts, and the rest is what the warehouse has.
    pub is_key_only: bool,
}

#[derive(Debug, Default)]
pub enum Event<'a> {
    #[default]
    Nothing,
    Rows(Vec<Row<'a>>),
    Truncate,
    /// Any other statement.
    Ddl,
}

#[derive(Debug, Default)]
pub struct Record<'a> {
    /// The database and the table that it is about, as `shop.orders`.
    pub origin: Option<String>,
    /// Empty if it doesn't tell.
    pub key: Vec<Cow<'a, str>>,
    pub event: Event<'a>,
}

#[derive(Default)]
pub struct Decoder {
    format: Format,
    debezium: debezium::Schemas,
}

impl Decoder {
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// `follows_gap` tells that the message before this one is gone.
    pub fn decode<'a>(
        &mut self,
        partition: i32,
        message: Message<'a>,
        follows_gap: bool,
    ) -> Result<Record<'a>, Reason> {
        match (self.format, message.value.map(object::utf8).transpose()?) {
            (Format::Json, json) => plain::decode(partition, message, json.unwrap_or("{}")),
            (Format::Canal, Some(json)) => canal::decode(json),
            (Format::Debezium, Some(json)) => self.debezium.decode(message.key, json),
            // A tombstone repeats the deletion before it, unless Kafka has removed that.
            (Format::Debezium, None) if follows_gap && message.key.is_some() => {
                self.debezium.tombstone(message.key)
            }
            (Format::Canal | Format::Debezium, None) => Ok(Record::default()),
        }
    }
}

impl<'a> Field<'a> {
    /// With the type that its JSON has. A string stays one, since a later one may be no date.
    fn undeclared(name: Cow<'a, str>, json: &'a str) -> Result<Self, Reason> {
        let column_type =
            if json.starts_with('"') { Some(ColumnType::String) } else { type_of(json) };
        Ok(Self { name, column_type, value: Value::of(json)? })
    }
}

impl<'a> Value<'a> {
    fn of(json: &'a str) -> Result<Self, Reason> {
        Ok(object::text(json, false)?.map_or(Self::Null, Self::Text))
    }
}

impl<'a> Row<'a> {
    fn whole(kind: RowKind, fields: Vec<Field<'a>>) -> Self {
        Self { kind, fields, is_key_only: false }
    }
}

fn fields<'a>(
    json: &'a str,
    mut field: impl FnMut(Cow<'a, str>, &'a str) -> Result<Field<'a>, Reason>,
) -> Result<Vec<Field<'a>>, Reason> {
    let mut fields = Vec::new();
    object::each_member(json, |name, value| fields.push(field(name, value.get())))?;
    fields.into_iter().collect()
}

/// The parser's own words may quote values.
fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str, whose: &str) -> Result<T, Reason> {
    let parsed = serde_json::from_str(json).ok().filter(|_| json.trim_start().starts_with('{'));
    parsed.ok_or_else(|| not_a_record(whose))
}

fn not_a_record(whose: &str) -> Reason {
    format!("It is not a change record of {whose}'s in JSON.")
}

fn decimal(precision: Option<u8>, scale: Option<u8>) -> ColumnType {
    match (precision.unwrap_or(38), scale.unwrap_or(0)) {
        (precision @ 1..=38, scale) if scale <= precision => {
            ColumnType::Decimal { precision, scale }
        }
        _ => ColumnType::String,
    }
}
