//! Undoing a file's compression as it streams.

use std::io::{BufRead, Cursor, Read};

use headrace_api::{Problem, Result, sync::Compression};

use super::{unreadable, zip::Zip};

/// Every decoder reads all the members or frames that follow each other, and fails on a cut one.
pub fn open(
    mut input: Box<dyn BufRead + Send>,
    setting: Compression,
    name: &str,
) -> Result<Box<dyn Read + Send>> {
    let mut start = Vec::new();
    input.by_ref().take(10).read_to_end(&mut start).map_err(|error| unreadable(error, name))?;
    let found = signature(&start);
    if found != setting {
        let cause = match found {
            Compression::None => format!("`{name}` is not a {setting} file."),
            _ => format!("`{name}` is a {found} file, but the compression is set to `{setting}`."),
        };
        return Err(Problem::invalid(cause)
            .fix(format!("Set the compression to `{found}`."))
            .field("format.compression"));
    }
    let input = Cursor::new(start).chain(input);
    Ok(match setting {
        Compression::None => Box::new(input),
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        Compression::Zstd => {
            Box::new(zstd::Decoder::with_buffer(input).map_err(Problem::internal)?)
        }
        Compression::Zip => Box::new(Zip::open(input, name).map_err(|e| unreadable(e, name))?),
    })
}

fn signature(start: &[u8]) -> Compression {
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
