//! Reads a table's rows from the source into files, while the stream goes on.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arrow::array::RecordBatch;
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    capture::Shape,
    job::DataFile,
    problem::OrInternal,
    stream::{CopyProgress, SourceTable, StreamDefinition},
};
use headrace_connect::{Batch, Split};
use headrace_warehouse::{
    capture::{Folder, Workbench},
    depot::Shelf,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{engine::Common, fit::Fit, reader::Turn, settle::Settled, spool::Spool, task::Task};
use crate::sync::{Pace, on_threads};

/// Each may have a spool open.
const MOST_COPIES: usize = 32;
const MOST_SETTLING: usize = 2;

/// One attempt to learn the source's state. Dropping it ends its work and removes its files.
pub struct Copy {
    pub stage: Stage,
    /// The table's changes that the copy lacks.
    pub spool: Spool,
    /// The values in the spool that are NULL because they don't fit.
    pub unfit: u64,
    pub expected: Option<u64>,
    pub stop: CancellationToken,
    rows: Arc<AtomicU64>,
    told: Option<CopyProgress>,
    _ends_work: DropGuard,
}

pub enum Stage {
    Asked(Turn),
    Reading {
        task: Task<Copied>,
        readers: usize,
    },
    /// The spool makes it exact at any boundary past this probe.
    Read {
        copied: Copied,
        probe: u64,
    },
    /// The cause may be a change of the table that the reader has yet to come to.
    Failed {
        problem: Problem,
        probe: u64,
    },
    /// The state of this watermark is folded or compared.
    Settling {
        task: Task<Settled>,
        at: Timestamp,
    },
}

impl Copy {
    pub fn new(turn: Turn, common: &Common) -> Self {
        let stop = common.context.stop.child_token();
        Self {
            stage: Stage::Asked(turn),
            spool: Spool::new(&common.context),
            unfit: 0,
            expected: None,
            _ends_work: stop.clone().drop_guard(),
            stop,
            rows: Arc::default(),
            told: None,
        }
    }

    /// How far it is, if that is news.
    pub fn progress(&mut self) -> Option<CopyProgress> {
        let now = CopyProgress { rows: self.rows.load(Relaxed), expected: self.expected };
        (self.told.replace(now) != Some(now)).then_some(now)
    }

    /// Reads into the folder of the table `base`, or else into a scratch folder.
    pub fn read(
        &mut self,
        splits: Vec<Box<dyn Split>>,
        (table, shape): (SourceTable, Shape),
        base: Option<Uuid>,
        common: &Common,
    ) {
        let bench = Workbench { stop: self.stop.clone(), ..common.bench.clone() };
        let scratch = Scratch::new(&bench);
        let reading = Arc::new(Reading {
            folder: base.map_or(Folder::Scratch(scratch.id), Folder::Table),
            bench,
            table,
            shape,
            unfit_as_null: common.definition.unfit_as_null,
            zone: common.context.timezone,
            pace: common.pace.clone(),
            rows: self.rows.clone(),
            unfit: AtomicU64::new(0),
        });
        let readers = splits.len();
        let task = Task::spawn(&common.tasks, async move {
            let read = |split| {
                let reading = reading.clone();
                move || reading.read(split)
            };
            let reads: Vec<_> = splits.into_iter().map(read).collect();
            let parts = on_threads(reads, &reading.bench.stop).await?;
            let files = parts.into_iter().flat_map(Unpublished::publish).collect();
            let (folder, unfit) = (reading.folder, reading.unfit.load(Relaxed));
            let files = Unpublished::new(&reading.bench, folder, files);
            Ok(Copied { folder, files, unfit, scratch })
        });
        self.stage = Stage::Reading { task, readers };
    }
}

struct Reading {
    bench: Workbench,
    folder: Folder,
    table: SourceTable,
    shape: Shape,
    unfit_as_null: bool,
    zone: chrono_tz::Tz,
    pace: Arc<Pace>,
    rows: Arc<AtomicU64>,
    unfit: AtomicU64,
}

impl Reading {
    fn read(&self, split: Box<dyn Split>) -> Result<Unpublished> {
        let Self { bench, folder, table, shape, .. } = self;
        let fit = Fit { table, shape, unfit_as_null: self.unfit_as_null, zone: self.zone };
        let mut writer = bench.state_writer(*folder, &table.to_string(), shape);
        let mut write = |batch: Batch| {
            let fitted = fit.apply(&batch.columns, |_| true)?;
            if let Some((_, problem)) = fitted.refused {
                return Err(problem);
            }
            self.unfit.fetch_add(fitted.unfit.len() as u64, Relaxed);
            self.rows.fetch_add(batch.rows as u64, Relaxed);
            let columns = fitted.columns.into_iter().map(|values| ("", values));
            writer.write(&RecordBatch::try_from_iter(columns).or_internal()?)
        };
        split.read(&mut |batch| self.pace.pass(batch, &bench.stop, &mut write))?;
        Ok(Unpublished::new(bench, *folder, writer.finish()?))
    }
}

/// The source's rows as they were read.
pub struct Copied {
    pub folder: Folder,
    pub files: Unpublished,
    pub unfit: u64,
    pub scratch: Scratch,
}

/// Files that are removed with it.
pub struct Unpublished {
    shelf: Shelf,
    pub files: Vec<DataFile>,
}

impl Unpublished {
    pub fn new(bench: &Workbench, folder: Folder, files: Vec<DataFile>) -> Self {
        Self { shelf: bench.shelf(folder), files }
    }

    pub fn publish(mut self) -> Vec<DataFile> {
        std::mem::take(&mut self.files)
    }
}

impl Drop for Unpublished {
    fn drop(&mut self) {
        self.shelf.discard(self.files.drain(..).map(|file| file.name));
    }
}

/// A scratch folder that is removed with it.
pub struct Scratch {
    pub id: Uuid,
    shelf: Shelf,
}

impl Scratch {
    fn new(bench: &Workbench) -> Self {
        let id = Uuid::from_u128(rand::random());
        Self { id, shelf: bench.shelf(Folder::Scratch(id)) }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.shelf.remove_all().ok();
    }
}

/// What all tables' copies are busy with.
#[derive(Default)]
pub struct Load {
    copies: usize,
    is_asking: bool,
    readers: usize,
    settling: usize,
}

impl Load {
    pub fn of<'a>(copies: impl Iterator<Item = &'a Copy>) -> Self {
        let mut load = Self::default();
        for copy in copies {
            load.copies += 1;
            match &copy.stage {
                Stage::Asked(_) => load.is_asking = true,
                Stage::Reading { task, readers } if !task.has_ended() => load.readers += readers,
                Stage::Settling { .. } => load.settling += 1,
                _ => {}
            }
        }
        load
    }

    /// One is asked for at a time, since only the answer tells how many readers it takes.
    pub fn admit_copy(&mut self, definition: &StreamDefinition) -> bool {
        let has_room = self.copies < MOST_COPIES && self.readers < definition.copy_readers as usize;
        has_room && !std::mem::replace(&mut self.is_asking, true)
    }

    pub fn admit_settling(&mut self) -> bool {
        self.settling += 1;
        self.settling <= MOST_SETTLING
    }
}
