//! Lists, maps and structs as JSON text.
//!
//! Arrow's own writer would turn NaN into null, and takes only maps whose keys are text.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, StringArray, StructArray},
    datatypes::DataType,
    error::ArrowError,
    util::display::{ArrayFormatter, FormatOptions},
};
use serde_json::Value;

type Result<T> = std::result::Result<T, ArrowError>;
type Write<'a> = Box<dyn Fn(usize, &mut String) -> Result<()> + 'a>;

/// What a table calls the members of a column's structs. A list's is that of its items.
#[derive(Clone)]
pub enum Naming {
    AsStored,
    Struct(Arc<[Member]>),
    /// That of the keys, and that of the values.
    Map(Arc<[Naming; 2]>),
}

pub struct Member {
    pub name: String,
    /// A file that lacks it has NULL.
    pub stored: String,
    pub naming: Naming,
}

pub fn as_json(values: &dyn Array, naming: &Naming) -> Result<ArrayRef> {
    let write = writer(values, naming)?;
    let text = |row| {
        let mut json = String::new();
        values.is_valid(row).then(|| write(row, &mut json).map(|()| json)).transpose()
    };
    Ok(Arc::new((0..values.len()).map(text).collect::<Result<StringArray>>()?))
}

fn writer<'a>(values: &'a dyn Array, naming: &Naming) -> Result<Write<'a>> {
    let write: Write = match values.data_type() {
        DataType::Struct(_) => {
            let members = members(values.as_struct(), naming)?;
            Box::new(move |row, json| {
                enclose(json, ['{', '}'], 0..members.len(), |member, json| {
                    let (label, write) = &members[member];
                    *json += label;
                    write(row, json)
                })
            })
        }
        DataType::Map(..) => {
            let map = values.as_map();
            let [of_keys, of_values] = match naming {
                Naming::Map(both) => (**both).clone(),
                _ => [Naming::AsStored, Naming::AsStored],
            };
            let (key, value) = (writer(map.keys(), &of_keys)?, writer(map.values(), &of_values)?);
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
            items(list.values(), naming, move |row| {
                offsets[row] as usize..offsets[row + 1] as usize
            })?
        }
        _ => leaf(values)?,
    };
    let nulls = values.logical_nulls();
    Ok(Box::new(move |row, json| {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            return write(row, json);
        }
        null(json)
    }))
}

/// Each with what goes before its value.
fn members<'a>(values: &'a StructArray, naming: &Naming) -> Result<Vec<(String, Write<'a>)>> {
    let label = |name: &str| format!("{}:", Value::from(name));
    let stored = || values.fields().iter().map(|field| field.name()).zip(values.columns());
    let Naming::Struct(declared) = naming else {
        return stored()
            .map(|(name, it)| Ok((label(name), writer(it, &Naming::AsStored)?)))
            .collect();
    };
    let member = |member: &Member| {
        let found = stored().find(|(name, _)| name.eq_ignore_ascii_case(&member.stored));
        let write: Write = match found {
            Some((_, values)) => writer(values, &member.naming)?,
            None => Box::new(|_, json| null(json)),
        };
        Ok((label(&member.name), write))
    };
    declared.iter().map(member).collect()
}

fn null(json: &mut String) -> Result<()> {
    *json += "null";
    Ok(())
}

fn items<'a>(
    all: &'a ArrayRef,
    naming: &Naming,
    of_row: impl Fn(usize) -> Range<usize> + 'a,
) -> Result<Write<'a>> {
    let item = writer(all, naming)?;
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
