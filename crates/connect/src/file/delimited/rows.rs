//! A file's records as batches of text columns.

use std::{iter::repeat_n, sync::Arc};

use arrow::array::{ArrayRef, StringArray, StringBuilder};
use headrace_api::{
    Problem, Result, job::LogEntry, source::SourceColumn, sync::FileColumn, table::ColumnType,
    words::count,
};

use super::{
    records::Records,
    split::{Field, Quoting},
};
use crate::{Batch, Cells, Origin, batch::BATCH_BYTES};

pub struct Rows {
    records: Records,
    /// One for each field of the first record, which every other has to match.
    names: Vec<String>,
    columns: Vec<FileColumn>,
    null_text: Option<String>,
    /// How many lines of nothing but delimiters were skipped.
    spacers: u64,
    /// Nothing is read after a failure: what follows one can't be trusted.
    failure: Option<Problem>,
}

impl Rows {
    pub fn open(
        mut records: Records,
        skip_header: bool,
        null_text: Option<String>,
        listed: &[FileColumn],
    ) -> Result<Self> {
        check_is_data(&mut records)?;
        if skip_header {
            records.learn_from_header()?;
        }
        let names: Vec<String> = records.peek(true)?.map_or_else(Vec::new, |first| {
            let name = |index| match first.field(index).trim() {
                header if skip_header && !header.is_empty() => header.to_owned(),
                _ => format!("_c{index}"),
            };
            (0..first.fields.len()).map(name).collect()
        });
        let width = names.len();
        if skip_header && width == 0 {
            return Err(Problem::invalid(format!(
                "`{}` is empty, without even its header.",
                records.name
            ))
            .fix("Check the export that writes it. If it has no header, turn off Skip header.")
            .field("format.skip_header"));
        }
        for column in listed {
            if let FileColumn::Field(index) = column
                && (1..=*index as usize).contains(&width)
            {
                let fields = count(width as u64, "field");
                return Err(records
                    .problem(&format!("has {fields}, but the job reads the one of index {index}"))
                    .fix("Check the delimiter and the mapping. Indexes count from 0.")
                    .field("columns"));
            }
        }
        if skip_header {
            records.advance();
        }
        let all = || (0..width as u32).map(FileColumn::Field).collect();
        let columns = if listed.is_empty() { all() } else { listed.to_vec() };
        Ok(Self { records, names, columns, null_text, spacers: 0, failure: None })
    }

    /// How many fields each record has.
    pub fn width(&self) -> usize {
        self.names.len()
    }

    pub fn delimiter(&self) -> &str {
        self.records.delimiter()
    }

    /// Tells, once, of skipped lines that could have been meant as rows.
    pub fn take_note(&mut self) -> Option<LogEntry> {
        let spacers = std::mem::take(&mut self.spacers);
        (spacers > 0).then(|| {
            LogEntry::warn(format!(
                "Skipped {} of nothing but delimiters. To load such lines as rows, set a \
                 text for NULL, such as \\N.",
                count(spacers, "line")
            ))
        })
    }

    pub fn unread_fields(&self) -> usize {
        let is_read = |index: &u32| self.columns.contains(&FileColumn::Field(*index));
        (0..self.width() as u32).filter(|index| !is_read(index)).count()
    }

    pub fn columns(&self) -> Vec<SourceColumn> {
        let describe = |column: &FileColumn| SourceColumn {
            name: match column {
                FileColumn::Field(index) => {
                    self.names.get(*index as usize).cloned().unwrap_or_else(|| format!("_c{index}"))
                }
                FileColumn::Constant(text) => format!("'{text}'"),
            },
            source_type: "text".into(),
            column_type: ColumnType::String,
            primary_key: false,
        };
        self.columns.iter().map(describe).collect()
    }

    /// Waits for one row, and adds those that have arrived with it. `None` is the file's end.
    pub fn next_batch(&mut self, most_rows: usize) -> Result<Option<Batch>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.read(most_rows).inspect_err(|problem| self.failure = Some(problem.clone()))
    }

    fn read(&mut self, most_rows: usize) -> Result<Option<Batch>> {
        let builder = |column: &FileColumn| match column {
            FileColumn::Field(index) => Some((*index as usize, StringBuilder::with_capacity(0, 0))),
            FileColumn::Constant(_) => None,
        };
        let constant_bytes = |column: &FileColumn| match column {
            FileColumn::Field(_) => 0,
            FileColumn::Constant(text) => text.len(),
        };
        let mut builders: Vec<_> = self.columns.iter().filter_map(builder).collect();
        let constant_bytes: usize = self.columns.iter().map(constant_bytes).sum();
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while lines.len() < most_rows && bytes + lines.len() * constant_bytes < BATCH_BYTES {
            let Some(record) = self.records.peek(lines.is_empty())? else { break };
            let found = record.fields.len();
            // A spreadsheet saves an empty row as its delimiters. A file with a NULL text comes
            // from a program, whose rows are all meant.
            let is_bare = |field: &Field| field.span.is_empty() && field.quoting == Quoting::None;
            if record.fields.iter().all(is_bare) && self.null_text.is_none() {
                self.spacers += 1;
            } else if found == self.names.len() {
                for (index, builder) in &mut builders {
                    let (text, quoting) = (record.field(*index), record.fields[*index].quoting);
                    let is_null =
                        quoting == Quoting::None && self.null_text.as_deref() == Some(&text);
                    builder.append_option((!is_null).then_some(text));
                }
                lines.push(record.line);
                bytes += record.text.len();
            } else if found > 1 || !record.text.trim().is_empty() {
                return Err(self.ragged(found));
            }
            self.records.advance();
        }
        let rows = lines.len();
        let mut fields = builders.into_iter().map(|(_, mut builder)| builder.finish());
        let cells = |column: &FileColumn| {
            let values = match column {
                FileColumn::Field(_) => fields.next()?,
                FileColumn::Constant(text) => StringArray::from_iter_values(repeat_n(text, rows)),
            };
            Some(Cells::from(Arc::new(values) as ArrayRef))
        };
        let columns = self.columns.iter().filter_map(cells).collect();
        Ok((rows > 0).then_some(Batch { columns, rows, bytes, origin: Origin::Lines(lines) }))
    }

    fn ragged(&self, found: usize) -> Problem {
        let (found, first) = (count(found as u64, "field"), self.width());
        let delimiter = self.delimiter().escape_debug();
        self.records
            .problem(&format!("has {found}, but the first row has {first}"))
            .fix(format!(
                "Check that `{delimiter}` is the delimiter, and that the file holds nothing but \
                 rows. To keep each line whole, set the file type to whole lines (`lines`)."
            ))
            .field("format.delimiter")
    }
}

/// Refuses what would pass for lines of text, but is surely not the data that was meant.
fn check_is_data(records: &mut Records) -> Result<()> {
    let allows_nul = records.delimiter().contains('\0');
    let expects_html = records.name.to_lowercase().contains(".htm");
    let Some(first) = records.peek(true)? else { return Ok(()) };
    let start = first.text.trim_start().chars().take(16).collect::<String>().to_lowercase();
    if first.text.contains('\0') && !allows_nul {
        return Err(records
            .problem("holds NUL characters, as UTF-16 text or a tar archive would")
            .fix("Set the encoding to UTF-16LE or UTF-16BE, or unpack the archive.")
            .field("format.encoding"));
    }
    if (start.starts_with("<!doctype html") || start.starts_with("<html")) && !expects_html {
        return Err(records
            .problem("starts a web page, such as a sign-in or error page")
            .fix("Check the path and the data source's credentials.")
            .field("path"));
    }
    Ok(())
}
