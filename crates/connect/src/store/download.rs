//! A reply's body, for code that blocks.

use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};
use futures::{Stream, StreamExt, stream::BoxStream};
use headrace_api::{Problem, Result, words::grouped};
use tokio::runtime::Handle;

pub struct Download {
    chunks: BoxStream<'static, Result<Bytes>>,
    runtime: Handle,
    chunk: Bytes,
    /// A body that has failed reports its end next, which no decoder may get to see.
    failure: Option<Problem>,
}

impl Download {
    pub fn new(chunks: impl Stream<Item = Result<Bytes>> + Send + 'static, on: &Handle) -> Self {
        let chunks = chunks.fuse().boxed();
        Self { chunks, runtime: on.clone(), chunk: Bytes::new(), failure: None }
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty() {
            if let Some(failure) = &self.failure {
                return Err(io::Error::other(failure.clone()));
            }
            match self.runtime.block_on(self.chunks.next()) {
                Some(Ok(chunk)) => self.chunk = chunk,
                Some(Err(problem)) => self.failure = Some(problem),
                None => break,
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

pub fn cut_short(file: &str, received: u64, promised: Option<u64>) -> Problem {
    let received = grouped(received);
    let of = promised.map(|bytes| format!(" of {}", grouped(bytes))).unwrap_or_default();
    Problem::interrupted(format!(
        "The download of `{file}` was cut short after {received}{of} bytes."
    ))
    .fix("Check the network and the server, then try again.")
    .field("paths")
}
