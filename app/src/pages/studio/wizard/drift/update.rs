//! A job and its table, brought up to date with the source's columns.

use headrace_api::{
    source::SourceColumn,
    sync::{Drift, Field, FileType, Reader, SyncJob, Target},
    table::{Column, TableDefinition},
};

use crate::pages::studio::wizard::steps::edits::{computed_count, follow_columns};

#[derive(Debug, PartialEq)]
pub struct Update {
    pub job: SyncJob,
    /// Absent if the table can stay as it is.
    pub table: Option<TableDefinition>,
}

/// The job reading what it read before, wherever those columns are now. A dropped one stays listed.
pub fn kept(job: &SyncJob, now: &[SourceColumn], table: Option<&TableDefinition>) -> SyncJob {
    Mapping::of(job, now, table).into_job()
}

/// Unmaps the dropped columns and maps the new ones, in a table that has room for all.
pub fn updated(job: &SyncJob, now: &[SourceColumn], table: Option<&TableDefinition>) -> Update {
    let mut mapping = Mapping::of(job, now, table);
    let mut definition = table.cloned();
    let is_free_form = matches!(job.writer.target, Target::File(_) | Target::Stream(_));
    // Otherwise the target's columns pair up by position, and their names are not known here.
    if mapping.lists_targets || is_free_form {
        let drift = Drift::between(&job.source_columns, now);
        let (gone, staying): (Vec<_>, _) = mapping.read.into_iter().partition(|entry| {
            entry.column.as_ref().is_some_and(|name| position(now, name).is_none())
        });
        mapping.read = staying;
        for column in &drift.added {
            let target = match &mut definition {
                Some(table) => make_room(table, column, &mapping),
                None if is_free_form => column.name.clone(),
                None => continue,
            };
            mapping.read.push(Entry {
                origin: None,
                column: Some(column.name.clone()),
                target: Some(target),
            });
        }
        for column in definition.iter_mut().flat_map(|table| &mut table.columns) {
            let fills =
                |entry: &&Entry| entry.target.as_ref().is_some_and(|it| same(it, &column.name));
            let input = mapping.read.iter().find(fills).and_then(|entry| entry.column.as_ref());
            let is_unfilled = input.is_none() && gone.iter().any(|entry| fills(&entry));
            let mut grown = drift.widened.iter().map(|change| &change.now).chain(&drift.added);
            if let Some(source) = grown.find(|source| Some(&source.name) == input)
                && column.column_type.fits_in(source.column_type)
            {
                column.column_type = source.column_type;
            }
            column.not_null &= !is_unfilled;
        }
    }
    Update { job: mapping.into_job(), table: definition.filter(|it| Some(it) != table) }
}

/// The table's column for a new one of the source: its free namesake, or else one that is added.
fn make_room(table: &mut TableDefinition, source: &SourceColumn, mapping: &Mapping) -> String {
    let proposed = TableDefinition::from_source("", std::slice::from_ref(source)).columns.remove(0);
    let is_taken = |name: &String| {
        let mut filled =
            mapping.read.iter().chain(&mapping.computed).filter_map(|it| it.target.as_ref());
        filled.any(|target| same(target, name))
            || table.partition_columns.iter().any(|it| it.name == *name)
    };
    let numbered = (2..).map(|number| format!("{}_{number}", proposed.name));
    let name = [proposed.name.clone()].into_iter().chain(numbered).find(|name| !is_taken(name));
    let name = name.unwrap_or_default();
    if !table.columns.iter().any(|column| column.name == name) {
        table.columns.push(Column { name: name.clone(), ..proposed });
    }
    name
}

/// A column that is read or computed.
struct Entry {
    /// Its position in the job as it was.
    origin: Option<usize>,
    /// The source's column, unless it is a constant or an expression.
    column: Option<String>,
    target: Option<String>,
}

struct Mapping<'a> {
    job: &'a SyncJob,
    now: &'a [SourceColumn],
    read: Vec<Entry>,
    computed: Vec<Entry>,
    lists_targets: bool,
}

