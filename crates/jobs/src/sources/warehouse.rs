//! Reads one version of a warehouse table, or one state of a captured table, file by file.

use std::{
    cell::LazyCell,
    collections::HashSet,
    iter,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, StringArray},
    compute::{cast, filter},
};
use async_trait::async_trait;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{DataFile, Intent, LogEntry, TableName, TableRef, TableSnapshot},
    mask::Masking,
    problem::OrInternal,
    source::{Check, PREVIEW_ROWS, SourceColumn},
    sync::{Reader, WarehouseReader},
    table::Column,
    words::count,
};
use headrace_connect::{Extent, Parallelism, Sample, Scan, Sink, Source, Split};
use headrace_warehouse::{
    DataFileReader,
    capture::Survivors,
    mask::Masker,
    sql::{Compiler, Expression, Input},
    types::arrow_type,
};
use tokio::task::spawn_blocking;

use super::{Numbering, captured, partitions::Pattern, wrong_reader};
use crate::{Context, sync::flat};

pub struct Table {
    context: Context,
    pub snapshot: TableSnapshot,
    /// Has a captured table's rows, whose snapshot lists no files.
    survivors: Option<Arc<Survivors>>,
    masks: Masks,
}

#[derive(Clone)]
struct Masks {
    /// What the job's user may not see, and so may not filter by either.
    seen: Masker,
    /// What only the target may not see.
    exported: Masker,
}

/// Positions here are among all the table's columns, the partition columns last.
enum Item {
    Column(usize),
    Computed(Expression),
}

/// Columns, and how many rows they have.
type Batches<'a> = Box<dyn Iterator<Item = Result<(Vec<ArrayRef>, usize)>> + 'a>;

struct Plan {
    context: Context,
    table: TableRef,
    files: Vec<DataFile>,
    survivors: Option<Arc<Survivors>>,
    /// The first file that no split has taken.
    next_file: AtomicUsize,
    columns: Vec<SourceColumn>,
    items: Vec<Item>,
    filter: Option<Expression>,
    /// The table's columns that the items and the filter use, in order.
    needed: Vec<usize>,
    numbering: Numbering,
    masks: Masks,
}

impl Table {
    pub async fn open(context: &Context, name: TableName, exported: &Masking) -> Result<Self> {
        let state = context.host.describe(name.clone(), Intent::Read, None).await?;
        let (snapshot, survivors) = match &state.now.captured {
            Some(captured) => {
                let (snapshot, survivors) = captured::open(context, &state, captured).await?;
                (snapshot, Some(Arc::new(survivors)))
            }
            None => (refuse_view(context.host.open_table(name, Intent::Read).await?)?, None),
        };
        let masks = Masks::new(&snapshot, exported)?;
        Ok(Self { context: context.clone(), snapshot, survivors, masks })
    }

    fn plan(&self, reader: &WarehouseReader) -> Result<Plan> {
        let table = &self.snapshot.table;
        let all: Vec<&Column> = table.definition.all_columns().collect();
        let input = |it: &&Column| Input {
            name: it.name.clone(),
            kind: it.column_type.clone(),
            meaning: None,
        };
        let inputs: Vec<Input> = all.iter().map(input).collect();
        let compiler = LazyCell::new(|| Compiler::new(self.context.timezone));

        let mut items: Vec<Item> = Vec::new();
        for (index, sql) in reader.columns.iter().enumerate() {
            let name = sql.trim().trim_matches('`').to_lowercase();
            items.push(match all.iter().position(|column| column.name == name) {
                Some(column) => Item::Column(column),
                None => Item::Computed(
                    compiler
                        .value(sql, &inputs)
                        .map_err(|it| it.field(format!("columns.{index}")))?,
                ),
            });
        }
        if items.is_empty() {
            items = (0..table.definition.columns.len()).map(Item::Column).collect();
        }
        let column = |(index, item): (usize, &Item)| match item {
            Item::Column(column) => described(all[*column]),
            Item::Computed(value) => {
                described(&Column::new(reader.columns[index].trim(), value.kind.clone()))
            }
        };
        let columns = items.iter().enumerate().map(column).collect();

        let (mut files, mut filter) = (self.files(&reader.partitions)?, None);
        if !reader.filter.trim().is_empty() {
            let in_filter = |problem: Problem| problem.field("filter");
            filter = Some(compiler.condition(&reader.filter, &inputs).map_err(in_filter)?);
            let parts = compiler.parts(&reader.filter, &inputs).map_err(in_filter)?;
            // One draw says nothing of a file's other rows.
            let parts: Vec<_> = parts.iter().filter(|part| !part.is_random).collect();
            files.retain(|file| !parts.iter().any(|part| rules_out(part, table, file)));
        }
        let used = items.iter().flat_map(|item| match item {
            Item::Column(column) => std::slice::from_ref(column),
            Item::Computed(value) => &value.inputs,
        });
        let used: HashSet<_> = used.chain(filter.iter().flat_map(|it| &it.inputs)).collect();
        let needed = (0..all.len()).filter(|column| used.contains(column)).collect();
        let (context, table) = (self.context.clone(), table.clone());
        let ((next_file, numbering), survivors) = (Default::default(), self.survivors.clone());
        Ok(Plan {
            context,
            table,
            files,
            survivors,
            next_file,
            columns,
            items,
            filter,
            needed,
            numbering,
            masks: self.masks.clone(),
        })
    }

