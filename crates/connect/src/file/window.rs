//! A stretch of an open file, which any number of readers can read at once.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

#[derive(Clone)]
pub struct Window {
    file: Arc<File>,
    start: u64,
    length: u64,
    position: u64,
}

impl Window {
    pub fn new(file: Arc<File>, Range { start, end }: Range<u64>) -> Self {
        Self { file, start, length: end - start, position: 0 }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Up to `length` bytes from `start` on.
    pub fn part(&self, start: u64, length: u64) -> Self {
        let (start, end) = (start.min(self.length), start.saturating_add(length).min(self.length));
        Self::new(self.file.clone(), self.start + start..self.start + end)
    }
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let at = self.start.saturating_add(self.position);
        let length = self.file.read_at(&mut buffer[..wanted], at)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Window {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => self.length.checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
