//! Makes sense of a file's first rows: its delimiter, its header, and where its data starts.

use encoding_rs::Encoding;
use headrace_api::{Problem, Result, job::LogEntry};
use serde::de::IgnoredAny;
use std::sync::Arc;

use super::{
    dialect::{Dialect, Spaces, escape},
    faults::Place,
    split::{Fault, Quoting, Span},
    stream::{CTRL_Z, Stream},
};
use crate::file::header::{Layout, Row, SAMPLE_ROWS, Wanted};

/// Those that a spreadsheet may choose by itself.
pub const USUAL_DELIMITERS: [&str; 4] = ["\t", ";", "|", ","];
/// No name is longer, and the start of a value tells what it is.
const SAMPLED_FIELD_BYTES: u32 = 1024;
/// A sample of very wide rows ends at about this many fields.
const SAMPLED_FIELDS: usize = 100_000;

/// All that it takes to cut a file's chunks into rows.
pub struct Plan {
    pub name: Arc<str>,
    pub dialect: Dialect,
    pub encoding: &'static Encoding,
    pub layout: Layout,
    /// Whether the file has no rows at all.
    pub is_empty: bool,
}

/// A file's first rows in one dialect.
#[derive(Default)]
pub struct Sample {
    pub rows: Vec<Row>,
    /// The bytes and the lines before each row, and after the last.
    pub starts: Vec<(usize, u64)>,
    /// How many rows have text after a quote.
    pub misquoted: usize,
    /// Why no more rows could be read.
    pub fault: Option<Problem>,
}

impl Sample {
    pub fn of(stream: &Stream, dialect: &Dialect) -> Self {
        let (head, mut splitter) = (stream.place(), stream.splitter(dialect));
        let (mut sample, mut fields, mut end) = (Self::default(), 0, (0, 0));
        while sample.rows.len() < SAMPLE_ROWS
            && fields < SAMPLED_FIELDS
            && let Some(row) = splitter.next_row()
        {
            let place =
                Place { line: head.line + row.line, text: &head.text[row.bytes.clone()], ..head };
            sample.fault = row.fault.and_then(|fault| place.check(fault).err());
            if sample.fault.is_some() {
                break;
            }
            sample.misquoted += usize::from(row.fault == Some(Fault::TextAfterQuote));
            let text = |span: &Span| match span.end - span.start {
                ..=SAMPLED_FIELD_BYTES => span.text(head.text, dialect).into_owned(),
                _ => {
                    let start = Span {
                        end: span.start + SAMPLED_FIELD_BYTES,
                        quoting: Quoting::None,
                        ..*span
                    };
                    start.text(head.text, dialect).into_owned()
                }
            };
            let texts: Row = if place.text == [CTRL_Z] {
                Row::new()
            } else {
                splitter.fields.iter().map(text).collect()
            };
            // Of blank rows in a run, the widest stands for all.
            match sample.rows.last_mut().filter(|last| is_blank(last) && is_blank(&texts)) {
                Some(last) if last.len() < texts.len() => *last = texts,
                Some(_) => {}
                None => {
                    fields += texts.len();
                    sample.rows.push(texts);
                    sample.starts.push((row.bytes.start, row.line));
                }
            }
            end = (splitter.at, splitter.lines);
        }
        sample.starts.push(end);
        sample
    }
}

pub fn is_blank(row: &Row) -> bool {
    row.iter().all(|text| text.trim().is_empty())
}

/// One way to read a file.
struct Reading {
    dialect: Dialect,
    layout: Layout,
    data_start: (usize, u64),
    /// Whether most rows fit.
    is_sound: bool,
    is_empty: bool,
}

impl Plan {
    /// Leaves the stream at the first row of data, with `head_lines` read.
    pub fn make(
        stream: &mut Stream,
        head_lines: u64,
        wanted: Wanted,
        first: Option<&Layout>,
    ) -> Result<Self> {
        let mut notes = Vec::new();
        let named = named_delimiter(stream);
        let skipped = wanted.reader.format.skip_lines.max(named.is_some().into());
        if let Some(named) = named.filter(|named| *named != stream.dialect.delimiter) {
            notes.push(switched(stream, &named, "its first line says so"));
            stream.dialect.delimiter = named;
        }
        stream.skip_lines(skipped.into())?;
        stream.read_head(head_lines)?;
        let whole_lines = stream.dialect.whole_lines();
        let head = stream.head();
        head.validated(&whole_lines, stream.text.encoding)?;
        refuse_json(stream)?;

        let mut reading = Reading::of(stream, stream.dialect.clone(), wanted, first);
        let is_doubtful = !reading.as_ref().is_ok_and(|reading| reading.is_sound);
        let is_unsplit = reading.as_ref().is_ok_and(|reading| reading.layout.fields == 1);
        let needs_fields = wanted.needs_fields()
            || first.is_some_and(|first| first.feeds.len() > 1 && first.width > 1);
        if (is_doubtful || is_unsplit) && !stream.dialect.delimiter.is_empty() {
            match only_other_reading(stream, wanted, first) {
                Some(other) if is_doubtful && needs_fields => {
                    notes.push(switched(
                        stream,
                        &other.dialect.delimiter,
                        "only that gives the job's columns",
                    ));
                    reading = Ok(other);
                }
                Some(other) if wanted.reader.columns.is_empty() && wanted.expected.is_empty() => {
                    notes.push(LogEntry::warn(format!(
                        "`{}` seems to have “{}” between its fields. If so, set that as the delimiter.",
                        stream.name,
                        escape(&other.dialect.delimiter)
                    )));
                }
                _ => {}
            }
        }
        let Reading { dialect, mut layout, data_start: (bytes, lines), is_empty, .. } = reading?;
        layout.notes.splice(..0, notes);
        stream.skip(bytes, lines);
        stream.dialect = dialect.clone();
        Ok(Self {
            name: stream.name.clone(),
            dialect,
            encoding: stream.text.encoding,
            layout,
            is_empty,
        })
    }
}

