//! A file's compression and type, from its first bytes and its name.

use std::io::Read;

use headrace_api::{
    Result,
    sync::{Compression, FileType},
};

use super::{Files, decompress, unreadable, zip};

/// Sets both for the first file. Gives the files unpacked, and the compression that they had.
pub fn settle(mut files: Files) -> Result<(Files, Compression)> {
    (files.reader.format.version, files.reader.format.partitions) = Default::default();
    let name = files.objects[0].name();
    let (start, _) = decompress::peek(files.objects[0].stream()?, &name)?;
    let mut compression = match decompress::binary_type(&start, &name) {
        Some(_) => Compression::None,
        None => decompress::signature(&start),
    };
    files.reader.format.compression = compression;
    if compression == Compression::Zip {
        files.objects.truncate(1);
    }
    let mut files = zip::unpack(files)?;
    let (first, inner) = (files.objects[0].clone(), files.reader.format.compression);
    if compression == Compression::Zip && first.name() == name {
        compression = Compression::None;
    }
    let mut start = Vec::new();
    let bytes = decompress::decoder(first.stream()?, inner)?;
    bytes.take(64).read_to_end(&mut start).map_err(|error| unreadable(error, &name))?;
    let is_workbook = decompress::signature(&start) == Compression::Zip
        && zip::is_workbook(files.seekable(&*first)?);
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii_start();
    let is_object =
        text.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""));
    let lower = first.name().to_lowercase();
    let is_named_json =
        lower.rsplit('.').take(2).any(|end| ["json", "jsonl", "ndjson"].contains(&end));
    let file_type = &mut files.reader.format.file_type;
    *file_type = match decompress::binary_type(&start, &lower) {
        Some(binary) => binary,
        None if is_workbook => FileType::Xlsx,
        None if is_object || (is_named_json && matches!(text, [b'{' | b'[', ..])) => {
            FileType::Jsonl
        }
        None if file_type.is_delimited() || *file_type == FileType::Lines => *file_type,
        None => FileType::Csv,
    };
    Ok((files, compression))
}
