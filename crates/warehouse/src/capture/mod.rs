//! A captured table's files: writing its log, and finding its state from a checkpoint and the log.
//!
//! All calls block. They hold about [`Workbench::memory`], and a bit for each row of a changed table.

mod changes;
mod compare;
mod diff;
pub(crate) mod digest;
mod fill;
mod find;
mod ledger;
mod log_writer;
mod mapping;
mod marks;
mod part;
mod state;
mod survivors;
mod tail;

use headrace_api::{Problem, Result, Uuid, capture::Shape, table::Column};
use tokio_util::sync::CancellationToken;

pub use self::{
    changes::{Shaped, fills_since, read_changes},
    diff::{Diff, diff},
    fill::fill_text,
    find::Found,
    log_writer::{LogKind, LogRows, LogWriter},
    state::{Start, State, Survivors},
};
pub(crate) use self::{
    mapping::{Origin, lasting_key},
    part::{Part, StoredFile},
    tail::whole_log,
};
use crate::{
    PartitionWriter,
    depot::{Depot, Shelf},
    types::schema_of,
};

/// Where a job works on captured tables, and within which limits.
#[derive(Debug, Clone)]
pub struct Workbench {
    pub storage: Depot,
    pub job: Uuid,
    /// Ends a call with `Problem::cancelled`.
    pub stop: CancellationToken,
    /// In bytes, for one call. What doesn't fit goes through the job's scratch folder.
    pub memory: usize,
    /// The size of a state's files. A change of one row has one of them written again.
    pub file_bytes: usize,
    /// How many threads compare a checkpoint's keys with the log's.
    pub threads: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Folder {
    /// A table's. Files are made durable there.
    Table(Uuid),
    /// Any id names one in the job's scratch folder. Nothing is synced, and the caller removes it.
    Scratch(Uuid),
}

impl Workbench {
    pub fn new(storage: &Depot, job: Uuid, stop: &CancellationToken) -> Self {
        let (storage, stop) = (storage.clone(), stop.clone());
        Self { storage, job, stop, memory: 64 << 20, file_bytes: 16 << 20, threads: 1 }
    }

    pub fn shelf(&self, folder: Folder) -> Shelf {
        match folder {
            Folder::Table(table) => self.storage.shelf(table),
            Folder::Scratch(id) => {
                Shelf::local(&self.storage, self.storage.scratch(self.job).join(id.to_string()))
            }
        }
    }

    /// Writes a copy of the source's rows, or any other state. `name` is for messages.
    pub fn state_writer(&self, folder: Folder, name: &str, shape: &Shape) -> PartitionWriter {
        self.writer(folder, name, &shape.stored_columns()).rolling_at(self.file_bytes)
    }

    fn writer(&self, folder: Folder, name: &str, columns: &[Column]) -> PartitionWriter {
        let (shelf, schema) = (self.shelf(folder), schema_of(columns));
        let writer = PartitionWriter::on_shelf(self.job, shelf, name.into(), schema);
        if matches!(folder, Folder::Scratch(_)) { writer.unsynced() } else { writer }
    }

    pub(crate) fn go_on(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(Problem::cancelled()) } else { Ok(()) }
    }
}
