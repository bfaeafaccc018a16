//! Rows that wait on disk until all are read. They are kept as they were read, with their
//! positions, so that one which the target refuses can be shown as any other dirty row.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex},
};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, UInt64Array},
    datatypes::UInt64Type,
    error::ArrowError,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use headrace_api::{Problem, Result, problem::OrInternal};
use headrace_connect::{Batch, Cells, Origin};

use crate::{
    Context,
    sync::{disk_failed, read::Outlet, rows::Rows},
};

const NUMBERS: &str = "numbers";
const VALUES: &str = "values";
/// Follows the values that it belongs to.
const OUTLIERS: &str = "outliers";

/// One file without a name, so that nothing stays behind. Each batch is an Arrow IPC stream in it.
pub struct Spool(Mutex<Store>);

struct Store {
    file: File,
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    start: u64,
    bytes: usize,
    /// The rows' share of what their batch took up in the source.
    source_bytes: usize,
    /// Without its numbers.
    origin: Origin,
}

pub struct Spooled {
    pub batch: Batch,
    /// Each row's index in the batch's origin, which has gaps where rows have left.
    pub places: Vec<usize>,
}

impl Spool {
    pub fn new(context: &Context) -> Result<Self> {
        let scratch = context.storage.scratch(context.job);
        let file = fs::create_dir_all(&scratch).and_then(|()| tempfile::tempfile_in(&scratch));
        Ok(Self(Mutex::new(Store { file: file.map_err(failed)?, entries: Vec::new() })))
    }

    /// The batch of this index, in the order in which they were written. It blocks.
    pub fn get(&self, index: usize) -> Result<Option<Spooled>> {
        let mut store = self.0.lock().or_internal()?;
        let Some(Entry { start, bytes, source_bytes, origin }) = store.entries.get(index).cloned()
        else {
            return Ok(None);
        };
        store.file.seek(SeekFrom::Start(start)).map_err(failed)?;
        let stream = StreamReader::try_new_buffered((&store.file).take(bytes as u64), None);
        let stored = stream.and_then(|mut stream| stream.next().transpose()).map_err(failed)?;
        let stored = stored.ok_or_else(|| failed("rows are missing"))?;

        let mut columns: Vec<Cells> = Vec::new();
        for (field, array) in stored.schema_ref().fields().iter().zip(stored.columns()).skip(1) {
            match columns.last_mut().filter(|_| field.name() == OUTLIERS) {
                Some(cells) => cells.outliers = Some(array.as_string().clone()),
                None => columns.push(array.clone().into()),
            }
        }
        let numbers = stored.column(0).as_primitive::<UInt64Type>().values().to_vec();
        let (rows, in_order) = (numbers.len(), (0..numbers.len()).collect());
        let (origin, places) = match origin {
            Origin::Lines { file, .. } => (Origin::Lines { file, lines: numbers }, in_order),
            Origin::FileRows { file, .. } => (Origin::FileRows { file, rows: numbers }, in_order),
            Origin::Offsets { partition, .. } => {
                (Origin::Offsets { partition, offsets: numbers }, in_order)
            }
            first => (first, numbers.into_iter().map(|index| index as usize).collect()),
        };
        Ok(Some(Spooled {
            batch: Batch { columns, rows, bytes: source_bytes, origin, rejects: Vec::new() },
            places,
        }))
    }
}

impl Outlet for Arc<Spool> {
    fn write(&mut self, rows: &Rows) -> Result<()> {
        let (origin, numbers) = match &rows.read.origin {
            Origin::Lines { file, lines } => {
                (Origin::Lines { file: file.clone(), lines: Vec::new() }, Some(lines))
            }
            Origin::FileRows { file, rows } => {
                (Origin::FileRows { file: file.clone(), rows: Vec::new() }, Some(rows))
            }
            Origin::Offsets { partition, offsets } => (
                Origin::Offsets { partition: partition.clone(), offsets: Vec::new() },
                Some(offsets),
            ),
            first => (first.clone(), None),
        };
        let indexes = (0..rows.remaining).map(|row| rows.index_of(row));
        let numbers = indexes.map(|index| numbers.map_or(index as u64, |numbers| numbers[index]));
        let mut arrays =
            vec![(NUMBERS, Arc::new(UInt64Array::from_iter_values(numbers)) as ArrayRef)];
        for Cells { values, outliers } in
            rows.remaining_as_read()?.into_iter().chain(rows.drawn.clone())
        {
            arrays.push((VALUES, values));
            arrays.extend(outliers.map(|outliers| (OUTLIERS, Arc::new(outliers) as ArrayRef)));
        }
        let encoded = encode(arrays).map_err(failed)?;

        let mut store = self.0.lock().or_internal()?;
        let start = store.file.seek(SeekFrom::End(0)).map_err(failed)?;
        store.file.write_all(&encoded).map_err(failed)?;
        let source_bytes = rows.read.bytes * rows.remaining / rows.read.rows;
        store.entries.push(Entry { start, bytes: encoded.len(), source_bytes, origin });
        Ok(())
    }
}

fn encode(arrays: Vec<(&str, ArrayRef)>) -> Result<Vec<u8>, ArrowError> {
    let batch = RecordBatch::try_from_iter(arrays)?;
    let mut stream = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    stream.write(&batch)?;
    stream.into_inner()
}

fn failed(error: impl std::fmt::Display) -> Problem {
    disk_failed("the rows that wait for the target", error)
}
