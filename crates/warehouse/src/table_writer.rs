//! Stages rows for any number of partitions, in whatever order they come.

use arrow::{
    array::{RecordBatch, UInt32Array},
    compute::{concat_batches, take_record_batch},
};
use headrace_api::{
    Result, Uuid,
    job::{DataFile, TableRef},
    problem::OrInternal,
    table::PartitionValues,
};

use crate::{PartitionWriter, depot::Depot, piles::Piles};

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
    waiting: Piles<PartitionValues>,
}

impl TableWriter {
    pub fn new(storage: &Depot, job: Uuid, table: &TableRef) -> Self {
        Self {
            writer: PartitionWriter::new(storage, job, table, Vec::new()),
            first: None,
            waiting: Piles::new(storage.scratch(job), HELD_BYTES),
        }
    }

    /// Takes rows whose columns have the order and types of the table's files. `groups` has each
    /// partition once, with the indexes of its rows.
    pub fn write(
        &mut self,
        batch: RecordBatch,
        groups: Vec<(PartitionValues, Vec<u32>)>,
    ) -> Result<()> {
        let mut others = Vec::new();
        for (partition, rows) in groups {
            if self.first.is_none() {
                self.writer.switch_to(partition.clone())?;
            }
            if *self.first.get_or_insert_with(|| partition.clone()) != partition {
                others.push((partition, rows));
            } else if rows.len() == batch.num_rows() {
                self.writer.write(&batch)?;
            } else {
                let own = take_record_batch(&batch, &UInt32Array::from(rows)).or_internal()?;
                self.writer.write(&own)?;
            }
        }
        self.waiting.add(batch, others)
    }

    /// Returns the files, which by then are on disk with their folder's entries.
    pub fn finish(mut self) -> Result<Vec<DataFile>> {
        let mut waiting = self.waiting.finish()?;
        for partition in waiting.keys() {
            self.writer.switch_to(partition.clone())?;
            let (mut pieces, mut bytes) = (Vec::new(), 0);
            for piece in waiting.pieces(&partition) {
                let piece = piece?;
                bytes += size_of_values(&piece);
                pieces.push(piece);
                if bytes >= JOINED_BYTES {
                    write_joined(&mut self.writer, &mut pieces)?;
                    bytes = 0;
                }
            }
            write_joined(&mut self.writer, &mut pieces)?;
        }
        self.writer.finish()
    }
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
