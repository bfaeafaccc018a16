//! Writes all of a statement's rows as one file.

mod layout;
mod lines;
mod parquet;
mod xlsx;

use std::{collections::HashSet, error::Error, fs::File, path::PathBuf};

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result, Uuid,
    job::Storage,
    problem::OrInternal,
    query::{ExportFormat, ResultColumn, StatementResult},
};
pub use layout::{Dialect, Layout};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::{disk, results::StoredRows};

pub struct Export {
    pub storage: Storage,
    /// The job that ran the statement.
    pub query: Uuid,
    pub result: StatementResult,
    /// The workspace's.
    pub zone: Tz,
    pub stop: CancellationToken,
}

/// A batch, with the number of rows before it and the zone in which its instants are shown.
struct Piece {
    first_row: u64,
    batch: RecordBatch,
    zone: Tz,
}

impl Export {
    /// The file gets its name, `Storage::export`, only once it is whole. This blocks.
    pub fn write(&self, format: ExportFormat) -> Result<()> {
        // A query that ran on a worker and gave no rows has left no folder.
        std::fs::create_dir_all(self.folder()).map_err(write_failed)?;
        let mut unfinished = NamedTempFile::new_in(self.folder()).map_err(write_failed)?;
        let file = unfinished.as_file_mut();
        match format {
            ExportFormat::Csv => lines::write(self, Dialect::SpreadsheetCsv, file),
            ExportFormat::PlainCsv => lines::write(self, Dialect::Csv, file),
            ExportFormat::Json => lines::write(self, Dialect::Json, file),
            ExportFormat::Xlsx => xlsx::write(self, file),
            ExportFormat::Parquet => parquet::write(self, file),
        }?;
        let path = self.storage.export(self.query, self.result.statement, format);
        unfinished.persist(path).map(drop).map_err(write_failed)
    }

    fn folder(&self) -> PathBuf {
        self.storage.scratch(self.query)
    }

    fn stored_path(&self) -> PathBuf {
        self.storage.result_rows(self.query, self.result.statement)
    }

    /// Every `step`th piece, from the one at `start`.
    fn pieces(&self, start: usize, step: usize) -> Result<impl Iterator<Item = Result<Piece>>> {
        let open =
            || StoredRows::open(Box::new(File::open(self.stored_path()).or_internal()?), self.zone);
        let stored = (self.result.rows > 0).then(open).transpose()?;
        Ok(stored.into_iter().flat_map(move |mut stored| {
            (start..stored.batch_count()).step_by(step).map(move |index| {
                if self.stop.is_cancelled() {
                    return Err(Problem::cancelled());
                }
                let (first_row, batch) = stored.batch(index)?;
                Ok(Piece { first_row, batch, zone: stored.zone })
            })
        }))
    }
}

/// Numbers a repeated name, for the formats that find a column by its name.
fn distinct_names(columns: &[ResultColumn]) -> Vec<String> {
    let mut taken: HashSet<String> = columns.iter().map(|it| it.name.to_lowercase()).collect();
    let mut seen = HashSet::new();
    let mut numbered = |name: &str| {
        let mut candidates = (2..).map(|number| format!("{name}_{number}"));
        candidates.find(|it| taken.insert(it.to_lowercase())).expect("numbers don't run out")
    };
    let name = |ResultColumn { name, .. }: &ResultColumn| {
        if seen.insert(name.to_lowercase()) { name.clone() } else { numbered(name) }
    };
    columns.iter().map(name).collect()
}

fn write_failed(error: impl Error) -> Problem {
    disk::write_failed("the export", error)
}
