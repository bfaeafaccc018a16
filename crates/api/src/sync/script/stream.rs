//! The `stream` plugins, which make rows up and discard them.

use serde_json::Value;

use super::{
    columns,
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    sync::{Generated, StreamColumn, StreamReader, StreamTarget, Target, ValueType, Writer},
};

pub fn reader(parameters: &mut Fields) -> Result<StreamReader> {
    let columns = parameters.list("column", column)?;
    let count = parameters.required_if(!columns.is_empty(), "sliceRecordCount")?;
    let rows_per_reader = count.map_or(Ok(0), |count| count.whole_number())?;
    Ok(StreamReader { columns, rows_per_reader })
}

fn column(item: &Json) -> Result<StreamColumn> {
    let mut column = item.fields()?;
    let constant = column.written("value").filter(|value| !value.is_null());
    let value = match (constant, column.get("random")) {
        (Some(constant), Some(range)) if constant.is_unset() => random(&range)?,
        (Some(constant), _) => {
            column.excuse(&["random"], "`value` takes its place");
            Generated::Constant(constant.template()?)
        }
        (None, Some(range)) => random(&range)?,
        (None, None) => return Err(item.refuse("needs `value` or `random`")),
    };
    let read = StreamColumn {
        value_type: column.read("type", value_type)?,
        value,
        date_format: column.read("dateFormat", Json::setting)?,
    };
    column.finish().map(|()| read)
}

fn random(range: &Json) -> Result<Generated> {
    let ends: Vec<String> = match range.is_list() {
        true => range.items().iter().map(Json::setting).collect::<Result<_>>()?,
        false => range.setting()?.split(',').map(|end| end.trim().into()).collect(),
    };
    let refusal = |_| range.refuse("must give two ends").fix("Write it like \"1,100\".");
    let [from, to] = ends.try_into().map_err(refusal)?;
    Ok(Generated::Random { from, to })
}

pub fn value_type(value: &Json) -> Result<ValueType> {
    if value.word()? == "bool" { Ok(ValueType::Boolean) } else { value.keyword() }
}

pub fn writer(parameters: &mut Fields) -> Result<Writer> {
    parameters.ignore(&["encoding", "nullFormat"]);
    parameters.excuse(&["sleepTime", "recordNumBeforeSleep"], "`setting.speed` sets the pace");
    parameters.forbid(&["path", "fileName"], "a file", "Use the `txtfile` writer.")?;
    let target = StreamTarget {
        print: parameters.optional("print", Json::flag)?.unwrap_or(true),
        delimiter: parameters.read("fieldDelimiter", Json::setting)?,
    };
    Ok(Writer { target: Target::Stream(target), columns: columns::written(parameters, false)? })
}

pub fn render_reader(keys: &mut Keys, reader: &StreamReader) {
    keys.set("column", reader.columns.iter().map(render_column).collect::<Value>());
    keys.set("sliceRecordCount", reader.rows_per_reader);
}

fn render_column(StreamColumn { value_type, value, date_format }: &StreamColumn) -> Value {
    let mut keys = Keys::default();
    let is_plain = |end: &str| end.trim() == end && !end.contains([',', '$']);
    keys.set("type", if *value_type == ValueType::Boolean { "bool" } else { value_type.as_str() });
    match value {
        Generated::Constant(constant) => keys.set("value", text::template(constant)),
        Generated::Random { from, to } if is_plain(from) && is_plain(to) => {
            keys.set("random", format!("{from},{to}"));
        }
        Generated::Random { from, to } => {
            keys.set("random", vec![text::setting(from), text::setting(to)]);
        }
    }
    keys.text("dateFormat", date_format, text::setting);
    keys.into()
}

pub fn render_writer(keys: &mut Keys, target: &StreamTarget, columns: &[Option<String>]) {
    keys.set("print", target.print);
    keys.text("fieldDelimiter", &target.delimiter, text::setting);
    if !columns.is_empty() {
        columns::render_written(keys, columns);
    }
}
