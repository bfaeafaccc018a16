//! Stages rows for any number of partitions, in whatever order they come.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufReader, BufWriter, Seek, SeekFrom},
    path::PathBuf,
};

use arrow::{
    array::RecordBatch,
    compute::concat_batches,
    error::ArrowError,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use headrace_api::{
    Problem, Result, Uuid,
    job::{DataFile, Storage, TableRef},
    table::PartitionValues,
};

use crate::{PartitionWriter, disk};

/// The rows that wait in memory for their partition's turn.
const WAITING_BYTES: usize = 16 << 20;
/// What an array costs apart from its values.
const ARRAY_BYTES: usize = 256;

/// Gives each partition whole files, with one file open at a time. Its calls block.
///
/// The first partition's rows are encoded as they come. The others wait until the end, on disk once
/// there are many. One that is dropped unfinished removes its files.
pub struct TableWriter {
    writer: PartitionWriter,
    first: Option<PartitionValues>,
    waiting: BTreeMap<PartitionValues, Waiting>,
    waiting_bytes: usize,
    scratch: PathBuf,
    spill: Option<File>,
}

#[derive(Default)]
struct Waiting {
    /// Where in the spill file each earlier batch starts.
    spilled: Vec<u64>,
    batches: Vec<RecordBatch>,
}

impl TableWriter {
    pub fn new(storage: &Storage, job: Uuid, table: &TableRef) -> Self {
        Self {
            writer: PartitionWriter::new(storage, job, table, Vec::new()),
            first: None,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            scratch: storage.scratch(job),
            spill: None,
        }
    }

    /// Takes rows whose columns have the order and types of the table's files.
    pub fn write(&mut self, partition: &[String], batch: &RecordBatch) -> Result<()> {
        if self.first.is_none() {
            self.writer.switch_to(partition.to_vec())?;
        }
        if self.first.get_or_insert_with(|| partition.to_vec()) == partition {
            return self.writer.write(batch);
        }
        self.waiting_bytes += size_of(batch).map_err(spill_failed)?;
        match self.waiting.get_mut(partition) {
            Some(waiting) => waiting,
            None => self.waiting.entry(partition.to_vec()).or_default(),
        }
        .batches
        .push(batch.clone());
        if self.waiting_bytes > WAITING_BYTES {
            self.spill().map_err(spill_failed)?;
        }
        Ok(())
    }

    /// Returns the files, which by then are on disk with their folder's entries.
    pub fn finish(mut self) -> Result<Vec<DataFile>> {
        for (partition, mut waiting) in std::mem::take(&mut self.waiting) {
            self.writer.switch_to(partition)?;
            for start in &waiting.spilled {
                let batch = self.read_back(*start).map_err(spill_failed)?;
                self.writer.write(&batch)?;
            }
            if let Some(batch) = waiting.take().map_err(spill_failed)? {
                self.writer.write(&batch)?;
            }
        }
        self.writer.finish()
    }

    fn spill(&mut self) -> Result<(), ArrowError> {
        let file = match self.spill.take() {
            Some(file) => file,
            None => {
                fs::create_dir_all(&self.scratch)?;
                tempfile::tempfile_in(&self.scratch)?
            }
        };
        let mut file = BufWriter::with_capacity(1 << 20, self.spill.insert(file));
        for waiting in self.waiting.values_mut() {
            let Some(batch) = waiting.take()? else { continue };
            waiting.spilled.push(file.stream_position()?);
            let mut stream = StreamWriter::try_new(&mut file, batch.schema_ref())?;
            stream.write(&batch)?;
            stream.finish()?;
        }
        self.waiting_bytes = 0;
        Ok(std::io::Write::flush(&mut file)?)
    }

    fn read_back(&self, start: u64) -> Result<RecordBatch, ArrowError> {
        let lost = || ArrowError::IpcError("rows are missing".into());
        let mut file = self.spill.as_ref().ok_or_else(lost)?;
        file.seek(SeekFrom::Start(start))?;
        StreamReader::try_new(BufReader::new(file), None)?.next().ok_or_else(lost)?
    }
}

impl Waiting {
    fn take(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let batches = std::mem::take(&mut self.batches);
        batches.first().map(|first| concat_batches(first.schema_ref(), &batches)).transpose()
    }
}

/// A slice counts for its own rows only.
fn size_of(batch: &RecordBatch) -> Result<usize, ArrowError> {
    let size = |array: &arrow::array::ArrayRef| array.to_data().get_slice_memory_size();
    batch.columns().iter().map(|array| Ok(size(array)? + ARRAY_BYTES)).sum()
}

fn spill_failed(error: ArrowError) -> Problem {
    disk::write_failed("a partition's waiting rows", error)
}
