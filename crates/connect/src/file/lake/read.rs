//! Reading a lake's files as one table.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    problem::OrInternal,
    source::{PREVIEW_ROWS, SourceColumn},
    table::Column,
    words::count,
};

use super::{Lake, LakeColumn, ahead::Ahead};
use crate::{
    Parallelism, Sample, Scan, Sink,
    file::{
        Files,
        header::{Feed, Layout, Wanted, key},
        parquet::{FileRows, Fill, Opened, partition_value},
        share::{self, Reading},
    },
    records::note_on_keys,
};

/// A preview opens no more files than this in search of rows.
const FILES_PREVIEWED: usize = 20;
const MOST_NAMES_KEPT: usize = 20;

impl Lake {
    pub fn preview(self) -> Result<Sample> {
        let reader = LakeReader::new(self, &[])?;
        let (lake, mut batches, mut wanted) = (&reader.lake, Vec::new(), PREVIEW_ROWS);
        for index in 0..lake.parts.len().min(FILES_PREVIEWED) {
            if wanted > 0 {
                let file = reader.rows(index, lake.download(index)?)?;
                batches.extend(file.first(&lake.files, &reader.columns, wanted)?);
                wanted = PREVIEW_ROWS.saturating_sub(batches.iter().map(|batch| batch.rows).sum());
            }
        }
        let notes = vec![format!("This is {}.", lake.summary())];
        Ok(Sample { columns: reader.columns, batches, notes, ..Sample::default() })
    }

    pub fn scan(self, most: Parallelism, expected: &[Column]) -> Result<Scan> {
        let reader = LakeReader::new(self, expected)?;
        let lake = reader.lake.clone();
        let reading = LogEntry::info(format!("Reading {}.", lake.summary()));
        let mut scan = Scan {
            columns: reader.columns.clone(),
            notes: [&[reading][..], &lake.notes[..], &reader.layout.notes[..]].concat(),
            available: lake.columns.iter().map(|column| column.described.clone()).collect(),
            extent: lake.files.extent(),
            ..Scan::default()
        };
        if !lake.parts.is_empty() {
            let first = reader.open(0)?;
            let parts = if lake.parts.len() > 1 { most.readers } else { first.opened().groups() };
            scan.splits = share::splits(reader, first, most.readers.min(parts).max(1));
        }
        Ok(scan)
    }

    fn summary(&self) -> String {
        format!("{}, in {}", self.title, count(self.parts.len() as u64, "file"))
    }

    /// What the spellings of one column's name have in common.
    fn folded(&self, name: &str) -> String {
        if self.is_declared { name.to_lowercase() } else { key(name) }
    }
}

struct LakeReader {
    lake: Arc<Lake>,
    /// Its fields are the lake's columns.
    layout: Layout,
    columns: Vec<SourceColumn>,
    /// Each of the lake's columns, by its stored name and by that name folded.
    exact: HashMap<String, usize>,
    alike: HashMap<String, usize>,
    ahead: Ahead,
    /// Of a lake that declares no columns, those that some files lack and those that are unknown.
    odd: Mutex<[BTreeSet<String>; 2]>,
}

impl LakeReader {
    fn new(lake: Lake, expected: &[Column]) -> Result<Self> {
        let reader = &lake.files.reader;
        let names = lake.columns[..lake.width].iter().map(|it| it.described.name.trim().into());
        let wanted = Wanted { reader, expected };
        let layout = Layout::named(&reader.paths.join(", "), names.collect(), wanted, None)?;
        let describe = |(feed, constant): (&Feed, SourceColumn)| match feed {
            Feed::Field(field) => {
                let LakeColumn { described, refusal, .. } = &lake.columns[*field];
                refusal.clone().map_or_else(|| Ok(described.clone()), Err)
            }
            Feed::Constant(_) => Ok(constant),
        };
        let stored = || lake.columns.iter().map(|column| &column.stored).enumerate();
        Ok(Self {
            columns: layout
                .feeds
                .iter()
                .zip(layout.columns())
                .map(describe)
                .collect::<Result<_>>()?,
            exact: stored().map(|(index, name)| (name.clone(), index)).collect(),
            alike: stored().map(|(index, name)| (lake.folded(name), index)).collect(),
            layout,
            lake: Arc::new(lake),
            ahead: Ahead::default(),
            odd: Mutex::default(),
        })
    }

