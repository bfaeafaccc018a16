//! A batch sync: what to read, what to do to each row, where to write it, and how fast.

mod channel;
mod date_pattern;
pub mod dirty;
mod drift;
mod file;
mod increment;
mod inspect;
mod reader;
pub mod script;
mod step;
mod writer;

pub use channel::{
    Channel, DEFAULT_RETRIES, DirtyLimit, ExecuteMode, MAX_CONCURRENCY, MAX_RETRIES,
};
pub use date_pattern::{DatePattern, Moment};
pub use drift::{Drift, Retyped};
pub use file::{
    Compression, DecimalMark, Field, FileColumn, FileFormat, FileReader, FileType, Store,
    check_no_secret,
};
pub use increment::{
    ChangedFiles, CursorRule, DEFAULT_OVERLAP_NUMBERS, DEFAULT_OVERLAP_SECONDS,
    DEFAULT_WINDOW_START, FilesRule, FirstRun, Increment, NewRows, WindowRule,
};
pub(crate) use inspect::endpoints;
pub use inspect::{Fate, ImportScript, MappedRow, PreviewSync, SyncPreview};
pub use reader::{
    DatabaseReader, Generated, Reader, StreamColumn, StreamReader, ValueType, WarehouseReader,
};
use serde::{Deserialize, Serialize};
pub use step::{Comparison, Digest, MAX_STEPS, Side, Step};
use utoipa::ToSchema;
pub use writer::{
    DatabaseTarget, FileMode, FileTarget, LoadMode, StreamTarget, Target, WarehouseTarget,
    WriteMode, Writer,
};

use crate::{Problem, Result, params::Params, source::SourceColumn, words::count};

/// A job may be saved half filled in; it is checked when it runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncJob {
    pub reader: Reader,
    /// Applied to the reader's columns, in order.
    #[serde(default)]
    pub steps: Vec<Step>,
    pub writer: Writer,
    #[serde(default)]
    pub channel: Channel,
    /// Unless set, each run reads all rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub increment: Option<Increment>,
    /// All the source's columns when the mapping was made. Each run compares them with today's.
    #[serde(default)]
    pub source_columns: Vec<SourceColumn>,
}

impl SyncJob {
    /// Checks all that can be checked without the source or the target.
    pub fn check(&self) -> Result<()> {
        self.check_reading()?;
        self.writer.check().map_err(|problem| problem.within("writer"))?;
        self.channel.check().map_err(|problem| problem.within("channel"))?;
        self.increment.iter().try_for_each(|increment| increment.check(self))?;
        let added = self.steps.iter().filter(|step| matches!(step, Step::Compute { .. })).count();
        let (read, written) = (self.reader.column_count(), self.writer.columns.len());
        if read != 0 && written != 0 && read + added != written {
            let read = count((read + added) as u64, "column");
            let written = count(written as u64, "column");
            return Err(Problem::invalid(format!("The job reads {read} but writes {written}."))
                .fix("Columns pair up by position, so list as many on each side, with any partition column that the rows give.")
                .field("writer.columns"));
        }
        Ok(())
    }

    /// Checks the reader and the steps, which a preview can run before there is a target.
    pub fn check_reading(&self) -> Result<()> {
        self.reader.check().map_err(|problem| problem.within("reader"))?;
        step::check_all(&self.steps, self.reader.column_count())
    }

    /// The job with its `${name}` parameters filled in.
    pub fn expand(mut self, params: &Params) -> Result<Self> {
        self.reader = self.reader.expand(params)?;
        self.steps.iter_mut().try_for_each(|step| step.expand(params))?;
        self.writer.target.expand(params)?;
        self.increment.iter_mut().try_for_each(|increment| increment.expand(params))?;
        Ok(self)
    }

    /// The names of the data sources that it reads and writes.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.reader.sources().into_iter().chain(self.writer.target.source().map(|(name, _)| name))
    }
}

fn missing<T>(what: &str, field: &str) -> Result<T> {
    Err(Problem::invalid(format!("No {what} is given."))
        .fix("Fill it in, in the form or in the job's JSON.")
        .field(field))
}
