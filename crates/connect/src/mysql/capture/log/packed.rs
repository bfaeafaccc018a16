//! MySQL's compressed transactions, and MariaDB's compressed events.

use std::io::{self, BufRead, Read};

use headrace_api::{Problem, Result};
use mysql_common::io::ReadMysqlExt;

use super::{
    damaged,
    event::{HEADER, Header},
};
use crate::mysql::wire::MAX_ROW;

/// A body that is longer is cut off one byte later.
pub const MOST_EVENT_BYTES: usize = MAX_ROW;
const ZSTD: u64 = 0;
const UNCOMPRESSED: u64 = 255;

/// The events of one transaction, which are unpacked one at a time.
pub struct Packed {
    events: Box<dyn Read + Send>,
    /// In bytes, once unpacked.
    left: u64,
}

impl Packed {
    pub fn open(payload: impl BufRead + Send + 'static) -> Result<Self> {
        Self::after_fields(payload).map_err(broken)
    }

    fn after_fields(mut payload: impl BufRead + Send + 'static) -> io::Result<Self> {
        let (mut method, mut left) = (None, None);
        while let field @ 1.. = payload.read_lenenc_int()? {
            let length = payload.read_lenenc_int()?;
            let mut value = (&mut payload).take(length);
            match field {
                2 => method = Some(value.read_lenenc_int()?),
                3 => left = Some(value.read_lenenc_int()?),
                _ => {}
            }
            io::copy(&mut value, &mut io::sink())?;
        }
        let events: Box<dyn Read + Send> = match method {
            Some(ZSTD) => Box::new(zstd::Decoder::with_buffer(payload)?),
            Some(UNCOMPRESSED) => Box::new(payload),
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(Self { events, left: left.ok_or(io::ErrorKind::InvalidData)? })
    }

    pub fn next(&mut self, body: &mut Vec<u8>) -> Result<Header> {
        let mut head = [0; HEADER];
        self.events.read_exact(&mut head).map_err(broken)?;
        let header = Header::read(&head);
        let size = u64::from(header.size);
        let lengths = self.left.checked_sub(size).zip(size.checked_sub(HEADER as u64));
        let (left, length) = lengths.ok_or_else(|| broken(()))?;
        self.left = left;
        read_body(&mut self.events, length, body).map_err(broken)?;
        Ok(header)
    }

    pub fn unless_done(mut self) -> Result<Option<Self>> {
        match self.left {
            0 if matches!(self.events.read(&mut [0]), Ok(0)) => Ok(None),
            0 => Err(broken(())),
            _ => Ok(Some(self)),
        }
    }
}

pub fn read_body(from: &mut impl Read, length: u64, body: &mut Vec<u8>) -> io::Result<()> {
    body.resize(length.min(MOST_EVENT_BYTES as u64 + 1) as usize, 0);
    from.read_exact(body)?;
    let rest = length - body.len() as u64;
    match rest == 0 || io::copy(&mut from.take(rest), &mut io::sink())? == rest {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// Reads a length and a zlib stream. If `is_cut` or too long, it gives only a start, and says so.
pub fn inflate(data: &[u8], is_cut: bool) -> Result<(Vec<u8>, bool)> {
    let split =
        data.split_first().and_then(|(mark, rest)| rest.split_at_checked((mark & 7).into()));
    let (length, stream) = split.ok_or_else(|| broken(()))?;
    let length = length.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
    let is_cut = is_cut || length > MOST_EVENT_BYTES;
    let (mut bytes, wanted) = (Vec::new(), if is_cut { 1 << 20 } else { length as u64 + 1 });
    flate2::bufread::ZlibDecoder::new(stream)
        .take(wanted)
        .read_to_end(&mut bytes)
        .map_err(broken)?;
    if is_cut || bytes.len() == length { Ok((bytes, is_cut)) } else { Err(broken(())) }
}

fn broken<T>(_: T) -> Problem {
    damaged("a compressed part of it is damaged")
}
