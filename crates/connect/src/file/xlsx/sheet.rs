//! A workbook's sheets, and a sheet's rows.

use std::{io::BufReader, iter::from_fn, sync::Arc};

use calamine::{Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use headrace_api::{
    Problem, Result,
    sync::{DecimalMark, FileFormat},
    words::either,
};

use super::{
    cell::Style,
    package::{Package, damaged},
};
use crate::file::window::Window;

/// As in Excel.
const MAX_COLUMNS: usize = 16_384;

pub struct Workbook {
    name: Arc<str>,
    parser: Xlsx<BufReader<Window>>,
}

/// A row that holds something.
pub struct SheetRow {
    /// As the sheet shows it.
    pub number: u64,
    /// From column A to the last that is not empty.
    pub cells: Vec<Option<String>>,
    /// The cells that hold no value, and what they do hold.
    pub faults: Vec<(usize, String)>,
}

impl SheetRow {
    pub fn texts(&self, width: usize) -> Vec<String> {
        let mut texts: Vec<_> =
            self.cells.iter().map(|it| it.clone().unwrap_or_default()).collect();
        texts.resize(width.max(texts.len()), String::new());
        texts
    }

    /// The columns that hold more than spaces, with their texts.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        let texts = self.cells.iter().map(|text| text.as_deref().unwrap_or_default());
        texts.enumerate().filter(|(_, text)| !text.trim().is_empty())
    }
}

impl Workbook {
    pub fn open(package: &Package) -> Result<Self> {
        let name = package.name.clone();
        let parser = Xlsx::new(BufReader::new(package.window.clone()));
        Ok(Self { parser: parser.map_err(|_| damaged(&name))?, name })
    }

    /// Without the sheets that are just a chart.
    pub fn sheets(&self) -> Vec<String> {
        let sheets = self.parser.sheets_metadata().iter();
        sheets.filter(|it| it.typ == SheetType::WorkSheet).map(|it| it.name.clone()).collect()
    }

    /// The sheets that the setting may mean, at least one.
    pub fn candidates(&mut self, setting: &str) -> Result<Vec<String>> {
        let sheets = self.sheets();
        if !setting.trim().is_empty() {
            let is_alike = |it: &&String| it.trim().to_lowercase() == setting.trim().to_lowercase();
            let named = sheets.iter().find(|it| *it == setting).or(sheets.iter().find(is_alike));
            let problem = format!("`{}` has no sheet `{setting}`.", self.name);
            return named.map(|sheet| vec![sheet.clone()]).ok_or_else(|| choose(problem, &sheets));
        }
        let (mut shown, mut hidden) = (Vec::new(), Vec::new());
        for sheet in self.parser.sheets_metadata().to_vec() {
            if sheet.typ == SheetType::WorkSheet
                && self.rows(&sheet.name, &FileFormat::default())?.next().is_some()
            {
                let is_shown = sheet.visible == SheetVisible::Visible;
                if is_shown { &mut shown } else { &mut hidden }.push(sheet.name);
            }
        }
        let all_blank = sheets.into_iter().take(1).collect();
        let found = [shown, hidden, all_blank].into_iter().find(|sheets| !sheets.is_empty());
        found.ok_or_else(|| damaged(&self.name))
    }

    pub fn only_sheet(&mut self, setting: &str) -> Result<String> {
        match &self.candidates(setting)?[..] {
            [only] => Ok(only.clone()),
            several => {
                Err(choose(format!("`{}` has several sheets with data.", self.name), several))
            }
        }
    }

    pub fn rows<'a>(
        &'a mut self,
        sheet: &str,
        format: &FileFormat,
    ) -> Result<impl Iterator<Item = Result<SheetRow>> + use<'a>> {
        let style = Style {
            counts_from_1904: self.parser.has_1904_epoch(),
            decimal_comma: format.decimal_mark == Some(DecimalMark::Comma),
        };
        let (name, skipped) = (&*self.name, u64::from(format.skip_lines));
        let mut cells = self.parser.worksheet_cells_reader(sheet).map_err(|_| damaged(name))?;
        let (mut row, mut has_ended) = (None::<SheetRow>, false);
        let mut next = move || -> Result<Option<SheetRow>> {
            while !has_ended {
                let cell = cells.next_cell_with_formula_metadata();
                let Some(cell) = cell.map_err(|error| unreadable(&error, name))? else {
                    has_ended = true;
                    break;
                };
                let (number, column) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
                let Some(text) = style.text(cell.value, cell.formula.is_some()).transpose() else {
                    continue;
                };
                let done = row.take_if(|row| row.number < number);
                let row =
                    row.get_or_insert(SheetRow { number, cells: Vec::new(), faults: Vec::new() });
                if number < row.number || column >= MAX_COLUMNS {
                    return Err(damaged(name));
                }
                row.cells.resize(row.cells.len().max(column + 1), None);
                match text {
                    Ok(text) => row.cells[column] = Some(text),
                    Err(fault) => row.faults.push((column, fault)),
                }
                if done.is_some() {
                    return Ok(done);
                }
            }
            Ok(row.take())
        };
        let counts = move |row: &SheetRow| {
            row.number > skipped && (row.filled().next().is_some() || !row.faults.is_empty())
        };
        Ok(from_fn(move || next().transpose()).filter(move |row| row.as_ref().map_or(true, counts)))
    }
}

fn choose(message: String, sheets: &[String]) -> Problem {
    let names = either(sheets.iter().take(20).map(|sheet| format!("`{sheet}`")));
    Problem::invalid(message).fix(format!("Set the sheet to {names}.")).field("format.sheet")
}

fn unreadable(error: &XlsxError, name: &str) -> Problem {
    match error {
        XlsxError::CellError(_) => {
            Problem::invalid(format!("A cell of `{name}` holds an error of an unknown kind."))
                .fix("Correct the cells that show an error, such as #SPILL!.")
                .field("paths")
        }
        _ => damaged(name),
    }
}

/// Such as `AB`.
pub fn column_letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { column_letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
