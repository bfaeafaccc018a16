//! The files that pass through the server: in its data directory, or with the tables in a bucket.

mod arriving;
pub mod blocks;
mod kept;
mod keys;
mod sts;

use std::{fmt::Display, io, ops::Range};

use axum::body::Body;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{FolderKeys, JobFile},
};
use headrace_control::files::{Area, admit::FolderRight};
use headrace_warehouse::depot::{
    Depot, Shelf,
    object_store::{GetOptions, GetRange, path::Path},
};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use self::keys::Issuer;
pub use self::{arriving::Arriving, keys::KeyOptions};
use crate::bucket::Opened;

const CHUNK_BYTES: usize = 512 << 10;

pub struct Files {
    depot: Depot,
    /// Absent if jobs get no keys to a bucket.
    issuer: Option<Issuer>,
}

/// A file's bytes, or some of them, on their way out.
pub struct Outgoing {
    /// The whole file's size.
    pub size: u64,
    pub length: u64,
    pub body: Body,
}

impl Files {
    /// Finds out whether the bucket's store can confine keys to one table.
    pub async fn open(depot: Depot, bucket: Option<&Opened>, options: &KeyOptions) -> Result<Self> {
        let issuer = match bucket {
            Some(bucket) => Issuer::start(bucket, options).await?,
            None => None,
        };
        Ok(Self { depot, issuer })
    }

    pub async fn keys(&self, to: &FolderRight, seconds: Option<u64>) -> Result<Option<FolderKeys>> {
        match &self.issuer {
            Some(issuer) => issuer.keys(to, seconds).await.map(Some),
            None => Ok(None),
        }
    }

    /// The range starts inside the file, and may end past it.
    pub async fn read(&self, file: &JobFile, range: Option<Range<u64>>) -> Result<Outgoing> {
        self.try_read(file, range).await.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => missing(file),
            _ => self.failed("read a file", cause),
        })
    }

    async fn try_read(&self, file: &JobFile, range: Option<Range<u64>>) -> io::Result<Outgoing> {
        if let Some(store) = self.depot.store() {
            let options = GetOptions { range: range.map(GetRange::Bounded), ..Default::default() };
            let found = store.get_opts(&key_of(file), options).await?;
            let (size, length) = (found.meta.size, found.range.end - found.range.start);
            return Ok(Outgoing { size, length, body: Body::from_stream(found.into_stream()) });
        }
        let mut opened = tokio::fs::File::open(file.path(&self.depot)).await?;
        let size = opened.metadata().await?.len();
        let Range { start, end } = range.unwrap_or(0..size);
        let length = end.min(size).saturating_sub(start);
        opened.seek(io::SeekFrom::Start(start.min(size))).await?;
        let pieces = ReaderStream::with_capacity(opened.take(length), CHUNK_BYTES);
        Ok(Outgoing { size, length, body: Body::from_stream(pieces) })
    }

    /// Removes a file unless it is gone. This blocks.
    pub fn remove_file(&self, file: &JobFile) -> Result<()> {
        self.shelf_of(file)
            .remove(&[file.name()])
            .map_err(|cause| self.failed("remove a file", cause))
    }

    fn shelf(&self, area: Area) -> Shelf {
        shelf_in(&self.depot, area)
    }

    fn shelf_of(&self, file: &JobFile) -> Shelf {
        match self.depot.store() {
            Some(store) => Shelf::remote(store.clone(), &folder_key_of(file)),
            None => Shelf::local(&self.depot, file.path(&self.depot).with_file_name("")),
        }
    }

    /// The cause goes to the log, as it describes the server's machine or its store.
    pub fn failed(&self, to: &str, cause: impl Into<io::Error>) -> Problem {
        let cause = cause.into();
        tracing::warn!("The server can't {to}: {cause}");
        let refuse =
            |why: &dyn Display| Problem::interrupted(format!("The server can't {to}: {why}."));
        match self.depot.store() {
            Some(_) => refuse(&"the warehouse's store has failed")
                .fix("Try again. If it repeats, the server's log has the cause."),
            None => refuse(&cause.kind())
                .fix("Have its operator check the free space in the data directory."),
        }
    }
}

pub fn missing(file: &JobFile) -> Problem {
    let gone = |message: &str| Problem::new(ProblemKind::NotFound, message);
    match file {
        JobFile::Rows { .. } | JobFile::Export { .. } => {
            gone("The query's rows are no longer kept.").fix("Run it again.")
        }
        JobFile::Upload(_) => gone("An uploaded file was replaced or deleted while it was needed.")
            .fix("Check that it is there, and run the job again."),
        _ => gone(&format!("The server has no file `{file}`.")),
    }
}

pub fn shelf_in(depot: &Depot, area: Area) -> Shelf {
    match depot.store() {
        Some(store) => Shelf::remote(store.clone(), &prefix_of(area)),
        None => Shelf::local(depot, depot.root.join(folder_of(area))),
    }
}

/// In the data directory.
fn folder_of(area: Area) -> &'static str {
    match area {
        Area::Results => "scratch",
        Area::DirtyRows => "dirty",
        Area::Uploads => "files",
    }
}

/// In a bucket, beside the tables' folders.
fn prefix_of(area: Area) -> String {
    format!("_{}", folder_of(area))
}

fn folder_key_of(file: &JobFile) -> String {
    match file {
        JobFile::Table { table, .. } => table.to_string(),
        JobFile::Rows { query, .. } | JobFile::Export { query, .. } => {
            format!("{}/{query}", prefix_of(Area::Results))
        }
        JobFile::DirtyRows(_) => prefix_of(Area::DirtyRows),
        JobFile::Upload(_) => prefix_of(Area::Uploads),
    }
}

fn key_of(file: &JobFile) -> Path {
    Path::from(folder_key_of(file)).join(file.name())
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
