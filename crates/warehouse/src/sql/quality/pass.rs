//! One reading of some files, in which every probe sees each batch. Its calls block.

use std::{
    panic,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    job::{DataFile, Storage, TableRef},
    problem::OrInternal,
    quality::named_column,
    table::Column,
};
use tokio_util::sync::CancellationToken;

use super::{
    keys::{Keys, Share},
    probe::{Probe, Tally},
};
use crate::{
    DataFileReader,
    reader::{Part, footer},
};

/// A row group, which one thread reads.
#[derive(Clone, Copy)]
pub(super) struct Unit<'a> {
    /// Which of the checked partitions it is in.
    pub part: usize,
    pub file: &'a DataFile,
    group: usize,
}

/// A probe, and the columns that it looks at.
pub(super) type Gauge<'a> = (&'a Probe, &'a [String]);

pub(super) struct Pass<'a> {
    pub storage: &'a Storage,
    pub table: &'a TableRef,
    pub keys: &'a Keys,
    pub stop: &'a CancellationToken,
}

impl Pass<'_> {
    pub fn units<'f>(&self, part: usize, files: &'f [DataFile]) -> Result<Vec<Unit<'f>>> {
        let mut units = Vec::new();
        for file in files {
            let groups = footer(self.storage, self.table, file)?.1.num_row_groups();
            units.extend((0..groups).map(|group| Unit { part, file, group }));
        }
        Ok(units)
    }

    /// For each gauge, a tally of each unit.
    pub fn run(&self, units: &[Unit], gauges: &[Gauge], share: Share) -> Result<Vec<Vec<Tally>>> {
        let mut names = Vec::from_iter(gauges.iter().flat_map(|(_, names)| names.iter()));
        names.sort();
        names.dedup();
        let columns = names.iter().map(|name| named_column(&self.table.definition, name));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let next = AtomicUsize::new(0);
        let work = || {
            let mut done = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(unit) = units.get(index) else { return Ok(done) };
                done.push((index, self.tally(unit, &columns, gauges, share)?));
            }
        };
        let threads = thread::available_parallelism().or_internal()?.get().min(units.len());
        let done: Result<Vec<_>> = thread::scope(|scope| {
            let running = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
            let joined = running.into_iter().map(thread::ScopedJoinHandle::join);
            joined.map(|ended| ended.unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
        });
        let mut done = Vec::from_iter(done?.into_iter().flatten());
        done.sort_by_key(|(index, _)| *index);
        let mut by_gauge = Vec::from_iter(gauges.iter().map(|_| Vec::new()));
        for (_, tallies) in done {
            by_gauge.iter_mut().zip(tallies).for_each(|(all, tally)| all.push(tally));
        }
        Ok(by_gauge)
    }

    fn tally(
        &self,
        unit: &Unit,
        columns: &[&Column],
        gauges: &[Gauge],
        share: Share,
    ) -> Result<Vec<Tally>> {
        let mut reader = self.open(unit, columns.to_vec(), None)?;
        let mut tallies = Vec::from_iter(gauges.iter().map(|_| Tally::default()));
        while let Some((values, _)) = reader.next_rows()? {
            if self.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            let of = |name: &String| {
                columns.iter().position(|it| it.name == *name).map(|at| &values[at])
            };
            for ((probe, names), tally) in gauges.iter().zip(&mut tallies) {
                probe.look(
                    &Vec::from_iter(names.iter().filter_map(of)),
                    self.keys,
                    share,
                    tally,
                )?;
            }
        }
        tallies.iter_mut().for_each(Tally::close);
        Ok(tallies)
    }

    /// Some of a unit's rows, whole and as text.
    pub fn rows(&self, unit: &Unit, rows: &[usize], zone: Tz) -> Result<Vec<Vec<Option<String>>>> {
        let columns = self.table.definition.all_columns().collect();
        let (mut reader, mut found) = (self.open(unit, columns, Some(rows))?, Vec::new());
        while let Some((values, count)) = reader.next_rows()? {
            found.extend((0..count).map(|row| super::shown_row(&values, row, zone)));
        }
        Ok(found)
    }

    fn open<'r>(
        &'r self,
        unit: &Unit<'r>,
        columns: Vec<&'r Column>,
        rows: Option<&[usize]>,
    ) -> Result<DataFileReader<'r>> {
        let part = Some(Part { group: unit.group, rows });
        DataFileReader::open_part(self.storage, self.table, unit.file, columns, part)
    }
}
