//! Debezium's envelopes in JSON, with or without their schemas.

use std::{collections::HashMap, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{
    Event, Field, Reason, Record, Row, Value, fields,
    logical::{Logical, Schema},
    not_a_record, parse,
};
use crate::{changes::RowKind, records::object};

const DEBEZIUM: &str = "Debezium";

/// What stands for a large value that PostgreSQL left out of its log: in text, in bytes, in an
/// hstore, and in arrays of text, bytes, UUIDs, integers and fractions.
static UNAVAILABLE: LazyLock<[String; 9]> = LazyLock::new(|| {
    let (text, uuid) = ("__debezium_unavailable_value", "b68a35a7-17ad-35b3-af2a-ae46edb4545a");
    let (bytes, map) = (BASE64.encode(text), json!({text: text}));
    let spellings = [
        json!(text),
        json!(bytes),
        json!(map.to_string()),
        map,
        json!([text]),
        json!([bytes]),
        json!([uuid]),
        text.bytes().collect(),
        text.bytes().map(f64::from).collect(),
    ];
    spellings.map(|it| it.to_string())
});

#[derive(Deserialize)]
struct Wrapped<'a> {
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    op: String,
    #[serde(borrow)]
    before: Option<&'a RawValue>,
    #[serde(borrow)]
    after: Option<&'a RawValue>,
    source: Option<Source>,
}

#[derive(Default, Deserialize)]
struct Source {
    connector: Option<String>,
    db: Option<String>,
    schema: Option<String>,
    table: Option<String>,
}

/// The last schema that was met, since each message repeats it.
#[derive(Default)]
struct Types {
    json: String,
    by_name: HashMap<String, Logical>,
}

#[derive(Default)]
pub struct Schemas {
    key: Types,
    value: Types,
}

impl Schemas {
    pub fn decode<'a>(
        &mut self,
        key: Option<&'a [u8]>,
        json: &'a str,
    ) -> Result<Record<'a>, Reason> {
        let payload = self.value.unwrap(json, Some("after"))?;
        let Envelope { op, before, after, source } = parse(payload, DEBEZIUM)?;
        let source = source.unwrap_or_default();
        let row = |kind, json: Option<&'a RawValue>| {
            let json = json.ok_or_else(|| not_a_record(DEBEZIUM))?;
            Ok::<_, Reason>(Row::whole(kind, self.value.fields(json.get())?))
        };
        let event = match op.as_str() {
            "c" | "r" => Event::Rows(vec![row(RowKind::Insert, after)?]),
            "u" => {
                let old = row(RowKind::Before, before.or(after))?;
                let old = Row { is_key_only: before.is_none(), ..old };
                Event::Rows(vec![old, row(RowKind::After, after)?])
            }
            // PostgreSQL usually logs the key alone, and Debezium makes up the rest.
            "d" => {
                let is_key_only = source.connector.as_deref() == Some("postgresql");
                Event::Rows(vec![Row { is_key_only, ..row(RowKind::Delete, before)? }])
            }
            "t" => Event::Truncate,
            "m" => Event::Nothing,
            _ => return Err(not_a_record(DEBEZIUM)),
        };
        let within = source.schema.or(source.db).unwrap_or_default();
        let origin = source.table.map(|table| format!("{within}.{table}"));
        let key = self.key_fields(key).unwrap_or_default().into_iter().map(|it| it.name).collect();
        Ok(Record { origin, key, event })
    }

    pub fn tombstone<'a>(&mut self, key: Option<&'a [u8]>) -> Result<Record<'a>, Reason> {
        let fields = self.key_fields(key).ok_or_else(|| not_a_record(DEBEZIUM))?;
        let row = Row { kind: RowKind::Delete, fields, is_key_only: true };
        Ok(Record { event: Event::Rows(vec![row]), ..Record::default() })
    }

    fn key_fields<'a>(&mut self, key: Option<&'a [u8]>) -> Option<Vec<Field<'a>>> {
        let payload = self.key.unwrap(object::utf8(key?).ok()?, None).ok()?;
        self.key.fields(payload).ok()
    }
}

impl Types {
    /// Gives a message's payload, and takes the types of its `part` or of the whole.
    fn unwrap<'a>(&mut self, json: &'a str, part: Option<&str>) -> Result<&'a str, Reason> {
        let (schema, payload) = match parse(json, DEBEZIUM)? {
            Wrapped { schema: Some(schema), payload: Some(payload) } => {
                (schema.get(), payload.get())
            }
            Wrapped { payload: Some(payload), .. } if part.is_some() => ("", payload.get()),
            _ => ("", json),
        };
        if self.json != schema {
            let whole: Schema =
                if schema.is_empty() { Schema::default() } else { parse(schema, DEBEZIUM)? };
            let row = match part {
                Some(part) => {
                    whole.fields.into_iter().find(|it| it.field == part).unwrap_or_default()
                }
                None => whole,
            };
            self.by_name =
                row.fields.iter().map(|it| (it.field.clone(), Logical::of(it))).collect();
            self.json = schema.into();
        }
        Ok(payload)
    }

    fn fields<'a>(&self, row: &'a str) -> Result<Vec<Field<'a>>, Reason> {
        fields(row, |name, json| {
            if UNAVAILABLE.iter().any(|it| it == json) {
                return Ok(Field { name, column_type: None, value: Value::Absent });
            }
            match self.by_name.get(&*name) {
                None => Field::undeclared(name, json),
                Some(logical) => {
                    let unfit =
                        || format!("Its `{name:.100}` is not of the type that it declares.");
                    let value = logical.value(json).ok_or_else(unfit)?;
                    Ok(Field { name, column_type: Some(logical.column_type()), value })
                }
            }
        })
    }
}
