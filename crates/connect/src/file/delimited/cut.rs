//! Cuts a chunk of whole rows into batches of text columns.

use std::{iter::repeat_n, sync::Arc};

use arrow::{
    array::{ArrayRef, BooleanBufferBuilder, StringArray},
    buffer::{NullBuffer, OffsetBuffer},
};
use headrace_api::{
    Result,
    problem::OrInternal,
    sync::FileReader,
    words::{count, grouped},
};

use super::{
    dialect::{Dialect, escape},
    faults::{Place, QUOTES_FIX},
    split::{Quoting, Row, Span, Splitter, unescape_into},
    start::Plan,
    stream::CTRL_Z,
};
use crate::{
    BATCH_ROWS, Batch, Cells, Origin, Reject, Sink,
    batch::BATCH_BYTES,
    file::header::{Feed, Intruder},
};

/// A field up to this long is copied with what follows it, in a fixed size that needs no call.
const SHORT: usize = 32;

/// Lines that were neither rows nor dirty.
#[derive(Debug, Default, Clone, Copy)]
pub struct Skipped {
    /// Those that could have been meant as rows of nothing.
    pub blanks: u64,
    pub headers: u64,
}

pub struct Cutter {
    null_text: Option<String>,
    /// Whether the job reads every field, so that one in the padding would be lost.
    reads_all: bool,
    pub skipped: Skipped,
    before: Sizes,
}

/// The batch before, by which the next one's buffers are made large enough from the start.
#[derive(Default)]
struct Sizes {
    rows: usize,
    text_bytes: usize,
    column_bytes: Vec<usize>,
}

enum Verdict {
    Data,
    Skip,
    Dirty { reason: String, fix: String },
}

/// One field's values so far.
struct Column {
    field: usize,
    values: Vec<u8>,
    offsets: Vec<i32>,
    null_rows: Vec<usize>,
}

impl Cutter {
    pub fn new(reader: &FileReader) -> Self {
        Self {
            null_text: reader.format.null_text.clone(),
            reads_all: reader.columns.is_empty(),
            skipped: Skipped::default(),
            before: Sizes::default(),
        }
    }

    /// `chunk` must hold whole rows.
    pub fn cut(&mut self, plan: &Plan, chunk: &Place, sink: Sink) -> Result<()> {
        let text = chunk.validated(&plan.dialect, plan.encoding)?;
        let mut splitter = Splitter::new(&plan.dialect, chunk.text, true);
        while splitter.at < text.len() {
            let batch = self.next_batch(plan, text, chunk.line, &mut splitter)?;
            if batch.rows + batch.rejects.len() > 0 {
                sink(batch)?;
            }
        }
        Ok(())
    }

    fn next_batch(
        &mut self,
        plan: &Plan,
        text: &str,
        first_line: u64,
        splitter: &mut Splitter,
    ) -> Result<Batch> {
        let (feeds, start) = (&plan.layout.feeds, splitter.at);
        let constant_bytes =
            |feed: &Feed| if let Feed::Constant(text) = feed { text.len() } else { 0 };
        // Empty fields take room too, as offsets.
        let row_overhead = feeds.iter().map(|feed| constant_bytes(feed) + 4).sum::<usize>();
        let most_rows = (BATCH_BYTES / row_overhead.max(1)).clamp(1, BATCH_ROWS);
        let likely_rows = self.before.rows_in(text.len() - start).min(most_rows);
        let mut columns = self.before.empty_columns(feeds, likely_rows);
        let (mut lines, mut rejects) = (Vec::with_capacity(likely_rows), Vec::new());
        while lines.len() + rejects.len() < most_rows
            && splitter.at - start < BATCH_BYTES
            && let Some(row) = splitter.next_row()
        {
            let (line, fields) = (first_line + row.line, &splitter.fields[..]);
            if !is_ordinary(plan, text, &row, fields) {
                match self.judge(plan, text, &row, line, fields)? {
                    Verdict::Data => {}
                    Verdict::Skip => continue,
                    Verdict::Dirty { reason, fix } => {
                        let position = format!("{}, line {}", plan.name, grouped(line));
                        rejects.push(Reject {
                            position,
                            reason,
                            fix,
                            text: text[row.bytes].into(),
                        });
                        continue;
                    }
                }
            }
            let null_text = self.null_text.as_ref().map(String::as_bytes);
            for column in &mut columns {
                column.append(text.as_bytes(), fields[column.field], null_text, &plan.dialect);
            }
            lines.push(line);
        }
        let rows = lines.len();
        let column_bytes = columns.iter().map(|column| column.values.len()).collect();
        self.before = Sizes { rows, text_bytes: splitter.at - start, column_bytes };
        let mut arrays = columns.into_iter().map(Column::finish);
        let cells = |feed: &Feed| {
            let values = match feed {
                Feed::Field(_) => arrays.next()?,
                Feed::Constant(text) => Ok(StringArray::from_iter_values(repeat_n(text, rows))),
            };
            Some(values.map(|values| Cells::from(Arc::new(values) as ArrayRef)))
        };
        let columns = feeds.iter().filter_map(cells).collect::<Result<_>>()?;
        let origin = Origin::Lines { file: plan.name.clone(), lines };
        Ok(Batch { columns, rows, bytes: splitter.at - start, origin, rejects })
    }

