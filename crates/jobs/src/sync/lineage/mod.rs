//! Where the columns that a sync writes come from.

mod planned;

use std::collections::BTreeMap;

use chrono_tz::Tz;
use headrace_api::{
    Result,
    job::TableRef,
    lineage::{ColumnEdge, ColumnKey, Dataset, Derivation, Inflow},
    sync::SyncJob,
    table::{Column, TableDefinition},
};
use headrace_warehouse::sql::{Compiler, Expression, Input};
pub use planned::trace;

use super::mapping::Mapping;

/// `table` is the one that is read, if that is in the warehouse. Made-up rows have no inflow.
pub fn inflow(
    job: &SyncJob,
    mapping: &Mapping,
    table: Option<&TableRef>,
    zone: Tz,
) -> Option<Inflow> {
    let from = table.map(Dataset::of).or_else(|| Dataset::read_by(&job.reader))?;
    let read = mapping.read.iter().map(|column| match table {
        Some(table) => stored_origins(&table.definition, &column.name, zone),
        None => vec![(ColumnKey::named(&column.name), Derivation::Copied)],
    });
    let read: Vec<_> = read.collect();
    let mut edges = BTreeMap::new();
    for (index, origins) in mapping.origins().into_iter().enumerate() {
        let to = match mapping.targets.slots.get(index) {
            Some(Some(column)) => ColumnKey::of(column),
            Some(None) => continue,
            None => ColumnKey::named(mapping.lanes[index].name()),
        };
        for (origin, step) in origins {
            for (from, derivation) in &read[origin] {
                let known = edges.entry((from.clone(), to.clone())).or_insert(step);
                *known = step.max(*derivation).max(*known);
            }
        }
    }
    let edges =
        edges.into_iter().map(|((from, to), derivation)| ColumnEdge { from, to, derivation });
    Some(Inflow { from, behind_view: false, edges: edges.collect() })
}

/// The columns behind an item of a warehouse reader's list. One that can't be read may use any.
fn stored_origins(table: &TableDefinition, item: &str, zone: Tz) -> Vec<(ColumnKey, Derivation)> {
    if let Some(column) = plain(table, item) {
        return vec![(ColumnKey::of(column), Derivation::Copied)];
    }
    let used = match compiled(table, item, zone) {
        Ok(expression) => used_by(table, &expression),
        Err(_) => table.all_columns().collect(),
    };
    used.into_iter().map(|column| (ColumnKey::of(column), Derivation::Computed)).collect()
}

fn plain<'a>(table: &'a TableDefinition, item: &str) -> Option<&'a Column> {
    let name = item.trim().trim_matches('`').to_lowercase();
    table.all_columns().find(|column| column.name == name)
}

fn compiled(table: &TableDefinition, sql: &str, zone: Tz) -> Result<Expression> {
    let input =
        |it: &Column| Input { name: it.name.clone(), kind: it.column_type.clone(), meaning: None };
    Compiler::new(zone).value(sql, &Vec::from_iter(table.all_columns().map(input)))
}

fn used_by<'a>(table: &'a TableDefinition, expression: &Expression) -> Vec<&'a Column> {
    let columns = table.all_columns().enumerate();
    columns.filter(|(index, _)| expression.inputs.contains(index)).map(|(_, it)| it).collect()
}
