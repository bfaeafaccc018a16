//! An Excel workbook. A value that Excel can't hold exactly as a number or a date is text.

use std::fs::File;

use chrono::{Datelike, NaiveDateTime, TimeZone, Timelike};
use chrono_tz::Tz;
use headrace_api::{
    Problem, ProblemKind, Result, query::ResultColumn, spreadsheet::holds_number, words::grouped,
};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::{Export, Piece, write_failed};
use crate::{
    cell::{Cell, Cells},
    text::Shown,
};

/// Below the heading.
const SHEET_ROWS: u64 = 1_048_575;
const MAX_COLUMNS: usize = 16_384;
const MAX_CELL_CHARS: u64 = 32_767;
/// In characters. The least has room for a time.
const COLUMN_WIDTHS: (usize, usize) = (20, 60);
/// A result that takes more than this in Arrow may pass 4 GiB as XML, and then needs ZIP64.
/// Not every spreadsheet reads that, so other files go without.
const LARGE_BYTES: u64 = 128 << 20;

pub(super) fn write(export: &Export, file: &mut File) -> Result<()> {
    write_sheets(export, file, SHEET_ROWS)
}

fn write_sheets(export: &Export, file: &mut File, sheet_rows: u64) -> Result<()> {
    let columns = &export.result.columns;
    if columns.len() > MAX_COLUMNS {
        return Err(too_large(format!("A sheet has at most {MAX_COLUMNS} columns.")));
    }
    let (mut book, formats) = (Workbook::new(), Formats::new());
    book.set_tempdir(export.folder()).map_err(write_failed)?.set_zip_compression_level(1);
    let mut sheet = add_sheet(&mut book, columns, &formats).map_err(write_failed)?;
    for piece in export.pieces(0, 1)? {
        let Piece { first_row, batch, zone } = piece?;
        let values: Vec<_> = batch.columns().iter().map(|values| Cells::new(values)).collect();
        for (row, number) in (0..batch.num_rows()).zip(first_row..) {
            if number > 0 && number.is_multiple_of(sheet_rows) {
                sheet = add_sheet(&mut book, columns, &formats).map_err(write_failed)?;
            }
            for (column, cells) in values.iter().enumerate() {
                let Some(cell) = cells.get(row) else { continue };
                let place = ((number % sheet_rows) as u32 + 1, column as u16);
                put(sheet, place, &cell, zone, &formats)
                    .map_err(|error| refusal(error, number, &columns[column]))?;
            }
        }
    }
    let stored = export.stored_path().metadata().map_or(0, |stored| stored.len());
    book.use_zip_large_file(stored > LARGE_BYTES).save_to_writer(file).map_err(write_failed)
}

struct Formats {
    heading: Format,
    /// Keeps text from being read anew when its cell is edited.
    text: Format,
    /// Excel's own would show twelve digits or more with an exponent.
    whole: Format,
    date: Format,
    time: Format,
    exact_time: Format,
}

impl Formats {
    fn new() -> Self {
        let of = |pattern| Format::new().set_num_format(pattern);
        Self {
            heading: of("@").set_bold(),
            text: of("@"),
            whole: of("0"),
            date: of("yyyy-mm-dd"),
            time: of("yyyy-mm-dd hh:mm:ss"),
            exact_time: of("yyyy-mm-dd hh:mm:ss.000"),
        }
    }
}

fn add_sheet<'a>(
    book: &'a mut Workbook,
    columns: &[ResultColumn],
    formats: &Formats,
) -> Result<&'a mut Worksheet, XlsxError> {
    let sheet = book.add_worksheet_with_constant_memory()?.set_freeze_panes(1, 0)?;
    for (ResultColumn { name, .. }, column) in columns.iter().zip(0..) {
        let width = (name.chars().count() + 2).clamp(COLUMN_WIDTHS.0, COLUMN_WIDTHS.1);
        sheet.set_column_width(column, width as f64)?;
        sheet.write_string_with_format(0, column, name, &formats.heading)?;
    }
    Ok(sheet)
}

