//! Stages rows as a warehouse table's files, which the server then publishes.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use arrow::{
    array::{AsArray, RecordBatch, new_null_array},
    compute::cast,
    datatypes::{DataType, SchemaRef},
};
use headrace_api::{
    Problem, ProblemKind, Result,
    history::Operation,
    job::{DataFile, LogEntry, Output, Replace, SyncWork, TableRef, TableWrite},
    problem::OrInternal,
    sync::{WarehouseTarget, WriteMode},
    table::{Column, MAX_PARTITIONS, PartitionValues},
    words::{count, grouped},
};
use headrace_warehouse::{TableWriter, types::file_schema};
use serde::{Deserialize, Serialize};

use super::merge;
use crate::{
    Context,
    sync::{
        pairing::{FIELD, Targets},
        read::{Outlet, Reading, Scanned, on_threads},
        rows::Rows,
        spread::Lead,
        tally::Tally,
    },
};

pub async fn to_table(
    context: &Context,
    work: &SyncWork,
    target: &WarehouseTarget,
    lead: Option<&Lead>,
) -> Result<Output> {
    let (staging, targets) = Staging::new(work, target)?;
    let scanned = Scanned::new(context, work, &targets, lead.map(|lead| &lead.member)).await?;
    if let Some(lead) = lead {
        lead.begin();
    }
    let mut reading = Reading::new(context, work, targets, scanned)?;
    let merges = target.mode == WriteMode::Merge;
    let key = merges.then(|| merge::Key::new(work, target, &reading.mapping, &reading.available));
    let key = key.transpose()?;
    let (table, layout) = (staging.table, &staging.layout);
    layout.announce(context, table, target.mode);

    let Staged { files, partitions } = staging.stage(context, &mut reading, lead).await?;
    if !layout.dynamic.is_empty() {
        let partitions = count(partitions.len() as u64, "partition");
        context.host.log(LogEntry::info(format!("The rows fall into {partitions}.")));
    }
    let (operation, replace) = match target.mode {
        WriteMode::Overwrite => (Operation::Overwrite, Replace::Partitions),
        WriteMode::Append => (Operation::Append, Replace::Nothing),
        WriteMode::Merge => (Operation::Merge, Replace::Nothing),
    };
    let mut write = TableWrite {
        read_version: reading.own_version,
        lineage: reading.inflow.take().into_iter().collect(),
        partitions,
        files,
        cursor: reading.advance.finish(context, work).await?,
        ..TableWrite::new(table, operation, replace)
    };
    if let Some(key) = key {
        write = merge::merge(context, work, table, key, write).await?;
    }
    Ok(Output::Synced { write: Some(write), source_columns: reading.available })
}

/// Files that are stored and not yet published, and the partitions that count as written.
#[derive(Serialize, Deserialize)]
pub struct Staged {
    files: Vec<DataFile>,
    partitions: Vec<PartitionValues>,
}

pub struct Staging<'a> {
    table: &'a TableRef,
    layout: Arc<Layout>,
}

impl<'a> Staging<'a> {
    pub fn new(work: &'a SyncWork, target: &WarehouseTarget) -> Result<(Self, Targets)> {
        let table = work.table.as_ref().ok_or_else(|| Problem::internal("the job has no table"))?;
        let mut targets = Targets::of_table(&work.job.writer, table, &work.partition)?;
        if target.mode == WriteMode::Merge {
            merge::require_key(target, table, &mut targets)?;
        }
        let layout = Arc::new(Layout::new(table, &work.partition, &targets));
        Ok((Self { table, layout }, targets))
    }

    /// Reads all rows into files. A lead's include those of its parts.
    pub async fn stage(
        &self,
        context: &Context,
        reading: &mut Reading,
        lead: Option<&Lead>,
    ) -> Result<Staged> {
        let tally = reading.tally.clone();
        let stager = || Stager {
            writer: TableWriter::new(&context.storage, context.job, self.table),
            layout: self.layout.clone(),
            tally: tally.clone(),
        };
        // Files are kept only once every split has been read to its end.
        let (stagers, parts) = reading.drain_as(lead, stager).await?;
        tally.check_all()?;
        self.layout.note_written(parts.iter().flat_map(|part| &part.partitions))?;
        let finishes = stagers.into_iter().map(|stager| move || stager.writer.finish());
        let mut files = on_threads(finishes.collect(), &reading.stop).await?.concat();
        files.extend(parts.into_iter().flat_map(|part| part.files));
        let partitions = self.layout.written.lock().or_internal()?.iter().cloned().collect();
        Ok(Staged { files, partitions })
    }
}

/// Where among a job's columns the table's are.
struct Layout {
    schema: SchemaRef,
    /// For each column of the files, the one that fills it.
    fills: Vec<Option<usize>>,
    partition: Vec<Option<String>>,
    /// For each level without a value, the column that gives it.
    dynamic: Vec<usize>,
    written: Mutex<BTreeSet<PartitionValues>>,
}

