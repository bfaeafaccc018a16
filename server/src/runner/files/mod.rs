//! The files of a job whose runner does not share the server's disk, or whose tables are in a bucket.
//!
//! Such a job works in a folder of its own, which goes when it ends. What has to outlive it is sent
//! to the server before the server is told of it.

mod keys;
mod line;
mod spool;
mod tables;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    sync::Arc,
};

use axum::body::Bytes;
use headrace_api::{
    Problem, Result, Secret, Uuid,
    job::{Assignment, JobFile, LogEntry, Output, Seekable, Storage, StoredFile, Work},
    problem::OrInternal,
};
use headrace_connect::OpenUpload;
use headrace_jobs::Host;
use headrace_warehouse::depot::{self, object_store::ObjectStore};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::{
    line::{Content, Line},
    tables::JobTables,
};
use super::host::ServerHost;
use crate::files::blocks::{Blocks, FIRST_BLOCK_BYTES};

#[derive(Clone)]
pub struct JobFiles {
    /// The job's id, if it is a query. Nobody reads a node's results.
    query: Option<Uuid>,
    line: Line,
    own: Storage,
    tables: Arc<JobTables>,
}

/// Does the assignment's work, wherever its files are.
pub async fn run(
    mut assignment: Assignment,
    host: Arc<ServerHost>,
    stop: CancellationToken,
) -> Result<Output> {
    if assignment.shares_disk {
        return headrace_jobs::run(assignment, host, stop).await;
    }
    let line = Line::new(host.line.client.base_url(), assignment.lease.clone(), stop.clone())?;
    let folder = tempfile::Builder::new().prefix("job-").tempdir().map_err(disk_failed)?;
    assignment.storage = Storage { root: folder.path().into() };
    let (own, tables) = (assignment.storage.clone(), Arc::new(JobTables::new(line.clone())));
    let query = matches!(assignment.work, Work::Sql { .. }).then_some(assignment.job);
    let files = JobFiles { query, line, own, tables };
    let outcome = host.files.get_or_init(|| files).work_on(assignment, &host, stop).await;
    spawn_blocking(move || drop(folder)).await.or_internal()?;
    outcome
}

impl JobFiles {
    pub fn tables(&self) -> Arc<dyn ObjectStore> {
        self.tables.clone()
    }

    pub fn uploads(&self) -> OpenUpload {
        let files = self.clone();
        Arc::new(move |StoredFile { id, bytes, ticket, .. }: &StoredFile| {
            files.open(JobFile::Upload(*id), *bytes, Bytes::new(), Some(ticket.clone()))
        })
    }

    pub async fn hand_in_rows(&self, statement: u32) -> Result<()> {
        let Some(query) = self.query else { return Ok(()) };
        self.hand_in(JobFile::Rows { query, statement }).await
    }

    async fn work_on(
        &self,
        assignment: Assignment,
        host: &Arc<ServerHost>,
        stop: CancellationToken,
    ) -> Result<Output> {
        let (dirty_rows, mut export) = (JobFile::DirtyRows(assignment.job), None);
        if let Work::Export { query, result, format } = &assignment.work {
            let (query, statement) = (*query, result.statement);
            if result.rows > 0 {
                fs::create_dir_all(self.own.scratch(query)).map_err(disk_failed)?;
                self.fetch(JobFile::Rows { query, statement }).await?;
            }
            export = Some(JobFile::Export { query, statement, format: *format });
        }
        let outcome = headrace_jobs::run(assignment, host.clone(), stop).await;
        if let (Some(export), Ok(_)) = (export, &outcome) {
            self.hand_in(export).await?;
        }
        if dirty_rows.path(&self.own).exists()
            && let Err(problem) = self.hand_in(dirty_rows).await
        {
            // Rows that are still to be published can be read again. Another system has its own.
            if let Ok(Output::Synced { write: Some(_), .. }) = outcome {
                return Err(problem);
            }
            host.log(LogEntry::warn(format!("The dirty rows could not be kept: {problem}")));
        }
        outcome
    }

    /// Sends a file that the job has written, and frees its space.
    async fn hand_in(&self, file: JobFile) -> Result<()> {
        let path = file.path(&self.own);
        let opened = File::open(&path).map_err(disk_failed)?;
        let bytes = opened.metadata().map_err(disk_failed)?.len();
        self.line.write(file, Content::Disk { file: Arc::new(opened), bytes }).await?;
        tokio::fs::remove_file(path).await.map_err(disk_failed)
    }

    /// Copies a file that is not empty to where the job expects it.
    async fn fetch(&self, file: JobFile) -> Result<()> {
        let (size, start) = self.line.read(file.clone(), Some(0..FIRST_BLOCK_BYTES), None).await?;
        let mut copy = File::create(file.path(&self.own)).map_err(disk_failed)?;
        let mut original = self.open(file, size, start, None);
        let copy_all = move || {
            let mut piece = vec![0; FIRST_BLOCK_BYTES as usize];
            loop {
                match original.read(&mut piece).map_err(problem_inside)? {
                    0 => return Ok(()),
                    length => copy.write_all(&piece[..length]).map_err(disk_failed)?,
                }
            }
        };
        spawn_blocking(copy_all).await.or_internal()?
    }

    fn open(
        &self,
        file: JobFile,
        size: u64,
        start: Bytes,
        ticket: Option<Secret>,
    ) -> Box<dyn Seekable> {
        let line = self.line.clone();
        Box::new(Blocks::new(size, start, move |range| {
            let (line, file, ticket) = (line.clone(), file.clone(), ticket.clone());
            depot::wait(async move {
                let read = line.read(file, Some(range), ticket).await;
                read.map(|(_, bytes)| bytes).map_err(io::Error::other)
            })
        }))
    }
}

fn problem_inside(error: io::Error) -> Problem {
    error.downcast().unwrap_or_else(Problem::internal)
}

fn disk_failed(error: io::Error) -> Problem {
    Problem::unavailable(format!("The job can't use its own folder: {error}."))
        .fix("Check the free space and the permissions of its runner's work folder.")
}
