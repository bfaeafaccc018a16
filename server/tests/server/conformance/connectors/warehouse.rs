//! The built-in warehouse.

use async_trait::async_trait;
use headrace_api::{Env::Dev, params::sql_string, table::ColumnType};
use serde_json::json;

use super::insert;
use crate::conformance::{Mode, Readable, Rows, Site, Step, Table, Writable, table::sorted};

pub struct Warehouse<'a>(&'a Site);

impl<'a> Warehouse<'a> {
    pub async fn open(site: &'a Site) -> Self {
        Self(site)
    }
}

/// The nearest name that the warehouse allows.
fn name(name: &str) -> String {
    format!("`{}`", name.replace(['.', ' '], "_"))
}

fn names(table: &Table) -> Vec<String> {
    table.column_names().into_iter().map(name).collect()
}

#[async_trait(?Send)]
impl Readable for Warehouse<'_> {
    async fn hold(&self, table: &Table) {
        let column = |(column, kind): &(String, _)| format!("{} {kind}", name(column));
        let columns = table.columns.iter().map(column).collect::<Vec<_>>().join(", ");
        let insert = insert(&name(&table.name), table, |index, cell| match cell {
            None => "NULL".into(),
            Some(hex) if table.columns[index].1 == ColumnType::Binary => format!("X'{hex}'"),
            Some(text) => sql_string(text),
        });
        self.0.sql(&format!("CREATE TABLE {} ({columns}); {insert}", name(&table.name))).await;
    }

    fn reader(&self, table: &Table) -> Step {
        Step {
            plugin: "odps",
            parameter: json!({"table": name(&table.name), "column": names(table)}),
        }
    }

    async fn failing_reader(&self, table: &Table) -> (Step, &'static str) {
        let mut reader = self.reader(table);
        let last = table.rows.last().unwrap()[0].as_deref().unwrap();
        reader.parameter["where"] = format!("1 DIV (id - {last}) < 2").into();
        (reader, "Division by zero")
    }
}

#[async_trait(?Send)]
impl Writable for Warehouse<'_> {
    fn writer(&self, table: &Table, mode: Mode) -> Step {
        let mut writer = self.reader(table);
        writer.parameter["truncate"] = (mode == Mode::Overwrite).into();
        writer
    }

    async fn rows(&self, table: &Table) -> Rows {
        sorted(self.0.admin.cells(Dev, &format!("SELECT * FROM {}", name(&table.name))).await)
    }
}
