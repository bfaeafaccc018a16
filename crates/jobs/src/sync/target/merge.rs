//! Merges a job's staged rows into its table by key.

use headrace_api::{
    Problem, Result,
    cursor::Scale,
    job::{Intent, LevelFilter, LogEntry, Replace, SyncWork, TableName, TableRef, TableWrite},
    problem::OrInternal,
    shards::ORIGIN_COLUMNS,
    source::SourceColumn,
    sync::{Increment, Reader, WarehouseTarget},
    table::Column,
    words::grouped,
};
use headrace_warehouse::{
    capture::Workbench,
    merge::{Counts, Merge, Winner},
};
use tokio::task::spawn_blocking;

use crate::{
    Context,
    sync::{
        mapping::Mapping,
        pairing::{Targets, position_of},
        read::most_splits,
    },
};

const KEY: &str = "writer.target.key";
const MOST_MEMORY: u64 = 128 << 20;
/// Compaction leaves files of this size alone.
const FILE_BYTES: usize = 32 << 20;

/// The table's columns that tell its rows apart, and tell the later of two.
pub struct Key {
    columns: Vec<String>,
    order: Option<String>,
    /// Whether the source's own order of rows means anything.
    is_in_order: bool,
}

/// Checks the key that a job names, and makes a row dirty that has NULL in it.
pub fn require_key(
    target: &WarehouseTarget,
    table: &TableRef,
    targets: &mut Targets,
) -> Result<()> {
    for name in named(target) {
        if let Some(column) = targets.slots.iter_mut().flatten().find(|it| it.name == name) {
            column.not_null = true;
        } else if !table.definition.partition_columns.iter().any(|level| level.name == name) {
            let written = targets.slots.iter().flatten().map(|column| column.name.as_str());
            return Err(Problem::invalid(format!("The key's `{name}` is not written by the job."))
                .fix(format!("Name columns of `{}` that the job fills.", targets.object))
                .suggest(&name, written)
                .field(KEY));
        }
    }
    Ok(())
}

fn named(target: &WarehouseTarget) -> impl Iterator<Item = String> {
    target.key.iter().map(|name| name.trim().trim_matches('`').to_lowercase())
}

impl Key {
    pub fn new(
        work: &SyncWork,
        target: &WarehouseTarget,
        mapping: &Mapping,
        available: &[SourceColumn],
    ) -> Result<Self> {
        let (job, read) = (&work.job, &mapping.read);
        let filled_by = |name: &str| mapping.targets.slots.get(position_of(name, read)?)?.as_ref();
        let mut columns: Vec<_> = named(target).collect();
        // A source that tells no columns has no rows either.
        if columns.is_empty() && !read.is_empty() {
            let own = if available.is_empty() { &read[..] } else { available };
            let primary = own.iter().filter(|it| it.primary_key).map(|it| it.name.as_str());
            let mut primary: Vec<_> = primary.collect();
            if primary.is_empty() {
                let object = job.reader.object();
                return Err(Problem::invalid(format!(
                    "`{object}` has no primary key to merge by."
                ))
                .fix("Name the table's columns that tell its rows apart as the writer's `key`.")
                .field(KEY));
            }
            primary.retain(|name| job.reader.shards().is_empty() || !ORIGIN_COLUMNS.contains(name));
            primary.extend(ORIGIN_COLUMNS.into_iter().filter(|_| !job.reader.shards().is_empty()));
            let filled = |name: &str| {
                filled_by(name).map(|column| column.name.clone()).ok_or_else(|| {
                    Problem::invalid(format!(
                        "`{name}` is part of the source's key, and isn't written."
                    ))
                    .fix("Map it, or name the columns that tell rows apart as the writer's `key`.")
                    .field(KEY)
                })
            };
            columns = primary.into_iter().map(filled).collect::<Result<_>>()?;
        }
        let order = job.increment.as_ref().and_then(Increment::column).and_then(filled_by);
        let order = order.filter(|column| Scale::of(&column.column_type).is_some());
        Ok(Self {
            columns,
            order: order.map(|column| column.name.clone()),
            is_in_order: matches!(job.reader, Reader::File(_) | Reader::Connector(_)),
        })
    }
}

/// Turns a write that would add its files into one that merges their rows.
pub async fn merge(
    context: &Context,
    work: &SyncWork,
    table: &TableRef,
    key: Key,
    write: TableWrite,
) -> Result<TableWrite> {
    if write.files.is_empty() {
        return Ok(write);
    }
    let name = TableName { schema: table.schema.clone(), table: table.definition.name.clone() };
    let now = context.host.describe(name, Intent::Modify, None).await?;
    if (now.table.id, now.table.layout) != (table.id, table.layout) {
        let message = format!("`{}` was changed while it was being written.", table.full_name());
        return Err(Problem::conflict(message).fix("Nothing was written. Run it again."));
    }
    let level = |value: &Option<String>| {
        value.clone().map_or(LevelFilter::Any, |value| LevelFilter::OneOf(vec![value]))
    };
    let levels = work.partition.iter().map(level).collect();
    let present = context.host.list_files(table.id, now.version, levels).await?;
    let bench = Workbench {
        memory: (context.memory_limit / 4).min(MOST_MEMORY) as usize,
        file_bytes: FILE_BYTES,
        threads: most_splits(work.job.channel.concurrency, context.memory_limit),
        ..Workbench::new(&context.storage, context.job, &context.stop)
    };
    // A column may have been added since the job began. Its values in other rows have to stay.
    let (table, staged) = (now.table, write.files.clone());
    let merged = spawn_blocking(move || {
        let columns = || table.definition.all_columns();
        let is_order = |column: &&Column| Some(&column.name) == key.order.as_ref();
        let winner = match columns().find(is_order) {
            Some(column) => Winner::Greatest(column),
            None if key.is_in_order => Winner::Last,
            None => Winner::Unknown,
        };
        let key = columns().filter(|column| key.columns.contains(&column.name)).collect();
        Merge { bench: &bench, table: &table, key, winner }.run(&present, &staged)
    });
    let merged = merged.await.or_internal()??;
    context.host.log(LogEntry::info(in_words(merged.counts)));
    Ok(TableWrite {
        replace: if merged.removed.is_empty() { Replace::Nothing } else { Replace::Files },
        read_version: write.read_version.or(Some(now.version)),
        searched: Some(work.partition.clone()),
        removed: merged.removed,
        files: merged.files,
        ..write
    })
}

fn in_words(Counts { added, replaced, unchanged, superseded }: Counts) -> String {
    let [added, replaced, unchanged] = [added, replaced, unchanged].map(grouped);
    let counts =
        format!("Merged by key: {added} added, {replaced} replaced, {unchanged} unchanged");
    match superseded {
        0 => format!("{counts}."),
        rows => {
            format!("{counts}, and {} followed by a later row with the same key.", grouped(rows))
        }
    }
}
