//! Finds rows and their fields in text that starts with a row.

use std::{borrow::Cow, ops::Range};

use memchr::{memchr, memchr2};

use super::{
    dialect::{Dialect, Spaces, is_space},
    marks::Marks,
};

pub const MAX_FIELDS: usize = 10_000;

/// A field's place in the text, without the quotes around it.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub quoting: Quoting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Plain,
    /// It holds doubled quotes or backslash escapes.
    Escaped,
}

#[derive(Debug, Clone)]
pub struct Row {
    /// Without its line end.
    pub bytes: Range<usize>,
    /// How many lines of the text come before it.
    pub line: u64,
    pub fault: Option<Fault>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    TextAfterQuote,
    TooManyFields,
    /// A quote runs to the end of the file, or over a line end to where another field's opens.
    UnclosedQuote,
}

pub struct Splitter<'a> {
    dialect: &'a Dialect,
    text: &'a [u8],
    /// Whether the text ends with a row.
    is_whole: bool,
    marks: Marks<'a>,
    /// Where the next row starts, and after how many lines.
    pub at: usize,
    pub lines: u64,
    /// The fields of the row that was found last.
    pub fields: Vec<Span>,
    /// The row's quoted fields, each with its index. They are kept apart until it ends, so that the
    /// loop over delimiters has no quotes to mind.
    quoted: Vec<(usize, Span)>,
}

impl Span {
    #[inline(always)]
    fn bare(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32, quoting: Quoting::None }
    }

    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The field's value.
    pub fn text<'a>(self, text: &'a [u8], dialect: &Dialect) -> Cow<'a, str> {
        let written = &text[self.range()];
        if self.quoting != Quoting::Escaped {
            return String::from_utf8_lossy(written);
        }
        let mut value = Vec::new();
        unescape_into(written, dialect, &mut value);
        String::from_utf8_lossy(&value).into_owned().into()
    }
}

impl<'a> Splitter<'a> {
    pub fn new(dialect: &'a Dialect, text: &'a [u8], is_whole: bool) -> Self {
        let own_end = dialect.line_delimiter.bytes().next();
        let (end, other_end) = (own_end.unwrap_or(b'\n'), own_end.unwrap_or(b'\r'));
        let delimiter = dialect.delimiter.bytes().next().unwrap_or(end);
        let marks = Marks::new(text, [delimiter, end, other_end, dialect.quote.unwrap_or(end)]);
        Self {
            dialect,
            text,
            is_whole,
            marks,
            at: 0,
            lines: 0,
            fields: Vec::new(),
            quoted: Vec::new(),
        }
    }

    /// `None` at the end of the text, or of its last complete row. Don't call it again then.
    #[inline]
    pub fn next_row(&mut self) -> Option<Row> {
        let (text, dialect) = (self.text, self.dialect);
        if self.at >= text.len() {
            return None;
        }
        self.fields.clear();
        self.quoted.clear();
        let only_byte = match dialect.delimiter.as_bytes() {
            [byte] if !dialect.line_delimiter.as_bytes().starts_with(&[*byte]) => Some(*byte),
            _ => None,
        };
        let (mut start, mut quote_end, mut fault) = (self.at, usize::MAX, None);
        let (end, next) = loop {
            let at = self.marks.next();
            let Some(&byte) = text.get(at) else {
                break self.is_whole.then_some((text.len(), text.len()))?;
            };
            if Some(byte) == only_byte {
                self.push(start, at);
                start = at + 1;
            } else if Some(byte) == dialect.quote {
                if start != quote_end
                    && text[start..at].iter().rev().all(|byte| dialect.is_padding(*byte))
                {
                    let Some(span) = quoted(text, at + 1, dialect) else {
                        fault = Some(Fault::UnclosedQuote);
                        break self.is_whole.then_some((text.len(), text.len()))?;
                    };
                    if self.fields.len() < MAX_FIELDS {
                        self.quoted.push((self.fields.len(), span));
                    }
                    (start, quote_end) = (span.end as usize + 1, span.end as usize + 1);
                    self.marks.skip_to(start);
                }
            } else {
                match self.stop_at(&text[at..])? {
                    Stop::Line(length) => break (at, at + length),
                    Stop::Field => {
                        self.push(start, at);
                        start = at + dialect.delimiter.len();
                        self.marks.skip_to(start);
                    }
                    Stop::Nothing => {}
                }
            }
        };
        self.push(start, end);
        self.marks.skip_to(next);
        let (bytes, line) = (self.at..end, self.lines);
        self.at = next;
        self.lines += 1;
        if dialect.spaces != Spaces::Kept {
            self.drop_spaces();
        }
        fault = fault.max(self.place_quoted());
        if self.fields.len() == MAX_FIELDS {
            fault = fault.max(Some(Fault::TooManyFields));
        }
        Some(Row { bytes, line, fault })
    }

    #[inline(always)]
    fn push(&mut self, start: usize, end: usize) {
        if self.fields.len() < MAX_FIELDS {
            self.fields.push(Span::bare(start, end));
        }
    }

