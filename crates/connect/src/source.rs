//! What every connector promises.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicU64},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    job::LogEntry,
    source::{Check, SourceColumn},
    stream::{ListedTable, SourceCatalog, SourceTable},
    sync::{FileFormat, Reader},
    table::Column,
};

use crate::{Batch, FoundFiles, Team, database::roll_call::RollCall};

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

    /// The tables that make up a whole database, so no views. Those of other databases than the
    /// data source's own may be left out, unless they are wanted from `everywhere`.
    async fn listing(&self, _everywhere: bool) -> Result<Listing> {
        let listed = |table| (SourceTable { database: String::new(), table }, None, String::new());
        Ok(Listing::new(String::new(), self.tables().await?.into_iter().map(listed)))
    }

    /// Takes part in a roll call as its `nth` data source. Gives the first of them that has the
    /// same tables, which may be itself, or nothing if it can't tell.
    async fn answer(&self, call: &RollCall, _nth: usize) -> Result<Option<usize>> {
        call.together(async { Ok(None) }).await
    }

    /// How a reader has to write this name of a database, a table or a column to mean just that.
    fn quote(&self, name: &str) -> String {
        name.into()
    }

    /// The columns that a scan would give.
    async fn describe(&self, reader: &Reader) -> Result<Vec<SourceColumn>> {
        Ok(self.scan(reader, Parallelism::up_to(1), &[]).await?.columns)
    }

    /// The reader's first rows, in the columns that it lists. Reads no further than it has to.
    /// With `propose`, a file's format is worked out from its name and its first rows.
    async fn preview(&self, reader: &Reader, propose: bool) -> Result<Sample>;

    /// The files that a reader names, where the source has files.
    async fn find_files(&self, reader: &Reader) -> Result<FoundFiles> {
        Err(Problem::invalid(format!("{} has no files.", reader.label())))
    }

    /// The greatest value that a column of whole numbers or text has now, from a source whose scan
    /// may outlast its moment. A cursor must not move past it, since a row that has been read may
    /// change while later rows bring greater values.
    async fn greatest(&self, _reader: &Reader, _column: &SourceColumn) -> Result<Option<String>> {
        Ok(None)
    }

    /// Checks the reader against the source, and prepares to read all its rows.
    ///
    /// `expected` are the columns that the job will fill from this reader's, in order, if it knows
    /// them. They help to make sense of a file that was saved untidily.
    async fn scan(&self, reader: &Reader, most: Parallelism, expected: &[Column]) -> Result<Scan>;

    /// One member's share of a scan, for which every member of the team makes this same call.
    /// `most` is for each of them. The splits of all together keep the promises of one scan.
    ///
    /// An error may just say why the source can't be divided, and `scan` may still succeed.
    async fn scan_share(
        &self,
        reader: &Reader,
        _most: Parallelism,
        _expected: &[Column],
        _team: &Team,
    ) -> Result<Scan> {
        Err(Problem::invalid(format!("{} is read by one process.", reader.label())))
    }
}

pub struct Listing {
    pub catalog: SourceCatalog,
    /// Of the tables that have one.
    pub comments: HashMap<SourceTable, String>,
}

impl Listing {
    /// Each table comes with an estimate of its rows, and its comment.
    pub(crate) fn new(
        own: String,
        found: impl Iterator<Item = (SourceTable, Option<u64>, String)>,
    ) -> Self {
        let (mut tables, mut comments) = (Vec::new(), HashMap::new());
        for (name, rows, comment) in found {
            comments.extend((!comment.is_empty()).then(|| (name.clone(), comment)));
            tables.push(ListedTable { name, rows });
        }
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        Self { catalog: SourceCatalog { own, tables }, comments }
    }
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
    /// Together they give each row exactly once, as of one moment, in no set order. A source that
    /// can't promise the moment gives `Source::greatest`.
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
