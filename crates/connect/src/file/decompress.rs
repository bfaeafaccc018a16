//! Undoing a file's compression as it streams, and telling files apart by their first bytes.

use std::io::{BufRead, Cursor, Read};

use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    sync::{Compression, FileType},
};

use super::unreadable;

type Input = Box<dyn BufRead + Send>;

/// Every decoder reads all the members or frames that follow each other, and fails on a cut one.
pub fn decoder(input: Input, compression: Compression) -> Result<Box<dyn Read + Send>> {
    Ok(match compression {
        Compression::None => input,
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(input).or_internal()?),
        Compression::Zip => return Err(Problem::internal("an archive was not unpacked")),
    })
}

/// The first bytes, and the input with those still in it.
pub fn peek(mut input: Input, name: &str) -> Result<(Vec<u8>, Input)> {
    let mut start = Vec::new();
    input.by_ref().take(10).read_to_end(&mut start).map_err(|error| unreadable(error, name))?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

pub fn check(start: &[u8], setting: Compression, name: &str) -> Result<()> {
    if let Some(kind) = unsupported(start) {
        return Err(Problem::invalid(format!(
            "`{name}` is in the {kind} format, which can't be read."
        ))
        .fix("Have it written as Parquet, or as text that is plain or in gzip, bzip2, zstd or zip.")
        .field("paths"));
    }
    let found = signature(start);
    let cause = match found {
        _ if found == setting => return Ok(()),
        Compression::None => format!("`{name}` is not a {setting} file."),
        _ => format!("`{name}` is a {found} file, but the compression is set to `{setting}`."),
    };
    let or =
        if found == Compression::Zip { ", or for a workbook the file type to `xlsx`" } else { "" };
    Err(Problem::invalid(cause)
        .fix(format!("Set the compression to `{found}`{or}."))
        .field("format.compression"))
}

/// Formats that would otherwise be blamed on the encoding.
fn unsupported(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "xz",
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => "7z",
        [b'R', b'a', b'r', b'!', 0x1a, 7, ..] => "RAR",
        [0x89, b'L', b'Z', b'O', 0, ..] => "LZO",
        [4, 0x22, 0x4d, 0x18, ..] => "LZ4",
        [b'O', b'b', b'j', 1, ..] => "Avro",
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] => "Arrow",
        _ => return None,
    })
}

pub fn signature(start: &[u8]) -> Compression {
    match start {
        [0x1f, 0x8b, ..] => Compression::Gzip,
        // Text may start with `BZh` too, so the mark of a block or of the end has to follow.
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..]
        | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => Compression::Bzip2,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Compression::Zstd,
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Compression::Zip,
        _ => Compression::None,
    }
}

/// The container of `.xls` files, and of workbooks that have a password.
pub const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

/// The type of a file that is not text.
pub fn binary_type(start: &[u8], name: &str) -> Option<FileType> {
    let is_named_workbook = [".xlsx", ".xlsm"].iter().any(|end| name.to_lowercase().ends_with(end));
    match start {
        // Thrift's mark of a first field follows, which no text has.
        [b'P', b'A', b'R', b'1', 0x15, ..] => Some(FileType::Parquet),
        _ if start.starts_with(COMPOUND_FILE) => Some(FileType::Xlsx),
        _ if is_named_workbook && signature(start) == Compression::Zip => Some(FileType::Xlsx),
        _ => None,
    }
}
