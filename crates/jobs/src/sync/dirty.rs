//! Describing a dirty row, and keeping it on disk.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    source::SourceColumn,
    sync::dirty::{DirtyRow, MAX_DIRTY_BYTES},
};
use headrace_connect::{Cells, Origin, Reject};
use headrace_warehouse::mask::REDACTED;
use serde::{Deserialize, Serialize};

use super::{
    disk_failed,
    rows::{Fault, row_text, shortened},
};

/// A message shows this much of a value.
const EXCERPT_CHARS: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Dirt {
    /// Such as `orders.csv, line 12` or `row 7`.
    position: String,
    /// Such as `id = 1042`. A database's rows have no fixed order, so it takes this to find one.
    key: Option<String>,
    /// The table, where `position` names no file.
    object: Option<String>,
    fault: Fault,
    row: Vec<Option<String>>,
}

/// What all of a job's dirty rows have in common.
pub struct Describer {
    pub object: String,
    pub columns: Vec<SourceColumn>,
    pub zone: Tz,
    /// The names of the columns that a step masks. Their values are kept nowhere.
    pub masked: Vec<String>,
}

impl Describer {
    /// Its text can't be told apart into columns.
    pub fn reject(&self, reject: &Reject) -> Dirt {
        let Reject { position, reason, fix, text } = reject.clone();
        let fault =
            Fault { reason, fix: Some(fix), field: "reader.format".into(), ..Fault::default() };
        let text = if self.masked.is_empty() { text } else { REDACTED.into() };
        Dirt { position, key: None, object: None, fault, row: vec![Some(text)] }
    }

    fn conceal(&self, row: &mut [Option<String>], fault: &mut Fault) {
        let is_masked = |name: &str| self.masked.contains(&name.to_lowercase());
        for (column, value) in self.columns.iter().zip(row).filter(|(it, _)| is_masked(&it.name)) {
            let clear = value.replace(REDACTED.into()).filter(|text| !text.is_empty());
            let is_told = clear.zip(fault.value.as_ref()).is_some_and(|(a, b)| b.contains(&a));
            if is_told || fault.column.as_ref() == Some(&column.name) {
                fault.value = Some(REDACTED.into());
            }
        }
    }

    /// The row of index `row` in `values`, which is that of index `place` in `origin`.
    pub fn row(
        &self,
        values: &[Cells],
        row: usize,
        origin: &Origin,
        place: usize,
        mut fault: Fault,
    ) -> Dirt {
        let mut row = row_text(values, row, self.zone);
        self.conceal(&mut row, &mut fault);
        let keys = self.columns.iter().zip(&row).filter(|(column, _)| column.primary_key);
        let part = |(column, value): (&SourceColumn, &Option<String>)| {
            format!("{} = {}", column.name, excerpt(value.as_deref()))
        };
        let key = keys.map(part).reduce(|key, part| format!("{key}, {part}"));
        let object = matches!(origin, Origin::RowsFrom(_)).then(|| self.object.clone());
        Dirt { position: origin.describe(place), key, object, fault, row }
    }
}

impl Dirt {
    /// Each worker numbers a table's rows for itself.
    pub fn read_on(mut self, worker: &str) -> Self {
        if self.object.is_some() {
            self.position = format!("{} on {worker}", self.position);
        }
        self
    }

    /// Place, column, cause and fix, with the values as row data.
    pub fn problem(&self) -> Problem {
        let Fault { column, value, lead, reason, fix, field } = &self.fault;
        let object = self.object.as_ref().map(|name| format!("`{name}`, ")).unwrap_or_default();
        let lead = lead.as_ref().map(|lead| format!("{lead} ")).unwrap_or_default();
        let mut values = match (column, value) {
            (None, None) => {
                let values: Vec<_> = self.row.iter().map(|it| excerpt(it.as_deref())).collect();
                shortened(values.join(", "), EXCERPT_CHARS)
            }
            (_, value) => excerpt(value.as_deref()),
        };
        values.extend(self.key.iter().map(|key| format!(" (where {key})")));
        let problem = Problem::invalid(format!("In {object}{}: {lead}{reason}", self.position));
        Problem { fix: fix.clone(), ..problem }.field(field).row_data(values)
    }

    fn into_row(self) -> DirtyRow {
        let (Fault { column, value, reason, .. }, mut position) = (self.fault, self.position);
        position.extend(self.key.map(|key| format!(" ({key})")));
        DirtyRow { position, column, reason, value, row: self.row }
    }
}

fn excerpt(value: Option<&str>) -> String {
    shortened(value.unwrap_or("NULL").chars().take(EXCERPT_CHARS + 1).collect(), EXCERPT_CHARS)
}

/// A job's dirty rows. The file is made with the first.
pub struct DirtyFile {
    path: PathBuf,
    names: Vec<String>,
    file: Option<BufWriter<File>>,
    bytes: u64,
}

impl DirtyFile {
    pub fn new(path: PathBuf, columns: &[SourceColumn]) -> Self {
        let names = columns.iter().map(|column| column.name.clone()).collect();
        Self { path, names, file: None, bytes: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_DIRTY_BYTES
    }

    pub fn push(&mut self, dirt: Dirt) -> Result<()> {
        let line = serde_json::to_string(&dirt.into_row()).or_internal()?;
        self.bytes += line.len() as u64 + 1;
        self.open().and_then(|file| writeln!(file, "{line}")).map_err(failed)
    }

    pub fn sync(&mut self) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        file.flush().and_then(|()| file.get_ref().sync_all()).map_err(failed)?;
        // Its folder may be new too.
        let mut folders = self.path.ancestors().skip(1).take(2);
        folders.try_for_each(|folder| File::open(folder)?.sync_all()).map_err(failed)
    }

    fn open(&mut self) -> io::Result<&mut BufWriter<File>> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                let mut file = BufWriter::new(File::create(&self.path)?);
                writeln!(file, "{}", serde_json::to_string(&self.names)?)?;
                file
            }
        };
        Ok(self.file.insert(file))
    }
}

fn failed(error: io::Error) -> Problem {
    disk_failed("the job's dirty rows", error)
}
