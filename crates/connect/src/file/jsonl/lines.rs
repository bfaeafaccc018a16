//! A file in chunks of whole lines.

use std::{
    mem::{replace, take},
    sync::Arc,
};

use headrace_api::{
    Problem, Result,
    words::{grouped, size},
};

use crate::file::{
    Files, Object,
    delimited::text::{Buffer, Text, encoding},
    unreadable,
};

const CHUNK_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 16 << 20;

pub struct Lines {
    name: Arc<str>,
    text: Text,
    /// The start of a line whose end has not been read.
    rest: Buffer,
    next_line: u64,
    skipped: u64,
    /// One that was looked at, and is still to be read.
    pub ahead: Option<Chunk>,
}

pub struct Chunk {
    pub file: Arc<str>,
    buffer: Buffer,
    first_line: u64,
    skipped: u64,
}

impl Lines {
    /// Gives a file whose first chunk is `ahead`, unless it is blank.
    pub fn open(files: &Files, object: &dyn Object) -> Result<Self> {
        let (name, encoding) = (object.name(), encoding(&files.reader.format.encoding)?);
        let mut lines = Self {
            text: Text::open(files.open(object)?, encoding).map_err(|e| unreadable(e, &name))?,
            name,
            rest: Buffer::default(),
            next_line: 1,
            skipped: files.reader.format.skip_lines.into(),
            ahead: None,
        };
        while let Some(chunk) = lines.next()? {
            if chunk.lines().next().is_some() {
                lines.ahead = Some(chunk);
                break;
            }
        }
        Ok(lines)
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        if self.ahead.is_some() {
            return Ok(self.ahead.take());
        }
        let mut buffer = take(&mut self.rest);
        loop {
            let known = buffer.length;
            let read = self.text.fill(&mut buffer, known + CHUNK_BYTES);
            read.map_err(|error| unreadable(error, &self.name))?;
            if self.next_line == 1 && known == 0 && self.skipped == 0 {
                self.check_start(buffer.bytes())?;
            }
            match memchr::memrchr(b'\n', &buffer.bytes()[known..]) {
                _ if self.text.has_ended => break,
                Some(last) => {
                    self.rest.set(&buffer.bytes()[known + last + 1..]);
                    buffer.length = known + last + 1;
                    break;
                }
                None if buffer.length > MAX_LINE_BYTES => return Err(self.too_long()),
                None => {}
            }
        }
        let (file, first_line, skipped) = (self.name.clone(), self.next_line, self.skipped);
        self.next_line += memchr::memchr_iter(b'\n', buffer.bytes()).count() as u64;
        Ok((buffer.length > 0).then_some(Chunk { file, buffer, first_line, skipped }))
    }

    fn check_start(&self, bytes: &[u8]) -> Result<()> {
        let first =
            bytes.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
        let is = match first.trim_ascii() {
            [b'[', ..] => "is a JSON array",
            b"{" => "spreads an object over several lines",
            [b'<', ..] => "is a web page or XML",
            _ => return Ok(()),
        };
        Err(Problem::invalid(format!("`{}` {is}, and not JSON Lines.", self.name))
            .fix("Put one object on each line. `jq -c '.[]'` does that for an array.")
            .field("format.file_type"))
    }

    fn too_long(&self) -> Problem {
        let (line, most) = (grouped(self.next_line), size(MAX_LINE_BYTES as u64));
        Problem::invalid(format!("Line {line} of `{}` is longer than {most}.", self.name))
            .fix("Check that the file has one object on each line.")
            .field("format.file_type")
    }
}

impl Chunk {
    /// Those that are not blank, with their numbers.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let (bytes, mut start) = (self.buffer.bytes(), 0);
        let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
        let lines = ends.map(move |end| {
            let line = &bytes[replace(&mut start, end + 1)..end];
            line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end()
        });
        (self.first_line..)
            .zip(lines)
            .filter(|(number, line)| *number > self.skipped && !line.is_empty())
    }
}
