//! Stages rows for any number of partitions, in whatever order they come.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::BufWriter,
    path::PathBuf,
};

use arrow::{
    array::{RecordBatch, UInt32Array},
    compute::{concat_batches, interleave_record_batch, take_record_batch},
    error::ArrowError,
    ipc::{reader::FileReader, writer::FileWriter},
};
use headrace_api::{
    Problem, Result, Uuid,
    job::{DataFile, Storage, TableRef},
    problem::OrInternal,
    table::PartitionValues,
};

use crate::{PartitionWriter, disk};

/// The rows that wait in memory for their partition's turn.
const HELD_BYTES: usize = 24 << 20;
/// Small pieces are joined up to this size, as each call of the encoder has its cost.
const JOINED_BYTES: usize = 2 << 20;

/// Gives each partition whole files, with one file open at a time. Its calls block.
///
/// The first partition's rows are encoded as they come. The others wait until the end, on disk once
/// there are many. One that is dropped unfinished removes its files.
pub struct TableWriter {
    writer: PartitionWriter,
    first: Option<PartitionValues>,
    waiting: BTreeMap<PartitionValues, Waiting>,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    scratch: PathBuf,
    spill: Option<FileWriter<BufWriter<File>>>,
    spilled: usize,
}

#[derive(Default)]
struct Waiting {
    /// The indexes of its batches in the spill file.
    spilled: Vec<usize>,
    /// Each later row's batch among those held, and its index there.
    rows: Vec<(usize, usize)>,
}

impl TableWriter {
    pub fn new(storage: &Storage, job: Uuid, table: &TableRef) -> Self {
        Self {
            writer: PartitionWriter::new(storage, job, table, Vec::new()),
            first: None,
            waiting: BTreeMap::new(),
            held: Vec::new(),
            held_bytes: 0,
            scratch: storage.scratch(job),
            spill: None,
            spilled: 0,
        }
    }

    /// Takes rows whose columns have the order and types of the table's files. `groups` has each
    /// partition once, with the indexes of its rows.
    pub fn write(
        &mut self,
        batch: RecordBatch,
        groups: Vec<(PartitionValues, Vec<u32>)>,
    ) -> Result<()> {
        let mut is_held = false;
        for (partition, rows) in groups {
            if self.first.is_none() {
                self.writer.switch_to(partition.clone())?;
            }
            if *self.first.get_or_insert_with(|| partition.clone()) != partition {
                let places = rows.into_iter().map(|row| (self.held.len(), row as usize));
                self.waiting.entry(partition).or_default().rows.extend(places);
                is_held = true;
            } else if rows.len() == batch.num_rows() {
                self.writer.write(&batch)?;
            } else {
                let own = take_record_batch(&batch, &UInt32Array::from(rows)).or_internal()?;
                self.writer.write(&own)?;
            }
        }
        if is_held {
            let places = batch.num_rows() * size_of::<(usize, usize)>();
            self.held_bytes += batch.get_array_memory_size() + places;
            self.held.push(batch);
        }
        if self.held_bytes > HELD_BYTES {
            self.spill().map_err(spill_failed)?;
        }
        Ok(())
    }

    /// Returns the files, which by then are on disk with their folder's entries.
    pub fn finish(mut self) -> Result<Vec<DataFile>> {
        let reopen = |spill: FileWriter<BufWriter<File>>| {
            let file = spill.into_inner()?.into_inner().map_err(|error| error.into_error())?;
            FileReader::try_new(file, None)
        };
        let mut spill = self.spill.take().map(reopen).transpose().map_err(spill_failed)?;
        let held: Vec<_> = self.held.iter().collect();
        for (partition, mut waiting) in self.waiting {
            self.writer.switch_to(partition)?;
            let (mut pieces, mut bytes) = (Vec::new(), 0);
            for &index in &waiting.spilled {
                let piece = read_back(spill.as_mut(), index).map_err(spill_failed)?;
                bytes += size_of_values(&piece);
                pieces.push(piece);
                if bytes >= JOINED_BYTES {
                    write_joined(&mut self.writer, &mut pieces)?;
                    bytes = 0;
                }
            }
            pieces.extend(waiting.take(&held).or_internal()?);
            write_joined(&mut self.writer, &mut pieces)?;
        }
        self.writer.finish()
    }

    fn spill(&mut self) -> Result<(), ArrowError> {
        let spill = match self.spill.take() {
            Some(spill) => spill,
            None => {
                fs::create_dir_all(&self.scratch)?;
                let file = BufWriter::with_capacity(1 << 20, tempfile::tempfile_in(&self.scratch)?);
                FileWriter::try_new(file, self.held[0].schema_ref())?
            }
        };
        let (spill, held) = (self.spill.insert(spill), self.held.iter().collect::<Vec<_>>());
        for waiting in self.waiting.values_mut() {
            if let Some(piece) = waiting.take(&held)? {
                spill.write(&piece)?;
                waiting.spilled.push(self.spilled);
                self.spilled += 1;
            }
        }
        (self.held, self.held_bytes) = (Vec::new(), 0);
        Ok(())
    }
}

impl Waiting {
    fn take(&mut self, held: &[&RecordBatch]) -> Result<Option<RecordBatch>, ArrowError> {
        let rows = std::mem::take(&mut self.rows);
        let (Some(&(first, _)), Some(&(last, _))) = (rows.first(), rows.last()) else {
            return Ok(None);
        };
        let rows: Vec<_> = rows.into_iter().map(|(batch, row)| (batch - first, row)).collect();
        interleave_record_batch(&held[first..=last], &rows).map(Some)
    }
}

fn read_back(
    spill: Option<&mut FileReader<File>>,
    index: usize,
) -> Result<RecordBatch, ArrowError> {
    let lost = || ArrowError::IpcError("rows are missing".into());
    let spill = spill.ok_or_else(lost)?;
    spill.set_index(index)?;
    spill.next().ok_or_else(lost)?
}

/// The columns of a batch that was read back share one buffer, which each would count whole.
fn size_of_values(batch: &RecordBatch) -> usize {
    let sizes = batch.columns().iter().map(|array| array.to_data().get_slice_memory_size());
    sizes.flatten().sum()
}

fn write_joined(writer: &mut PartitionWriter, pieces: &mut Vec<RecordBatch>) -> Result<()> {
    let pieces = std::mem::take(pieces);
    let Some(first) = pieces.first() else { return Ok(()) };
    writer.write(&concat_batches(first.schema_ref(), &pieces).or_internal()?)
}

fn spill_failed(error: ArrowError) -> Problem {
    disk::write_failed("a partition's waiting rows", error)
}
