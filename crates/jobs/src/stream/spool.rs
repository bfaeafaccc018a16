//! Changes that wait on disk for their record ids.

use std::{
    fs::{self, File},
    io::{BufReader, BufWriter, Seek},
    path::PathBuf,
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, UInt8Array},
    datatypes::UInt8Type,
    error::ArrowError,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use headrace_api::{Problem, Result};
use headrace_connect::changes::RowKind;

use super::{changes::Changes, sequence::Sequence};
use crate::{Context, sync::disk_failed};

const KINDS: [RowKind; 4] = [RowKind::Insert, RowKind::Before, RowKind::After, RowKind::Delete];

/// All its changes have one shape. Its file has no name, so nothing is left of it.
pub struct Spool {
    folder: PathBuf,
    file: Option<StreamWriter<BufWriter<File>>>,
}

pub struct Replay(Option<StreamReader<BufReader<File>>>);

impl Spool {
    pub fn new(context: &Context) -> Self {
        Self { folder: context.storage.scratch(context.job), file: None }
    }

    pub fn is_empty(&self) -> bool {
        self.file.is_none()
    }

    pub fn push(&mut self, changes: &Changes) -> Result<()> {
        if changes.marks.is_empty() { Ok(()) } else { self.write(changes).map_err(failed) }
    }

    pub fn replay(self) -> Result<Replay> {
        let reopen = |writer: StreamWriter<BufWriter<File>>| {
            let mut file = writer.into_inner()?.into_inner().map_err(|it| it.into_error())?;
            file.rewind()?;
            StreamReader::try_new_buffered(file, None)
        };
        self.file.map(reopen).transpose().map(Replay).map_err(failed)
    }

    /// A batch has the kinds, each column's values, and then each column's absent rows.
    fn write(&mut self, changes: &Changes) -> Result<(), ArrowError> {
        let code = |kind| KINDS.iter().take_while(|&&other| other != kind).count() as u8;
        let kinds = UInt8Array::from_iter_values(changes.marks.iter().map(|it| code(it.kind)));
        let absent = (0..changes.columns.len()).map(|it| Arc::new(changes.absent_in(it)) as _);
        let arrays = [Arc::new(kinds) as ArrayRef].into_iter().chain(changes.columns.clone());
        let fields = arrays.chain(absent).map(|array| ("", array, true));
        let batch = RecordBatch::try_from_iter_with_nullable(fields)?;
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                fs::create_dir_all(&self.folder)?;
                let file = tempfile::tempfile_in(&self.folder)?;
                StreamWriter::try_new_buffered(file, batch.schema_ref())?
            }
        };
        self.file.insert(file).write(&batch)
    }
}

impl Replay {
    /// The next changes, marked as the next of `sequence`.
    pub fn next(&mut self, sequence: &mut Sequence) -> Result<Option<Changes>> {
        let batch = self.0.as_mut().and_then(Iterator::next).transpose().map_err(failed)?;
        let Some(batch) = batch else { return Ok(None) };
        let codes = batch.column(0).as_primitive::<UInt8Type>().values();
        let kinds = codes.iter().map(|&code| KINDS[usize::from(code)]);
        let (columns, absent) = batch.columns()[1..].split_at(batch.num_columns() / 2);
        let absent = absent.iter().map(|rows| Some(rows.as_boolean().clone()));
        Ok(Some(Changes {
            marks: sequence.mark(kinds).collect(),
            columns: columns.to_vec(),
            absent: absent.map(|rows| rows.filter(|rows| rows.has_true())).collect(),
        }))
    }
}

fn failed(error: ArrowError) -> Problem {
    disk_failed("the changes that wait for a copy", error)
}
