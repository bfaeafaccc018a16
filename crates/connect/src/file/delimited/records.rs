//! A file's records, one after another, each with its line.

use std::borrow::Cow;

use headrace_api::{Problem, ProblemKind, Result, words::grouped};
use memchr::memchr_iter;

use super::{
    split::{Field, Found, MAX_FIELDS, Quoting, Splitter},
    text::{Next, Text},
    unreadable,
};

const MAX_RECORD_MIB: usize = 16;
/// A file with no line feed this far in is taken to end its lines with carriage returns.
const LINE_FEED_WITHIN: usize = 1 << 20;
const EXCERPT_CHARS: usize = 200;

pub struct Records {
    pub name: String,
    text: Text,
    splitter: Splitter,
    buffer: String,
    next: Next,
    /// Where the current record starts in the buffer, and on which line.
    start: usize,
    line: u64,
    /// The current record's bytes and lines, once it has been found.
    extent: Option<(usize, u64)>,
    fields: Vec<Field>,
}

pub struct Record<'a> {
    pub line: u64,
    /// With its line end.
    pub text: &'a str,
    pub fields: &'a [Field],
}

impl Record<'_> {
    pub fn field(&self, index: usize) -> Cow<'_, str> {
        let Field { span, quoting } = &self.fields[index];
        let text = &self.text[span.clone()];
        if *quoting == Quoting::Doubled { text.replace("\"\"", "\"").into() } else { text.into() }
    }
}

impl Records {
    pub fn open(name: String, text: Text, splitter: Splitter) -> Result<Self> {
        let (buffer, fields, next) = (String::new(), Vec::new(), Next::More);
        let mut records =
            Self { name, text, splitter, buffer, next, start: 0, line: 1, extent: None, fields };
        while records.next == Next::More
            && records.buffer.len() < LINE_FEED_WITHIN
            && !records.buffer.contains('\n')
        {
            records.read_more()?;
        }
        records.splitter.lone_cr_ends_line |= !records.buffer.contains('\n');
        Ok(records)
    }

    pub fn delimiter(&self) -> &str {
        self.splitter.delimiter()
    }

    /// Skips a space after each delimiter, if the header is written that way, as in `id, name`.
    pub fn learn_from_header(&mut self) -> Result<()> {
        let is_spaced = self.peek(true)?.is_some_and(|Record { text, fields, .. }| {
            let spaced = |field: &Field| {
                field.quoting == Quoting::None && text[field.span.clone()].starts_with(' ')
            };
            fields.len() > 1 && fields[1..].iter().all(spaced)
        });
        if is_spaced {
            self.splitter.skips_space = true;
            self.extent = None;
        }
        Ok(())
    }

    /// The current record, past any empty lines. It is `None` at the end of the file, and, unless
    /// told to `wait`, also where more has to arrive first.
    pub fn peek(&mut self, wait: bool) -> Result<Option<Record<'_>>> {
        loop {
            if let Some((bytes, _)) = self.extent {
                let text = &self.buffer[self.start..][..bytes];
                return Ok(Some(Record { line: self.line, text, fields: &self.fields }));
            }
            let (rest, is_last) = (&self.buffer.as_bytes()[self.start..], self.next == Next::End);
            if rest.is_empty() && is_last {
                return Ok(None);
            }
            match self.splitter.split(rest, is_last, &mut self.fields) {
                Found::Record { bytes, lines } if bytes <= MAX_RECORD_MIB << 20 => {
                    self.extent = Some((bytes, lines));
                    if matches!(rest[0], b'\n')
                        || rest[0] == b'\r' && self.fields[0].span.is_empty()
                    {
                        self.advance();
                    }
                }
                Found::Incomplete if rest.len() <= MAX_RECORD_MIB << 20 => {
                    if !wait {
                        return Ok(None);
                    }
                    self.read_more()?;
                }
                fault => return Err(self.malformed(fault)),
            }
        }
    }

    /// Moves past the record that `peek` gave.
    pub fn advance(&mut self) {
        let (bytes, lines) = self.extent.take().unwrap_or_default();
        self.start += bytes;
        self.line += lines;
    }

    /// A problem with the current record, of which `cause` ends the sentence.
    pub fn problem(&self, cause: &str) -> Problem {
        let line = self.buffer[self.start..].lines().next().unwrap_or_default();
        Problem::invalid(format!("In `{}`, line {} {cause}.", self.name, grouped(self.line)))
            .row_data(line.chars().take(EXCERPT_CHARS).collect::<String>())
    }

    fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        if self.next == Next::InvalidBytes {
            return Err(self.invalid_bytes());
        }
        // An unfinished record is searched again from its start, so a long one grows in large steps.
        let enough = self.buffer.len() + self.buffer.len() / 4;
        while self.next == Next::More && self.buffer.len() <= enough {
            let read = self.text.read(&mut self.buffer);
            self.next = read.map_err(|error| unreadable(error, &self.name))?;
        }
        Ok(())
    }

    fn invalid_bytes(&self) -> Problem {
        let line = grouped(self.line + memchr_iter(b'\n', self.buffer.as_bytes()).count() as u64);
        let (name, encoding) = (&self.name, self.text.encoding());
        Problem::invalid(format!("In `{name}`, line {line} is not valid {encoding}."))
            .fix("Set the encoding that the file was saved in, such as GBK or windows-1252.")
            .field("format.encoding")
    }

    fn malformed(&self, fault: Found) -> Problem {
        let quotes = "Close each quoted field and double the quotes inside it. If quotes are \
                      ordinary characters in this file, set the file type to `text`.";
        match fault {
            Found::UnclosedQuote => self
                .problem("opens a quote that is never closed")
                .fix(quotes)
                .field("format.file_type"),
            Found::TextAfterQuote => self
                .problem("has a quoted field that is not followed by the delimiter")
                .fix(format!("Check the delimiter. {quotes}"))
                .field("format.file_type"),
            Found::TooManyFields => self
                .problem(&format!("has more than {} fields", grouped(MAX_FIELDS as u64)))
                .fix("Check the delimiter.")
                .field("format.delimiter"),
            Found::Record { .. } | Found::Incomplete => Problem {
                kind: ProblemKind::TooLarge,
                ..self.problem(&format!("starts a row of more than {MAX_RECORD_MIB} MiB"))
            }
            .fix("Check that the file is text, and that no quote is left open.")
            .field("format.file_type"),
        }
    }
}
