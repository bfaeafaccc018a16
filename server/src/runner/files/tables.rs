//! The warehouse as one job sees it: each table's folder with its own keys, or through the server.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use axum::body::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use headrace_api::{
    Problem, Uuid,
    job::{JobFile, RemoveJobFile},
};
use headrace_warehouse::depot::object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult,
    MultipartUpload, ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, Result, path::Path,
};
use tokio::sync::OnceCell;

use super::{
    keys,
    line::{Content, Line},
    spool::Spool,
};

pub(super) const STORED: PutResult = PutResult { e_tag: None, version: None };
const NAME: &str = "warehouse";

/// The bucket, or nothing if the way leads through the server.
type Way = Option<Arc<dyn ObjectStore>>;

/// By table, and by whether it is for writing.
type Ways = HashMap<(Uuid, bool), Arc<OnceCell<Way>>>;

/// Reads, adds and removes single files, which is all that a job does.
#[derive(Debug)]
pub(super) struct JobTables {
    line: Line,
    ways: Mutex<Ways>,
}

impl JobTables {
    pub fn new(line: Line) -> Self {
        Self { line, ways: Mutex::default() }
    }

    async fn way_to(&self, location: &Path, to_write: bool) -> Result<Way> {
        let table = table_of(location)?.0;
        let way = {
            let mut ways = self.ways.lock().unwrap_or_else(PoisonError::into_inner);
            ways.entry((table, to_write)).or_default().clone()
        };
        let way = way.get_or_try_init(|| keys::connect(&self.line, table, to_write)).await;
        way.cloned().map_err(as_store_error)
    }
}

#[async_trait]
impl ObjectStore for JobTables {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        if let Some(bucket) = self.way_to(location, false).await? {
            return bucket.get_opts(location, options).await;
        }
        let range = match options.range {
            None if !options.head => None,
            Some(GetRange::Bounded(range)) => Some(range),
            _ => return Err(not_for_jobs("such a read")),
        };
        let start = range.as_ref().map_or(0, |range| range.start);
        let read = self.line.read(file_at(location)?, range, None).await;
        let (size, bytes) = read.map_err(as_store_error)?;
        let (location, last_modified) = (location.clone(), Default::default());
        Ok(GetResult {
            meta: ObjectMeta { location, last_modified, size, e_tag: None, version: None },
            range: start..start + bytes.len() as u64,
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed()),
            attributes: Default::default(),
        })
    }

    async fn put_opts(
        &self,
        location: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        if let Some(bucket) = self.way_to(location, true).await? {
            return bucket.put_opts(location, payload, options).await;
        }
        if options.mode != PutMode::Overwrite {
            return Err(not_for_jobs("a conditional write"));
        }
        let written = self.line.write(file_at(location)?, Content::Memory(Bytes::from(payload)));
        written.await.map(|()| STORED).map_err(as_store_error)
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        match self.way_to(location, true).await? {
            Some(bucket) => bucket.put_multipart_opts(location, options).await,
            None => Ok(Box::new(Spool::new(self.line.clone(), file_at(location)?)?)),
        }
    }

    /// Always through the server, which alone knows whether a file has been published.
    fn delete_stream(
        &self,
        locations: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let line = self.line.clone();
        let remove = move |location: Path| {
            let line = line.clone();
            async move {
                let request = RemoveJobFile { file: file_at(&location)? };
                line.call(request).await.map(|_| location).map_err(as_store_error)
            }
        };
        locations.and_then(remove).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        stream::iter([Err(not_for_jobs("a listing"))]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        Err(not_for_jobs("a listing"))
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(not_for_jobs("a copy"))
    }
}

impl fmt::Display for JobTables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAME)
    }
}

/// With the file's name.
fn table_of(location: &Path) -> Result<(Uuid, &str)> {
    let parts = location.as_ref().split_once('/');
    let parts = parts.and_then(|(table, name)| Some((table.parse().ok()?, name)));
    parts.ok_or_else(|| not_for_jobs("a file outside the tables"))
}

fn file_at(location: &Path) -> Result<JobFile> {
    table_of(location).map(|(table, name)| JobFile::Table { table, name: name.into() })
}

fn not_for_jobs(what: &str) -> Error {
    as_store_error(Problem::internal(format!("a job has asked the warehouse for {what}")))
}

pub(super) fn as_store_error(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Generic { store: NAME, source: Box::new(cause) }
}