    /// The files of the partitions that match, partition by partition.
    fn files(&self, patterns: &[String]) -> Result<Vec<DataFile>> {
        let TableSnapshot { table, partitions, files, .. } = &self.snapshot;
        let (name, mut chosen) = (table.full_name(), HashSet::new());
        for (index, text) in patterns.iter().enumerate() {
            let at = |problem: Problem| problem.field(format!("partitions.{index}"));
            if table.definition.partition_columns.is_empty() {
                let problem = Problem::invalid(format!("`{name}` is not partitioned."));
                return Err(at(problem.fix("Leave the partitions out.")));
            }
            let pattern = Pattern::new(text, table).map_err(at)?;
            let mut matching = partitions.iter().filter(|it| pattern.matches(it)).peekable();
            if matching.peek().is_none() {
                let message = format!("No partition of `{name}` matches `{text}`.");
                let problem = Problem::new(ProblemKind::NotFound, message);
                return Err(at(problem.fix("SHOW PARTITIONS lists them.")));
            }
            chosen.extend(matching);
        }
        let is_chosen = |file: &&DataFile| patterns.is_empty() || chosen.contains(&file.partition);
        let mut files: Vec<_> = files.iter().filter(is_chosen).cloned().collect();
        files.sort_by(|one, other| {
            (&one.partition, &one.name).cmp(&(&other.partition, &other.name))
        });
        Ok(files)
    }
}

impl Masks {
    /// Files are chosen by their partitions' clear values, and read whole.
    fn new(TableSnapshot { table, sight, .. }: &TableSnapshot, exported: &Masking) -> Result<Self> {
        let mut levels = table.definition.partition_columns.iter();
        if sight.row_filter.is_some()
            || !sight.hidden.is_empty()
            || levels.any(|it| sight.withholds(&it.name))
        {
            let name = table.full_name();
            let message = format!("You see only a part of `{name}`, so your syncs can't read it.");
            return Err(Problem::forbidden(message)
                .fix("Store what you see in a table with INSERT OVERWRITE, and read that."));
        }
        let mut rest = exported.masks.clone();
        rest.retain(|column, _| !sight.withholds(column));
        Ok(Self {
            seen: Masker::new(&sight.masks, sight.key.as_ref())?,
            exported: Masker::new(&rest, exported.key.as_ref())?,
        })
    }
}

/// Whether a condition on partition columns alone is false for the file.
fn rules_out(condition: &Expression, table: &TableRef, file: &DataFile) -> bool {
    let value = |column: &usize| {
        let level = column.checked_sub(table.definition.columns.len())?;
        let kind = arrow_type(&table.definition.partition_columns[level].column_type);
        cast(&StringArray::from_iter_values([&file.partition[level]]), &kind).ok()
    };
    let values: Option<Vec<_>> = condition.inputs.iter().map(value).collect();
    // One that fails is left to the whole filter, whose other parts may guard it.
    let holds = values.and_then(|values| condition.evaluate(values, 1).ok());
    holds.is_some_and(|holds| holds.as_boolean().true_count() == 0)
}

fn refuse_view(snapshot: TableSnapshot) -> Result<TableSnapshot> {
    if snapshot.table.definition.view.is_none() {
        return Ok(snapshot);
    }
    let name = snapshot.table.full_name();
    Err(Problem::invalid(format!("`{name}` is a view, and a sync reads only tables."))
        .fix("Store its rows in a table with INSERT OVERWRITE, and read that."))
}

fn described(column: &Column) -> SourceColumn {
    let kind = &column.column_type;
    SourceColumn {
        comment: column.comment.clone(),
        ..SourceColumn::new(&column.name, kind.to_string(), flat::kind(kind))
    }
}

impl Plan {
    /// Reads the files that no other split takes, until it has given `most` rows. It blocks.
    fn read(&self, mut most: usize, sink: Sink) -> Result<()> {
        while most > 0
            && let Some(mut batches) = self.open(self.next_file.fetch_add(1, Relaxed))?
        {
            while most > 0
                && let Some((stored, rows)) = batches.next().transpose()?
            {
                if self.context.stop.is_cancelled() {
                    return Err(Problem::cancelled());
                }
                let (stored, rows) =
                    self.matching(self.masked(&self.masks.seen, &stored)?, rows)?;
                let stored = self.masked(&self.masks.exported, &stored)?;
                let rows = rows.min(most);
                if rows > 0 {
                    most -= rows;
                    sink(self.numbering.batch(self.values(&stored, rows)?, rows))?;
                }
            }
        }
        Ok(())
    }

