//! Parquet files, a row group at a time.

mod columns;
mod nested;
mod open;
mod rows;
mod values;

use headrace_api::{
    Result,
    job::LogEntry,
    source::{PREVIEW_ROWS, SourceColumn},
    table::Column,
    words::count,
};

pub use self::{
    columns::stored_columns,
    nested::{Member, Naming},
    open::Opened,
    rows::{FileRows, Fill},
    values::{arrow_type, partition_value, widens},
};
use super::{
    Files,
    header::{Feed, Layout, Wanted},
    lake::folders::{self, Purpose},
    share::{self, Notes, Reading},
};
use crate::{Parallelism, Sample, Scan, Sink};

pub fn preview(files: Files) -> Result<Sample> {
    if folders::are_partitioned(&files, Purpose::Preview) {
        return folders::open(files, Purpose::Preview)?.preview();
    }
    let (parquet, first) = Parquet::new(files, &[])?;
    let batches = first.first(&parquet.files, &parquet.columns, PREVIEW_ROWS)?;
    Ok(Sample { columns: parquet.columns, batches, ..Sample::default() })
}

pub fn scan(files: Files, most: Parallelism, expected: &[Column]) -> Result<Scan> {
    if folders::are_partitioned(&files, Purpose::Scan(expected)) {
        return folders::open(files, Purpose::Scan(expected))?.scan(most, expected);
    }
    let (parquet, first) = Parquet::new(files, expected)?;
    let file_count = parquet.files.objects.len();
    let readers =
        if file_count > 1 { most.readers } else { most.readers.min(first.opened().groups()) };
    let mut notes =
        vec![LogEntry::info(format!("Reading {}.", count(file_count as u64, "Parquet file")))];
    notes.extend(parquet.layout.notes.clone());
    Ok(Scan {
        columns: parquet.columns.clone(),
        notes,
        available: first.opened().columns.clone(),
        extent: parquet.files.extent(),
        head: None,
        splits: share::splits(parquet, first, readers.max(1)),
    })
}

struct Parquet {
    files: Files,
    expected: Vec<Column>,
    /// The first file's, which the others follow.
    layout: Layout,
    columns: Vec<SourceColumn>,
    notes: Notes,
}

impl Parquet {
    fn new(files: Files, expected: &[Column]) -> Result<(Self, FileRows)> {
        let opened = Opened::new(&files, &*files.objects[0])?;
        let layout = opened.layout(Wanted { reader: &files.reader, expected }, None)?;
        let describe = |(feed, constant): (&Feed, SourceColumn)| match feed {
            Feed::Field(field) => opened.columns[*field].clone(),
            Feed::Constant(_) => constant,
        };
        let columns = layout.feeds.iter().zip(layout.columns()).map(describe).collect();
        let first = FileRows::new(0, opened, fills(&layout.feeds));
        Ok((
            Self { files, expected: expected.into(), layout, columns, notes: Notes::default() },
            first,
        ))
    }
}

impl Reading for Parquet {
    type File = FileRows;

    fn files(&self) -> &Files {
        &self.files
    }

    fn open(&self, index: usize) -> Result<FileRows> {
        let opened = Opened::new(&self.files, &*self.files.objects[index])?;
        let wanted = Wanted { reader: &self.files.reader, expected: &self.expected };
        let Layout { feeds, notes, .. } = opened.layout(wanted, Some(&self.layout))?;
        let first_file = format!("`{}`", self.files.objects[0].name());
        for (feed, first) in feeds.iter().zip(&self.columns) {
            if let Feed::Field(field) = feed {
                opened.check_type(*field, first, &first_file)?;
            }
        }
        self.notes.add(notes);
        Ok(FileRows::new(index, opened, fills(&feeds)))
    }

    fn read_part(&self, file: &FileRows, sink: Sink) -> Result<bool> {
        file.read_part(&self.files, &self.columns, sink)
    }

    fn closing_notes(&self) -> Vec<LogEntry> {
        self.notes.all()
    }
}

fn fills(feeds: &[Feed]) -> Vec<Fill> {
    let fill = |feed: &Feed| match feed {
        Feed::Field(field) => Fill::Field(*field, Naming::AsStored),
        Feed::Constant(text) => Fill::text(text),
    };
    feeds.iter().map(fill).collect()
}
