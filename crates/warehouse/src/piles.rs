//! Sorts rows onto piles, which go to disk once they are many.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::BufWriter,
    path::PathBuf,
};

use arrow::{
    array::RecordBatch,
    compute::interleave_record_batch,
    error::ArrowError,
    ipc::{reader::FileReader, writer::FileWriter},
};
use headrace_api::{Problem, Result};

use crate::disk;

/// Each pile keeps the order of its rows. Its calls block.
pub(crate) struct Piles<K> {
    piles: BTreeMap<K, Pile>,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    most_bytes: usize,
    scratch: PathBuf,
    spill: Option<FileWriter<BufWriter<File>>>,
    spilled: usize,
}

/// The piles once they are complete.
pub(crate) struct Sorted<K> {
    piles: BTreeMap<K, Pile>,
    held: Vec<RecordBatch>,
    spill: Option<FileReader<File>>,
}

#[derive(Default)]
struct Pile {
    /// The indexes of its batches in the spill file.
    spilled: Vec<usize>,
    /// Each later row's batch among those held, and its index there.
    rows: Vec<(usize, usize)>,
}

impl<K: Ord> Piles<K> {
    /// It holds `most_bytes` in memory.
    pub fn new(scratch: PathBuf, most_bytes: usize) -> Self {
        let (piles, held) = (BTreeMap::new(), Vec::new());
        Self { piles, held, held_bytes: 0, most_bytes, scratch, spill: None, spilled: 0 }
    }

    /// `groups` has piles with the indexes of their rows. All batches have one schema.
    pub fn add(
        &mut self,
        batch: RecordBatch,
        groups: impl IntoIterator<Item = (K, Vec<u32>)>,
    ) -> Result<()> {
        let mut added = 0;
        for (key, rows) in groups.into_iter().filter(|(_, rows)| !rows.is_empty()) {
            added += rows.len();
            let places = rows.into_iter().map(|row| (self.held.len(), row as usize));
            self.piles.entry(key).or_default().rows.extend(places);
        }
        if added > 0 {
            self.held_bytes += batch.get_array_memory_size() + added * size_of::<(usize, usize)>();
            self.held.push(batch);
        }
        if self.held_bytes > self.most_bytes {
            self.spill().map_err(spill_failed)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Sorted<K>> {
        let reopen = |spill: FileWriter<BufWriter<File>>| {
            let file = spill.into_inner()?.into_inner().map_err(|error| error.into_error())?;
            FileReader::try_new(file, None)
        };
        let spill = self.spill.map(reopen).transpose().map_err(spill_failed)?;
        Ok(Sorted { piles: self.piles, held: self.held, spill })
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
        let spill = self.spill.insert(spill);
        for pile in self.piles.values_mut() {
            if let Some(piece) = pile.gather(&self.held) {
                spill.write(&piece?)?;
                pile.spilled.push(self.spilled);
                pile.rows = Vec::new();
                self.spilled += 1;
            }
        }
        (self.held, self.held_bytes) = (Vec::new(), 0);
        Ok(())
    }
}

impl<K: Ord + Clone> Sorted<K> {
    /// Of the piles that have rows, in order.
    pub fn keys(&self) -> Vec<K> {
        self.piles.keys().cloned().collect()
    }

    /// A pile's rows. They can be read again.
    pub fn pieces(&mut self, key: &K) -> impl Iterator<Item = Result<RecordBatch>> {
        let (pile, held, spill) = (self.piles.get(key), &self.held, &mut self.spill);
        let spilled = pile.into_iter().flat_map(|pile| &pile.spilled);
        let spilled = spilled.map(|&index| read_back(spill.as_mut(), index));
        let last = pile.into_iter().filter_map(|pile| pile.gather(held));
        spilled.chain(last).map(|piece| piece.map_err(spill_failed))
    }
}

impl Pile {
    fn gather(&self, held: &[RecordBatch]) -> Option<Result<RecordBatch, ArrowError>> {
        let (&(first, _), &(last, _)) = self.rows.first().zip(self.rows.last())?;
        let rows: Vec<_> = self.rows.iter().map(|&(batch, row)| (batch - first, row)).collect();
        Some(interleave_record_batch(&Vec::from_iter(&held[first..=last]), &rows))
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

fn spill_failed(error: ArrowError) -> Problem {
    disk::write_failed("rows that wait for their turn", error)
}
