//! Finding one record and its fields at the start of some text.

use std::ops::Range;

use headrace_api::{Problem, Result, sync::FileType};
use memchr::{memchr, memchr_iter, memchr3};

pub const MAX_FIELDS: usize = 10_000;

pub struct Splitter {
    /// Empty if each line is one field.
    delimiter: String,
    honours_quotes: bool,
    /// Whether a carriage return ends a line even without a line feed after it.
    pub lone_cr_ends_line: bool,
    /// Whether a space right after a delimiter is no part of the field.
    pub skips_space: bool,
}

#[derive(Debug, Clone)]
pub struct Field {
    /// Without the quotes around it.
    pub span: Range<usize>,
    pub quoting: Quoting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Plain,
    /// Each `""` inside stands for one quote.
    Doubled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// It takes this many bytes and lines, with its line end.
    Record {
        bytes: usize,
        lines: u64,
    },
    /// The text ends before the record does.
    Incomplete,
    UnclosedQuote,
    TextAfterQuote,
    TooManyFields,
}

/// What ends a field.
enum Stop {
    Delimiter,
    LineEnd {
        bytes: usize,
    },
    /// Only more text can tell.
    Unknown,
}

impl Splitter {
    pub fn new(file_type: FileType, delimiter: &str) -> Result<Self> {
        let honours_quotes = file_type == FileType::Csv;
        let has_fields = file_type != FileType::Lines;
        let delimiter = if has_fields { unescape(delimiter) } else { String::new() };
        let is_reserved = |c| matches!(c, '\n' | '\r') || (honours_quotes && c == '"');
        if has_fields && (delimiter.is_empty() || delimiter.contains(is_reserved)) {
            return Err(Problem::invalid(
                "The delimiter is empty, or holds a line end or a quote.",
            )
            .fix("Enter what stands between two fields, or set the file type to `lines`.")
            .field("format.delimiter"));
        }
        Ok(Self {
            delimiter,
            honours_quotes,
            lone_cr_ends_line: honours_quotes,
            skips_space: false,
        })
    }

    pub fn delimiter(&self) -> &str {
        &self.delimiter
    }

    /// Puts the record's fields in `fields`. `is_last` says that no more text follows.
    pub fn split(&self, text: &[u8], is_last: bool, fields: &mut Vec<Field>) -> Found {
        fields.clear();
        let (mut start, mut lines) = (0, 1);
        while fields.len() < MAX_FIELDS {
            let (field, end, stop) = if self.honours_quotes && text.get(start) == Some(&b'"') {
                let Some(field) = quoted(text, start + 1) else {
                    return if is_last { Found::UnclosedQuote } else { Found::Incomplete };
                };
                lines += memchr_iter(b'\n', &text[field.span.clone()]).count() as u64;
                let end = field.span.end + 1;
                let Some(stop) = self.stop_at(&text[end..], is_last) else {
                    return Found::TextAfterQuote;
                };
                (field, end, stop)
            } else {
                let (end, stop) = self.next_stop(text, start, is_last);
                (Field { span: start..end, quoting: Quoting::None }, end, stop)
            };
            fields.push(field);
            match stop {
                Stop::Delimiter => {
                    start = end + self.delimiter.len();
                    start += usize::from(self.skips_space && text.get(start) == Some(&b' '));
                }
                Stop::LineEnd { bytes } => return Found::Record { bytes: end + bytes, lines },
                Stop::Unknown => return Found::Incomplete,
            }
        }
        Found::TooManyFields
    }

    fn next_stop(&self, text: &[u8], mut at: usize, is_last: bool) -> (usize, Stop) {
        let first = self.delimiter.bytes().next().unwrap_or(b'\n');
        loop {
            at = memchr3(first, b'\n', b'\r', &text[at..]).map_or(text.len(), |found| at + found);
            match self.stop_at(&text[at..], is_last) {
                Some(stop) => return (at, stop),
                None => at += 1,
            }
        }
    }

    fn stop_at(&self, rest: &[u8], is_last: bool) -> Option<Stop> {
        let delimiter = self.delimiter.as_bytes();
        match rest {
            [first, ..] if delimiter == [*first] => Some(Stop::Delimiter),
            [] | [b'\r'] if is_last => Some(Stop::LineEnd { bytes: rest.len() }),
            [] | [b'\r'] => Some(Stop::Unknown),
            [b'\n', ..] => Some(Stop::LineEnd { bytes: 1 }),
            [b'\r', b'\n', ..] => Some(Stop::LineEnd { bytes: 2 }),
            [b'\r', ..] => self.lone_cr_ends_line.then_some(Stop::LineEnd { bytes: 1 }),
            _ if rest.starts_with(delimiter) => Some(Stop::Delimiter),
            _ => (!is_last && delimiter.starts_with(rest)).then_some(Stop::Unknown),
        }
    }
}

/// The field whose text starts at `start`, up to its closing quote.
fn quoted(text: &[u8], start: usize) -> Option<Field> {
    let (mut at, mut quoting) = (start, Quoting::Plain);
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(Field { span: start..at, quoting });
        }
        (at, quoting) = (at + 2, Quoting::Doubled);
    }
}

/// Reads `\t` and `\u0001`. Any other backslash stands for itself.
fn unescape(delimiter: &str) -> String {
    let mut parts = delimiter.split('\\');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code = part.strip_prefix('u').and_then(|rest| rest.get(..4));
        let code = code.and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?));
        let (escaped, length) = match code {
            Some(code) => (code, 5),
            None if part.starts_with('t') => ('\t', 1),
            None => ('\\', 0),
        };
        text.push(escaped);
        text += &part[length..];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delimiter_may_be_written_with_escapes() {
        for (written, meant) in
            [(r"\t", "\t"), (r"\u0001", "\u{1}"), (r"|\t|", "|\t|"), (r"\", r"\"), (r"\u1", r"\u1")]
        {
            assert_eq!(unescape(written), meant);
        }
    }
}
