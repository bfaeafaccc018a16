//! A reply's body, for code that blocks.

use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};
use headrace_api::{Problem, words::grouped};
use reqwest::Response;
use tokio::runtime::Handle;

use crate::Control;

pub struct Download {
    response: Response,
    source: String,
    file: String,
    control: Control,
    chunk: Bytes,
    promised: Option<u64>,
    received: u64,
    /// A body that has failed reports its end next, which no decoder may get to see.
    failure: Option<Problem>,
}

impl Download {
    pub fn new(response: Response, source: &str, file: &str, control: Control) -> Self {
        Self {
            promised: response.content_length(),
            response,
            source: source.into(),
            file: file.into(),
            control,
            chunk: Bytes::new(),
            received: 0,
            failure: None,
        }
    }

    fn cut_short(&self) -> Problem {
        let (file, received) = (&self.file, grouped(self.received));
        let of = self.promised.map(|bytes| format!(" of {}", grouped(bytes))).unwrap_or_default();
        Problem::unavailable(format!(
            "The download of `{file}` was cut short after {received}{of} bytes."
        ))
        .fix("Check the network and the server, then try again.")
        .field("path")
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty() {
            if let Some(failure) = &self.failure {
                return Err(io::Error::other(failure.clone()));
            }
            let next = self.control.wait(&self.source, self.response.chunk());
            match Handle::current().block_on(next) {
                Ok(Ok(Some(chunk))) => {
                    self.received += chunk.len() as u64;
                    self.chunk = chunk;
                }
                Ok(Ok(None)) => break,
                Ok(Err(_)) => self.failure = Some(self.cut_short()),
                Err(given_up) => self.failure = Some(given_up),
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.advance(bytes);
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
