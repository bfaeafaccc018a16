//! Keeps a statement's rows in the job's scratch folder.

use std::{path::PathBuf, sync::Arc};

use arrow::{
    array::{ArrayRef, RecordBatch, StringArray},
    datatypes::DataType,
    error::ArrowError,
};
use chrono_tz::Tz;
use headrace_api::{
    Problem, ProblemKind, Result,
    problem::OrInternal,
    query::{FIRST_PAGE_ROWS, ResultColumn, ValueKind},
};

use super::{Outcome, Session, engine::Sink};
use crate::{disk, results::RowsWriter, types::column_type};

const MAX_SCRIPT_BYTES: u64 = 4 << 30;

pub(super) fn column(name: String, data_type: &DataType) -> ResultColumn {
    let known = column_type(data_type);
    let kind = match data_type {
        DataType::Boolean => ValueKind::Boolean,
        _ if data_type.is_numeric() => ValueKind::Number,
        _ if data_type.is_nested() => ValueKind::Nested,
        _ => ValueKind::Text,
    };
    let type_name = known.map_or("VOID".into(), |known| known.to_string());
    ResultColumn { name, type_name, kind, masked: false }
}

pub(super) struct Pages {
    path: PathBuf,
    /// The script's time zone, if it is not the workspace's.
    own_zone: Option<Tz>,
    /// Absent until there is a row.
    writer: Option<RowsWriter>,
    /// Rows of text that have not been written yet.
    pushed: Vec<Vec<Option<String>>>,
    /// With those of the script's earlier statements.
    pub script_bytes: u64,
    pub outcome: Outcome,
}

impl Pages {
    pub fn new(
        session: &Session,
        zone: Tz,
        statement: u32,
        columns: Vec<ResultColumn>,
        script_bytes: u64,
    ) -> Self {
        Self {
            path: session.storage.result_rows(session.job, statement),
            own_zone: (zone != session.timezone).then_some(zone),
            writer: None,
            pushed: Vec::new(),
            script_bytes,
            outcome: Outcome { columns, ..Outcome::default() },
        }
    }

    /// Adds a row to a result that is all text.
    pub fn push(&mut self, row: Vec<Option<String>>) -> Result<()> {
        self.pushed.push(row);
        if self.pushed.len() < FIRST_PAGE_ROWS { Ok(()) } else { self.write_pushed() }
    }

    fn write_pushed(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.pushed);
        let columns = self.outcome.columns.iter().enumerate().map(|(index, column)| {
            let values: StringArray = rows.iter().map(|row| row[index].as_deref()).collect();
            (&column.name, Arc::new(values) as ArrayRef)
        });
        self.write(&RecordBatch::try_from_iter(columns).or_internal()?)
    }
}

impl Sink for Pages {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let writer = match &mut self.writer {
            _ if batch.num_rows() == 0 => return Ok(()),
            Some(writer) => writer,
            none => {
                none.insert(RowsWriter::create(&self.path, batch.schema_ref()).map_err(failed)?)
            }
        };
        writer.write(batch).map_err(failed)?;
        if self.script_bytes + writer.bytes() > MAX_SCRIPT_BYTES {
            let message =
                format!("The script's results are larger than {} GiB.", MAX_SCRIPT_BYTES >> 30);
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Add a LIMIT, or INSERT the rows into a table."));
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if !self.pushed.is_empty() {
            self.write_pushed()?;
        }
        if let Some(mut writer) = self.writer.take() {
            self.outcome.pages = writer.finish(self.own_zone).map_err(failed)?;
            self.outcome.rows = writer.rows();
            self.script_bytes += writer.bytes();
        }
        Ok(())
    }
}

fn failed(error: ArrowError) -> Problem {
    match error {
        ArrowError::IoError(_, cause) => disk::write_failed("the query's results", cause),
        other => Problem::internal(other),
    }
}
