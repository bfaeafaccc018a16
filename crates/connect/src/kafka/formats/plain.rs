//! A message as one row, which its place in the topic identifies.

use std::borrow::Cow;

use chrono::{DateTime, SecondsFormat};
use headrace_api::table::ColumnType;

use super::{Event, Field, Reason, Record, Row, Value, fields};
use crate::{
    changes::RowKind,
    kafka::{
        client::Message,
        facts::{Fact, key_text},
    },
};

/// With the time, so that a topic that was made anew replaces no row of the old one.
pub const PLAIN_KEY: [Fact; 3] = [Fact::Partition, Fact::Offset, Fact::Time];
const UNREADABLE: &str = "kafka_unreadable";
/// The end of the year 9999, in milliseconds.
const LAST_TIME: i64 = 253_402_300_799_999;

pub fn decode<'a>(
    partition: i32,
    message: Message<'a>,
    json: &'a str,
) -> Result<Record<'a>, Reason> {
    let own = fields(json, |name, json| {
        let is_taken = Fact::named(&name).is_some() || name == UNREADABLE;
        Field::undeclared(if is_taken { format!("value_{name}").into() } else { name }, json)
    })?;
    Ok(record(partition, message, own))
}

/// The row for a message that gives no other. It has all its bytes.
pub fn unreadable_row(partition: i32, message: Message<'_>) -> Record<'_> {
    let value = Value::Bytes(message.value.unwrap_or_default().into());
    let field = Field { name: UNREADABLE.into(), column_type: Some(ColumnType::Binary), value };
    record(partition, message, vec![field])
}

fn record<'a>(partition: i32, message: Message<'a>, own: Vec<Field<'a>>) -> Record<'a> {
    let time =
        DateTime::from_timestamp_millis(message.time.clamp(-1, LAST_TIME)).unwrap_or_default();
    let field = |fact: Fact| {
        let text: Option<Cow<str>> = match fact {
            Fact::Partition => Some(partition.to_string().into()),
            Fact::Offset => Some(message.offset.to_string().into()),
            Fact::Time => Some(time.to_rfc3339_opts(SecondsFormat::Millis, true).into()),
            Fact::Key => message.key.map(key_text),
        };
        let value = text.map_or(Value::Null, Value::Text);
        Field { name: fact.name().into(), column_type: Some(fact.column_type()), value }
    };
    let row = Row::whole(RowKind::Insert, Fact::ALL.into_iter().map(field).chain(own).collect());
    Record { event: Event::Rows(vec![row]), ..Record::default() }
}
