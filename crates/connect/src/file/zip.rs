//! The one file in a zip archive, read front to back, without the directory at the archive's end.

use std::io::{self, BufRead, ErrorKind::InvalidData, Read};

use flate2::{Crc, Decompress, FlushDecompress, Status};
use headrace_api::Problem;

const ENTRY: [u8; 4] = *b"PK\x03\x04";
const DESCRIPTOR: [u8; 4] = *b"PK\x07\x08";
const DIRECTORY: [u8; 4] = *b"PK\x01\x02";
const END: [u8; 4] = *b"PK\x05\x06";
const END_LENGTH: usize = 22;
const MAX_DIRECTORY: u64 = 1 << 20;

const FLAG_ENCRYPTED: u16 = 1;
const FLAG_DESCRIPTOR: u16 = 1 << 3;
const STORED: u16 = 0;
const DEFLATED: u16 = 8;
const EXTRA_ZIP64: u16 = 1;

pub struct Zip<R> {
    input: R,
    name: String,
    /// Absent once the archive has been read to its end.
    entry: Option<Entry>,
}

struct Entry {
    body: Body,
    /// Absent if it follows the data, in a descriptor.
    promised_crc: Option<u32>,
    crc: Crc,
    size: u64,
    zip64: bool,
    /// A folder, or the attributes that macOS adds.
    is_clutter: bool,
}

enum Body {
    Stored { left: u64 },
    Deflated(Decompress),
    Ended,
}

impl<R: BufRead> Zip<R> {
    pub fn open(input: R, name: &str) -> io::Result<Self> {
        let mut zip = Self { input, name: name.into(), entry: None };
        zip.entry = Some(zip.next_file()?.ok_or_else(|| zip.refuse("holds no file"))?);
        Ok(zip)
    }

    fn refuse(&self, cause: &str) -> io::Error {
        io::Error::other(
            Problem::invalid(format!("The zip archive `{}` {cause}.", self.name))
                .fix("Put exactly one file in it, deflated and without a password, or use gzip.")
                .field("format.compression"),
        )
    }

    fn next_file(&mut self) -> io::Result<Option<Entry>> {
        loop {
            match take(&mut self.input)? {
                ENTRY => {}
                DIRECTORY => return self.read_directory().map(|()| None),
                END => return Ok(None),
                _ => return Err(InvalidData.into()),
            }
            let mut entry = self.read_header()?;
            if !entry.is_clutter {
                return Ok(Some(entry));
            }
            while entry.read(&mut self.input, &mut [0; 1024])? > 0 {}
        }
    }

    fn read_header(&mut self) -> io::Result<Entry> {
        let header: [u8; 26] = take(&mut self.input)?;
        let short = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let long = |at: usize| u32::from(short(at)) | u32::from(short(at + 2)) << 16;
        let (flags, method, crc, size) = (short(2), short(4), long(10), long(14));
        let (mut path, mut extra) = (vec![0; short(22).into()], vec![0; short(24).into()]);
        self.input.read_exact(&mut path)?;
        self.input.read_exact(&mut extra)?;
        let (is_folder, has_descriptor) = (path.ends_with(b"/"), flags & FLAG_DESCRIPTOR != 0);
        let zip64 = extra_field(&extra, EXTRA_ZIP64);
        let size = match zip64.and_then(<[u8]>::first_chunk) {
            Some(wide) if size == u32::MAX => u64::from_le_bytes(*wide),
            _ => size.into(),
        };
        let body = match method {
            _ if flags & FLAG_ENCRYPTED != 0 => return Err(self.refuse("is encrypted")),
            DEFLATED => Body::Deflated(Decompress::new(false)),
            STORED if size > 0 || is_folder || !has_descriptor => Body::Stored { left: size },
            _ => return Err(self.refuse("is packed in a way that can't be read as a stream")),
        };
        Ok(Entry {
            body,
            promised_crc: (!has_descriptor).then_some(crc),
            crc: Crc::new(),
            size: 0,
            zip64: zip64.is_some(),
            is_clutter: is_folder || path.starts_with(b"__MACOSX/"),
        })
    }

    /// Reads the rest only to see that the archive is whole.
    fn read_directory(&mut self) -> io::Result<()> {
        let mut rest = Vec::new();
        let length = self.input.by_ref().take(MAX_DIRECTORY).read_to_end(&mut rest)?;
        match memchr::memmem::rfind(&rest, &END) {
            Some(end) if length - end >= END_LENGTH => Ok(()),
            _ => Err(InvalidData.into()),
        }
    }
}

impl<R: BufRead> Read for Zip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(entry) = self.entry.as_mut().filter(|_| !buffer.is_empty()) else { return Ok(0) };
        let length = entry.read(&mut self.input, buffer)?;
        if length == 0 {
            if self.next_file()?.is_some() {
                return Err(self.refuse("holds more than one file"));
            }
            self.entry = None;
        }
        Ok(length)
    }
}

impl Entry {
    /// Gives 0 once the entry has ended and its checksum is right.
    fn read(&mut self, input: &mut impl BufRead, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let available = input.fill_buf()?;
            let (used, length) = match &mut self.body {
                Body::Ended | Body::Stored { left: 0 } => return self.verify(input).map(|()| 0),
                _ if available.is_empty() => return Err(InvalidData.into()),
                Body::Stored { left } => {
                    let length = available.take(*left).read(buffer)?;
                    *left -= length as u64;
                    (length, length)
                }
                Body::Deflated(stream) => {
                    let (read, written) = (stream.total_in(), stream.total_out());
                    let status = stream.decompress(available, buffer, FlushDecompress::None)?;
                    let step = (stream.total_in() - read, stream.total_out() - written);
                    if status == Status::StreamEnd {
                        self.body = Body::Ended;
                    }
                    (step.0 as usize, step.1 as usize)
                }
            };
            input.consume(used);
            if length > 0 {
                self.crc.update(&buffer[..length]);
                self.size += length as u64;
                return Ok(length);
            }
        }
    }

    fn verify(&self, input: &mut impl Read) -> io::Result<()> {
        let promised = match self.promised_crc {
            Some(crc) => crc,
            None => {
                let first = take(input)?;
                let crc = if first == DESCRIPTOR { take(input)? } else { first };
                let sizes = if self.zip64 || self.size >= u32::MAX.into() { 16 } else { 8 };
                input.read_exact(&mut [0; 16][..sizes])?;
                u32::from_le_bytes(crc)
            }
        };
        if promised == self.crc.sum() { Ok(()) } else { Err(InvalidData.into()) }
    }
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn extra_field(mut extra: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let (&[a, b, c, d], rest) = extra.split_first_chunk()?;
        let (field, rest) = rest.split_at_checked(u16::from_le_bytes([c, d]).into())?;
        if u16::from_le_bytes([a, b]) == wanted {
            return Some(field);
        }
        extra = rest;
    }
}