    #[cold]
    fn judge(
        &mut self,
        plan: &Plan,
        text: &str,
        row: &Row,
        line: u64,
        fields: &[Span],
    ) -> Result<Verdict> {
        let (layout, written) = (&plan.layout, &text[row.bytes.clone()]);
        let dirty =
            |reason: &str, fix: &str| Ok(Verdict::Dirty { reason: reason.into(), fix: fix.into() });
        if let Some(fault) = row.fault {
            Place { file: &plan.name, line, text: written.as_bytes() }.check(fault)?;
            return dirty("It has text after the quote that closes a field.", QUOTES_FIX);
        }
        let is_bare =
            |span: &Span| span.quoting == Quoting::None && text[span.range()].trim().is_empty();
        if written.as_bytes() == [CTRL_Z]
            || (fields.len() == 1 && layout.fields != 1 && is_bare(&fields[0]))
        {
            return Ok(Verdict::Skip);
        }
        // A spreadsheet saves an empty row as its delimiters. A file with a NULL text comes from a
        // program, whose rows are all meant.
        let is_spacer = fields.len() > 1 && self.null_text.is_none() && fields.iter().all(is_bare);
        let is_null = self.null_text.as_deref() == Some("") && !plan.dialect.delimiter.is_empty();
        if is_spacer || (written.is_empty() && !is_null) {
            self.skipped.blanks += 1;
            return Ok(Verdict::Skip);
        }
        let texts: Vec<_> = fields
            .iter()
            .map(|span| span.text(text.as_bytes(), &plan.dialect).into_owned())
            .collect();
        match layout.intruder(&texts) {
            Some(Intruder::Header) => {
                self.skipped.headers += 1;
                return Ok(Verdict::Skip);
            }
            Some(Intruder::Dirty { reason, fix }) => return dirty(reason, fix),
            None => {}
        }
        // Without the padding it is whole only if its last field shows that none is missing.
        let lacks_padding = fields.len() == layout.width && !fields.last().is_some_and(is_bare);
        if fields.len() != layout.fields && !lacks_padding {
            let (found, delimiter) =
                (count(fields.len() as u64, "field"), escape(&plan.dialect.delimiter));
            return dirty(
                &format!("It has {found}, and the file's other rows have {}.", layout.fields),
                &format!(
                    "Check that “{delimiter}” is the delimiter, and that fields which hold it are quoted. \
                     Skip the lines of a title. To keep each line whole, set the file type to `lines`."
                ),
            );
        }
        match texts.iter().skip(layout.width).position(|text| !text.trim().is_empty()) {
            Some(beyond) if self.reads_all => dirty(
                &format!(
                    "It has a value in field {}, beyond the job's columns.",
                    layout.width + beyond + 1
                ),
                "Quote fields that hold the delimiter, or list the fields that the job reads.",
            ),
            _ => Ok(Verdict::Data),
        }
    }
}

/// Whether the row is surely data, as nearly all are.
#[inline]
fn is_ordinary(plan: &Plan, text: &str, row: &Row, fields: &[Span]) -> bool {
    let layout = &plan.layout;
    let is_data = |first: &str| {
        !first.trim_ascii().is_empty() && first.as_bytes() != [CTRL_Z] && !layout.may_intrude(first)
    };
    row.fault.is_none()
        && fields.len() == layout.fields
        && fields[layout.width..].iter().all(|span| span.start == span.end)
        && fields
            .iter()
            .find(|span| span.start != span.end)
            .is_some_and(|first| is_data(&text[first.range()]))
}

impl Sizes {
    fn rows_in(&self, text_bytes: usize) -> usize {
        with_spare(text_bytes.min(BATCH_BYTES) * self.rows / self.text_bytes.max(1))
    }

    fn empty_columns(&self, feeds: &[Feed], rows: usize) -> Vec<Column> {
        let field = |feed: &Feed| if let Feed::Field(field) = feed { Some(*field) } else { None };
        let column = |(index, field)| {
            let bytes =
                self.column_bytes.get(index).map_or(0, |bytes| bytes * rows / self.rows.max(1));
            let mut offsets = Vec::with_capacity(rows + 1);
            offsets.push(0);
            let values = Vec::with_capacity(with_spare(bytes) + SHORT);
            Column { field, values, offsets, null_rows: Vec::new() }
        };
        feeds.iter().filter_map(field).enumerate().map(column).collect()
    }
}

fn with_spare(size: usize) -> usize {
    size + size / 32
}

impl Column {
    #[inline(always)]
    fn append(&mut self, text: &[u8], span: Span, null_text: Option<&[u8]>, dialect: &Dialect) {
        let range = span.range();
        let is_null = |null: &[u8]| {
            null.len() == range.len()
                && span.quoting == Quoting::None
                && *null == text[range.clone()]
        };
        if null_text.is_some_and(is_null) {
            self.null_rows.push(self.offsets.len() - 1);
        } else if span.quoting == Quoting::Escaped {
            unescape_into(&text[range], dialect, &mut self.values);
        } else if range.len() <= SHORT
            && let Some(window) = text[range.start..].first_chunk::<SHORT>()
        {
            let end = self.values.len() + range.len();
            self.values.extend_from_slice(window);
            self.values.truncate(end);
        } else {
            self.values.extend_from_slice(&text[range]);
        }
        self.offsets.push(self.values.len() as i32);
    }

    fn finish(self) -> Result<StringArray> {
        let rows = self.offsets.len() - 1;
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, true);
            self.null_rows.iter().for_each(|row| valid.set_bit(*row, false));
            NullBuffer::new(valid.finish())
        });
        StringArray::try_new(OffsetBuffer::new(self.offsets.into()), self.values.into(), nulls)
            .or_internal()
    }
}