    /// For each of the lake's columns, where it is among these names.
    fn positions<'a>(&self, names: impl Iterator<Item = &'a String>) -> Vec<Option<usize>> {
        let mut positions = vec![None; self.lake.columns.len()];
        for (position, name) in names.enumerate() {
            if let Some(column) = self.exact.get(name) {
                positions[*column] = Some(position);
            } else if let Some(column) = self.alike.get(&self.lake.folded(name)) {
                positions[*column].get_or_insert(position);
            }
        }
        positions
    }

    fn rows(&self, index: usize, opened: Opened) -> Result<FileRows> {
        let (lake, part) = (&self.lake, &self.lake.parts[index]);
        let fields = self.positions(opened.columns.iter().map(|column| &column.name));
        let values = self.positions(part.values.iter().map(|(name, _)| name));
        if lake.is_declared && fields.iter().all(Option::is_none) {
            let message = format!("`{}` has none of the columns of {}.", opened.name, lake.title);
            let fix = "Have the program that writes the table check it.";
            return Err(Problem::invalid(message).fix(fix).field("paths"));
        }
        let mut lacking = Vec::new();
        let fill = |feed: &Feed| {
            let at = match feed {
                Feed::Field(at) => *at,
                Feed::Constant(text) => return Ok(Fill::text(text)),
            };
            let LakeColumn { described, naming, .. } = &lake.columns[at];
            let value = values[at].map(|value| part.values[value].1.as_deref());
            match (fields[at], value) {
                (Some(field), None) if lake.is_declared => Ok(Fill::Field(field, naming.clone())),
                (Some(field), _) if !lake.is_declared => {
                    opened.check_type(field, described, "the other files")?;
                    opened.check_readable(field).map(|()| Fill::Field(field, naming.clone()))
                }
                _ => {
                    lacking.extend(value.is_none().then_some(&described.name));
                    Ok(Fill::Same(partition_value(value.flatten(), &described.column_type)))
                }
            }
        };
        let fills = self.layout.feeds.iter().map(fill).collect::<Result<_>>()?;
        if !lake.is_declared {
            let [all_lacking, all_unknown] = &mut *self.odd.lock().or_internal()?;
            all_lacking.extend(lacking.into_iter().cloned());
            let names = opened.columns.iter().map(|column| &column.name);
            let unknown = names.filter(|name| !self.alike.contains_key(&lake.folded(name)));
            all_unknown
                .extend(unknown.take(MOST_NAMES_KEPT.saturating_sub(all_unknown.len())).cloned());
        }
        let mut rows = FileRows::new(index, opened, fills);
        if let Some(deletions) = &part.deletions {
            rows.deleted = deletions.rows(&rows.opened().name)?;
        }
        Ok(rows)
    }
}

impl Reading for LakeReader {
    type File = FileRows;

    fn files(&self) -> &Files {
        &self.lake.files
    }

    fn open(&self, index: usize) -> Result<FileRows> {
        self.rows(index, self.ahead.open(&self.lake, index)?)
    }

    fn read_part(&self, file: &FileRows, sink: Sink) -> Result<bool> {
        file.read_part(&self.lake.files, &self.columns, sink)
    }

    fn closing_notes(&self) -> Vec<LogEntry> {
        let Ok(odd) = self.odd.lock() else { return Vec::new() };
        let notes = [
            note_on_keys("Some files lack these columns, which are NULL there", odd[0].iter()),
            note_on_keys("The job leaves out these columns of some files", odd[1].iter()),
        ];
        notes.into_iter().flatten().collect()
    }
}
