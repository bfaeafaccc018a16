//! Writes a table's files again under a new definition.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use chrono_tz::Tz;
use headrace_api::{
    Result, Uuid,
    history::Operation,
    job::{Replace, TableRef, TableSnapshot, TableWrite},
    problem::OrInternal,
    table::{Column, TableDefinition},
};

use crate::{
    DataFileReader, PartitionWriter, convert,
    depot::Depot,
    types::{arrow_type, file_schema},
};

pub struct Rewrite<'a> {
    pub storage: &'a Depot,
    pub job: Uuid,
    pub zone: Tz,
    pub snapshot: &'a TableSnapshot,
    /// Its columns continue the snapshot's by id.
    pub definition: &'a TableDefinition,
}

impl Rewrite<'_> {
    /// Streams every row into new files, and blocks meanwhile. A new type may drop detail, as in a
    /// `CAST`, but a value that can't be converted fails it.
    ///
    /// `step` hears of each batch's rows, and ends the work by returning an error.
    pub fn run(&self, mut step: impl FnMut(u64) -> Result<()>) -> Result<TableWrite> {
        let snapshot = self.snapshot;
        let table = TableRef { definition: self.definition.clone(), ..snapshot.table.clone() };
        let mut partitions = BTreeMap::<_, Vec<_>>::new();
        snapshot
            .files
            .iter()
            .for_each(|file| partitions.entry(&file.partition).or_default().push(file));
        let mut files = Vec::new();
        for (partition, old_files) in partitions {
            let mut writer =
                PartitionWriter::new(self.storage, self.job, &table, partition.clone());
            for file in old_files {
                let columns = snapshot.table.definition.columns.iter().collect();
                let mut reader =
                    DataFileReader::open(self.storage, &snapshot.table, file, columns)?;
                while let Some((stored, rows)) = reader.next_rows()? {
                    writer.write(&self.reshape(&stored, rows)?)?;
                    step(rows as u64)?;
                }
            }
            files.extend(writer.finish()?);
        }
        Ok(TableWrite {
            read_version: Some(snapshot.version),
            partitions: snapshot.partitions.clone(),
            files,
            ..TableWrite::new(&table, Operation::Alter, Replace::Table)
        })
    }

    /// `stored` has the values of the snapshot's columns.
    fn reshape(&self, stored: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let columns = self.definition.columns.iter().map(|it| self.column(stored, rows, it));
        RecordBatch::try_new(file_schema(self.definition), columns.collect::<Result<_>>()?)
            .or_internal()
    }

    fn column(&self, stored: &[ArrayRef], rows: usize, column: &Column) -> Result<ArrayRef> {
        let mut old_columns = self.snapshot.table.definition.columns.iter();
        let values = match old_columns.position(|old| column.id.is_some() && old.id == column.id) {
            Some(index) => stored[index].clone(),
            None => new_null_array(&arrow_type(&column.column_type), rows),
        };
        convert::migrate(&values, column, self.zone).map_err(|misfit| {
            misfit
                .problem(&values, column, self.zone)
                .fix("Correct such rows first, or leave the column as it is.")
        })
    }
}
