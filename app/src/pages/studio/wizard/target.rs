//! What is known about the job's target.

use headrace_api::{
    Problem, Result,
    params::Params,
    source::{Preview, PreviewSource, SourceColumn},
    sync::{DatabaseReader, DatabaseTarget, Reader, SyncJob, Target},
    table::{Column, ListTables, TableDefinition, TablePair},
};
use leptos::prelude::*;

use super::{
    findings::{check_partition, is_dynamic},
    pairs::{TargetColumn, Vacancy},
};
use crate::ui::use_group;
use crate::{
    client::{Loader, use_load, use_load_if},
    pages::studio::workbench::Bench,
};

/// The columns that a target takes.
#[derive(Clone, PartialEq)]
pub enum Shape {
    /// No table is chosen, or it can't be read now.
    Unknown,
    Any,
    Columns(Vec<TargetColumn>),
}

#[derive(Clone, Copy)]
pub struct TargetInfo {
    /// The warehouse's.
    pub tables: Loader<Vec<TablePair>>,
    /// The target, if it is a table of the warehouse.
    pub table: Memo<Option<TableDefinition>>,
    /// The target, if it is a table of a data source.
    pub remote: Loader<Preview>,
    pub shape: Memo<Shape>,
}

impl TargetInfo {
    pub fn new(bench: Bench, job: Memo<SyncJob>, params: Memo<Params>) -> Self {
        let workspace = bench.workspace;
        let group = use_group();
        let tables = use_load(move || ListTables { workspace: workspace.name() });
        let table = Memo::new(move |_| {
            let name = job.read().writer.target.warehouse()?.table.to_lowercase();
            definition(tables, &name)
        });
        let reader =
            Memo::new(move |_| reader_of(&job.read().writer.target).filter(|_| bench.editable));
        let remote = use_load_if(move || {
            Some(PreviewSource {
                workspace: workspace.name(),
                env: workspace.env(),
                reader: reader.get()?,
                propose: false,
                params: params.get(),
                group: group.get(),
            })
        });
        // Tied to its table, since the loader keeps the old reply for a moment after a change.
        let described = Memo::new(move |_| {
            let columns =
                remote.with(|preview| preview.columns.iter().map(of_database).collect())?;
            Some((reader.get_untracked(), Shape::Columns(columns)))
        });
        let shape = Memo::new(move |_| {
            let (job, described) = (job.get(), described.get());
            match (table.get(), described) {
                _ if Self::takes_any(&job.writer.target) => Shape::Any,
                (Some(table), _) => Shape::Columns(of_warehouse(&table, &job)),
                (None, Some((of, shape))) if of == reader.get() => shape,
                (None, _) => Shape::Unknown,
            }
        });
        Self { tables, table, remote, shape }
    }

    pub fn takes_any(target: &Target) -> bool {
        matches!(target, Target::File(_) | Target::Stream(_))
    }

    /// The names of development's tables.
    pub fn table_names(self) -> Vec<String> {
        let names = |all: &Vec<TablePair>| {
            all.iter().filter(|table| table.dev.is_some()).map(|table| table.name.clone()).collect()
        };
        self.tables.with(names).unwrap_or_default()
    }

    pub fn definition(self, name: &str) -> Option<TableDefinition> {
        definition(self.tables, &name.to_lowercase())
    }

    /// Why a data source's table can't be read, as a problem of the writer.
    pub fn problem(self) -> Option<Problem> {
        let problem = self.remote.problem()?;
        let is_of_source = problem.field.as_deref() == Some("reader.source");
        Some(problem.field(if is_of_source {
            "writer.target.source"
        } else {
            "writer.target.table"
        }))
    }

    /// Whether the job names a table that the warehouse doesn't have.
    pub fn is_absent(self, job: &SyncJob) -> bool {
        let is_named = |name: &str| !name.is_empty() && !name.contains("${");
        job.writer.target.warehouse().is_some_and(|target| is_named(&target.table))
            && self.tables.with(|_| self.table.read().is_none()) == Some(true)
    }

    pub fn check(self, job: &SyncJob, params: &Params) -> Result<()> {
        if self.is_absent(job) {
            return Err(Problem::not_found(
                "table in development named",
                job.writer.target.object(),
            )
            .fix("Create it, or choose another.")
            .field("writer.target.table"));
        }
        self.table.get().map_or(Ok(()), |table| check_partition(job, &table, params))
    }
}

fn definition(tables: Loader<Vec<TablePair>>, name: &str) -> Option<TableDefinition> {
    let table = tables.with(|all| all.iter().find(|table| table.name == name)?.dev.clone())??;
    Some(table.definition)
}

/// A reader that gives the columns of a data source's table, and none of its rows.
fn reader_of(target: &Target) -> Option<Reader> {
    let read = |DatabaseTarget { source, table, .. }: &DatabaseTarget| DatabaseReader {
        source: source.clone(),
        table: table.clone(),
        filter: "1 = 0".into(),
        ..DatabaseReader::default()
    };
    let reader = match target {
        Target::Mysql(target) => Reader::Mysql(read(target)),
        Target::Postgres(target) => Reader::Postgres(read(target)),
        Target::Warehouse(_) | Target::File(_) | Target::Stream(_) => return None,
    };
    reader.check().is_ok().then_some(reader)
}

fn of_database(column: &SourceColumn) -> TargetColumn {
    TargetColumn {
        name: column.name.clone(),
        type_label: column.source_type.clone(),
        column_type: Some(column.column_type.clone()),
        vacancy: Vacancy::Default,
    }
}

/// The table's columns, and then the partition columns that take their values from the rows.
pub fn of_warehouse(table: &TableDefinition, job: &SyncJob) -> Vec<TargetColumn> {
    let column = |column: &Column, vacancy| TargetColumn {
        name: column.name.clone(),
        type_label: column.column_type.to_string(),
        column_type: Some(column.column_type.clone()),
        vacancy,
    };
    let stored = table.columns.iter();
    let stored =
        stored.map(|c| column(c, if c.not_null { Vacancy::Refused } else { Vacancy::Null }));
    let levels = table.partition_columns.iter().filter(|level| is_dynamic(job, level));
    stored.chain(levels.map(|level| column(level, Vacancy::Partition))).collect()
}
