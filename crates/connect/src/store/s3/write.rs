//! Writing to a bucket: a small file in one request, and a large one in parts.

use std::mem::{replace, take};

use async_trait::async_trait;
use futures::TryStreamExt;
use headrace_api::{Problem, Result, problem::OrInternal, words::size};
use object_store::{MultipartUpload, ObjectStoreExt, aws::AmazonS3, path::Path};
use tokio::{runtime::Handle, task::JoinHandle, time::timeout};

use super::{Bucket, client, errors::status};
use crate::{
    control::CONNECT_TIMEOUT,
    store::destination::{Draft, Shelf, taken},
};

/// Some stores want all parts but the last of one size.
const PART_BYTES: usize = 16 << 20;
const MAX_PARTS: usize = 10_000;

/// Moves a reader's problem to the same field of a writer.
fn of_writer(problem: Problem) -> Problem {
    match problem.field.as_deref() {
        Some("paths") => problem.field("target.path"),
        Some("source") => problem.field("target.source"),
        _ => problem,
    }
}

#[async_trait]
impl Shelf for Bucket {
    fn check(&self, path: &str) -> Result<()> {
        self.key(path).map(drop).map_err(of_writer)
    }

    async fn names_starting(&self, path: &str) -> Result<Vec<String>> {
        let files = self.list(path.trim_start_matches('/'), true).map_err(of_writer);
        files.map_ok(|file| file.location.filename().unwrap_or_default().into()).try_collect().await
    }

    async fn draft(&self, path: &str, only_new: bool) -> Result<Box<dyn Draft>> {
        Ok(Box::new(Upload {
            client: client::connect(&self.at, &self.secret, only_new)?,
            key: self.key(path).map_err(of_writer)?,
            bucket: self.clone(),
            path: path.into(),
            waiting: Vec::new(),
            parts: None,
            parts_sent: 0,
            sending: None,
        }))
    }

    async fn remove(&self, path: &str) -> Result<()> {
        let removed = self.client.delete(&self.key(path)?).await;
        removed.map_err(|error| of_writer(self.problem(&error, &format!("remove `{path}`"))))
    }
}

struct Upload {
    bucket: Bucket,
    client: AmazonS3,
    key: Path,
    /// As the job has it.
    path: String,
    waiting: Vec<u8>,
    /// Present from the first part until the upload is completed or aborted.
    parts: Option<Box<dyn MultipartUpload>>,
    parts_sent: usize,
    /// One part travels while the next is made.
    sending: Option<JoinHandle<object_store::Result<()>>>,
}

impl Upload {
    fn answer<T>(&self, reply: Result<object_store::Result<T>>) -> Result<T> {
        reply.map_err(of_writer)?.map_err(|error| match status(&error) {
            Some(412) => taken(&self.path),
            _ => of_writer(self.bucket.problem(&error, &format!("write `{}`", self.path))),
        })
    }

    async fn send_part(&mut self, part: Vec<u8>) -> Result<()> {
        self.await_part().await?;
        self.parts_sent += 1;
        if self.parts_sent > MAX_PARTS {
            let most = size((MAX_PARTS * PART_BYTES) as u64);
            return Err(Problem::invalid(format!("A file on S3 holds at most {most}."))
                .fix("Compress it, or write the rows in several jobs.")
                .field("target.path"));
        }
        if self.parts.is_none() {
            let started = self.bucket.wait(self.client.put_multipart(&self.key)).await;
            self.parts = Some(self.answer(started)?);
        }
        self.sending = self.parts.as_mut().map(|parts| tokio::spawn(parts.put_part(part.into())));
        Ok(())
    }

    async fn await_part(&mut self) -> Result<()> {
        let Some(sending) = &mut self.sending else { return Ok(()) };
        let sent = self.bucket.wait(sending).await.map_err(of_writer)?;
        self.sending = None;
        self.answer(sent.or_internal())
    }

    fn abort(&mut self) -> impl Future<Output = ()> + use<> {
        self.sending.take().inspect(|sending| sending.abort());
        let parts = self.parts.take();
        async move {
            // If this fails too, the bucket's lifecycle rule is left to remove the parts.
            if let Some(mut parts) = parts {
                drop(timeout(CONNECT_TIMEOUT, parts.abort()).await);
            }
        }
    }
}

#[async_trait]
impl Draft for Upload {
    async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        let mut bytes = &bytes[..];
        while let Some((last, rest)) = bytes.split_at_checked(PART_BYTES - self.waiting.len()) {
            self.waiting.extend_from_slice(last);
            let part = replace(&mut self.waiting, Vec::with_capacity(PART_BYTES));
            self.send_part(part).await?;
            bytes = rest;
        }
        self.waiting.extend_from_slice(bytes);
        Ok(())
    }

    async fn prepare(&mut self) -> Result<()> {
        if self.parts.is_some() && !self.waiting.is_empty() {
            let last = take(&mut self.waiting);
            self.send_part(last).await?;
        }
        self.await_part().await
    }

    async fn publish(&mut self) -> Result<()> {
        let reply = match &mut self.parts {
            Some(parts) => self.bucket.wait(parts.complete()).await,
            None => {
                self.bucket.wait(self.client.put(&self.key, take(&mut self.waiting).into())).await
            }
        };
        self.answer(reply)?;
        self.parts = None;
        Ok(())
    }

    async fn discard(mut self: Box<Self>) {
        self.abort().await;
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) = (&self.parts, Handle::try_current()) {
            runtime.spawn(self.abort());
        }
    }
}
