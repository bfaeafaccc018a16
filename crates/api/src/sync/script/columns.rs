//! A step's `column` list, in which `["*"]` stands for the job's empty list.

use serde_json::Value;

use super::{
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::Result;

/// Reads the list. An item may give several columns.
pub fn read<'a, T>(
    parameters: &mut Fields<'a>,
    is_needed: bool,
    columns: impl Fn(&Json<'a>) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let Some(list) = parameters.required_if(is_needed, "column")? else { return Ok(Vec::new()) };
    let items = list.items();
    match items.iter().find(|item| item.is_star()) {
        Some(_) if items.len() == 1 => Ok(Vec::new()),
        Some(star) => Err(star.unsupported("`*` beside other columns").fix("List every column.")),
        None => items.iter().try_fold(Vec::new(), |mut all, item| {
            all.extend(columns(item)?);
            Ok(all)
        }),
    }
}

/// Names or SQL expressions, as written.
pub fn selected(parameters: &mut Fields, is_needed: bool) -> Result<Vec<String>> {
    read(parameters, is_needed, |item| match item.listed_names() {
        Some(names) => Ok(names.into_iter().map(Into::into).collect()),
        None => Ok(vec![item.template()?]),
    })
}

/// The target's columns, with `null` for one that is read but not written.
pub fn written(parameters: &mut Fields, is_needed: bool) -> Result<Vec<Option<String>>> {
    if let Some(list) = parameters.get("column") {
        list.becomes("writer.columns");
    }
    read(parameters, is_needed, |item| match item.listed_names() {
        Some(names) => {
            Ok(names.into_iter().map(|name| Some(text::unquoted(name).into())).collect())
        }
        None if item.is_null() => Ok(vec![None]),
        None => Ok(vec![Some(item.name()?)]),
    })
}

pub fn render(keys: &mut Keys, columns: impl Iterator<Item = Value>) {
    let columns: Vec<Value> = columns.collect();
    keys.set("column", if columns.is_empty() { vec!["*".into()] } else { columns });
}

pub fn render_selected(keys: &mut Keys, columns: &[String]) {
    render(keys, columns.iter().map(|column| text::item(column, text::template)));
}

pub fn render_written(keys: &mut Keys, columns: &[Option<String>]) {
    let name = |name: &String| text::item(name, text::name);
    render(keys, columns.iter().map(|column| column.as_ref().map_or(Value::Null, name)));
}
