//! What a job is given by the process that runs it.

use std::sync::Arc;

use async_trait::async_trait;
use chrono_tz::Tz;
use headrace_api::{
    Result, Uuid,
    job::{Assignment, LogEntry, Storage, StreamCommit, StreamOrders},
    problem::OrInternal,
    query::StatementResult,
    run::Progress,
    stream::Selection,
};
use headrace_warehouse::sql::Catalog;
use tokio_util::sync::CancellationToken;

/// A job's line to the server, which checks each catalog call against the rights of the job's user.
#[async_trait]
pub trait Host: Catalog {
    /// Adds a line to the job's log. The server writes a failure's cause and the closing summary.
    fn log(&self, entry: LogEntry);
    /// Sets the job's counts.
    fn progress(&self, now: Progress);
    /// Announces a statement's result, whose pages are already written.
    fn statement_done(&self, result: StatementResult);

    /// Asks for leave to change another system. If it is given, the job is no longer stopped.
    async fn begin_commit(&self) -> Result<()>;

    /// A stream's orders. It waits a while for a revision other than `seen`.
    async fn stream_orders(&self, seen: Option<u64>) -> Result<StreamOrders>;
    /// Makes these a stream's tables.
    async fn enrol_tables(&self, selections: Vec<Selection>) -> Result<StreamOrders>;
    /// Publishes a stream's steps and its position. After an error, it may or may not have.
    async fn commit_stream(&self, commit: StreamCommit) -> Result<()>;
}

#[derive(Clone)]
pub struct Context {
    pub job: Uuid,
    pub storage: Storage,
    pub timezone: Tz,
    pub memory_limit: u64,
    pub host: Arc<dyn Host>,
    pub stop: CancellationToken,
}

impl Context {
    pub(crate) fn new(
        assignment: &Assignment,
        host: Arc<dyn Host>,
        stop: CancellationToken,
    ) -> Result<Self> {
        Ok(Self {
            job: assignment.job,
            storage: assignment.storage.clone(),
            timezone: assignment.timezone.parse().or_internal()?,
            memory_limit: assignment.memory_limit,
            host,
            stop,
        })
    }
}