impl Reading {
    fn of(
        stream: &Stream,
        mut dialect: Dialect,
        wanted: Wanted,
        first: Option<&Layout>,
    ) -> Result<Self> {
        let sample = Sample::of(stream, &dialect);
        if sample.rows.iter().all(is_blank) {
            if let Some(fault) = sample.fault {
                return Err(fault);
            } else if !stream.text.has_ended {
                return Err(stream.place().too_long());
            }
        }
        let is_spaced = |row: &Row| {
            row.len() > 1 && row[1..].iter().all(|label| label.starts_with(' ') && label.len() > 1)
        };
        if dialect.spaces == Spaces::Kept
            && sample.rows.iter().find(|row| row.len() > 1).is_some_and(is_spaced)
        {
            // Only a header tells that the spaces are a manner of writing, as in `id, name`.
            dialect.spaces = Spaces::OneAfterDelimiter;
            let spaced = Self::of(stream, dialect.clone(), wanted, first);
            if spaced.as_ref().is_ok_and(|spaced| spaced.layout.header.is_some()) {
                return spaced;
            }
            dialect.spaces = Spaces::Kept;
        }
        let is_empty =
            sample.rows.iter().all(|row| row.len() <= 1 && row.iter().all(String::is_empty))
                && stream.place().text.trim_ascii().iter().all(|byte| *byte == CTRL_Z);
        let rows = if is_empty { &[] } else { &sample.rows[..] };
        let mut layout = Layout::of(&stream.name, rows, wanted, first)?;
        if first.is_none() && wanted.reader.format.null_text.is_none() && layout.fields > 1 {
            let note = unannounced_null(&stream.name, &sample.rows[layout.skipped..]);
            layout.notes.extend(note);
        }
        let data = || sample.rows[layout.skipped..].iter().filter(|row| !is_blank(row));
        let fitting = data().filter(|row| row.len() == layout.fields).count();
        let is_sound = fitting.saturating_sub(sample.misquoted) * 2 >= data().count();
        let data_start = if layout.skipped == 0 { (0, 0) } else { sample.starts[layout.skipped] };
        Ok(Self { dialect, layout, data_start, is_sound, is_empty })
    }
}

/// Warns of a field that is spelled as exporting programs spell NULL.
fn unannounced_null(name: &str, rows: &[Row]) -> Option<LogEntry> {
    let occurs = |null: &&str| rows.iter().flatten().any(|text| text == null);
    let null = [r"\N", "null", "NULL"].into_iter().find(occurs)?;
    Some(LogEntry::warn(format!(
        "`{name}` has fields that read `{null}`, which is taken as text. If it stands for NULL, set it as the NULL text (in JSON `nullFormat`)."
    )))
}

/// Split at its commas, JSON gives fields that mean nothing, and a first row that passes for a header.
fn refuse_json(stream: &Stream) -> Result<()> {
    let line = stream.place().text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let is_split = stream.dialect.delimiter == "," && line.contains(&b',');
    if is_split && line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok() {
        return Err(Problem::invalid(format!("`{}` starts with a line of JSON.", stream.name))
            .fix("Set the file type to `jsonl`, or to `lines` to keep each line whole.")
            .field("format.file_type"));
    }
    Ok(())
}

fn only_other_reading(stream: &Stream, wanted: Wanted, first: Option<&Layout>) -> Option<Reading> {
    let is_other = |delimiter: &&str| {
        *delimiter != stream.dialect.delimiter
            && stream.dialect.quote != delimiter.bytes().next()
            && *delimiter != stream.dialect.line_delimiter
    };
    let mut readings = (USUAL_DELIMITERS.into_iter().filter(is_other))
        .filter_map(|other| {
            Reading::of(stream, stream.dialect.with_delimiter(other), wanted, first).ok()
        })
        .filter(|reading| reading.is_sound && reading.layout.fields > 1);
    readings.next().filter(|_| readings.next().is_none())
}

/// What a first line such as `sep=;` tells Excel. A job with an unusual delimiter means its own.
pub fn named_delimiter(stream: &Stream) -> Option<String> {
    let text = stream.place().text;
    let text = text.strip_prefix(b"\"").unwrap_or(text);
    let [named, b'"' | b'\r' | b'\n', ..] = *text.strip_prefix(b"sep=")? else { return None };
    let named = char::from(named).to_string();
    let is_usual = |delimiter: &str| USUAL_DELIMITERS.contains(&delimiter);
    let stated = &stream.dialect.delimiter;
    (named == *stated || (is_usual(&named) && is_usual(stated))).then_some(named)
}

fn switched(stream: &Stream, delimiter: &str, reason: &str) -> LogEntry {
    let (name, stated) = (&stream.name, escape(&stream.dialect.delimiter));
    LogEntry::warn(format!(
        "`{name}` is split at “{}”, not at “{stated}”: {reason}.",
        escape(delimiter)
    ))
}