impl Layout {
    fn new(table: &TableRef, partition: &[Option<String>], targets: &Targets) -> Self {
        let is = |slot: &Option<Column>, name| slot.as_ref().is_some_and(|it| it.name == name);
        let slot = |name: &String| targets.slots.iter().position(|slot| is(slot, name.clone()));
        // A partition that the job names is written even if no row is.
        let named: Option<PartitionValues> = partition.iter().cloned().collect();
        Self {
            schema: file_schema(&table.definition),
            fills: table.definition.columns.iter().map(|column| slot(&column.name)).collect(),
            partition: partition.into(),
            dynamic: targets.partition_columns.iter().filter_map(slot).collect(),
            written: Mutex::new(named.into_iter().collect()),
        }
    }

    fn announce(&self, context: &Context, table: &TableRef, mode: WriteMode) {
        let action = match mode {
            WriteMode::Overwrite => "Overwriting",
            WriteMode::Append => "Adding to",
            WriteMode::Merge => "Merging into",
        };
        let place = match table.definition.partition_label(&self.values(std::iter::repeat("*"))) {
            label if label.is_empty() => label,
            label if self.dynamic.is_empty() => format!("partition {label} of "),
            label => format!("the partitions {label} that the rows name in "),
        };
        context.host.log(LogEntry::info(format!("{action} {place}`{}`.", table.full_name())));
        let unmapped = self.schema.fields().iter().zip(&self.fills).filter(|it| it.1.is_none());
        let names: Vec<_> = unmapped.map(|(field, _)| format!("`{}`", field.name())).collect();
        if !names.is_empty() {
            let message = format!("Not mapped, and so NULL: {}.", names.join(", "));
            context.host.log(LogEntry::info(message));
        }
    }

    /// The partition whose levels without a value have `dynamic`.
    fn values<'a>(&'a self, mut dynamic: impl Iterator<Item = &'a str>) -> PartitionValues {
        let values =
            self.partition.iter().filter_map(|it| it.as_deref().or_else(|| dynamic.next()));
        values.map(Into::into).collect()
    }

    /// Each partition that the rows name, with the indexes of its rows.
    fn groups(&self, rows: &Rows) -> Result<Vec<(PartitionValues, Vec<u32>)>> {
        let levels = self.dynamic.iter().map(|&it| cast(&rows.columns[it].values, &DataType::Utf8));
        let levels = levels.collect::<Result<Vec<_>, _>>().or_internal()?;
        let levels: Vec<_> = levels.iter().map(|level| level.as_string::<i32>()).collect();
        let (mut known, mut key) = (HashMap::<Vec<&str>, usize>::new(), Vec::new());
        let mut groups: Vec<(PartitionValues, Vec<u32>)> = Vec::new();
        for row in 0..rows.remaining {
            key.clear();
            key.extend(levels.iter().map(|level| level.value(row)));
            let group = known.get(&key).copied().unwrap_or_else(|| {
                known.insert(key.clone(), groups.len());
                groups.push((self.values(key.iter().copied()), Vec::new()));
                groups.len() - 1
            });
            groups[group].1.push(row as u32);
        }
        self.note_written(groups.iter().map(|(partition, _)| partition))?;
        Ok(groups)
    }

    fn note_written<'a>(
        &self,
        partitions: impl Iterator<Item = &'a PartitionValues>,
    ) -> Result<()> {
        let mut written = self.written.lock().or_internal()?;
        for partition in partitions {
            if !written.contains(partition) {
                written.insert(partition.clone());
            }
        }
        if written.len() as u64 > MAX_PARTITIONS {
            let message =
                format!("The rows name more than {} partitions.", grouped(MAX_PARTITIONS));
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Partition by a column that has fewer values, such as the day.")
                .field(FIELD));
        }
        Ok(())
    }
}

struct Stager {
    writer: TableWriter,
    layout: Arc<Layout>,
    tally: Arc<Tally>,
}

impl Outlet for Stager {
    fn write(&mut self, rows: &Rows) -> Result<()> {
        let layout = &self.layout;
        let columns =
            layout.fills.iter().zip(layout.schema.fields()).map(|(fill, field)| match fill {
                Some(index) => rows.columns[*index].values.clone(),
                None => new_null_array(field.data_type(), rows.remaining),
            });
        let batch = RecordBatch::try_new(layout.schema.clone(), columns.collect()).or_internal()?;
        let groups = match layout.dynamic.is_empty() {
            true => vec![(layout.values(std::iter::empty()), (0..rows.remaining as u32).collect())],
            false => layout.groups(rows)?,
        };
        self.writer.write(batch, groups)?;
        self.tally.written(rows.remaining);
        Ok(())
    }
}
