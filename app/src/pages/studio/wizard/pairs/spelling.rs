//! How each reader's list of columns spells a name and a constant.

use headrace_api::{
    params::sql_string,
    sync::{FileFormat, FileType, Reader},
};

/// The select items of a reader that speaks SQL.
pub fn sql_columns(reader: &Reader) -> Option<&Vec<String>> {
    match reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => Some(&reader.columns),
        Reader::Warehouse(reader) => Some(&reader.columns),
        Reader::File(_) | Reader::Stream(_) | Reader::Connector(_) => None,
    }
}

pub fn has_names(format: &FileFormat) -> bool {
    format.header || format.file_type == FileType::Jsonl || format.file_type.is_typed()
}

pub fn unnamed_field(index: usize) -> String {
    format!("_c{index}")
}

fn name_quote(reader: &Reader) -> char {
    if matches!(reader, Reader::Postgres(_)) { '"' } else { '`' }
}

fn is_word(item: &str) -> bool {
    const VALUES: [&str; 5] = ["null", "true", "false", "current_date", "current_timestamp"];
    item.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && item.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !VALUES.contains(&&*item.to_lowercase())
}

/// The column that a select item names, if it is just a name.
pub fn column_name<'a>(item: &'a str, reader: &Reader) -> Option<&'a str> {
    let quote = name_quote(reader);
    let quoted = item.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote));
    quoted.filter(|name| !name.contains(quote)).or(is_word(item).then_some(item))
}

/// Quoted unless it is a plain word, so that it never turns into SQL once the column is gone.
pub fn name_item(name: &str, reader: &Reader) -> String {
    let quote = name_quote(reader);
    if is_word(name) || name.contains(quote) {
        name.into()
    } else {
        format!("{quote}{name}{quote}")
    }
}

pub fn constant_item(text: &str, reader: &Reader) -> String {
    match reader {
        Reader::Postgres(_) => format!("'{}'", text.replace('\'', "''")),
        _ => sql_string(text),
    }
}

/// The text that `constant_item` turns into this select item, if there is one.
pub fn constant(item: &str, reader: &Reader) -> Option<String> {
    let escape = if matches!(reader, Reader::Postgres(_)) { '\'' } else { '\\' };
    let mut rest = item.strip_prefix('\'')?.strip_suffix('\'')?.chars();
    let mut text = String::new();
    while let Some(next) = rest.next() {
        text.push(if next == escape { rest.next()? } else { next });
    }
    (constant_item(&text, reader) == item).then_some(text)
}

/// Whether SQL may name this column. Reading one too many does no harm.
pub fn mentions(sql: &str, name: &str) -> bool {
    let (sql, name) = (sql.to_lowercase(), name.to_lowercase());
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    sql.match_indices(&name).any(|(at, _)| {
        !sql[..at].ends_with(is_letter) && !sql[at + name.len()..].starts_with(is_letter)
    })
}
