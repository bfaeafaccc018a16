//! Merges staged rows into a table by key, and encodes as little of the table again as it can.
//!
//! Only key columns are read to find the rows that are replaced. Those rows are then compared with
//! the new ones, and a file in which none differs stays. In any other, only the columns that differ
//! are encoded again, row group by row group, and the rest is copied as it is stored.

mod group;
mod keys;
mod rewrite;
#[cfg(test)]
mod tests;

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use arrow::{array::ArrayRef, compute::concat};
use headrace_api::{
    Problem, Result,
    job::{DataFile, TableRef},
    problem::OrInternal,
    table::Column,
};

use self::group::Group;
use crate::{PartitionWriter, capture::Workbench};

/// Its calls block. They hold about the bench's memory, and a bit for each row that goes.
pub struct Merge<'a> {
    pub bench: &'a Workbench,
    pub table: &'a TableRef,
    /// Any of the table's columns, its partition columns included.
    pub key: Vec<&'a Column>,
    pub winner: Winner<'a>,
}

/// Which of several staged rows with one key is kept.
#[derive(Clone, Copy)]
pub enum Winner<'a> {
    /// The one with the greatest number or time in this column, and of those the last.
    Greatest(&'a Column),
    Last,
    /// The merge fails.
    Unknown,
}

#[derive(Debug, Default)]
pub struct Merged {
    /// The files to add, which are stored.
    pub files: Vec<DataFile>,
    /// The names of the present files that go.
    pub removed: Vec<String>,
    pub counts: Counts,
}

/// What has become of the staged rows.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Counts {
    pub added: u64,
    pub replaced: u64,
    pub unchanged: u64,
    /// By another staged row with the same key.
    pub superseded: u64,
}

impl<'a> Merge<'a> {
    /// Afterwards one row has each staged key, in whichever partition of `present` it was before.
    pub fn run(&self, present: &[DataFile], staged: &[DataFile]) -> Result<Merged> {
        let mut new = self.groups(staged)?;
        let mut old = if new.is_empty() { Vec::new() } else { self.groups(present)? };
        // Rows that don't fit in memory stay in their files, and the old ones are taken out.
        let bytes: u64 = new.iter().map(|group| group.decoded_bytes).sum();
        let fits = !old.is_empty() && bytes <= self.bench.memory as u64 / 4;
        let held = fits.then(|| self.hold(&new)).transpose()?;
        let mut counts = keys::pair(self, &mut old, &mut new, fits)?;
        let held = held.unwrap_or_default();

        let differences = self.in_parallel(&old, |group| rewrite::compare(self, group, &held))?;
        for (group, found) in old.iter_mut().zip(differences) {
            let same = (group.patches.len() - found.patches.len()) as u64;
            (counts.unchanged, counts.replaced) = (counts.unchanged + same, counts.replaced - same);
            (group.patches, group.changed) = (found.patches, found.columns);
        }

        let (mut merged, mut pieces) = (Merged { counts, ..Merged::default() }, Vec::new());
        for file in old.chunk_by(Group::shares_file).filter(|file| is_edited(file)) {
            merged.removed.push(file[0].file.name.clone());
            pieces.extend(rewrite::pieces(file, self.bench.file_bytes as u64));
        }
        let (spent, kept): (Vec<_>, Vec<_>) =
            new.chunk_by(Group::shares_file).partition(|file| is_edited(file));
        pieces.extend(&spent);
        let writers = self.in_parallel(&pieces, |piece| rewrite::write(self, piece, &held))?;
        for (piece, files) in pieces.iter().zip(PartitionWriter::finish_all(writers)?) {
            merged.files.extend(files.into_iter().map(|it| rewrite::sketched(it, piece[0].file)));
        }
        merged.files.extend(kept.iter().map(|file| file[0].file.clone()));
        let spent = Vec::from_iter(spent.iter().map(|file| file[0].file.name.clone()));
        // One that stays behind is in no table, and upkeep removes it.
        self.bench.storage.shelf(self.table.id).remove(&spent).ok();
        Ok(merged)
    }

    fn groups<'f>(&self, files: &'f [DataFile]) -> Result<Vec<Group<'f>>> {
        let (mut groups, mut rows) = (Vec::new(), 0);
        for file in files {
            self.bench.go_on()?;
            groups.extend(Group::all_of(self, file, rows)?);
            rows += file.rows;
        }
        Ok(groups)
    }

    /// All the groups' rows, as one array for each column of the files.
    fn hold(&self, groups: &[Group]) -> Result<Vec<ArrayRef>> {
        let (columns, mut batches) = (self.stored_columns(), Vec::new());
        for group in groups {
            group.read(self, columns.clone(), None, |values, _| {
                batches.push(values);
                Ok(())
            })?;
        }
        let joined = |index: usize| {
            concat(&Vec::from_iter(batches.iter().map(|batch| &*batch[index]))).or_internal()
        };
        (0..columns.len()).map(joined).collect()
    }

    fn stored_columns(&self) -> Vec<&'a Column> {
        self.table.definition.columns.iter().collect()
    }

    /// Each item's outcome, in order. After a failure no further item is begun.
    fn in_parallel<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let take_turns = || -> Result<Vec<(usize, T)>> {
            let mut done = Vec::new();
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(item) = items.get(index) else { return Ok(done) };
                done.push((index, work(item).inspect_err(|_| next.store(items.len(), Relaxed))?));
            }
        };
        let turns: Vec<_> = thread::scope(|scope| {
            let threads = self.bench.threads.max(1).min(items.len());
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(take_turns)).collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        let mut done = Vec::new();
        for turn in turns {
            done.extend(turn.map_err(|_| Problem::internal("a thread of the merge has crashed"))??);
        }
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, outcome)| outcome).collect())
    }
}

fn is_edited(groups: &[Group]) -> bool {
    groups.iter().any(|group| group.dropped.is_some() || !group.patches.is_empty())
}
