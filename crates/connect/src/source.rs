//! What every connector promises.

use std::sync::{Arc, atomic::AtomicU64};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    job::LogEntry,
    source::{Check, SourceColumn},
    sync::{FileFormat, Reader},
    table::Column,
};

use crate::Batch;

/// Another system that holds rows. No method changes anything there.
///
/// A problem's message holds no secret and no row's values. Except in a check, its field is a path
/// inside the reader, and is `source` if the connection is at fault. Its kind is `Interrupted` if
/// starting over may help.
#[async_trait]
pub trait Source: Send + Sync {
    /// Tries the connection step by step, up to the first step that fails.
    async fn test(&self) -> Vec<Check>;

    /// The names that a reader may give as its table, in order.
    async fn tables(&self) -> Result<Vec<String>>;

    /// The reader's first rows, in the columns that it lists. Reads no further than it has to.
    /// With `propose`, a file's format is worked out from its name and its first rows.
    async fn preview(&self, reader: &Reader, propose: bool) -> Result<Sample>;

    /// Checks the reader against the source, and prepares to read all its rows.
    ///
    /// `expected` are the columns that the job will fill from this reader's, in order, if it knows
    /// them. They help to make sense of a file that was saved untidily.
    async fn scan(&self, reader: &Reader, most: Parallelism, expected: &[Column]) -> Result<Scan>;
}

/// One part of a scan, which can be read at the same time as the others.
pub trait Split: Send {
    /// Hands each batch to `sink`, and blocks meanwhile: call it inside `spawn_blocking`.
    ///
    /// `Ok` means that the source confirmed the end of its rows, and holds closing notes for the
    /// log. An error, the sink's included, first ends the work at the source, and makes the whole
    /// scan's rows worthless.
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>>;
}

pub type Sink<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

#[derive(Default)]
pub struct Scan {
    /// One for each column of a batch. Empty if nothing tells them, as in an empty file.
    pub columns: Vec<SourceColumn>,
    /// Together they give each row exactly once, as of one moment, in no set order.
    pub splits: Vec<Box<dyn Split>>,
    /// How the source is read, and why, for the job's log.
    pub notes: Vec<LogEntry>,
    /// All that the source has, listed or not. Empty if they have no names, and for a query.
    pub available: Vec<SourceColumn>,
    pub extent: Extent,
    /// A copy of a text file's first rows, from which to learn how it spells dates and numbers.
    pub head: Option<Batch>,
}

/// How much there is to read.
#[derive(Debug, Clone, Default)]
pub enum Extent {
    #[default]
    Unknown,
    /// An estimate.
    Rows(u64),
    /// Stored bytes, and how many of them the splits have taken so far.
    Bytes { total: u64, taken: Arc<AtomicU64> },
}

#[derive(Default)]
pub struct Sample {
    pub columns: Vec<SourceColumn>,
    /// Up to `PREVIEW_ROWS` rows. A file gives more, up to some thousands, to judge types by.
    pub batches: Vec<Batch>,
    pub proposed: Option<FileFormat>,
    /// A workbook's.
    pub sheets: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Parallelism {
    /// The most splits.
    pub readers: usize,
    /// The fewest rows that are worth a reader of their own.
    pub rows_per_reader: u64,
}

impl Parallelism {
    pub fn up_to(readers: usize) -> Self {
        Self { readers, rows_per_reader: 10_000 }
    }

    pub(crate) fn readers_for(self, rows: u64) -> usize {
        (rows / self.rows_per_reader.max(1)).min(self.readers as u64).max(1) as usize
    }
}

pub(crate) fn passed(name: &str, detail: impl Into<String>) -> Check {
    Check { name: name.into(), detail: detail.into(), problem: None }
}

pub(crate) fn failed(name: &str, problem: Problem) -> Check {
    Check { name: name.into(), detail: String::new(), problem: Some(problem) }
}

/// A connection's problem, as one of a reader that uses the data source.
pub(crate) fn of_source(name: &str, problem: Problem) -> Problem {
    let message = format!("The data source `{name}` can't be used. {}", problem.message);
    Problem { message, ..problem }.field("source")
}

pub(crate) fn wrong_kind(name: &str, reader: &Reader) -> Problem {
    let kind = reader.label();
    Problem::invalid(format!("The job reads {kind}, but the data source `{name}` is another kind."))
        .fix(format!("Choose a {kind} data source."))
        .field("source")
}
