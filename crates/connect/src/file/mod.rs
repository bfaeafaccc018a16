//! What is in files, wherever they lie. Every call here blocks.

mod decompress;
mod delimited;
mod header;
mod jsonl;
pub mod lake;
mod parquet;
mod propose;
mod scratch;
mod share;
mod team;
mod text_rows;
mod window;
pub mod write;
mod xlsx;
mod zip;

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufRead, Read},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    sync::{Compression, FileFormat, FileReader, FileType},
    table::Column,
    words::grouped,
};

pub use self::header::key as name_key;
use self::{header::Layout, scratch::Scratch, window::Window};
use crate::{Control, Extent, Parallelism, Sample, Scan};

const NO_FILE: &str = "No file matches.";

pub fn preview(mut files: Files, propose: bool) -> Result<Sample> {
    if files.objects.is_empty() {
        return Ok(Sample { notes: vec![NO_FILE.into()], ..Sample::default() });
    }
    let matched = files.objects.len() as u64;
    let (files, compression) = if propose {
        propose::settle(files)?
    } else {
        let compression = files.reader.format.compression;
        if compression == Compression::Zip {
            files.objects.truncate(1);
        }
        (zip::unpack(files)?, compression)
    };
    let settled = files.reader.format.clone();
    let mut sample = match settled.file_type {
        FileType::Csv | FileType::Text | FileType::Lines => delimited::preview(files, propose),
        FileType::Jsonl => jsonl::preview(files),
        FileType::Parquet => parquet::preview(files),
        FileType::Delta => Err(log_passed_over()),
        FileType::Xlsx => xlsx::preview(files, propose),
    }?;
    if propose {
        sample.proposed = Some(FileFormat { compression, ..sample.proposed.unwrap_or(settled) });
    }
    if matched > 1 {
        sample
            .notes
            .insert(0, format!("{} files match. These are the first rows.", grouped(matched)));
    }
    Ok(sample)
}

pub fn scan(files: Files, most: Parallelism, expected: &[Column]) -> Result<Scan> {
    if files.objects.is_empty() {
        let columns = Layout::of_nothing(&files.reader).columns();
        return Ok(Scan { columns, notes: vec![LogEntry::warn(NO_FILE)], ..Scan::default() });
    }
    let files = zip::unpack(files)?;
    match files.reader.format.file_type {
        FileType::Csv | FileType::Text | FileType::Lines => delimited::scan(files, most, expected),
        FileType::Jsonl => jsonl::scan(files, most, expected),
        FileType::Parquet => parquet::scan(files, most, expected),
        FileType::Delta => Err(log_passed_over()),
        FileType::Xlsx => xlsx::scan(files, most, expected),
    }
}

fn log_passed_over() -> Problem {
    Problem::internal("a Delta table's files were taken without its log")
}

/// One file that a store has found, and not yet opened.
pub trait Object: Send + Sync {
    /// For messages. It holds no secret.
    fn name(&self) -> Arc<str>;

    /// What tells it from the store's other files. It may hold a secret.
    fn address(&self) -> Arc<str> {
        self.name()
    }

    /// Text that changes when its content does, if the store keeps any.
    fn stamp(&self) -> Option<String> {
        None
    }

    /// As stored, where that is known before it is opened.
    fn size(&self) -> Option<u64>;

    /// The stored bytes. Reading fails with a `Problem` inside the error, and gives the end only
    /// where the file really ends.
    fn stream(&self) -> Result<Box<dyn BufRead + Send>>;

    /// Some of the stored bytes, or fewer if the file ends before them.
    fn range(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (name, mut bytes) = (self.name(), Vec::new());
        let read = match self.local() {
            Some(file) => Window::new(file?.into(), range).read_to_end(&mut bytes),
            None => {
                let mut start = self.stream()?.take(range.end);
                let skipped = io::copy(&mut (&mut start).take(range.start), &mut io::sink());
                skipped.and_then(|_| start.read_to_end(&mut bytes))
            }
        };
        read.map(|_| bytes).map_err(|error| unreadable(error, &name))
    }

    /// The file itself if it is on this machine, for formats that seek.
    fn local(&self) -> Option<Result<File>> {
        None
    }

    /// Call it when done with `local`. A stream checks for itself.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

/// The files that a reader names, in order.
#[derive(Clone)]
pub struct Files {
    /// A format is given at least one.
    pub objects: Vec<Arc<dyn Object>>,
    pub reader: FileReader,
    pub control: Control,
    /// The stored bytes that `open` has handed out.
    pub taken: Arc<AtomicU64>,
    /// The addresses of those whose rows another process reads.
    pub elsewhere: Arc<HashSet<Arc<str>>>,
}

impl Files {
    /// One file's bytes, decompressed. Pass a read's error to [`unreadable`].
    pub fn open(&self, object: &dyn Object) -> Result<Box<dyn Read + Send>> {
        let (name, format) = (object.name(), &self.reader.format);
        let counted = Counted { bytes: object.stream()?, taken: self.taken.clone() };
        let (start, bytes) = decompress::peek(Box::new(counted), &name)?;
        if let Some(found) = decompress::binary_type(&start, &name) {
            return Err(Problem::invalid(format!("`{name}` is not a text file."))
                .fix(format!("Set the file type to `{found}`."))
                .field("format.file_type"));
        }
        decompress::check(&start, format.compression, &name)?;
        decompress::decoder(bytes, format.compression)
    }

    /// For a format that is read out of order, and is compressed inside whatever the setting says.
    /// A file that is elsewhere, or compressed as a whole, is copied to disk.
    fn seekable(&self, object: &dyn Object) -> Result<Window> {
        let name = object.name();
        let (start, bytes) = decompress::peek(object.stream()?, &name)?;
        let bytes: Box<dyn Read> = match decompress::signature(&start) {
            Compression::None | Compression::Zip => match object.local().zip(object.size()) {
                Some((file, size)) => return Ok(Window::new(file?.into(), 0..size)),
                None => bytes,
            },
            found => {
                decompress::check(&start, self.reader.format.compression, &name)?;
                decompress::decoder(bytes, found)?
            }
        };
        Scratch::new()?.append(bytes, &name)
    }

    fn check_stop(&self) -> Result<()> {
        if self.control.stop.is_cancelled() { Err(Problem::cancelled()) } else { Ok(()) }
    }

    pub fn extent(&self) -> Extent {
        let total: Option<u64> = self.objects.iter().map(|object| object.size()).sum();
        total.map_or(Extent::Unknown, |total| Extent::Bytes { total, taken: self.taken.clone() })
    }
}

struct Counted {
    bytes: Box<dyn BufRead + Send>,
    taken: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.taken.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

impl BufRead for Counted {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.bytes.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.bytes.consume(length);
        self.taken.fetch_add(length as u64, Ordering::Relaxed);
    }
}

/// The problem that an error carries from the input, or else that the decompressor gave up.
pub(crate) fn unreadable(error: io::Error, name: &str) -> Problem {
    error.downcast().unwrap_or_else(|_| damaged(name))
}

fn damaged(name: &str) -> Problem {
    Problem::invalid(format!("`{name}` can't be decompressed: it is cut short or damaged."))
        .fix("Check that the file is complete, and have it written again.")
        .field("format.compression")
}
