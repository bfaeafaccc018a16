//! Canal's flat messages, whose values are MySQL's text.

use std::{borrow::Cow, collections::HashMap};

use headrace_api::table::ColumnType;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Event, Field, Reason, Record, Row, Value, decimal, fields, not_a_record, parse};
use crate::changes::RowKind;

const CANAL: &str = "Canal";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FlatMessage<'a> {
    database: Option<String>,
    table: Option<String>,
    #[serde(rename = "type")]
    action: String,
    is_ddl: Option<bool>,
    pk_names: Option<Vec<String>>,
    mysql_type: Option<HashMap<String, String>>,
    #[serde(borrow)]
    data: Option<Vec<&'a RawValue>>,
    /// For each row of an update, the values that have changed.
    #[serde(borrow)]
    old: Option<Vec<&'a RawValue>>,
}

pub fn decode(json: &str) -> Result<Record<'_>, Reason> {
    let message: FlatMessage = parse(json, CANAL)?;
    let types = message.mysql_type.unwrap_or_default();
    let values = |row| fields(row, |name, json| field(types.get(&*name), name, json));
    let rows = |kind| {
        let data = message.data.as_ref().ok_or_else(|| not_a_record(CANAL))?;
        let mut rows = Vec::new();
        for (index, row) in data.iter().enumerate() {
            let new = values(RawValue::get(row))?;
            if kind == RowKind::After {
                let old = message.old.as_ref().and_then(|old| old.get(index));
                let old = old.map_or(Ok(Vec::new()), |old| values(RawValue::get(old)))?;
                let changed: HashMap<_, _> = old.iter().map(|it| (&*it.name, it)).collect();
                let before = new.iter().map(|it| changed.get(&*it.name).copied().unwrap_or(it));
                rows.push(Row::whole(RowKind::Before, before.cloned().collect()));
            }
            rows.push(Row::whole(kind, new));
        }
        Ok::<_, Reason>(Event::Rows(rows))
    };
    let event = match message.action.as_str() {
        // DTS sends a snapshot's rows as INIT.
        "INSERT" | "INIT" => rows(RowKind::Insert)?,
        "UPDATE" => rows(RowKind::After)?,
        "DELETE" => rows(RowKind::Delete)?,
        "TRUNCATE" => Event::Truncate,
        _ if message.is_ddl == Some(true) => Event::Ddl,
        "QUERY" | "TIDB_WATERMARK" => Event::Nothing,
        _ => return Err(not_a_record(CANAL)),
    };
    let origin = message.table.map(|it| format!("{}.{it}", message.database.unwrap_or_default()));
    let key = message.pk_names.into_iter().flatten().map(Cow::Owned).collect();
    Ok(Record { origin, key, event })
}

fn field<'a>(
    declared: Option<&String>,
    name: Cow<'a, str>,
    json: &'a str,
) -> Result<Field<'a>, Reason> {
    let Some(column_type) = declared.map(|it| column_type(it)) else {
        return Field::undeclared(name, json);
    };
    let value = match Value::of(json)? {
        // Each byte is written as the character of its number.
        Value::Text(text) if column_type == ColumnType::Binary => {
            let bytes = text.chars().map(u8::try_from).collect::<Result<_, _>>();
            Value::Bytes(bytes.map_err(|_| format!("Its `{name:.100}` is not in ISO 8859-1."))?)
        }
        value => value,
    };
    Ok(Field { name, column_type: Some(column_type), value })
}

/// For a type such as `decimal(10,2) unsigned`.
fn column_type(declared: &str) -> ColumnType {
    let declared = declared.to_ascii_lowercase();
    let mut words = declared.split(['(', ')', ',', ' ']).filter(|word| !word.is_empty());
    let name = words.next().unwrap_or_default();
    let mut size = || words.next().and_then(|word| word.parse().ok());
    match (name, declared.contains("unsigned")) {
        ("tinyint", false) => ColumnType::TinyInt,
        ("tinyint", true) | ("smallint", false) | ("year", _) => ColumnType::SmallInt,
        ("smallint", true) | ("mediumint", _) | ("int" | "integer", false) => ColumnType::Int,
        ("int" | "integer", true) | ("bigint", false) => ColumnType::BigInt,
        ("bigint", true) | ("bit", _) => decimal(Some(20), None),
        ("float", _) => ColumnType::Float,
        ("double" | "real", _) => ColumnType::Double,
        ("decimal" | "numeric", _) => match size() {
            Some(precision) => decimal(Some(precision), size()),
            None => ColumnType::String,
        },
        ("date", _) => ColumnType::Date,
        // A TIMESTAMP comes on Canal's own clock, whose zone it doesn't tell.
        ("datetime" | "timestamp", _) => ColumnType::DateTime,
        ("json", _) => ColumnType::Json,
        _ if name.ends_with("blob") || name.ends_with("binary") => ColumnType::Binary,
        _ => ColumnType::String,
    }
}
