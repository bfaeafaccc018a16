//! A file's bytes, which end only where the file is known to.

use bytes::Bytes;
use flate2::Crc;
use futures::{Stream, stream};
use headrace_api::{Problem, Result};
use reqwest::{Response, Version, header::TRANSFER_ENCODING};

use super::Link;
use crate::store::download::cut_short;

pub fn chunks(link: Link, response: Response) -> impl Stream<Item = Result<Bytes>> + Send {
    stream::try_unfold(Body::new(link, response), async |mut body| match body.next().await? {
        Some(chunk) => Ok(Some((chunk, body))),
        None if body.marks_its_end => Ok(None),
        None => body.compare_with_second_download().await.map(|()| None),
    })
}

struct Body {
    link: Link,
    response: Response,
    promised: Option<u64>,
    /// Otherwise the server just closes the connection, as a fault would.
    marks_its_end: bool,
    received: u64,
    checksum: Crc,
}

impl Body {
    fn new(link: Link, response: Response) -> Self {
        let promised = response.content_length();
        let coding = response.headers().get_all(TRANSFER_ENCODING).iter().next_back();
        let is_chunked =
            coding.is_some_and(|last| last.as_bytes().to_ascii_lowercase().ends_with(b"chunked"));
        let marks_its_end =
            promised.is_some() || is_chunked || response.version() >= Version::HTTP_2;
        Self { link, response, promised, marks_its_end, received: 0, checksum: Crc::new() }
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        let server = &self.link.server;
        let chunk = server.control.wait(&server.name, self.response.chunk()).await?;
        let chunk = chunk.map_err(|_| cut_short(&self.link.name, self.received, self.promised))?;
        if let Some(chunk) = &chunk {
            self.received += chunk.len() as u64;
            self.checksum.update(chunk);
        }
        Ok(chunk)
    }

    async fn compare_with_second_download(self) -> Result<()> {
        let mut second = Self::new(self.link.clone(), self.link.fetch().await?);
        while second.received <= self.received && second.next().await?.is_some() {}
        if (second.received, second.checksum.sum()) == (self.received, self.checksum.sum()) {
            return Ok(());
        }
        Err(Problem::interrupted(format!(
            "`{}` may have been cut short: the server marks its end only by closing the \
             connection, and a second download differs from the first.",
            self.link.name
        ))
        .fix("Have the server send Content-Length or chunks.")
        .field("paths"))
    }
}
