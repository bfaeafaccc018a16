//! The statements that write rows.
//!
//! What `COPY` can't do is done by `INSERT … SELECT` from the values as parameters, which needs
//! no right to make a temporary table. Each source of rows names its columns `c0`, `c1` and so on.

use headrace_api::sync::LoadMode;

use super::{chunk::CopyFormat, columns::Written, shape::Shape};
use crate::postgres::{names::quote, table::TableColumn};

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// The rows of `count` parameters that are arrays of text, with their `place` from 1.
fn unnested(count: usize) -> String {
    let arrays = list((1..=count).map(|number| format!("${number}::text[]")));
    let names = list((0..count).map(|index| format!("c{index}")));
    format!("unnest({arrays}) WITH ORDINALITY given ({names}, place)")
}

/// The places of the values, given as one array, that meet a condition on `v`.
pub fn places_where(condition: &str) -> String {
    format!(
        "SELECT place FROM unnest($1::text[]) WITH ORDINALITY given (v, place) WHERE {condition}"
    )
}

impl Shape {
    pub fn copy(&self, format: CopyFormat) -> String {
        let format = match format {
            CopyFormat::Text => "text",
            CopyFormat::Binary => "binary",
        };
        format!("COPY {} ({}) FROM STDIN (FORMAT {format})", self.table_sql, self.names())
    }

    /// Takes each column as an array of text.
    pub fn insert_many(&self) -> String {
        let values = self.typed(|index| format!("c{index}"));
        let rows = format!("SELECT {values}, place FROM {}", unnested(self.columns.len()));
        // One statement can't change a row twice. Where a row overwrites all that an earlier one
        // with its key wrote, that one can go. Any others make it fail, and are written one by one.
        let is_overwritten = |Written { column, .. }: &Written| {
            self.key.contains(&column.name) || self.updated.iter().any(|c| c.name == column.name)
        };
        let key = self.written_key().filter(|_| self.columns.iter().all(is_overwritten));
        let Some(key) = key.filter(|_| self.mode != LoadMode::Insert) else {
            return self.insert(&format!("({rows}) typed"));
        };
        let key = list(key.iter().map(|index| format!("c{index}")));
        self.insert(&format!(
            "(SELECT * FROM (SELECT *, max(place) OVER (PARTITION BY {key}) AS last \
              FROM ({rows}) typed) ranked \
              WHERE place = last OR num_nulls({key}) > 0 ORDER BY place) latest"
        ))
    }

    /// Takes each column as a value.
    pub fn insert_one(&self) -> String {
        self.insert(&format!("(SELECT {}) typed", self.typed(|index| format!("${}", index + 1))))
    }

    pub fn insert_none(&self) -> String {
        self.insert(&format!("(SELECT {} LIMIT 0) typed", self.typed(|_| "NULL".into())))
    }

    /// The places of the keys, given as an array for each column, that the table has.
    pub fn places_of_taken(&self, key: &[usize]) -> String {
        let equal = key.iter().enumerate().map(|(index, &position)| {
            let Written { column, bare_type, .. } = &self.columns[position];
            format!("old.{} = given.c{index}::{bare_type}", quote(&column.name))
        });
        let equal = equal.collect::<Vec<_>>().join(" AND ");
        // The offset keeps it a lookup for each key, however wrong the statistics are by now.
        format!(
            "SELECT place FROM {} WHERE EXISTS (SELECT FROM {} old WHERE {equal} OFFSET 0)",
            unnested(key.len()),
            self.table_sql,
        )
    }

    fn names(&self) -> String {
        list(self.columns.iter().map(|each| quote(&each.column.name)))
    }

    fn typed(&self, value: impl Fn(usize) -> String) -> String {
        let item = |(index, each): (usize, &Written)| {
            format!("{}::{} AS c{index}", value(index), each.bare_type)
        };
        list(self.columns.iter().enumerate().map(item))
    }

    fn insert(&self, rows: &str) -> String {
        let value = |(index, each): (usize, &Written)| match &each.for_null {
            Some(default) => format!("COALESCE(c{index}, ({default})::{})", each.bare_type),
            None => format!("c{index}"),
        };
        let values = list(self.columns.iter().enumerate().map(value));
        let (table, names, on_conflict) = (&self.table_sql, self.names(), self.on_conflict());
        format!(
            "INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE \
             SELECT {values} FROM {rows} {on_conflict}"
        )
    }

    /// A replace updates every column and deletes nothing, so no `ON DELETE` action is set off.
    fn on_conflict(&self) -> String {
        let key = list(self.key.iter().map(|name| quote(name)));
        let assignment = |TableColumn { name, facts, .. }: &TableColumn| match quote(name) {
            name if facts.is_always_identity => format!("{name} = DEFAULT"),
            name => format!("{name} = excluded.{name}"),
        };
        match list(self.updated.iter().map(assignment)) {
            _ if self.mode == LoadMode::Insert => String::new(),
            none if none.is_empty() => format!("ON CONFLICT ({key}) DO NOTHING"),
            assignments => format!("ON CONFLICT ({key}) DO UPDATE SET {assignments}"),
        }
    }
}