    /// What `rest` starts with. `None` if only more text can tell.
    #[inline]
    fn stop_at(&self, rest: &[u8]) -> Option<Stop> {
        let (field, line) =
            (self.dialect.delimiter.as_bytes(), self.dialect.line_delimiter.as_bytes());
        let ends_field = || !field.is_empty() && rest.starts_with(field);
        if line.is_empty() {
            return Some(match rest {
                [b'\n', ..] => Stop::Line(1),
                [b'\r', b'\n', ..] => Stop::Line(2),
                [b'\r'] => self.is_whole.then_some(Stop::Line(1))?,
                [b'\r', ..] if self.dialect.lone_cr_ends_line => Stop::Line(1),
                _ if ends_field() => Stop::Field,
                _ => Stop::Nothing,
            });
        }
        let is_cut = |delimiter: &[u8]| delimiter.len() > rest.len() && delimiter.starts_with(rest);
        // Where one delimiter starts like the other, the longer is meant.
        match (ends_field(), rest.starts_with(line)) {
            _ if !self.is_whole && (is_cut(field) || is_cut(line)) => None,
            (true, ends_line) if !ends_line || field.len() > line.len() => Some(Stop::Field),
            (_, true) => Some(Stop::Line(line.len())),
            _ => Some(Stop::Nothing),
        }
    }

    fn drop_spaces(&mut self) {
        let is_space_at = |at: u32| is_space(self.text[at as usize]);
        if self.dialect.spaces == Spaces::OneAfterDelimiter {
            for span in &mut self.fields[1..] {
                span.start += u32::from(span.start < span.end && is_space_at(span.start));
            }
            return;
        }
        for span in &mut self.fields {
            while span.start < span.end && is_space_at(span.start) {
                span.start += 1;
            }
            while span.start < span.end && is_space_at(span.end - 1) {
                span.end -= 1;
            }
        }
    }

    /// Puts each quoted field in the place of what followed its quote, which should be nothing.
    #[inline]
    fn place_quoted(&mut self) -> Option<Fault> {
        let mut fault = None;
        for &(index, span) in &self.quoted {
            let inside = &self.text[span.range()];
            let has_line_end = memchr2(b'\n', b'\r', inside).is_some();
            if has_line_end {
                self.lines += self.dialect.line_ends(inside);
            }
            let after = std::mem::replace(&mut self.fields[index], span);
            if !self.text[after.range()].iter().all(|byte| is_space(*byte)) {
                let own_end = self.dialect.line_delimiter.as_bytes();
                let spans_rows = if own_end.is_empty() {
                    has_line_end
                } else {
                    memchr::memmem::find(inside, own_end).is_some()
                };
                fault = fault.max(Some(if spans_rows {
                    Fault::UnclosedQuote
                } else {
                    Fault::TextAfterQuote
                }));
            }
        }
        fault
    }
}

enum Stop {
    Field,
    Line(usize),
    Nothing,
}

/// The field whose text starts at `start`, up to its closing quote.
#[inline]
fn quoted(text: &[u8], start: usize, dialect: &Dialect) -> Option<Span> {
    let (quote, mut at, mut quoting) = (dialect.quote?, start, Quoting::Plain);
    loop {
        at += next_escape(text.get(at..)?, quote, dialect)?;
        if text[at] == quote && text.get(at + 1) != Some(&quote) {
            return Some(Span { quoting, ..Span::bare(start, at) });
        }
        (at, quoting) = (at + 2, Quoting::Escaped);
    }
}

#[inline]
fn next_escape(text: &[u8], quote: u8, dialect: &Dialect) -> Option<usize> {
    if dialect.backslash_escapes { memchr2(quote, b'\\', text) } else { memchr(quote, text) }
}

/// Appends the value of a quoted field that holds escapes.
pub fn unescape_into(mut written: &[u8], dialect: &Dialect, value: &mut Vec<u8>) {
    while let Some(at) = dialect.quote.and_then(|quote| next_escape(written, quote, dialect)) {
        value.extend_from_slice(&written[..at]);
        value.push(match (written[at], written[at + 1]) {
            (b'\\', b'n') => b'\n',
            (b'\\', b'r') => b'\r',
            (b'\\', b't') => b'\t',
            (b'\\', b'0') => 0,
            (_, escaped) => escaped,
        });
        written = &written[at + 2..];
    }
    value.extend_from_slice(written);
}

/// The bytes and the lines that the text's complete rows take. Readers wait for each other here, so
/// the usual dialects look only at quotes.
pub fn complete_rows(text: &[u8], dialect: &Dialect) -> (usize, u64) {
    let needs_fields = dialect.quote.is_some() && dialect.delimiter.len() > 1;
    if needs_fields || !dialect.line_delimiter.is_empty() {
        let mut splitter = Splitter::new(dialect, text, false);
        while splitter.next_row().is_some() {}
        return (splitter.at, splitter.lines);
    }
    // A line feed may yet follow it.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let end = last_row_end(text, dialect).unwrap_or(0);
    (end, dialect.line_ends(&text[..end]))
}

fn last_row_end(text: &[u8], dialect: &Dialect) -> Option<usize> {
    let Some(quote) = dialect.quote else { return dialect.last_line_end(text) };
    // Line ends are sought only near the end, unless that is all inside one row.
    [text.len().saturating_sub(16 << 10), 0].into_iter().find_map(|near_end| {
        let (mut outside, mut end) = (0, None);
        loop {
            let next = memchr(quote, &text[outside..]).map_or(text.len(), |found| outside + found);
            if next >= near_end {
                end = dialect
                    .last_line_end(&text[outside..next])
                    .map(|found| outside + found)
                    .or(end);
            }
            if next == text.len() {
                return end;
            }
            let before = text[..next].iter().rev().find(|byte| !dialect.is_padding(**byte));
            let opens = before.is_none_or(|byte| {
                matches!(byte, b'\n' | b'\r') || dialect.delimiter.as_bytes() == [*byte]
            });
            outside = match opens.then(|| quoted(text, next + 1, dialect)) {
                Some(Some(span)) => span.end as usize + 1,
                Some(None) => return end,
                None => next + 1,
            };
        }
    })
}