fn put(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    cell: &Cell,
    zone: Tz,
    formats: &Formats,
) -> Result<(), XlsxError> {
    let shown = || Shown(cell, zone).to_string();
    let time = match *cell {
        Cell::WallClock(time) => Some(time),
        Cell::Instant(utc) => Some(zone.from_utc_datetime(&utc).naive_local()),
        _ => None,
    };
    let number = match *cell {
        Cell::Exact { .. } => Some(shown()).filter(|it| holds_number(it)),
        // By way of its text, so that 0.1 gains no digits.
        Cell::Float(value) if value.is_finite() => Some(shown()),
        _ => None,
    };
    match (cell, number.and_then(|number| number.parse::<f64>().ok()), time.filter(holds_time)) {
        (Cell::Exact { scale: 0, .. }, Some(number), _) => {
            sheet.write_number_with_format(row, column, number, &formats.whole)
        }
        (_, Some(number), _) => sheet.write_number(row, column, number),
        (&Cell::Double(value), ..) if value == 0.0 || value.is_normal() => {
            sheet.write_number(row, column, value)
        }
        (&Cell::Boolean(value), ..) => sheet.write_boolean(row, column, value),
        (Cell::Date(date), ..) if holds_year(date) => {
            sheet.write_datetime_with_format(row, column, date, &formats.date)
        }
        (.., Some(time)) => {
            let format = if time.nanosecond() == 0 { &formats.time } else { &formats.exact_time };
            sheet.write_datetime_with_format(row, column, time, format)
        }
        _ => sheet.write_string_with_format(row, column, shown(), &formats.text),
    }
    .map(drop)
}

fn holds_year(date: &impl Datelike) -> bool {
    (1900..=9999).contains(&date.year())
}

/// Excel's times end at the millisecond.
fn holds_time(time: &NaiveDateTime) -> bool {
    holds_year(time) && time.nanosecond().is_multiple_of(1_000_000)
}

fn refusal(error: XlsxError, row: u64, column: &ResultColumn) -> Problem {
    match error {
        XlsxError::MaxStringLengthExceeded => too_large(format!(
            "In row {}, `{}` has more than the {} characters that Excel allows in a cell.",
            grouped(row + 1),
            column.name,
            grouped(MAX_CELL_CHARS),
        )),
        other => write_failed(other),
    }
}

fn too_large(message: String) -> Problem {
    Problem::new(ProblemKind::TooLarge, message).fix("Export CSV or Parquet, or select less.")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch};
    use calamine::{Reader, Xlsx};
    use headrace_api::{
        Uuid,
        job::Storage,
        query::{StatementResult, ValueKind},
    };

    use super::*;
    use crate::results::RowsWriter;

    #[test]
    fn a_full_sheet_is_continued_on_the_next_under_the_same_heading() {
        let folder = tempfile::tempdir().unwrap();
        let column = ResultColumn {
            name: "n".into(),
            type_name: "BIGINT".into(),
            kind: ValueKind::Number,
            masked: false,
        };
        let result = StatementResult {
            engine_note: None,
            statement: 0,
            sql: String::new(),
            line: 1,
            columns: vec![column],
            rows: 40,
            pages: 1,
            message: None,
            elapsed_ms: 0,
        };
        let (storage, stop) = (Storage { root: folder.path().into() }, Default::default());
        let export = Export { storage, query: Uuid::nil(), result, zone: Tz::UTC, stop };
        std::fs::create_dir_all(export.folder()).unwrap();
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..40));
        let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
        let mut rows = RowsWriter::create(&export.stored_path(), batch.schema_ref()).unwrap();
        rows.write(&batch).and_then(|()| rows.finish(None)).unwrap();

        let mut file = tempfile::tempfile().unwrap();
        write_sheets(&export, &mut file, 20).unwrap();
        let sheets = Xlsx::new(file).unwrap().worksheets().into_iter();
        let found: Vec<Vec<_>> =
            sheets.map(|(_, cells)| cells.rows().map(|row| row[0].to_string()).collect()).collect();
        let sheet = |rows: std::ops::Range<u32>| -> Vec<_> {
            ["n".into()].into_iter().chain(rows.map(|n| n.to_string())).collect()
        };
        assert_eq!(found, [sheet(0..20), sheet(20..40)]);
    }
}
