//! One open file, handed out in chunks of whole rows.

use std::sync::Arc;

use headrace_api::{Problem, Result};
use memchr::{memchr, memmem};

use super::{
    dialect::Dialect,
    faults::{MAX_ROW_BYTES, Place},
    split::{Span, Splitter, complete_rows},
    text::{self, Buffer, Text},
};
use crate::file::{Files, Object, unreadable};

const FIRST_READ_BYTES: usize = 16 << 10;
/// The head ends here even with fewer lines than were asked for, once it has two rows.
const HEAD_BYTES: usize = 1 << 20;
/// DOS marked the end of a file with it, and some exports still do.
pub const CTRL_Z: u8 = 0x1a;

pub struct Stream {
    pub name: Arc<str>,
    pub dialect: Dialect,
    pub text: Text,
    /// What has been read and not handed out. It starts with a row, on this line.
    unread: Buffer,
    pub line: u64,
}

impl Stream {
    /// Reads the file's first `head_lines`.
    pub fn open(files: &Files, object: &dyn Object, head_lines: u64) -> Result<Self> {
        let (name, format) = (object.name(), &files.reader.format);
        let (dialect, encoding) = (Dialect::new(format)?, text::encoding(&format.encoding)?);
        let text = Text::open(files.open(object)?, encoding).map_err(|e| unreadable(e, &name))?;
        let mut stream = Self { name, dialect, text, unread: Buffer::default(), line: 1 };
        stream.read_head(head_lines)?;
        stream.place().check_is_data(&stream.dialect)?;
        stream.settle_line_ends()?;
        Ok(stream)
    }

    pub fn place(&self) -> Place<'_> {
        Place { file: &self.name, line: self.line, text: self.unread.bytes() }
    }

    /// The complete rows that have been read, in this dialect.
    pub fn splitter<'a>(&'a self, dialect: &'a Dialect) -> Splitter<'a> {
        Splitter::new(dialect, self.unread.bytes(), self.text.has_ended)
    }

    pub fn read_head(&mut self, lines: u64) -> Result<()> {
        while !self.text.has_ended && self.unread.length < MAX_ROW_BYTES {
            let mut splitter = self.splitter(&self.dialect);
            let (mut rows, head) = (0, self.unread.bytes());
            while rows < 2 && splitter.next_row().is_some() {
                let is_filled = |span: &Span| !head[span.range()].trim_ascii().is_empty();
                rows += u64::from(splitter.fields.iter().any(is_filled));
            }
            if rows == 2
                && (head.len() >= HEAD_BYTES || complete_rows(head, &self.dialect).1 >= lines)
            {
                break;
            }
            self.read_more()?;
        }
        Ok(())
    }

    fn read_more(&mut self) -> Result<()> {
        let mut unread = std::mem::take(&mut self.unread);
        let length = grown(unread.length).max(FIRST_READ_BYTES);
        let outcome = self.fill(&mut unread, length);
        self.unread = unread;
        outcome
    }

    fn fill(&mut self, buffer: &mut Buffer, length: usize) -> Result<()> {
        if !self.text.has_ended {
            self.text.fill(buffer, length).map_err(|error| unreadable(error, &self.name))?;
            if self.text.has_ended && buffer.bytes().last() == Some(&CTRL_Z) {
                let is_delimiter = |delimiter: &str| delimiter.as_bytes().contains(&CTRL_Z);
                let is_meant = is_delimiter(&self.dialect.delimiter)
                    || is_delimiter(&self.dialect.line_delimiter);
                buffer.length -= usize::from(!is_meant);
            }
        }
        Ok(())
    }

    fn settle_line_ends(&mut self) -> Result<()> {
        let (head, stated) = (self.unread.bytes(), &self.dialect.line_delimiter);
        if !stated.is_empty() && memmem::find(head, stated.as_bytes()).is_none() {
            if stated == "\r\n" || stated == "\r" {
                self.dialect.line_delimiter.clear();
            } else if memchr(b'\n', head.trim_ascii_end()).is_some() {
                return Err(Problem::invalid(format!(
                    "`{}` has lines, but not the job's line delimiter.",
                    self.name
                ))
                .fix("Leave the line delimiter empty for a file of ordinary lines.")
                .field("format.line_delimiter"));
            }
        }
        self.dialect.lone_cr_ends_line |= memchr(b'\n', head).is_none();
        Ok(())
    }

    /// Passes over lines, whatever quotes they hold.
    pub fn skip_lines(&mut self, mut lines: u64) -> Result<()> {
        let dialect = self.dialect.whole_lines();
        while lines > 0 {
            let mut splitter = self.splitter(&dialect);
            while splitter.lines < lines && splitter.next_row().is_some() {}
            let (bytes, skipped) = (splitter.at, splitter.lines);
            self.skip(bytes, skipped);
            lines -= skipped;
            if lines == 0 || self.text.has_ended {
                break;
            } else if self.unread.length >= MAX_ROW_BYTES {
                return Err(self.place().too_long());
            }
            self.read_more()?;
        }
        Ok(())
    }

    pub fn skip(&mut self, bytes: usize, lines: u64) {
        self.unread.drop_front(bytes);
        self.line += lines;
    }

    /// The rows that have been read so far, which stay to be handed out.
    pub fn head(&self) -> Place<'_> {
        let text = self.unread.bytes();
        let end =
            if self.text.has_ended { text.len() } else { complete_rows(text, &self.dialect).0 };
        Place { text: &text[..end], ..self.place() }
    }

    /// Puts about `bytes` of whole rows in `chunk`, and gives their first line. `None` is the end.
    pub fn next_chunk(&mut self, chunk: &mut Buffer, bytes: usize) -> Result<Option<u64>> {
        if self.unread.length > bytes {
            std::mem::swap(chunk, &mut self.unread);
            self.unread.clear(bytes);
        } else {
            chunk.set(self.unread.bytes());
        }
        self.unread.length = 0;
        let (line, mut length) = (self.line, bytes);
        loop {
            self.fill(chunk, length)?;
            if self.text.has_ended {
                return Ok((chunk.length > 0).then_some(line));
            }
            let (end, lines) = complete_rows(chunk.bytes(), &self.dialect);
            if end > 0 {
                self.unread.set(&chunk.bytes()[end..]);
                chunk.length = end;
                self.line += lines;
                return Ok(Some(line));
            } else if chunk.length >= MAX_ROW_BYTES {
                return Err(Place { text: chunk.bytes(), ..self.place() }.too_long());
            }
            length = grown(chunk.length);
        }
    }
}

/// An unfinished row is searched again from its start, so the steps grow with it.
fn grown(length: usize) -> usize {
    (length + length / 2 + 1).min(MAX_ROW_BYTES)
}