    /// The needed columns of a file, if there are so many.
    fn open(&self, index: usize) -> Result<Option<Batches<'_>>> {
        if let Some(survivors) = self.survivors.as_ref().filter(|it| index < it.parts()) {
            let batches = survivors.read(index, &self.needed)?;
            let parts = |batch: RecordBatch| (batch.columns().to_vec(), batch.num_rows());
            return Ok(Some(Box::new(batches.map(move |batch| batch.map(parts)))));
        }
        let Some(file) = self.files.get(index) else { return Ok(None) };
        let all: Vec<&Column> = self.table.definition.all_columns().collect();
        let needed = self.needed.iter().map(|&column| all[column]).collect();
        let mut reader = DataFileReader::open(&self.context.storage, &self.table, file, needed)?;
        Ok(Some(Box::new(iter::from_fn(move || reader.next_rows().transpose()))))
    }

    fn masked(&self, masker: &Masker, stored: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let all: Vec<&Column> = self.table.definition.all_columns().collect();
        self.needed
            .iter()
            .zip(stored)
            .map(|(&it, values)| masker.column(&all[it].name, values))
            .collect()
    }

    fn matching(&self, stored: Vec<ArrayRef>, rows: usize) -> Result<(Vec<ArrayRef>, usize)> {
        let Some(condition) = &self.filter else { return Ok((stored, rows)) };
        let keep = self.evaluate(condition, &stored, rows).map_err(|it| it.field("filter"))?;
        let kept = stored.iter().map(|values| filter(values, keep.as_boolean()).or_internal());
        Ok((kept.collect::<Result<_>>()?, keep.as_boolean().true_count()))
    }

    fn values(&self, stored: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let all: Vec<&Column> = self.table.definition.all_columns().collect();
        let values = self.items.iter().enumerate().map(|(index, item)| {
            let (values, kind) = match item {
                &Item::Column(it) => (self.column(stored, it, rows), &all[it].column_type),
                Item::Computed(value) => {
                    let values = self.evaluate(value, stored, rows);
                    (values.map_err(|it| it.field(format!("columns.{index}")))?, &value.kind)
                }
            };
            Ok(flat::values(values, kind, self.context.timezone))
        });
        values.collect()
    }

    fn evaluate(&self, sql: &Expression, stored: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        sql.evaluate(sql.inputs.iter().map(|&it| self.column(stored, it, rows)).collect(), rows)
    }

    fn column(&self, stored: &[ArrayRef], column: usize, rows: usize) -> ArrayRef {
        stored[self.needed.partition_point(|&needed| needed < column)].slice(0, rows)
    }
}

struct Share(Arc<Plan>);

impl Split for Share {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        self.0.read(usize::MAX, sink).map(|()| Vec::new())
    }
}

#[async_trait]
impl Source for Table {
    async fn test(&self) -> Vec<Check> {
        Vec::new()
    }

    async fn tables(&self) -> Result<Vec<String>> {
        self.context.host.list_tables(&self.snapshot.table.schema).await
    }

    async fn preview(&self, reader: &Reader, _: bool) -> Result<Sample> {
        let Reader::Warehouse(reader) = reader else { return Err(wrong_reader()) };
        let plan = self.plan(reader)?;
        let first_rows = move || {
            let mut batches = Vec::new();
            plan.read(PREVIEW_ROWS, &mut |batch| {
                batches.push(batch);
                Ok(())
            })?;
            Ok(Sample { columns: plan.columns, batches, ..Sample::default() })
        };
        spawn_blocking(first_rows).await.or_internal()?
    }

    async fn scan(&self, reader: &Reader, most: Parallelism, _: &[Column]) -> Result<Scan> {
        let Reader::Warehouse(reader) = reader else { return Err(wrong_reader()) };
        let TableSnapshot { table, version, .. } = &self.snapshot;
        let name = table.full_name();
        if let Some(level) = table.definition.partition_columns.first()
            && reader.partitions.is_empty()
            && reader.filter.trim().is_empty()
        {
            return Err(Problem::invalid(format!(
                "`{name}` is partitioned, and no partition is chosen."
            ))
            .fix(format!("Name some, or give {}=* to read all.", level.name))
            .field("partitions"));
        }
        let plan = Arc::new(self.plan(reader)?);
        let (rows, files, moment) = match &plan.survivors {
            Some(survivors) => (survivors.rows(), survivors.parts(), "as it is now".into()),
            None => {
                let rows = plan.files.iter().map(|file| file.rows).sum();
                (rows, plan.files.len(), format!("at version {version}"))
            }
        };
        let splits = most.readers.min(files).min((rows / most.rows_per_reader) as usize);
        let files = count(files as u64, "file");
        Ok(Scan {
            columns: plan.columns.clone(),
            splits: (0..splits.max(1)).map(|_| Box::new(Share(plan.clone())) as _).collect(),
            notes: vec![LogEntry::info(format!("Reading {files} of `{name}` {moment}."))],
            available: table.definition.columns.iter().map(described).collect(),
            extent: Extent::Rows(rows),
            head: None,
        })
    }
}
