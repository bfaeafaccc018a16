//! One reading of some files, in which every probe sees each batch. Its calls block.

use std::{
    panic,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    job::{DataFile, TableRef},
    problem::OrInternal,
    quality::named_column,
    table::Column,
};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use tokio_util::sync::CancellationToken;

use super::{
    keys::{Keys, Share},
    probe::{Probe, Tally},
};
use crate::{
    DataFileReader,
    depot::Depot,
    reader::{Part, footer},
};

/// A row group, which one thread reads.
#[derive(Clone)]
pub(super) struct Unit<'a> {
    /// Which of the checked partitions it is in.
    pub part: usize,
    pub file: &'a DataFile,
    /// Whether the write brings it.
    pub is_new: bool,
    group: usize,
    footer: Arc<ParquetMetaData>,
}

impl Unit<'_> {
    pub fn layout(&self) -> &RowGroupMetaData {
        self.footer.row_group(self.group)
    }

    pub fn rows(&self) -> usize {
        self.layout().num_rows() as usize
    }
}

/// A probe, and what it looks at.
#[derive(Clone, Copy)]
pub(super) struct Gauge<'a> {
    pub probe: &'a Probe,
    pub columns: &'a [String],
    /// Whether it judges the stored rows too.
    pub is_whole: bool,
}

pub(super) struct Pass<'a> {
    pub storage: &'a Depot,
    pub table: &'a TableRef,
    pub keys: &'a Keys,
    pub stop: &'a CancellationToken,
}

impl Pass<'_> {
    pub fn units<'f>(
        &self,
        part: usize,
        file: &'f DataFile,
        is_new: bool,
    ) -> Result<Vec<Unit<'f>>> {
        let footer = Arc::new(footer(self.storage, self.table, file)?.1);
        let unit = |group| Unit { part, file, is_new, group, footer: footer.clone() };
        Ok((0..footer.num_row_groups()).map(unit).collect())
    }

    /// For each gauge, a tally of each unit. It is empty for a unit that did not have to be read.
    pub fn run(&self, units: &[Unit], gauges: &[Gauge], share: Share) -> Result<Vec<Vec<Tally>>> {
        let concerned = Vec::from_iter(gauges.iter().map(|gauge| gauge.concerns(units)));
        let next = AtomicUsize::new(0);
        let work = || -> Result<_> {
            let mut done = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(unit) = units.get(index) else { return Ok(done) };
                let mut open = Vec::new();
                for (gauge, concerned) in gauges.iter().zip(&concerned) {
                    open.push((concerned[index] && !self.is_clean(unit, gauge)?).then_some(gauge));
                }
                done.push((index, self.tally(unit, &open, share)?));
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

    fn tally(&self, unit: &Unit, gauges: &[Option<&Gauge>], share: Share) -> Result<Vec<Tally>> {
        let mut tallies = Vec::from_iter(gauges.iter().map(|_| Tally::default()));
        let mut names = Vec::from_iter(gauges.iter().flatten().flat_map(|gauge| gauge.columns));
        if names.is_empty() {
            return Ok(tallies);
        }
        names.sort();
        names.dedup();
        let columns = names.iter().map(|name| named_column(&self.table.definition, name));
        let mut reader = self.open(unit, columns.collect::<Result<_>>()?, None)?;
        while let Some((values, _)) = reader.next_rows()? {
            if self.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            let of = |name: &String| names.iter().position(|it| *it == name).map(|at| &values[at]);
            for (gauge, tally) in gauges.iter().zip(&mut tallies) {
                let Some(Gauge { probe, columns, .. }) = gauge else { continue };
                let own = Vec::from_iter(columns.iter().filter_map(of));
                probe.look(&own, self.keys, share, tally)?;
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
