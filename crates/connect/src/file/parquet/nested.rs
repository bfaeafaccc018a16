//! Lists, maps and structs as JSON text.
//!
//! Arrow's own writer would turn NaN into null, and takes only maps whose keys are text.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, StringArray},
    datatypes::DataType,
    error::ArrowError,
    util::display::{ArrayFormatter, FormatOptions},
};
use serde_json::Value;

type Result<T> = std::result::Result<T, ArrowError>;
type Write<'a> = Box<dyn Fn(usize, &mut String) -> Result<()> + 'a>;

pub fn as_json(values: &dyn Array) -> Result<ArrayRef> {
    let write = writer(values)?;
    let text = |row| {
        let mut json = String::new();
        values.is_valid(row).then(|| write(row, &mut json).map(|()| json)).transpose()
    };
    Ok(Arc::new((0..values.len()).map(text).collect::<Result<StringArray>>()?))
}

fn writer(values: &dyn Array) -> Result<Write<'_>> {
    let write: Write = match values.data_type() {
        DataType::Struct(fields) => {
            let members = values.as_struct().columns().iter().map(|member| writer(member));
            let members = members.collect::<Result<Vec<_>>>()?;
            Box::new(move |row, json| {
                enclose(json, ['{', '}'], 0..fields.len(), |member, json| {
                    *json += &format!("{}:", Value::from(fields[member].name().as_str()));
                    members[member](row, json)
                })
            })
        }
        DataType::Map(..) => {
            let map = values.as_map();
            let (key, value) = (writer(map.keys())?, writer(map.values())?);
            Box::new(move |row, json| {
                let offsets = map.value_offsets();
                let entries = offsets[row] as usize..offsets[row + 1] as usize;
                enclose(json, ['{', '}'], entries, |entry, json| {
                    let mut name = String::new();
                    key(entry, &mut name)?;
                    *json +=
                        &if name.starts_with('"') { name } else { Value::from(name).to_string() };
                    json.push(':');
                    value(entry, json)
                })
            })
        }
        DataType::List(_) => {
            let (list, offsets) =
                (values.as_list::<i32>(), values.as_list::<i32>().value_offsets());
            items(list.values(), move |row| offsets[row] as usize..offsets[row + 1] as usize)?
        }
        _ => leaf(values)?,
    };
    let nulls = values.logical_nulls();
    Ok(Box::new(move |row, json| {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            return write(row, json);
        }
        *json += "null";
        Ok(())
    }))
}

fn items<'a>(all: &'a ArrayRef, of_row: impl Fn(usize) -> Range<usize> + 'a) -> Result<Write<'a>> {
    let item = writer(all)?;
    Ok(Box::new(move |row, json| enclose(json, ['[', ']'], of_row(row), &item)))
}

fn leaf(values: &dyn Array) -> Result<Write<'_>> {
    let formatter = ArrayFormatter::try_new(values, &FormatOptions::new())?;
    let (is_number, is_truth) =
        (values.data_type().is_numeric(), *values.data_type() == DataType::Boolean);
    Ok(Box::new(move |row, json| {
        let text = formatter.value(row).try_to_string()?;
        let is_bare = is_truth || is_number && text.ends_with(|c: char| c.is_ascii_digit());
        *json += &if is_bare { text } else { Value::from(text).to_string() };
        Ok(())
    }))
}

fn enclose(
    json: &mut String,
    [open, close]: [char; 2],
    parts: Range<usize>,
    write: impl Fn(usize, &mut String) -> Result<()>,
) -> Result<()> {
    json.push(open);
    for part in parts.clone() {
        if part > parts.start {
            json.push(',');
        }
        write(part, json)?;
    }
    json.push(close);
    Ok(())
}