impl<'a> Mapping<'a> {
    fn of(job: &'a SyncJob, now: &'a [SourceColumn], table: Option<&TableDefinition>) -> Self {
        let targets = match (&job.writer.columns[..], table, job.writer.target.warehouse()) {
            ([], Some(table), Some(target)) => {
                let is_dynamic = |column: &&Column| {
                    target.dynamic_partitions
                        && !target.partition.iter().any(|part| same(&part.column, &column.name))
                };
                let columns =
                    table.columns.iter().chain(table.partition_columns.iter().filter(is_dynamic));
                columns.map(|column| Some(column.name.clone())).collect()
            }
            (listed, ..) => listed.to_vec(),
        };
        let computed = computed_count(&job.steps);
        let mut columns = columns_read(job);
        if job.reader.column_count() == 0 && !targets.is_empty() {
            // "All" leaves out a warehouse table's partition columns, which come last.
            columns.truncate(targets.len().saturating_sub(computed));
        }
        let count = columns.len();
        let entry = |(at, column): (usize, Option<String>)| {
            // Spelled as the source spells it now.
            let column =
                column.map(|name| position(now, &name).map_or(name, |at| now[at].name.clone()));
            Entry { origin: Some(at), column, target: targets.get(at).cloned().flatten() }
        };
        let all = columns.into_iter().chain(std::iter::repeat_n(None, computed));
        let mut read: Vec<_> = all.enumerate().map(entry).collect();
        let computed = read.split_off(count);
        Self { job, now, read, computed, lists_targets: !targets.is_empty() }
    }

    fn into_job(mut self) -> SyncJob {
        let mut job = SyncJob { source_columns: self.now.to_vec(), ..self.job.clone() };
        match &mut job.reader {
            Reader::Mysql(reader) | Reader::Postgres(reader) if reader.has_query() => {
                self.read = self.now.iter().map(|column| self.entry_for(column)).collect();
            }
            Reader::Mysql(reader) | Reader::Postgres(reader) => self.list_sql(&mut reader.columns),
            Reader::Warehouse(reader) => self.list_sql(&mut reader.columns),
            Reader::File(reader) => {
                let format = &reader.format;
                let has_names = format.header
                    || matches!(format.file_type, FileType::Jsonl | FileType::Parquet);
                let item = |Entry { origin, column, .. }: &Entry| {
                    let listed = origin.and_then(|at| reader.columns.get(at)).cloned();
                    let Some(name) = column else { return listed };
                    let by_index = !has_names
                        || listed.as_ref().is_some_and(|it| matches!(it.field, Field::Index(_)));
                    let field = match position(self.now, name) {
                        Some(at) if by_index => Field::Index(at as u32),
                        _ => Field::Name(name.clone()),
                    };
                    let mut item = listed.unwrap_or_else(|| field.clone().into());
                    item.field = field;
                    Some(item)
                };
                reader.columns = self.read.iter().filter_map(item).collect();
            }
            Reader::Stream(_) => return job,
        }
        let entries = || self.read.iter().chain(&self.computed);
        follow_columns(&mut job.steps, &entries().map(|entry| entry.origin).collect::<Vec<_>>());
        if self.lists_targets {
            job.writer.columns = entries().map(|entry| entry.target.clone()).collect();
        }
        job
    }

    /// A query gives all its columns, mapped or not.
    fn entry_for(&self, column: &SourceColumn) -> Entry {
        let known = self.read.iter().find(|entry| entry.column.as_ref() == Some(&column.name));
        Entry {
            origin: known.and_then(|entry| entry.origin),
            column: Some(column.name.clone()),
            target: known.and_then(|entry| entry.target.clone()),
        }
    }

    fn list_sql(&self, items: &mut Vec<String>) {
        let item = |entry: &Entry| {
            entry.origin.and_then(|at| items.get(at)).or(entry.column.as_ref()).cloned()
        };
        *items = self.read.iter().filter_map(item).collect();
    }
}

/// For each column that the job reads, its name in the source as it was.
fn columns_read(job: &SyncJob) -> Vec<Option<String>> {
    let before = &job.source_columns;
    let named = |name: &str| position(before, name).map(|at| before[at].name.clone());
    let sql = |item: &String| named(item).or_else(|| named(item.trim().trim_matches(['`', '"'])));
    match &job.reader {
        reader if reader.column_count() == 0 => {
            before.iter().map(|it| Some(it.name.clone())).collect()
        }
        Reader::Mysql(reader) | Reader::Postgres(reader) => {
            reader.columns.iter().map(sql).collect()
        }
        Reader::Warehouse(reader) => reader.columns.iter().map(sql).collect(),
        Reader::File(reader) => {
            let name = |field: &Field| match field {
                Field::Index(at) => before.get(*at as usize).map(|column| column.name.clone()),
                Field::Name(name) => named(name),
                Field::Constant(_) => None,
            };
            reader.columns.iter().map(|column| name(&column.field)).collect()
        }
        Reader::Stream(reader) => vec![None; reader.columns.len()],
    }
}

fn same(name: &str, other: &str) -> bool {
    name.to_lowercase() == other.to_lowercase()
}

/// PostgreSQL may have both `id` and `ID`, so the same spelling comes first.
fn position(columns: &[SourceColumn], name: &str) -> Option<usize> {
    let exact = columns.iter().position(|column| column.name == name);
    exact.or_else(|| columns.iter().position(|column| same(&column.name, name)))
}
