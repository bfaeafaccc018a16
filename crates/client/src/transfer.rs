//! Sending and fetching files.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use futures::{Stream, StreamExt, stream};
use headrace_api::{
    Endpoint, Problem, ProblemKind, Result,
    upload::{MAX_UPLOAD_BYTES, Upload, UploadBytes},
    words::size,
};
use reqwest::{
    Body, RequestBuilder,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use tokio::task::spawn_blocking;

use crate::{Client, JSON};

const CHUNK_BYTES: u64 = 512 << 10;

impl Client {
    /// Sends a file, and tells `sent` of each piece's size.
    pub async fn upload(
        &self,
        request: &UploadBytes,
        path: &Path,
        sent: impl Fn(u64) + Send + 'static,
    ) -> Result<Upload> {
        let name = path.display();
        let unreadable = |cause| Problem::invalid(format!("`{name}` can't be read: {cause}."));
        let file = Arc::new(File::open(path).map_err(unreadable)?);
        let before = file.metadata().map_err(unreadable)?;
        if !before.is_file() {
            return Err(Problem::invalid(format!("`{name}` is not a regular file.")));
        }
        if before.len() > MAX_UPLOAD_BYTES {
            let message = format!("`{name}` is larger than {}.", size(MAX_UPLOAD_BYTES));
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Compress or split it, or read it from S3."));
        }
        let chunks = chunks(file.clone(), before.len())
            .inspect(move |chunk| chunk.iter().for_each(|chunk| sent(chunk.len() as u64)));
        let upload =
            self.answer(with_file(self.request(request, JSON)?, before.len(), chunks)).await;
        let after = file.metadata().map_err(unreadable)?;
        if (after.len(), after.modified().ok()) != (before.len(), before.modified().ok()) {
            return Err(Problem::conflict(format!("`{name}` changed while it was being sent."))
                .fix("Wait until it is complete, and try again."));
        }
        upload
    }

    /// The text that an endpoint gives as a file, in pieces of whole lines.
    pub async fn download<E: Endpoint<Response = String>>(
        &self,
        request: &E,
    ) -> Result<impl Stream<Item = Result<String>> + Send + Unpin + use<E>> {
        let reply = self.send(self.request(request, "text/csv")?).await?;
        let (client, mut unsent) = (self.clone(), Vec::new());
        Ok(reply.bytes_stream().map(move |piece| {
            let piece = piece.map_err(|cause| client.no_reply(&cause.without_url()))?;
            let whole =
                piece.iter().rposition(|byte| *byte == b'\n').map(|end| unsent.len() + end + 1);
            unsent.extend(piece);
            let lines = unsent.drain(..whole.unwrap_or(0)).collect();
            String::from_utf8(lines).map_err(|cause| client.no_reply(&cause))
        }))
    }
}

/// Makes a file of `bytes` the request's body.
pub(crate) fn with_file(
    request: RequestBuilder,
    bytes: u64,
    pieces: impl Stream<Item = io::Result<Vec<u8>>> + Send + 'static,
) -> RequestBuilder {
    let headers = HeaderMap::from_iter([
        (CONTENT_TYPE, HeaderValue::from_static("application/octet-stream")),
        (CONTENT_LENGTH, bytes.into()),
    ]);
    request.headers(headers).body(Body::wrap_stream(pieces))
}

fn chunks(file: Arc<File>, bytes: u64) -> impl Stream<Item = io::Result<Vec<u8>>> {
    stream::iter((0..bytes).step_by(CHUNK_BYTES as usize)).then(move |start| {
        let (file, length) = (file.clone(), CHUNK_BYTES.min(bytes - start));
        let read = move || {
            let mut chunk = Vec::with_capacity(length as usize);
            (&*file).take(length).read_to_end(&mut chunk).map(|_| chunk)
        };
        async { spawn_blocking(read).await? }
    })
}
