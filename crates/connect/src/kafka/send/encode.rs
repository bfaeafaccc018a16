//! Changes as Debezium's or Canal's records.

use arrow::{
    array::{Array, ArrayRef, AsArray},
    util::display::{ArrayFormatter, FormatOptions},
};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use headrace_api::{
    Result, capture::Shape, job::DeliveredTable, problem::OrInternal, table::ColumnType,
};
use serde_json::{Map, Value, json};

use crate::{
    changes::RowKind,
    delivery::ChangeRows,
    kafka::{client::Outgoing, settings::Envelope},
};

const WALL_CLOCK: &str = "%Y-%m-%d %H:%M:%S%.f";
const INSTANT: &str = "%Y-%m-%d %H:%M:%S%.fZ";

pub struct Encoder<'a> {
    pub envelope: Envelope,
    pub table: &'a DeliveredTable,
    pub shape: &'a Shape,
    pub is_snapshot: bool,
}

type Row = Map<String, Value>;

/// A record id and a commit time in milliseconds.
type Stamp = (i64, i64);

impl Encoder<'_> {
    /// For the rows from the index `first` on.
    pub fn messages(&self, rows: &ChangeRows, first: usize) -> Result<Vec<Outgoing>> {
        let instant = if self.envelope == Envelope::Canal { WALL_CLOCK } else { INSTANT };
        let options = FormatOptions::new()
            .with_timestamp_format(Some(WALL_CLOCK))
            .with_timestamp_tz_format(Some(instant));
        let spellers = rows.columns.iter().map(|it| ArrayFormatter::try_new(it, &options));
        let spellers = spellers.collect::<Result<Vec<_>, _>>().or_internal()?;
        let (mut messages, mut before) = (Vec::new(), None);
        for index in first..rows.kinds.len() {
            let mut row = Row::with_capacity(spellers.len());
            for ((column, values), speller) in
                self.shape.columns.iter().zip(&rows.columns).zip(&spellers)
            {
                row.insert(
                    column.name.clone(),
                    self.value(&column.column_type, values, speller, index)?,
                );
            }
            let stamp = (rows.records[index], rows.times[index].div_euclid(1000));
            let mut send = |old, new| self.add(&mut messages, stamp, old, new);
            match (rows.kinds[index], before.take()) {
                (RowKind::Before, _) => before = Some(row),
                (RowKind::Delete, _) => send(Some(row), None),
                // The two keys may belong to different partitions.
                (RowKind::After, Some(old)) if self.key(&old) != self.key(&row) => {
                    send(Some(old), None);
                    send(None, Some(row));
                }
                (RowKind::Insert | RowKind::After, old) => send(old, Some(row)),
            }
        }
        Ok(messages)
    }

    fn value(
        &self,
        kind: &ColumnType,
        values: &ArrayRef,
        speller: &ArrayFormatter,
        index: usize,
    ) -> Result<Value> {
        if values.is_null(index) {
            return Ok(Value::Null);
        }
        let is_canal = self.envelope == Envelope::Canal;
        let text: String = match values.as_binary_opt::<i32>().map(|it| it.value(index)) {
            Some(bytes) if is_canal => bytes.iter().copied().map(char::from).collect(),
            Some(bytes) => BASE64.encode(bytes),
            None => speller.value(index).try_to_string().or_internal()?,
        };
        let number = match kind {
            ColumnType::Boolean if is_canal => {
                return Ok(if text == "true" { "1" } else { "0" }.into());
            }
            _ if is_canal => None,
            ColumnType::Boolean => Some(Value::Bool(text == "true")),
            ColumnType::Float | ColumnType::Double => {
                text.parse::<f64>().ok().filter(|it| it.is_finite()).map(Into::into)
            }
            _ => kind.integer_range().and_then(|_| text.parse::<i64>().ok()).map(Into::into),
        };
        Ok(number.unwrap_or(Value::String(text)))
    }

    fn key(&self, row: &Row) -> Option<String> {
        let key =
            Row::from_iter(self.shape.key().map(|it| (it.name.clone(), row[&it.name].clone())));
        (!key.is_empty()).then(|| Value::Object(key).to_string())
    }

    fn add(&self, messages: &mut Vec<Outgoing>, stamp: Stamp, old: Option<Row>, new: Option<Row>) {
        let key =
            new.as_ref().or(old.as_ref()).and_then(|row| self.key(row)).map(bytes::Bytes::from);
        let needs_tombstone = self.envelope == Envelope::Debezium && new.is_none() && key.is_some();
        let record = match self.envelope {
            Envelope::Debezium => self.debezium(stamp, old, new),
            Envelope::Canal => self.canal(stamp, old, new),
        };
        messages.push(Outgoing { key: key.clone(), value: Some(record.to_string().into()) });
        messages.extend(needs_tombstone.then_some(Outgoing { key, value: None }));
    }

    fn debezium(&self, (record, time): Stamp, before: Option<Row>, after: Option<Row>) -> Value {
        let op = match (&before, &after) {
            _ if self.is_snapshot => "r",
            (None, _) => "c",
            (_, None) => "d",
            _ => "u",
        };
        let source = json!({
            "connector": "headrace",
            "db": self.table.from.database,
            "table": self.table.name,
            "ts_ms": time,
            "record_id": record,
        });
        let [before, after] = [before, after].map(|row| row.map_or(Value::Null, Value::Object));
        let parts = [("before", before), ("after", after), ("source", source), ("op", op.into())];
        Value::from_iter(parts.into_iter().chain([("ts_ms", time.into())]))
    }

    fn canal(&self, (record, time): Stamp, before: Option<Row>, after: Option<Row>) -> Value {
        let (action, data, old) = match (before, after) {
            (Some(mut old), Some(new)) => {
                old.retain(|name, value| new[name] != *value);
                ("UPDATE", Some(new), Some([old]))
            }
            (None, new) => ("INSERT", new, None),
            (old, None) => ("DELETE", old, None),
        };
        let columns = self.shape.columns.iter();
        let (names, codes): (Row, Row) = columns
            .map(|it| {
                let (name, code) = mysql_type(&it.column_type);
                ((it.name.clone(), name.into()), (it.name.clone(), code.into()))
            })
            .unzip();
        json!({
            "id": record,
            "database": self.table.from.database,
            "table": self.table.name,
            "pkNames": Vec::from_iter(self.shape.key().map(|column| &column.name)),
            "isDdl": false,
            "type": action,
            "es": time,
            "ts": time,
            "sql": "",
            "mysqlType": names,
            "sqlType": codes,
            "data": [data],
            "old": old,
        })
    }
}

/// With its number in JDBC.
fn mysql_type(column_type: &ColumnType) -> (String, i32) {
    let (name, code) = match column_type {
        ColumnType::Decimal { precision, scale } => {
            return (format!("decimal({precision},{scale})"), 3);
        }
        ColumnType::Boolean => ("tinyint(1)", -6),
        ColumnType::TinyInt => ("tinyint", -6),
        ColumnType::SmallInt => ("smallint", 5),
        ColumnType::Int => ("int", 4),
        ColumnType::BigInt => ("bigint", -5),
        ColumnType::Float => ("float", 7),
        ColumnType::Double => ("double", 8),
        ColumnType::Binary => ("longblob", 2004),
        ColumnType::Date => ("date", 91),
        ColumnType::DateTime => ("datetime(6)", 93),
        ColumnType::Timestamp => ("timestamp(6)", 93),
        ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_) => ("longtext", 2005),
        ColumnType::Json | ColumnType::Array(_) | ColumnType::Map(..) | ColumnType::Struct(_) => {
            ("json", 12)
        }
    };
    (name.into(), code)
}
