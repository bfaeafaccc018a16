//! Room on disk for files that have to be read out of order.

use std::{
    fs::File,
    io::{self, Read, Write},
    sync::Arc,
};

use headrace_api::{Problem, Result};

use super::{unreadable, window::Window};

/// One file without a name, so nothing is left behind however the job ends.
pub struct Scratch {
    file: Arc<File>,
    length: u64,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(no_room)?.into(), length: 0 })
    }

    pub fn append(&mut self, mut bytes: impl Read, name: &str) -> Result<Window> {
        let (start, mut buffer) = (self.length, vec![0; 256 << 10]);
        loop {
            let length = bytes.read(&mut buffer).map_err(|error| unreadable(error, name))?;
            if length == 0 {
                return Ok(Window::new(self.file.clone(), start..self.length));
            }
            self.file.write_all(&buffer[..length]).map_err(no_room)?;
            self.length += length as u64;
        }
    }
}

fn no_room(error: io::Error) -> Problem {
    Problem::unavailable(format!("A temporary copy of the file can't be written: {error}."))
        .fix("Free some space in the server's temporary folder.")
}
