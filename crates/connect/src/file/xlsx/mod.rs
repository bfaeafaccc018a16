//! Excel workbooks: one sheet of each, whose cells are read as text.

mod cell;
mod package;
mod sheet;

use std::sync::{Mutex, atomic::Ordering};

use headrace_api::{
    Result, job::LogEntry, problem::OrInternal, sync::FileFormat, table::Column, words::count,
};

use self::{
    package::Package,
    sheet::{SheetRow, Workbook, column_letters},
};
use super::{
    Files,
    header::{self, Feed, Intruder, Layout, Row, SAMPLE_ROWS, Wanted},
    share::{self, Notes, Reading},
    text_rows::TextRows,
};
use crate::{Batch, Parallelism, Sample, Scan, Sink};

const HEAD_ROWS: usize = 2000;
/// Workbooks that hold more than this in memory are read one at a time.
const LARGE_BYTES: u64 = 2 << 20;

pub fn preview(mut files: Files, propose: bool) -> Result<Sample> {
    let package = Package::open(&files, &*files.objects[0], false)?;
    let mut workbook = Workbook::open(&package)?;
    let format = &mut files.reader.format;
    let sheets = workbook.candidates(&format.sheet)?;
    let mut notes = Vec::new();
    if sheets.len() > 1 {
        notes.push(format!("Several sheets hold data, so choose one. This is `{}`.", sheets[0]));
        format.sheet.clone_from(&sheets[0]);
    }
    if propose {
        format.skip_lines = 0;
        let rows =
            workbook.rows(&sheets[0], format)?.take(SAMPLE_ROWS).collect::<Result<Vec<_>>>()?;
        let at = header::propose(&padded(&rows));
        format.header = at.is_some();
        format.skip_lines = at.filter(|at| *at > 0).map_or(0, |at| rows[at].number as u32 - 1);
    }
    let (layout, head) = head(&files, &package, &mut workbook, &sheets[0], &[])?;
    notes.extend(layout.notes.iter().map(|note| note.message.clone()));
    Ok(Sample {
        columns: layout.columns(),
        batches: head.into_iter().collect(),
        proposed: propose.then_some(files.reader.format),
        sheets: workbook.sheets(),
        notes,
    })
}

pub fn scan(files: Files, most: Parallelism, expected: &[Column]) -> Result<Scan> {
    let package = Package::open(&files, &*files.objects[0], true)?;
    let mut workbook = Workbook::open(&package)?;
    let sheet = workbook.only_sheet(&files.reader.format.sheet)?;
    let (layout, head) = head(&files, &package, &mut workbook, &sheet, expected)?;
    let workbooks = files.objects.len();
    let note =
        format!("Reading {}, from the sheet `{sheet}`.", count(workbooks as u64, "workbook"));
    let xlsx = Xlsx {
        files,
        expected: expected.into(),
        layout,
        notes: Notes::default(),
        large: Mutex::new(()),
    };
    Ok(Scan {
        columns: xlsx.layout.columns(),
        notes: [LogEntry::info(note)].into_iter().chain(xlsx.layout.notes.clone()).collect(),
        available: xlsx.layout.available(),
        extent: xlsx.files.extent(),
        head,
        splits: share::splits(
            xlsx,
            Mutex::new(Some((0, package))),
            most.readers.clamp(1, workbooks),
        ),
    })
}

fn head(
    files: &Files,
    package: &Package,
    workbook: &mut Workbook,
    sheet: &str,
    expected: &[Column],
) -> Result<(Layout, Option<Batch>)> {
    let (wanted, mut head) = (Wanted { reader: &files.reader, expected }, None);
    let rows = workbook.rows(sheet, &files.reader.format)?.take(HEAD_ROWS);
    let layout = read(package, rows, wanted, None, &mut |batch| {
        head.get_or_insert(batch);
        Ok(())
    })?;
    Ok((layout, head))
}

struct Xlsx {
    files: Files,
    expected: Vec<Column>,
    /// The first file's, which the others follow.
    layout: Layout,
    notes: Notes,
    large: Mutex<()>,
}

