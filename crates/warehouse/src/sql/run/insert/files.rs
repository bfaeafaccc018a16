//! Stages an INSERT's rows, one partition after another.

use arrow::{array::RecordBatch, compute::partition};
use chrono_tz::UTC;
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::{DataFile, Storage, TableRef},
    problem::OrInternal,
    table::{Column, MAX_PARTITIONS, PartitionValues},
    words::grouped,
};

use crate::{PartitionWriter, sql::run::engine::Sink, text};

/// Takes the table's columns, then the dynamic levels. A partition's rows must come together.
pub(super) struct Files {
    storage: Storage,
    job: Uuid,
    table: TableRef,
    fixed: PartitionValues,
    /// Writes the last of `partitions`.
    writer: Option<PartitionWriter>,
    pub partitions: Vec<PartitionValues>,
    pub files: Vec<DataFile>,
}

impl Files {
    pub fn new(storage: &Storage, job: Uuid, table: TableRef, fixed: PartitionValues) -> Self {
        let is_static = fixed.len() == table.definition.partition_columns.len();
        // A partition that is named whole counts as written even if no row comes.
        let partitions = Vec::from_iter(is_static.then(|| fixed.clone()));
        Self {
            storage: storage.clone(),
            job,
            table,
            fixed,
            writer: None,
            partitions,
            files: Vec::new(),
        }
    }

    fn write_to(&mut self, values: PartitionValues, rows: &RecordBatch) -> Result<()> {
        if self.partitions.last() != Some(&values) {
            self.finish()?;
            self.partitions.push(values.clone());
        }
        if self.partitions.len() as u64 > MAX_PARTITIONS {
            let message =
                format!("The INSERT writes more than {} partitions.", grouped(MAX_PARTITIONS));
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Check that its last columns are the partition's."));
        }
        let start = || PartitionWriter::new(&self.storage, self.job, &self.table, values);
        self.writer.get_or_insert_with(start).write(rows)
    }
}

impl Sink for Files {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let width = self.table.definition.columns.len();
        let rows = batch.project(&Vec::from_iter(0..width)).or_internal()?;
        let levels = &batch.columns()[width..];
        if levels.is_empty() {
            return self.write_to(self.fixed.clone(), &rows);
        }
        for range in partition(levels).or_internal()?.ranges() {
            let mut values = self.fixed.clone();
            for (level, array) in
                self.table.definition.partition_columns[self.fixed.len()..].iter().zip(levels)
            {
                values.push(level.partition_value(
                    &text::cell(array, range.start, UTC).ok_or_else(|| no_value(level))?,
                )?);
            }
            self.write_to(values, &rows.slice(range.start, range.len()))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(writer) = self.writer.take() {
            self.files.extend(writer.finish()?);
        }
        Ok(())
    }
}

fn no_value(level: &Column) -> Problem {
    Problem::invalid(format!("A row has NULL for the partition column `{}`.", level.name))
        .fix("Filter such rows out, or give them a value with NVL.")
}
