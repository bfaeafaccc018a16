//! A table's rows at one moment: a checkpoint, and the log's rows after it.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use arrow::array::{ArrayRef, RecordBatch};
use headrace_api::{
    Result,
    capture::{Shape, ShapeColumn, Shapes},
    job::{CaptureFiles, DataFile, Folded, LogFile},
};

use super::{
    Folder, Found, Part, StoredFile, Workbench,
    find::find,
    lasting_key,
    ledger::Rule,
    mapping::Mapping,
    part::read_all,
    survivors::{Keyed, thin_out},
    tail::{Window, in_order},
};

/// A file below this share of the full size is joined with others.
const SMALL_SHARE: usize = 4;

/// The files from which a state starts. There may be none.
#[derive(Debug, Clone)]
pub struct Start {
    pub folder: Folder,
    /// The index of the shape that they have.
    pub shape: usize,
    /// Log rows up to this record id are passed over.
    pub record: i64,
    pub files: Vec<DataFile>,
}

/// Only a list of files until its rows are asked for. They come in the last shape's columns.
#[derive(Debug, Clone)]
pub struct State {
    pub(super) bench: Workbench,
    name: Arc<str>,
    pub(super) shapes: Shapes,
    start: Start,
    log: Vec<Window>,
    /// What is added to the log counts above this record id.
    settled: i64,
}

impl State {
    pub fn of(bench: &Workbench, files: &CaptureFiles) -> Self {
        let CaptureFiles { start, last_record, before, .. } = files;
        let (shape, record, folder) = (start.shape, start.record, Folder::Table(start.table));
        let start = Start { folder, shape, record, files: start.files.clone() };
        let mut state = Self::new(bench, &files.target, files.shapes.clone(), start);
        state.add_log(Folder::Table(files.log), &files.log_files);
        state.log.iter_mut().for_each(|it| (it.up_to, it.before) = (*last_record, *before));
        Self { settled: record.max(*last_record), ..state }
    }

    /// There is at least one shape. A log row has the last whose `record` is below its own.
    /// `name` is for messages.
    pub fn new(bench: &Workbench, name: &str, shapes: Shapes, start: Start) -> Self {
        let (bench, settled) = (bench.clone(), start.record);
        Self { bench, name: name.into(), shapes, start, log: Vec::new(), settled }
    }

    /// Adds later changes. Rows up to the `last_record` that the state was made of are passed over.
    pub fn add_log(&mut self, folder: Folder, files: &[LogFile]) {
        self.log.extend(self.windows(folder, files, self.settled));
    }

    /// Adds a later shape.
    pub fn add_shape(&mut self, shape: Shape) {
        self.shapes.0.push(shape);
    }

    pub fn shapes(&self) -> &Shapes {
        &self.shapes
    }

    pub fn shape(&self) -> &Shape {
        &self.shapes.0[self.shapes.0.len() - 1]
    }

    /// In no order, under the columns' stored names.
    pub fn rows(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        Ok(read_all(&self.bench, self.surviving()?, self.mapping(&self.shape().columns)?))
    }

    /// Finds which rows of which files make the state.
    pub fn survivors(&self) -> Result<Survivors> {
        Ok(Survivors { state: self.clone(), parts: self.surviving()? })
    }

    /// Writes the state out. In the folder of its start, and with the same stored columns, it keeps
    /// the files that no change touches, unless they are small. It removes none.
    pub fn fold(&self, into: Folder) -> Result<Folded> {
        let (mut parts, shape) = (self.surviving()?, self.shape());
        let may_keep = into == self.start.folder
            && self.shapes.0[self.start.shape].stored_columns() == shape.stored_columns();
        let least = if parts.len() == 1 { 0 } else { self.bench.file_bytes / SMALL_SHARE };
        let stays = |part: &mut Part| {
            may_keep && !part.is_log && part.is_whole() && part.file.data.bytes >= least as u64
        };
        let kept = parts.extract_if(.., stays).map(|part| part.file.data.name.clone()).collect();
        let mut writer = self.bench.state_writer(into, &self.name, shape);
        for batch in read_all(&self.bench, parts, self.mapping(&shape.columns)?) {
            writer.write(&batch?)?;
        }
        Ok(Folded { kept, files: writer.finish()? })
    }

