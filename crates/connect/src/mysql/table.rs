//! What the server's catalog says of a table.

use headrace_api::{Problem, ProblemKind, Result};
use mysql_async::{Conn, prelude::Queryable};

use super::errors;

pub struct Table {
    pub name: String,
    /// With its database, and quoted.
    pub sql: String,
    /// Absent for a view.
    pub engine: Option<String>,
    pub columns: Vec<TableColumn>,
}

pub struct TableColumn {
    pub name: String,
    /// Such as `varchar`.
    pub data_type: String,
    /// Such as `varchar(32)`.
    pub full_type: String,
    pub nullable: bool,
    /// Whether `SELECT *` includes it.
    pub visible: bool,
    /// Its place in the primary key, counting from 1.
    pub key_position: Option<u32>,
    /// Whether an index keeps the rows in its order.
    pub leads_index: bool,
}

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A name without the backticks that it may be written in.
fn unquote(text: &str) -> String {
    let quoted = text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    quoted.map_or_else(|| text.into(), |name| name.replace("``", "`"))
}

/// The tables and views of a database that the account may see.
pub async fn names(session: &mut Conn, database: &str) -> Result<Vec<String>> {
    let sql = "SELECT table_name FROM information_schema.TABLES WHERE table_schema = ? ORDER BY 1";
    session.exec(sql, (database,)).await.map_err(|error| errors::reading(&error, database))
}

impl Table {
    /// Finds `table` or `database.table`. A table whose own name has a dot comes first.
    pub async fn find(session: &mut Conn, database: &str, text: &str) -> Result<Self> {
        let text = text.trim();
        let mut readings = vec![(database.to_owned(), unquote(text))];
        let dots = text.match_indices('.').take(8);
        readings.extend(dots.map(|(dot, _)| (unquote(&text[..dot]), unquote(&text[dot + 1..]))));
        for (database, name) in &readings {
            let found = Self::describe(session, database, name).await;
            if let Some(table) = found.map_err(|error| errors::reading(&error, text))? {
                return Ok(table);
            }
        }
        let (database, name) = &readings[readings.len() - 1];
        let known = names(session, database).await?;
        let message = format!("There is no table `{name}` in the database `{database}`.");
        Err(Problem::new(ProblemKind::NotFound, message)
            .fix("Check its spelling, and that the account has SELECT on it.")
            .suggest(name, known.iter().map(String::as_str))
            .field("table"))
    }

    pub fn column(&self, text: &str) -> Option<&TableColumn> {
        let name = unquote(text.trim());
        let exact = self.columns.iter().find(|column| column.name == name);
        let name = name.to_lowercase();
        exact.or_else(|| self.columns.iter().find(|column| column.name.to_lowercase() == name))
    }

    pub fn no_column(&self, text: &str) -> Problem {
        let (table, name) = (&self.name, unquote(text.trim()));
        Problem::new(ProblemKind::NotFound, format!("The table `{table}` has no column `{name}`."))
            .fix("Choose one of its columns.")
            .suggest(&name, self.columns.iter().map(|column| column.name.as_str()))
    }

    async fn describe(
        session: &mut Conn,
        database: &str,
        name: &str,
    ) -> mysql_async::Result<Option<Self>> {
        let about = |view: &str, columns: &str, rest: &str| {
            format!(
                "SELECT {columns} FROM information_schema.{view} \
                 WHERE table_schema = ? AND table_name = ? {rest}"
            )
        };
        let table = (database, name);
        let Some(engine) = session.exec_first(about("TABLES", "engine", ""), table).await? else {
            return Ok(None);
        };
        let key_parts = "column_name, index_name = 'PRIMARY', seq_in_index, \
                         sub_part IS NULL AND index_type = 'BTREE'";
        let key_parts: Vec<(String, bool, u32, bool)> = session
            .exec(about("STATISTICS", key_parts, "AND column_name IS NOT NULL"), table)
            .await?;
        let facts = "column_name, data_type, column_type, is_nullable = 'YES', \
                     COALESCE(extra, '') NOT LIKE '%INVISIBLE%'";
        let column = |(name, data_type, full_type, nullable, visible): (String, _, _, _, _)| {
            let parts = || key_parts.iter().filter(|(column, ..)| *column == name);
            let key_position = parts().find_map(|&(_, primary, place, _)| primary.then_some(place));
            let leads_index = parts().any(|&(_, _, place, ordered)| place == 1 && ordered);
            TableColumn { name, data_type, full_type, nullable, visible, key_position, leads_index }
        };
        let columns = about("COLUMNS", facts, "ORDER BY ordinal_position");
        let columns = session.exec_map(columns, table, column).await?;
        let sql = format!("{}.{}", quote(database), quote(name));
        Ok(Some(Self { name: name.into(), sql, engine, columns }))
    }
}
