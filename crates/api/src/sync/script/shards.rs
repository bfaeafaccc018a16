//! A database reader's shards: its own `shards` key, and DataX's lists of tables and connections.

use serde_json::Value;

use super::{
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    shards::{Names, ShardSet},
    source::SourceKind,
    sync::DatabaseReader,
};

const ORIGIN: &str = "shardColumns";

/// Takes the keys that only Headrace has. DataX's shards, if any, are in `reader` by now.
pub fn read(parameters: &mut Fields, reader: &mut DatabaseReader) -> Result<()> {
    let is_datax = !reader.shards.is_empty();
    reader.without_origin = parameters.optional(ORIGIN, Json::flag)?.map_or(is_datax, |it| !it);
    for item in parameters.get("shards").iter().flat_map(Json::items) {
        let mut fields = item.fields()?;
        reader.shards.push(ShardSet {
            source: fields.read("datasource", Json::name)?,
            databases: fields.read("database", Json::template)?,
            tables: fields.read("table", Json::template)?,
        });
        fields.finish()?;
    }
    Ok(())
}

pub fn render(keys: &mut Keys, reader: &DatabaseReader) {
    let set = |set: &ShardSet| {
        let mut keys = Keys::default();
        keys.text("datasource", &set.source, text::name);
        keys.text("database", &set.databases, text::template);
        keys.text("table", &set.tables, text::template);
        Value::from(keys)
    };
    keys.unless("shards", reader.shards.iter().map(set).collect(), Vec::new());
    keys.unless(ORIGIN, !reader.without_origin, true);
}

/// The sets of one connection's `table`, whose bare names are in the database `within`.
pub fn of_tables(list: &Json, source: &str, within: &str) -> Result<Vec<ShardSet>> {
    let mut sets = Vec::<ShardSet>::new();
    let within = if within.is_empty() { String::new() } else { Names::literal(within) };
    for item in list.items() {
        let names = match item.verbatim() {
            Some(_) => Names::literal(&item.template()?),
            None => item.template()?.replace('"', "`"),
        };
        for name in Names::items(&names) {
            let ShardSet { source: misplaced, databases, tables } = ShardSet::parse(name);
            if !misplaced.is_empty() {
                return Err(item.refuse("has a colon").fix("Put such a name in backquotes."));
            }
            let databases = if databases.is_empty() { within.clone() } else { databases };
            // A quoted range is still a range.
            let tables = match text::unquoted(&tables) {
                range if range.contains('[') && item.verbatim().is_none() => range.into(),
                _ => tables,
            };
            match sets.last_mut().filter(|last| last.databases == databases) {
                Some(last) => last.tables += &format!(",{tables}"),
                None => sets.push(ShardSet { source: source.into(), databases, tables }),
            }
        }
    }
    Ok(sets)
}

/// The database, or on PostgreSQL the schema, that a connection's bare names mean, if it says so.
pub fn bare_names_in(
    list: &Json,
    kind: SourceKind,
    selected: &str,
    session_sql: &[String],
) -> Result<String> {
    if kind == SourceKind::Mysql {
        return Ok(selected.into());
    }
    let path = session_sql.iter().rev().find(|sql| sql.to_lowercase().contains("search_path"));
    let schema = path.map_or(Some(""), |sql| sql.strip_prefix("SET search_path TO "));
    match schema.map(str::trim).filter(|schema| !schema.contains([',', ';', '\''])) {
        Some(quoted) if quoted.starts_with('"') => Ok(text::unquoted(quoted).into()),
        Some(schema) => Ok(schema.to_lowercase()),
        None => Err(list
            .unsupported("shards beside such a search path")
            .fix("Remove the path, and name the tables as schema.table.")),
    }
}
