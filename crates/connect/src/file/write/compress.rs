//! Compressing a file piece by piece.

use std::{
    io::{self, Write},
    mem::take,
};

use bzip2::write::BzEncoder;
use flate2::write::GzEncoder;
use headrace_api::sync::Compression;

pub enum Compressor {
    None(Vec<u8>),
    Gzip(GzEncoder<Vec<u8>>),
    Bzip2(BzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Compressor {
    pub fn new(compression: Compression) -> io::Result<Self> {
        Ok(match compression {
            Compression::None => Self::None(Vec::new()),
            Compression::Gzip => Self::Gzip(GzEncoder::new(Vec::new(), Default::default())),
            Compression::Bzip2 => Self::Bzip2(BzEncoder::new(Vec::new(), Default::default())),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), 0)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
            Compression::Zip => return Err(io::ErrorKind::Unsupported.into()),
        })
    }

    pub fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::None(plain) => plain.write_all(bytes),
            Self::Gzip(encoder) => encoder.write_all(bytes),
            Self::Bzip2(encoder) => encoder.write_all(bytes),
            Self::Zstd(encoder) => encoder.write_all(bytes),
        }
    }

    pub fn take_ready(&mut self) -> Vec<u8> {
        take(match self {
            Self::None(plain) => plain,
            Self::Gzip(encoder) => encoder.get_mut(),
            Self::Bzip2(encoder) => encoder.get_mut(),
            Self::Zstd(encoder) => encoder.get_mut(),
        })
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::None(plain) => Ok(plain),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Bzip2(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }
}