impl Reading for Xlsx {
    /// A sheet is one stream, so the first reader takes all of it.
    type File = Mutex<Option<(usize, Package)>>;

    fn files(&self) -> &Files {
        &self.files
    }

    fn open(&self, index: usize) -> Result<Self::File> {
        let package = Package::open(&self.files, &*self.files.objects[index], true)?;
        Ok(Mutex::new(Some((index, package))))
    }

    fn read_part(&self, file: &Self::File, sink: Sink) -> Result<bool> {
        let Some((index, package)) = file.lock().or_internal()?.take() else { return Ok(false) };
        let _alone = (package.held_bytes > LARGE_BYTES).then(|| self.large.lock());
        let (reader, object) = (&self.files.reader, &self.files.objects[index]);
        let mut workbook = Workbook::open(&package)?;
        let sheet = workbook.only_sheet(&reader.format.sheet)?;
        let rows =
            workbook.rows(&sheet, &reader.format)?.map(|row| self.files.check_stop().and(row));
        let (wanted, first) = (Wanted { reader, expected: &self.expected }, Some(&self.layout));
        let layout = read(&package, rows, wanted, first.filter(|_| index > 0), sink);
        let layout = object.check_unchanged().and(layout)?;
        self.notes.add(layout.notes.into_iter().filter(|_| index > 0));
        self.files.taken.fetch_add(object.size().unwrap_or(0), Ordering::Relaxed);
        Ok(true)
    }

    fn closing_notes(&self) -> Vec<LogEntry> {
        self.notes.all()
    }
}

fn read(
    package: &Package,
    mut rows: impl Iterator<Item = Result<SheetRow>>,
    wanted: Wanted,
    first: Option<&Layout>,
    sink: Sink,
) -> Result<Layout> {
    let sample = rows.by_ref().take(SAMPLE_ROWS).collect::<Result<Vec<_>>>()?;
    let layout = Layout::of(&package.name, &padded(&sample), wanted, first)?;
    let mut batch = TextRows::of_sheet(package.name.clone(), &layout.feeds);
    for row in sample.into_iter().skip(layout.skipped).map(Ok).chain(rows) {
        add(&row?, &layout, &wanted.reader.format, &mut batch);
        if batch.is_full() {
            batch.take().map_or(Ok(()), &mut *sink)?;
        }
    }
    batch.take().map_or(Ok(()), sink)?;
    Ok(layout)
}

fn add(row: &SheetRow, layout: &Layout, format: &FileFormat, batch: &mut TextRows) {
    let may_intrude = row.filled().next().is_some_and(|(_, first)| layout.may_intrude(first));
    let intruder = may_intrude.then(|| layout.intruder(&row.texts(layout.fields))).flatten();
    let fault = row.faults.iter().find(|(column, _)| layout.feeds.contains(&Feed::Field(*column)));
    let stray = row.filled().find(|(column, _)| *column >= layout.width);
    let (reason, fix) = match (intruder, fault, stray) {
        (Some(Intruder::Header), ..) => return,
        (Some(Intruder::Dirty { reason, fix }), ..) => (reason.into(), fix),
        (_, Some((column, fault)), _) => (
            format!("Its cell in column {} holds {fault}.", column_letters(*column)),
            "Correct the cell, and save the workbook in a spreadsheet program.",
        ),
        (.., Some((column, _))) => (
            format!("It has a value in column {}, beside the table.", column_letters(column)),
            "Clear that cell, or give its column a header.",
        ),
        _ => {
            return batch.push(row.number, |column| {
                let text = row.cells.get(column)?.as_deref()?;
                let text = if format.trim { text.trim() } else { text };
                (format.null_text.as_deref() != Some(text)).then_some(text)
            });
        }
    };
    batch.reject(row.number, reason, fix, row.texts(0).join(", "));
}

/// All of one length, as a spreadsheet would save them as CSV.
fn padded(rows: &[SheetRow]) -> Vec<Row> {
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    rows.iter().map(|row| row.texts(width)).collect()
}
