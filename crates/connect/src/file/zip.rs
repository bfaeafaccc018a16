//! The files in zip archives, each as an object of its own.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    sync::Arc,
};

use flate2::{CrcReader, read::DeflateDecoder};
use headrace_api::{Problem, Result, sync::Compression, words::grouped};
use zip::{CompressionMethod, ZipArchive};

use super::{Files, Object, damaged, decompress, scratch::Scratch, window::Window};

const MAX_ENTRIES: usize = 100_000;
/// What every workbook holds, and no archive of data.
const WORKBOOK_PART: &str = "[Content_Types].xml";

/// Puts each archive's files in its place, if the compression is zip.
///
/// An archive's directory is at its end, so those that are not on this machine are fetched whole.
pub fn unpack(mut files: Files) -> Result<Files> {
    if files.reader.format.compression != Compression::Zip {
        return Ok(files);
    }
    let (mut scratch, mut inside) = (Scratch::new()?, Vec::new());
    for archive in &files.objects {
        files.check_stop()?;
        let name = archive.name();
        let (start, bytes) = decompress::peek(archive.stream()?, &name)?;
        decompress::check(&start, Compression::Zip, &name)?;
        let holder = match archive.local() {
            Some(_) => Holder::Local(archive.clone()),
            None => Holder::Fetched(scratch.append(bytes, &name)?),
        };
        inside.extend(entries(archive, holder)?);
        if inside.len() > MAX_ENTRIES {
            return Err(refusal(&name, &format!("is past {} files", grouped(MAX_ENTRIES as u64))));
        }
    }
    files.objects = inside;
    files.reader.format.compression = Compression::None;
    Ok(files)
}

pub fn is_workbook(archive: Window) -> bool {
    ZipArchive::new(BufReader::new(archive))
        .is_ok_and(|zip| zip.index_for_name(WORKBOOK_PART).is_some())
}

#[derive(Clone)]
enum Holder {
    /// Opened when needed, as a process may have only so many files open.
    Local(Arc<dyn Object>),
    Fetched(Window),
}

impl Holder {
    fn open(&self) -> Result<Window> {
        match self {
            Self::Fetched(window) => Ok(window.clone()),
            Self::Local(object) => {
                let file: File = object.local().ok_or_else(|| damaged(&object.name()))??;
                Ok(Window::new(file.into(), 0..object.size().unwrap_or_default()))
            }
        }
    }
}

fn entries(archive: &Arc<dyn Object>, holder: Holder) -> Result<Vec<Arc<dyn Object>>> {
    let (name, window) = (archive.name(), holder.open()?);
    let mut zip = ZipArchive::new(BufReader::new(window.clone())).map_err(|_| damaged(&name))?;
    if zip.index_for_name(WORKBOOK_PART).is_some() {
        return Ok(vec![archive.clone()]);
    }
    // The directory is kept by name, so of two files with one name only the last would be read.
    let listed = directory_length(window.part(zip.central_directory_start(), u64::MAX));
    if listed != zip.len() {
        return Err(refusal(&name, "holds two files of one name"));
    }
    let mut entries = Vec::<Arc<dyn Object>>::new();
    for index in 0..zip.len() {
        let file = zip.by_index_raw(index).map_err(|_| damaged(&name))?;
        let is_clutter = |part: &str| matches!(part, "__MACOSX" | ".DS_Store");
        if !file.is_file() || file.name().split('/').any(is_clutter) {
            continue;
        }
        if file.encrypted() {
            return Err(refusal(&name, "is encrypted"));
        }
        let is_deflated = file.compression() == CompressionMethod::DEFLATE;
        if !is_deflated && file.compression() != CompressionMethod::STORE {
            return Err(refusal(&name, "is packed by another method than deflate"));
        }
        entries.push(Arc::new(Entry {
            name: format!("{name}/{}", file.name()).into(),
            holder: holder.clone(),
            start: file.data_start().ok_or_else(|| damaged(&name))?,
            stored: file.compressed_size(),
            is_deflated,
            size: file.size(),
            crc: file.crc32(),
        }));
    }
    if entries.is_empty() { Err(refusal(&name, "holds no file")) } else { Ok(entries) }
}

/// Counts the records of an archive's directory.
fn directory_length(directory: Window) -> usize {
    let (mut directory, mut record, mut count) = (BufReader::new(directory), [0; 46], 0);
    while directory.read_exact(&mut record).is_ok() && record.starts_with(b"PK\x01\x02") {
        let lengths = [28, 30, 32].map(|at| u16::from_le_bytes([record[at], record[at + 1]]));
        if directory.seek_relative(lengths.map(i64::from).iter().sum()).is_err() {
            break;
        }
        count += 1;
    }
    count
}

fn refusal(name: &str, cause: &str) -> Problem {
    Problem::invalid(format!("The zip archive `{name}` {cause}."))
        .fix("Pack the files again, deflated and without a password, or use gzip.")
        .field("format.compression")
}

struct Entry {
    name: Arc<str>,
    holder: Holder,
    start: u64,
    stored: u64,
    is_deflated: bool,
    size: u64,
    crc: u32,
}

impl Object for Entry {
    fn name(&self) -> Arc<str> {
        self.name.clone()
    }

    fn size(&self) -> Option<u64> {
        Some(self.size)
    }

    fn stream(&self) -> Result<Box<dyn BufRead + Send>> {
        let stored = self.holder.open()?.part(self.start, self.stored);
        let bytes: Box<dyn Read + Send> =
            if self.is_deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
        let checked = Checked { bytes: CrcReader::new(bytes), left: self.size, crc: self.crc };
        Ok(Box::new(BufReader::new(checked)))
    }
}

/// Ends only if the size and the checksum are those that the directory has.
struct Checked {
    bytes: CrcReader<Box<dyn Read + Send>>,
    left: u64,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.left = self.left.checked_sub(length as u64).ok_or(io::ErrorKind::InvalidData)?;
        if length == 0 && (self.left > 0 || self.bytes.crc().sum() != self.crc) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(length)
    }
}