    /// Gives the present values of some keys, which may repeat. `keys` has the last shape's key
    /// columns in its order, and `columns` are indexes into that shape. The answer is in memory.
    pub fn lookup(&self, keys: &[ArrayRef], columns: &[usize]) -> Result<Found> {
        let key = Vec::from_iter(self.shape().key().cloned());
        let (parts, key) = match lasting_key(&self.shapes.0[self.start.shape..]) {
            Some(_) => ([self.start_parts(), self.tail()?].concat(), self.mapping(&key)?.flagged()),
            // The key may not have told rows apart under an earlier shape.
            None => (self.surviving()?, self.mapping(&key)?),
        };
        find(&self.bench, &parts, &key, keys, &self.picked(columns)?)
    }

    pub(crate) fn start_parts(&self) -> Vec<Part> {
        let part = |data| Part::whole(self.file(self.start.folder, data), self.start.shape);
        self.start.files.iter().map(part).collect()
    }

    /// Every log row since the start, oldest first.
    pub(crate) fn tail(&self) -> Result<Vec<Part>> {
        in_order(&self.bench, &self.log, &self.shapes)
    }

    /// Changes are applied by what identified a row in their time, so the state is the same
    /// wherever checkpoints lie.
    pub(crate) fn surviving(&self) -> Result<Vec<Part>> {
        let (mut parts, tail) = (self.start_parts(), self.tail()?);
        let identity = |part: &Part| identity(&self.shapes.0[part.shape]);
        let numbers = |part: &Part| {
            let (rule, columns) = identity(part);
            (rule, BTreeSet::from_iter(columns.iter().map(|column| column.number)))
        };
        for era in tail.chunk_by(|a, b| a.shape == b.shape || numbers(a) == numbers(b)) {
            let (rule, columns) = identity(&era[era.len() - 1]);
            let (mut era, keys) = (era.to_vec(), self.mapping(&columns)?);
            let log = Keyed { parts: &mut era, keys: &keys.clone().flagged() };
            thin_out(&self.bench, rule, Keyed { parts: &mut parts, keys: &keys }, log)?;
            parts.append(&mut era);
        }
        Ok(parts)
    }

    pub(super) fn mapping(&self, columns: &[ShapeColumn]) -> Result<Mapping> {
        Mapping::new(&self.shapes, columns)
    }

    pub(super) fn windows(&self, folder: Folder, files: &[LogFile], above: i64) -> Vec<Window> {
        let mut known: HashSet<_> = self.log.iter().map(|it| &it.file.data.name).collect();
        let files = files.iter().filter(|it| known.insert(&it.file.name));
        files.map(|it| Window::above(above, self.file(folder, &it.file), it)).collect()
    }

    pub(crate) fn file(&self, folder: Folder, data: &DataFile) -> Arc<StoredFile> {
        let shelf = self.bench.shelf(folder);
        Arc::new(StoredFile { table: self.name.clone(), shelf, data: data.clone() })
    }

    pub(super) fn picked(&self, columns: &[usize]) -> Result<Mapping> {
        self.mapping(&Vec::from_iter(columns.iter().map(|&it| self.shape().columns[it].clone())))
    }
}

fn identity(shape: &Shape) -> (Rule, Vec<ShapeColumn>) {
    match Vec::from_iter(shape.key().cloned()) {
        key if key.is_empty() => (Rule::Multiset, shape.columns.clone()),
        key => (Rule::LastOfKey, key),
    }
}

/// A state's rows, in parts that can be read side by side.
pub struct Survivors {
    state: State,
    parts: Vec<Part>,
}

impl Survivors {
    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.count() as u64).sum()
    }

    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    /// `columns` are indexes into the last shape.
    pub fn read(
        &self,
        part: usize,
        columns: &[usize],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        Ok(read_all(&self.state.bench, vec![self.parts[part].clone()], self.state.picked(columns)?))
    }
}
