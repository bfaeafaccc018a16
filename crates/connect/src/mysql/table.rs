//! What the server's catalog says of a table.

use headrace_api::{Problem, ProblemKind, Result};

use super::{
    errors,
    sql::{TAG, literal, quote, unquote},
    wire::{self, Row, Session},
};
use crate::database::names::no_column;

#[derive(Clone)]
pub struct Name {
    pub database: String,
    pub table: String,
}

pub struct Table {
    pub name: Name,
    /// Absent for a view.
    pub engine: Option<String>,
    pub columns: Vec<TableColumn>,
}

#[derive(Clone)]
pub struct TableColumn {
    pub name: String,
    /// Such as `varchar(32)`.
    pub full_type: String,
    pub nullable: bool,
    pub has_default: bool,
    pub auto_increment: bool,
    pub generated: bool,
    /// Whether `SELECT *` includes it.
    pub visible: bool,
    pub comment: String,
    /// Its place in the primary key, counting from 1.
    pub key_position: Option<u32>,
    /// Whether an index keeps the rows in its order.
    pub leads_index: bool,
}

/// The tables and views of a database that the account may see.
pub async fn names(session: &mut Session, database: &str) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT table_name FROM information_schema.TABLES WHERE table_schema = {} ORDER BY 1",
        literal(database)
    );
    let rows = session.query(&sql).await.map_err(|error| unreadable(&error, database))?;
    Ok(rows.iter().map(|row| row.text(0).into()).collect())
}

fn unreadable(error: &wire::Error, name: &str) -> Problem {
    errors::reading(error, &format!("`{name}`"), "table")
}

impl Name {
    /// Reads `table` or `database.table`. A table whose own name has a dot comes first.
    pub async fn resolve(session: &mut Session, database: &str, text: &str) -> Result<Self> {
        let text = text.trim();
        let mut name = Self { database: database.into(), table: unquote(text) };
        for (dot, _) in text.match_indices('.').take(8) {
            let (before, after) = (&text[..dot], &text[dot + 1..]);
            let is_in_quotes = before.matches('`').count() % 2 == 1;
            if !is_in_quotes && name.entry(session).await?.is_none() {
                name = Self { database: unquote(before), table: unquote(after) };
            }
        }
        Ok(name)
    }

    pub fn sql(&self) -> String {
        format!("{}.{}", quote(&self.database), quote(&self.table))
    }

    /// A query on the rows that a view of `information_schema` has for the table.
    fn about(&self, view: &str, columns: &str) -> String {
        let (database, table) = (literal(&self.database), literal(&self.table));
        format!(
            "SELECT {columns} FROM information_schema.{view} \
             WHERE table_schema = {database} AND table_name = {table}"
        )
    }

    /// If there is such a table or view, a row with its engine.
    pub async fn entry(&self, session: &mut Session) -> Result<Option<Row>> {
        let rows = session.query(&self.about("TABLES", "engine")).await;
        Ok(rows.map_err(|error| unreadable(&error, &self.table))?.pop())
    }

    /// Works for a temporary table too, which `information_schema` doesn't list.
    pub async fn columns(&self, session: &mut Session) -> wire::Result<Vec<TableColumn>> {
        let key_parts = "column_name, index_name = 'PRIMARY', seq_in_index, \
                         sub_part IS NULL AND index_type = 'BTREE'";
        let key_parts = session.query(&self.about("STATISTICS", key_parts)).await?;
        let column = |row: &Row| {
            let (name, extra) = (row.text(0), row.text(6));
            let parts = || key_parts.iter().filter(|part| part.text(0) == name);
            TableColumn {
                name: name.into(),
                full_type: row.text(1).into(),
                nullable: row.text(3) == "YES",
                has_default: row.get(5).is_some(),
                auto_increment: extra.contains("auto_increment"),
                generated: extra.contains(" GENERATED") && !extra.contains("DEFAULT_GENERATED"),
                visible: !extra.contains("INVISIBLE"),
                comment: row.text(8).into(),
                key_position: parts().find(|part| part.text(1) == "1").and_then(|p| p.number(2)),
                leads_index: parts().any(|part| part.text(2) == "1" && part.text(3) == "1"),
            }
        };
        let rows = session.query(&format!("SHOW {TAG} FULL COLUMNS FROM {}", self.sql())).await?;
        Ok(rows.iter().map(column).collect())
    }
}

impl Table {
    pub async fn find(session: &mut Session, name: Name) -> Result<Self> {
        let Name { database, table } = &name;
        let Some(entry) = name.entry(session).await? else {
            let known = names(session, database).await?;
            let message = format!("There is no table `{table}` in the database `{database}`.");
            return Err(Problem::new(ProblemKind::NotFound, message)
                .fix("Check its spelling, and that the account has rights on it.")
                .suggest(table, known.iter().map(String::as_str))
                .field("table"));
        };
        let columns = name.columns(session).await.map_err(|error| unreadable(&error, table))?;
        Ok(Self { engine: entry.get(0).map(Into::into), name, columns })
    }

    pub fn column(&self, text: &str) -> Option<&TableColumn> {
        let name = unquote(text.trim());
        let exact = self.columns.iter().find(|column| column.name == name);
        let name = name.to_lowercase();
        exact.or_else(|| self.columns.iter().find(|column| column.name.to_lowercase() == name))
    }

    pub fn no_column(&self, text: &str) -> Problem {
        let known = self.columns.iter().map(|column| column.name.as_str());
        no_column(&self.name.table, &unquote(text.trim()), known)
    }
}

impl TableColumn {
    /// Such as `varchar`.
    pub fn data_type(&self) -> &str {
        self.full_type.split(['(', ' ']).next().unwrap_or_default()
    }

    /// One of the numbers in its type, such as 18 or 2 in `decimal(18,2)`.
    pub fn size(&self, index: usize) -> Option<u32> {
        let (sizes, _) = self.full_type.split_once('(')?.1.split_once(')')?;
        sizes.split(',').nth(index)?.parse().ok()
    }

    /// The most characters or bytes of a value.
    pub fn capacity(&self) -> Option<u64> {
        match self.data_type() {
            "char" | "varchar" | "binary" | "varbinary" => self.size(0).map(Into::into),
            "tinytext" | "tinyblob" => Some((1 << 8) - 1),
            "text" | "blob" => Some((1 << 16) - 1),
            "mediumtext" | "mediumblob" => Some((1 << 24) - 1),
            "longtext" | "longblob" => Some((1 << 32) - 1),
            _ => None,
        }
    }
}
