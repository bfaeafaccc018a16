//! A large file on its way to the server. It waits on disk until it is whole, so that one request
//! carries it, and can be repeated to another server.

use std::{fs::File, os::unix::fs::FileExt, sync::Arc};

use async_trait::async_trait;
use axum::body::Bytes;
use futures::FutureExt;
use headrace_api::job::JobFile;
use headrace_warehouse::depot::{
    self,
    object_store::{MultipartUpload, PutPayload, PutResult, Result, UploadPart},
};

use super::{
    line::{Content, Line},
    tables::{STORED, as_store_error},
};

#[derive(Debug)]
pub(super) struct Spool {
    line: Line,
    target: JobFile,
    /// It has no name, so nothing is left of it however the process ends.
    file: Arc<File>,
    bytes: u64,
}

impl Spool {
    pub fn new(line: Line, target: JobFile) -> Result<Self> {
        let file = Arc::new(tempfile::tempfile().map_err(as_store_error)?);
        Ok(Self { line, target, file, bytes: 0 })
    }
}

#[async_trait]
impl MultipartUpload for Spool {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        let (file, part, start) = (self.file.clone(), Bytes::from(part), self.bytes);
        self.bytes += part.len() as u64;
        let written = depot::io().spawn_blocking(move || file.write_all_at(&part, start));
        async { written.await.map_err(as_store_error)?.map_err(as_store_error) }.boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let content = Content::Disk { file: self.file.clone(), bytes: self.bytes };
        let written = self.line.write(self.target.clone(), content).await;
        written.map(|()| STORED).map_err(as_store_error)
    }

    async fn abort(&mut self) -> Result<()> {
        Ok(())
    }
}
