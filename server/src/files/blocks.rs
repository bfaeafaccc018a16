//! Reading a file that is elsewhere as if it were here.

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use axum::body::Bytes;

/// Enough for most results, and for a look at a file's start or end.
pub const FIRST_BLOCK_BYTES: u64 = 256 << 10;
const MOST_BLOCK_BYTES: u64 = 8 << 20;

/// Fetches a block at a time. Blocks grow while the file is read in order.
pub struct Blocks<F> {
    fetch: F,
    size: u64,
    position: u64,
    block: Bytes,
    /// Where in the file that is.
    block_start: u64,
}

impl<F: FnMut(Range<u64>) -> io::Result<Bytes>> Blocks<F> {
    /// `start` is as much of the file's start as is at hand.
    pub fn new(size: u64, start: Bytes, fetch: F) -> Self {
        Self { fetch, size, position: 0, block: start, block_start: 0 }
    }

    fn fetch_at_position(&mut self, wanted: u64) -> io::Result<()> {
        let held = self.block.len() as u64;
        let grown = if self.position == self.block_start + held { held * 2 } else { 0 };
        let length = wanted.max(grown).clamp(FIRST_BLOCK_BYTES, MOST_BLOCK_BYTES);
        let length = length.min(self.size - self.position);
        let block = (self.fetch)(self.position..self.position + length)?;
        if block.len() as u64 != length {
            return Err(io::Error::other("the file is shorter than it was written"));
        }
        (self.block, self.block_start) = (block, self.position);
        Ok(())
    }
}

impl<F: FnMut(Range<u64>) -> io::Result<Bytes>> Read for Blocks<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        if !(self.block_start..self.block_start + self.block.len() as u64).contains(&self.position)
        {
            self.fetch_at_position(buffer.len() as u64)?;
        }
        let mut rest = &self.block[(self.position - self.block_start) as usize..];
        let length = rest.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl<F> Seek for Blocks<F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
