//! A batch sync: what to read, where to write it, and how the columns pair up.

mod reader;
pub mod script;

pub use reader::{
    Compression, FileColumn, FileFormat, FileType, HttpFileReader, MysqlReader, Reader,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Problem, Result,
    params::{Params, expand_text},
    table::{MAX_PARTITION_LEVELS, PartitionPart},
    words::{count, keywords},
};

pub const MAX_CONCURRENCY: u32 = 32;

keywords! {
    #[derive(Default)]
    WriteMode as "a write mode" {
        /// Insert Overwrite: replaces the partition, or an unpartitioned table, in one step.
        #[default]
        Overwrite = "overwrite",
        /// Insert Into: adds to what is there.
        Append = "append",
    }
}

/// Writes to a table of the job's own environment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Writer {
    pub table: String,
    #[serde(default)]
    pub partition: Vec<PartitionPart>,
    pub mode: WriteMode,
    /// Stores empty text as NULL.
    #[serde(default)]
    pub empty_as_null: bool,
    /// Each takes the reader's column in the same position, and unlisted ones are NULL.
    /// An empty list means all but the partition columns, in the table's order.
    #[serde(default)]
    pub columns: Vec<String>,
}

/// A job may be saved half filled in; it is checked when it runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncJob {
    pub reader: Reader,
    pub writer: Writer,
    /// The most readers at once. Unless set, one for each core.
    #[serde(default)]
    pub concurrency: Option<u32>,
}

impl SyncJob {
    /// Checks all that can be checked without the source or the table.
    pub fn check(&self) -> Result<()> {
        self.reader.check().map_err(|problem| problem.within("reader"))?;
        let Writer { table, columns, .. } = &self.writer;
        if table.trim().is_empty() {
            return Err(Problem::invalid("No target table is chosen.").field("writer.table"));
        }
        if self.writer.partition.len() > MAX_PARTITION_LEVELS {
            let message = format!("A partition has at most {MAX_PARTITION_LEVELS} levels.");
            return Err(Problem::invalid(message).field("writer.partition"));
        }
        let (read, written) = (self.reader.column_count(), columns.len());
        if read != 0 && written != 0 && read != written {
            let (read, written) = (count(read as u64, "column"), count(written as u64, "column"));
            return Err(Problem::invalid(format!("The job reads {read} but writes {written}."))
                .fix("Columns pair up by position, so list as many on each side.")
                .field("writer.columns"));
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = columns.iter().find(|name| !seen.insert(name.to_lowercase())) {
            return Err(Problem::invalid(format!("The column `{twice}` is written twice."))
                .fix("Map one source column to it.")
                .field("writer.columns"));
        }
        if self.concurrency.is_some_and(|readers| !(1..=MAX_CONCURRENCY).contains(&readers)) {
            let message = format!("Concurrency is 1 to {MAX_CONCURRENCY}.");
            return Err(Problem::invalid(message).field("concurrency"));
        }
        Ok(())
    }

    /// The job with its `${name}` parameters filled in.
    pub fn expand(mut self, params: &Params) -> Result<Self> {
        self.reader = self.reader.expand(params)?;
        self.writer.table = expand_text(&self.writer.table, params)?;
        for part in &mut self.writer.partition {
            part.value = expand_text(&part.value, params)?;
        }
        Ok(self)
    }
}
