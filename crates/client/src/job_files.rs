//! A job's files, as its runner fetches and sends them.

use std::io;

use futures::Stream;
use headrace_api::{
    Done, Result,
    job::{FILE_BYTES_HEADER, ReadJobFile, WriteJobFile},
    problem::OrInternal,
};

use crate::{Client, JSON, transfer::with_file};

impl Client {
    /// Gives the whole file's size, and the bytes asked for. `arrived` is told of each piece.
    pub async fn read_job_file(
        &self,
        request: &ReadJobFile,
        arrived: impl Fn(),
    ) -> Result<(u64, Vec<u8>)> {
        let mut reply = self.send(self.request(request, "*/*")?).await?;
        let size = reply.headers().get(FILE_BYTES_HEADER).and_then(|it| it.to_str().ok());
        let size = size.and_then(|it| it.parse().ok()).ok_or("a file came without its size");
        let size = size.or_internal()?;
        let mut bytes = Vec::with_capacity(reply.content_length().unwrap_or(0) as usize);
        let broken = |cause: reqwest::Error| self.no_reply(&cause.without_url());
        while let Some(piece) = reply.chunk().await.map_err(broken)? {
            arrived();
            bytes.extend_from_slice(&piece);
        }
        Ok((size, bytes))
    }

    /// Sends a file of `bytes`, which the server has stored once this succeeds.
    pub async fn write_job_file(
        &self,
        request: &WriteJobFile,
        bytes: u64,
        pieces: impl Stream<Item = io::Result<Vec<u8>>> + Send + 'static,
    ) -> Result<Done> {
        self.answer(with_file(self.request(request, JSON)?, bytes, pieces)).await
    }
}
