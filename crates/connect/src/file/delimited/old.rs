//! Text files from any connector: decompressed, then decoded, then split into rows and fields.

mod decompress;
mod records;
mod rows;
mod split;
mod text;
mod zip;

use std::{
    io::{self, BufRead},
    sync::{Arc, Mutex},
};

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    problem::OrInternal,
    source::PREVIEW_ROWS,
    sync::{Compression, FileColumn, FileFormat},
    words::{count, size},
};

use self::{records::Records, rows::Rows, split::Splitter, text::Text};
use crate::{Parallelism, Sample, Scan, Sink, Split, batch::BATCH_ROWS};

/// A guess, to judge from a file's size whether it is worth several threads.
const BYTES_PER_ROW: u64 = 500;

/// A file's bytes as they arrive. Reading fails with a `Problem` inside the error, and gives the
/// end only where the file really ends.
pub struct Input {
    /// For messages.
    pub name: String,
    pub size: Option<u64>,
    pub bytes: Box<dyn BufRead + Send>,
}

/// A reader's file settings, checked.
pub struct Format {
    compression: Compression,
    encoding: &'static encoding_rs::Encoding,
    splitter: Splitter,
    skip_header: bool,
    null_text: Option<String>,
}

impl Format {
    pub fn check(format: &FileFormat) -> Result<Self> {
        Ok(Self {
            compression: format.compression,
            encoding: text::encoding(&format.encoding)?,
            splitter: Splitter::new(format.file_type, &format.delimiter)?,
            skip_header: format.skip_header,
            null_text: format.null_text.clone(),
        })
    }

    /// Blocks until the first rows have arrived.
    pub fn preview(self, input: Input) -> Result<Sample> {
        let mut rows = self.open(input, &[])?;
        let (mut batches, mut wanted) = (Vec::new(), PREVIEW_ROWS);
        while wanted > 0
            && let Some(batch) = rows.next_batch(wanted)?
        {
            wanted -= batch.rows;
            batches.push(batch);
        }
        Ok(Sample { columns: rows.columns(), batches })
    }

    /// Blocks until the first row has arrived.
    pub fn scan(self, input: Input, listed: &[FileColumn], most: Parallelism) -> Result<Scan> {
        let readers = most.readers_for(input.size.unwrap_or(0) / BYTES_PER_ROW);
        let length = input.size.map(|bytes| format!(" ({})", size(bytes))).unwrap_or_default();
        let name = input.name.clone();
        let rows = self.open(input, listed)?;
        let (fields, unread) = (rows.width(), rows.unread_fields());
        let mut notes = vec![match fields {
            0 => LogEntry::warn(format!("`{name}` is empty.")),
            1 => LogEntry::info(format!("Reading `{name}`{length} in 1 field.")),
            _ => LogEntry::info(format!(
                "Reading `{name}`{length} in {fields} fields, split at “{}”.",
                rows.delimiter().escape_debug()
            )),
        }];
        if unread > 0 {
            let unread = count(unread as u64, "field");
            notes.push(LogEntry::warn(format!("The mapping leaves out {unread} of each row.")));
        }
        let columns = rows.columns();
        let rows = Arc::new(Mutex::new(rows));
        let splits = (0..readers).map(|_| Box::new(Turns(rows.clone())) as Box<dyn Split>);
        Ok(Scan { columns, splits: splits.collect(), notes })
    }

    fn open(self, input: Input, listed: &[FileColumn]) -> Result<Rows> {
        let bytes = decompress::open(input.bytes, self.compression, &input.name)?;
        let text = Text::new(bytes, self.encoding);
        let records = Records::open(input.name, text, self.splitter)?;
        Rows::open(records, self.skip_header, self.null_text, listed)
    }
}

/// A stream has one reader at a time, so splits take turns, and work on their batches in between.
struct Turns(Arc<Mutex<Rows>>);

impl Split for Turns {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        loop {
            let mut rows = self.0.lock().or_internal()?;
            let Some(batch) = rows.next_batch(BATCH_ROWS)? else {
                return Ok(rows.take_note().into_iter().collect());
            };
            drop(rows);
            sink(batch)?;
        }
    }
}

/// The problem that an error carries from the input, or else that the decompressor gave up.
fn unreadable(error: io::Error, name: &str) -> Problem {
    error.downcast().unwrap_or_else(|_| {
        Problem::invalid(format!("`{name}` can't be decompressed: it is cut short or damaged."))
            .fix("Check that the file is complete, and have it written again.")
            .field("format.compression")
    })
}

#[cfg(test)]
mod tests;
