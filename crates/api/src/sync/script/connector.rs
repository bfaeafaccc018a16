//! The `connector` reader, whose settings only its connector understands.

use serde_json::{Map, Value};

use super::{
    columns,
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    connector::{ConnectorReader, FormValue},
};

pub fn reader(parameters: &mut Fields) -> Result<ConnectorReader> {
    let mut reader = ConnectorReader {
        connector: parameters.required("connector")?.word()?,
        source: parameters.read("datasource", Json::setting)?,
        table: parameters.read("table", Json::template)?,
        columns: columns::read(parameters, false, |item| Ok(vec![item.setting()?]))?,
        ..ConnectorReader::default()
    };
    for (name, value) in parameters.inner("settings")?.entries() {
        value.becomes(format!("reader.settings.{name}"));
        reader.settings.insert(name.into(), setting(&value)?);
    }
    Ok(reader)
}

fn setting(value: &Json) -> Result<FormValue> {
    if value.is_list() {
        return value
            .items()
            .iter()
            .map(Json::template)
            .collect::<Result<_>>()
            .map(FormValue::List);
    }
    Ok(match (value.is_string(), value.flag(), value.whole_number()) {
        (false, Ok(flag), _) => FormValue::Flag(flag),
        (false, _, Ok(number)) => FormValue::Number(number),
        _ => FormValue::Text(value.template()?),
    })
}

pub fn render_reader(keys: &mut Keys, reader: &ConnectorReader) {
    keys.set("connector", reader.connector.as_str());
    keys.text("datasource", &reader.source, text::setting);
    keys.text("table", &reader.table, text::template);
    columns::render(keys, reader.columns.iter().map(|column| text::item(column, text::setting)));
    let render = |(name, value): (&String, &FormValue)| {
        let value = match value {
            FormValue::Flag(flag) => Value::from(*flag),
            FormValue::Number(number) => Value::from(*number),
            FormValue::Text(text) => text::template(text),
            FormValue::List(texts) => texts.iter().map(|text| text::template(text)).collect(),
        };
        (name.clone(), value)
    };
    if !reader.settings.is_empty() {
        keys.set("settings", reader.settings.iter().map(render).collect::<Map<_, _>>());
    }
}
