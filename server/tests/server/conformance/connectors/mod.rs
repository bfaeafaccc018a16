//! A fixture for each kind of system.

mod database;
mod files;
mod formats;
mod kafka;
mod lakes;
mod mongo;
mod rest;
mod warehouse;

pub use database::{Database, Sql, mysql, postgres};
pub use files::{Files, Place};
pub use formats::Format;
pub use kafka::Kafka;
pub use lakes::Lake;
pub use mongo::mongo;
pub use rest::RestApi;
pub use warehouse::Warehouse;

use super::Table;

/// An INSERT of all the table's rows, if it has any.
fn insert(name: &str, table: &Table, literal: impl Fn(usize, Option<&str>) -> String) -> String {
    let row = |row: &Vec<Option<String>>| {
        let cells = row.iter().enumerate().map(|(index, cell)| literal(index, cell.as_deref()));
        format!("({})", cells.collect::<Vec<_>>().join(", "))
    };
    match table.rows.iter().map(row).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => none,
        rows => format!("INSERT INTO {name} VALUES {rows}"),
    }
}
