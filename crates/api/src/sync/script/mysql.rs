//! The `mysql` reader.

use super::{
    columns,
    json::{Fields, Json},
    name,
};
use crate::{Result, sync::DatabaseReader};

pub fn reader(parameters: &mut Fields) -> Result<DatabaseReader> {
    let mut connection = match parameters.get("connection") {
        Some(list) => Some(list.only("connections")?.fields()?),
        None => None,
    };
    connection.iter_mut().try_for_each(forbid_other_origins)?;
    forbid_other_origins(parameters)?;
    let source = in_either(parameters, connection.as_mut(), "datasource", "data sources")?;
    let table = in_either(parameters, connection.as_mut(), "table", "tables")?;
    if names_shards(table.text()?) {
        return Err(table.several("tables"));
    }
    if let Some(mut connection) = connection {
        connection.ignore(&["selectedDatabase"]);
        connection.finish()?;
    }
    parameters.ignore(&["encoding", "splitFactor", "fetchSize", "socketTimeout"]);
    Ok(DatabaseReader {
        source: name(&source)?,
        table: name(&table)?,
        columns: columns(parameters, |column| Ok(column.text()?.trim().to_owned()))?,
        filter: parameters.text("where")?.unwrap_or_default().trim().to_owned(),
        split_key: parameters.get("splitPk").as_ref().map(name).transpose()?.unwrap_or_default(),
        ..DatabaseReader::default()
    })
}

fn forbid_other_origins(fields: &mut Fields) -> Result<()> {
    let fix = "Use `table`, `column` and `where`, or read a view.";
    fields.forbid(&["querySql"], "a whole query", fix)?;
    let fix = "Register it with `headrace source add`, and give its name as `datasource`.";
    fields.forbid(&["jdbcUrl", "username", "password"], "a connection of its own", fix)
}

/// The one value of a key that may stand among the parameters, in their `connection`, or in both.
fn in_either<'a>(
    parameters: &mut Fields<'a>,
    connection: Option<&mut Fields<'a>>,
    key: &'static str,
    what: &str,
) -> Result<Json<'a>> {
    let Some(inner) = connection.and_then(|connection| connection.get(key)) else {
        return parameters.required(key)?.only(what);
    };
    let inner = inner.only(what)?;
    match parameters.get(key) {
        Some(outer) if name(&outer.only(what)?)? != name(&inner)? => {
            Err(outer.refuse("differs from the one in `connection`").fix("Remove one."))
        }
        _ => Ok(inner),
    }
}

/// Whether this is a list such as `a,b`, or a range such as `orders_[0-99]`.
fn names_shards(table: &str) -> bool {
    table.split('`').step_by(2).any(|unquoted| unquoted.contains([',', '[']))
}
