//! Stages one partition's rows as Parquet files.

mod encoder;

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use headrace_api::{
    Problem, Result, Uuid,
    job::{DataFile, Storage, TableRef},
    problem::OrInternal,
};
use parquet::{errors::ParquetError, file::metadata::RowGroupMetaData};

use self::encoder::Encoder;
use crate::{
    depot::{Depot, Shelf, Stored, Syncs},
    encode::GroupCopy,
    nested,
    types::file_schema,
};

/// The encoded bytes that a writer holds in memory.
const ROW_GROUP_BYTES: usize = 8 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
const FILE_BYTES: usize = 256 << 20;

/// Writes files that no reader sees until the server publishes them. Its calls block.
///
/// A job may run several at once. One that is dropped unfinished removes its files.
pub struct PartitionWriter {
    job: Uuid,
    shelf: Shelf,
    table_name: String,
    schema: SchemaRef,
    partition: Vec<String>,
    file_bytes: usize,
    files: Vec<DataFile>,
    /// Writes the last of `files`.
    open: Option<Encoder>,
    /// Absent for files that need not outlast the job.
    syncs: Option<Syncs>,
}

impl PartitionWriter {
    pub fn new(storage: &Depot, job: Uuid, table: &TableRef, partition: Vec<String>) -> Self {
        let (shelf, schema) = (storage.shelf(table.id), file_schema(&table.definition));
        let mut writer = Self::on_shelf(job, shelf, table.full_name(), schema);
        writer.partition = partition;
        writer
    }

    pub(crate) fn on_shelf(job: Uuid, shelf: Shelf, table_name: String, schema: SchemaRef) -> Self {
        Self {
            job,
            shelf,
            table_name,
            schema,
            partition: Vec::new(),
            file_bytes: FILE_BYTES,
            files: Vec::new(),
            open: None,
            syncs: Some(Syncs::default()),
        }
    }

    /// For a shelf on disk.
    pub(crate) fn unsynced(mut self) -> Self {
        self.syncs = None;
        self
    }

    /// Starts another file whenever one has grown to `bytes`.
    #[must_use]
    pub fn rolling_at(mut self, bytes: usize) -> Self {
        self.file_bytes = bytes;
        self
    }

    /// Takes rows whose columns have the order and types of the table's [`file_schema`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let mut nested = batch.columns().iter().filter(|values| values.data_type().is_nested());
        nested.try_for_each(|values| nested::check_size(values))?;
        let batch = RecordBatch::try_new(self.schema.clone(), batch.columns().to_vec());
        self.append(&batch.or_internal()?).map_err(|error| self.failed(error))
    }

    /// Returns the files, which by then are safe on disk or in the store.
    pub fn finish(self) -> Result<Vec<DataFile>> {
        Ok(Self::finish_all(vec![self])?.concat())
    }

    /// Finishes writers of one data directory, whose syncs run side by side.
    pub(crate) fn finish_all(mut writers: Vec<Self>) -> Result<Vec<Vec<DataFile>>> {
        writers.iter_mut().try_for_each(Self::close)?;
        let durable = || writers.iter().filter(|it| it.syncs.is_some() && !it.files.is_empty());
        if let Some(first) = durable().next() {
            let synced = Shelf::sync_all(durable().map(|it| &it.shelf));
            synced.map_err(|error| first.failed(error))?;
        }
        for writer in &mut writers {
            let synced = writer.syncs.as_mut().map_or(Ok(()), Syncs::finish);
            synced.map_err(|error| writer.failed(error))?;
        }
        Ok(writers.iter_mut().map(|writer| std::mem::take(&mut writer.files)).collect())
    }

    pub(crate) fn files_begun(&self) -> usize {
        self.files.len()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.open.as_ref().map_or(0, Encoder::group_bytes)
    }

    /// Sends the rows to come to another partition's files.
    pub(crate) fn switch_to(&mut self, partition: Vec<String>) -> Result<()> {
        self.close()?;
        self.partition = partition;
        Ok(())
    }

    /// Starts a row group that is another file's, but for the columns that it is given. The table
    /// must have no nested column.
    pub(crate) fn copy_group<'a>(
        &'a mut self,
        source: &'a Stored,
        group: &'a RowGroupMetaData,
    ) -> Result<GroupCopy<'a>> {
        let encoder = self.open.take().map_or_else(|| self.open_file(), Ok);
        let mut encoder = encoder.map_err(|error| self.failed(error))?;
        let synced = self.syncs.iter_mut().try_for_each(|syncs| syncs.start(encoder.file()));
        synced.map_err(|error| self.failed(error))?;
        let Encoder::Flat(encoder) = self.open.insert(encoder) else {
            return Err(Problem::internal("a nested column can't be copied as it is stored"));
        };
        let what = format!("a file of `{}`", self.table_name);
        encoder.copy_group(source, group).map_err(|error| self.shelf.write_failed(&what, error))
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        self.close_file().map_err(|error| self.failed(error))
    }

    fn append(&mut self, batch: &RecordBatch) -> Result<(), ParquetError> {
        let writer = match self.open.take() {
            Some(writer) => writer,
            None => self.open_file()?,
        };
        let writer = self.open.insert(writer);
        writer.write(batch)?;
        if writer.group_bytes() >= ROW_GROUP_BYTES.min(self.file_bytes)
            || writer.group_rows() >= ROW_GROUP_ROWS
        {
            writer.end_group()?;
            self.syncs.iter_mut().try_for_each(|syncs| syncs.start(writer.file()))?;
        }
        if writer.bytes_written() >= self.file_bytes {
            self.close_file()?;
        }
        Ok(())
    }

    fn open_file(&mut self) -> Result<Encoder, ParquetError> {
        let name = format!("{}{}.parquet", Storage::file_prefix(self.job), Uuid::now_v7().simple());
        let file = self.shelf.create(&name)?;
        self.files.push(DataFile {
            name,
            partition: self.partition.clone(),
            rows: 0,
            bytes: 0,
            columns: Vec::new(),
        });
        Encoder::new(file, &self.schema)
    }

    fn close_file(&mut self) -> Result<(), ParquetError> {
        if let Some((mut writer, file)) = self.open.take().zip(self.files.last_mut()) {
            file.rows = writer.finish()?;
            file.columns = writer.sketches();
            file.bytes = writer.bytes_written() as u64;
            self.syncs.iter_mut().try_for_each(|syncs| syncs.end(writer.file()))?;
        }
        Ok(())
    }

    pub(crate) fn failed(&self, error: impl std::error::Error) -> Problem {
        self.shelf.write_failed(&format!("a file of `{}`", self.table_name), error)
    }
}

impl Drop for PartitionWriter {
    fn drop(&mut self) {
        self.shelf.discard(self.files.drain(..).map(|file| file.name));
    }
}
