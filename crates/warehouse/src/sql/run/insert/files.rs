//! Stages a statement's rows in the files of their partitions.

use std::collections::{BTreeSet, HashMap};

use arrow::{
    array::{ArrayRef, BooleanArray, RecordBatch},
    compute::{cast, filter_record_batch},
    datatypes::SchemaRef,
    error::ArrowError,
    row::{RowConverter, SortField},
};
use chrono_tz::UTC;
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::{DataFile, TableRef},
    problem::OrInternal,
    table::{Column, MAX_PARTITIONS, PartitionValues},
    words::grouped,
};

use crate::{
    DataFileReader, TableWriter, depot::Depot, sql::run::engine::Sink, text, types::file_schema,
};

/// Takes the table's columns, then the partition levels that are not fixed.
pub(in crate::sql::run) struct Files {
    storage: Depot,
    table: TableRef,
    schema: SchemaRef,
    fixed: PartitionValues,
    /// Absent once it has finished.
    writer: Option<TableWriter>,
    pub most_partitions: u64,
    /// An unpartitioned table counts as one, with no values.
    pub partitions: BTreeSet<PartitionValues>,
    pub files: Vec<DataFile>,
}

impl Files {
    pub fn new(storage: &Depot, job: Uuid, table: &TableRef, fixed: PartitionValues) -> Self {
        let is_static = fixed.len() == table.definition.partition_columns.len();
        Self {
            storage: storage.clone(),
            table: table.clone(),
            schema: file_schema(&table.definition),
            // A partition that is named whole counts as written even if no row comes.
            partitions: BTreeSet::from_iter(is_static.then(|| fixed.clone())),
            fixed,
            writer: Some(TableWriter::new(storage, job, table)),
            most_partitions: MAX_PARTITIONS,
            files: Vec::new(),
        }
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    /// Takes the `wanted` rows, or else all, of one of the table's files. They keep their partition
    /// in the levels that are not fixed. `step` is called for each batch.
    pub fn copy(
        &mut self,
        file: &DataFile,
        wanted: Option<BooleanArray>,
        step: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        if wanted.as_ref().is_some_and(|wanted| wanted.true_count() == 0) {
            return Ok(());
        }
        let partition = [&self.fixed, &file.partition[self.fixed.len()..]].concat();
        let table = self.table.clone();
        let columns = table.definition.columns.iter().collect();
        let mut reader = DataFileReader::open(&self.storage, &table, file, columns)?;
        let mut start = 0;
        while let Some((columns, count)) = reader.next_rows()? {
            step()?;
            let mut rows = self.stored(&columns).or_internal()?;
            if let Some(wanted) = &wanted {
                rows = filter_record_batch(&rows, &wanted.slice(start, count)).or_internal()?;
            }
            start += count;
            self.stage_whole(rows, partition.clone())?;
        }
        Ok(())
    }

    fn stored(&self, columns: &[ArrayRef]) -> Result<RecordBatch, ArrowError> {
        let pairs = columns.iter().zip(self.schema.fields());
        let columns = pairs.map(|(values, field)| cast(values, field.data_type()));
        RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)
    }

    /// Each partition that `levels` name, with the indexes of its rows.
    fn groups(&self, levels: &[ArrayRef]) -> Result<Vec<(PartitionValues, Vec<u32>)>> {
        let fields = levels.iter().map(|level| SortField::new(level.data_type().clone()));
        let keys = RowConverter::new(fields.collect()).and_then(|it| it.convert_columns(levels));
        let keys = keys.or_internal()?;
        let mut groups = HashMap::<_, Vec<u32>, ahash::RandomState>::default();
        for (key, row) in keys.iter().zip(0..) {
            groups.entry(key).or_default().push(row);
        }
        let dynamic = &self.table.definition.partition_columns[self.fixed.len()..];
        let named = groups.into_values().map(|rows| {
            let mut values = self.fixed.clone();
            for (level, array) in dynamic.iter().zip(levels) {
                let value = text::cell(array, rows[0] as usize, UTC);
                values.push(level.partition_value(&value.ok_or_else(|| no_value(level))?)?);
            }
            Ok((values, rows))
        });
        named.collect()
    }

    fn stage_whole(&mut self, rows: RecordBatch, partition: PartitionValues) -> Result<()> {
        let all = (0..rows.num_rows() as u32).collect();
        self.stage(rows, vec![(partition, all)])
    }

    fn stage(&mut self, rows: RecordBatch, groups: Vec<(PartitionValues, Vec<u32>)>) -> Result<()> {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        self.partitions.extend(groups.iter().map(|(values, _)| values.clone()));
        if self.partitions.len() as u64 > self.most_partitions {
            let most = grouped(self.most_partitions);
            let message = format!("The statement writes more than {most} partitions.");
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Check that its last columns are the partition's."));
        }
        let writer =
            self.writer.as_mut().ok_or_else(|| Problem::internal("rows came too late."))?;
        writer.write(rows, groups)
    }
}

impl Sink for Files {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (columns, levels) = batch.columns().split_at(self.schema.fields().len());
        let rows = self.stored(columns).or_internal()?;
        match levels.is_empty() {
            true => self.stage_whole(rows, self.fixed.clone()),
            false => self.stage(rows, self.groups(levels)?),
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.files
            .extend(self.writer.take().map(TableWriter::finish).transpose()?.unwrap_or_default());
        Ok(())
    }
}

fn no_value(level: &Column) -> Problem {
    Problem::invalid(format!("A row has NULL for the partition column `{}`.", level.name))
        .fix("Filter such rows out, or give them a value with NVL.")
}
