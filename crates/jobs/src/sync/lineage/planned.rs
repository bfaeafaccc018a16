//! What a sync would read and write, as far as that is known without asking its source.

use chrono::Utc;
use chrono_tz::Tz;
use headrace_api::{
    Result,
    job::{TableName, TableRef},
    lineage::{Dataset, Inflow, Outflow, Trace},
    source::SourceColumn,
    sync::{Field, Reader, SyncJob, WarehouseReader, WarehouseTarget},
    table::{Column, ColumnType},
};
use headrace_warehouse::sql::Definitions;

use super::{compiled, inflow, plain, stored_origins, used_by};
use crate::sync::{
    flat,
    mapping::{Mapping, Shape},
    pairing::{FIELD, Targets},
};

pub fn trace(job: &SyncJob, catalog: &Definitions, schema: &str, zone: Tz) -> Trace {
    let mut plan = Plan { job, catalog, schema, zone, trace: Trace::default() };
    let mistake = plan.follow().err();
    Trace { mistakes: mistake.into_iter().collect(), ..plan.trace }
}

struct Plan<'a> {
    job: &'a SyncJob,
    catalog: &'a Definitions,
    schema: &'a str,
    zone: Tz,
    trace: Trace,
}

impl<'a> Plan<'a> {
    fn follow(&mut self) -> Result<()> {
        let job = self.job;
        let (to, targets) = match job.writer.target.warehouse() {
            Some(target) => {
                let table = self.table(&target.table)?;
                let targets = Targets::of_table(&job.writer, table, &partition(table, target))?;
                (Some(Dataset::of(table)), targets)
            }
            None => {
                (Dataset::written_by(&job.writer.target), Targets::elsewhere(&job.writer, None))
            }
        };
        let (table, columns, available) = match &job.reader {
            Reader::Warehouse(reader) => {
                let table = self.table(&reader.table)?;
                let available = Vec::from_iter(table.definition.columns.iter().map(described));
                let listed = self.listed(table, reader)?;
                (Some(table), if listed.is_empty() { available.clone() } else { listed }, available)
            }
            _ => (None, foreign_columns(job), Vec::new()),
        };
        let mut filled: Vec<_> = targets.slots.iter().flatten().map(|it| it.name.clone()).collect();
        let shape = Shape { columns: &columns, available: &available, head: None, proposed: &[] };
        // No row passes, so any key will do for a mask step.
        let (now, key) = (Utc::now(), "none".into());
        let inflow = match Mapping::new(job, targets, &shape, self.zone, now, Some(&key)) {
            Ok(mapping) => {
                if filled.is_empty() {
                    filled = mapping.lanes.iter().map(|lane| lane.name().into()).collect();
                }
                if let Some(table) = table.filter(|_| lists_none(job)) {
                    mapping.read.iter().for_each(|column| self.reads(table, &column.name));
                }
                inflow(job, &mapping, table, self.zone)
            }
            Err(problem) if table.is_some() || problem.field.as_deref() == Some(FIELD) => {
                return Err(problem);
            }
            // It may be the fault of a type that was only guessed.
            Err(_) => Dataset::read_by(&job.reader).map(|from| Inflow {
                from,
                behind_view: false,
                edges: Vec::new(),
            }),
        };
        let outflow = |to| Outflow { to, filled, inflows: inflow.into_iter().collect() };
        self.trace.outflows.extend(to.map(outflow));
        Ok(())
    }

    fn table(&self, name: &str) -> Result<&'a TableRef> {
        let name = name.trim().trim_matches('`').to_lowercase();
        let table = name.strip_prefix(&format!("{}.", self.schema)).unwrap_or(&name).into();
        self.catalog.table(&TableName { schema: self.schema.into(), table })
    }

    fn listed(&mut self, table: &TableRef, reader: &WarehouseReader) -> Result<Vec<SourceColumn>> {
        let definition = &table.definition;
        if !reader.filter.trim().is_empty() {
            let used = used_by(definition, &compiled(definition, &reader.filter, self.zone)?);
            used.into_iter().for_each(|column| self.reads(table, &column.name));
        }
        let mut listed = Vec::new();
        for item in &reader.columns {
            listed.push(match plain(definition, item) {
                Some(column) => described(column),
                None => {
                    let kind = compiled(definition, item, self.zone)?.kind;
                    described(&Column::new(item.trim(), kind))
                }
            });
            self.reads(table, item);
        }
        Ok(listed)
    }

    fn reads(&mut self, table: &TableRef, item: &str) {
        let columns = stored_origins(&table.definition, item, self.zone).into_iter();
        self.trace.reads.extend(columns.map(|(column, _)| (table.full_name(), column.name)));
    }
}

fn lists_none(job: &SyncJob) -> bool {
    job.reader.column_count() == 0
}

fn described(column: &Column) -> SourceColumn {
    let kind = &column.column_type;
    SourceColumn::new(&column.name, kind.to_string(), flat::kind(kind))
}

/// The value of each partition column that the job gives one.
fn partition(table: &TableRef, target: &WarehouseTarget) -> Vec<Option<String>> {
    let value = |level: &Column| {
        let is_it = |name: &str| name.trim().trim_matches('`').to_lowercase() == level.name;
        target.partition.iter().find(|part| is_it(&part.column)).map(|part| part.value.clone())
    };
    table.definition.partition_columns.iter().map(value).collect()
}

/// The columns that the job lists or else remembers, taken for text where it knows no better.
fn foreign_columns(job: &SyncJob) -> Vec<SourceColumn> {
    let known = &job.source_columns;
    let listed: Vec<String> = match &job.reader {
        _ if lists_none(job) => return known.clone(),
        Reader::Mysql(reader) | Reader::Postgres(reader) => reader.columns.clone(),
        Reader::Connector(reader) => reader.columns.clone(),
        Reader::File(reader) => {
            let name = |field: &Field| match field {
                Field::Name(name) => name.clone(),
                Field::Index(index) => match known.get(*index as usize) {
                    Some(column) => column.name.clone(),
                    None => format!("field {}", index + 1),
                },
                Field::Constant(_) => "constant".into(),
            };
            reader.columns.iter().map(|column| name(&column.field)).collect()
        }
        Reader::Warehouse(_) | Reader::Stream(_) => Vec::new(),
    };
    let column = |name: String| {
        let name = name.trim().trim_matches(['`', '"']);
        let remembered = known.iter().find(|column| column.name == name).cloned();
        remembered.unwrap_or_else(|| SourceColumn::new(name, "text", ColumnType::String))
    };
    listed.into_iter().map(column).collect()
}
