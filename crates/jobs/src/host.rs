//! What a job is given by the process that runs it.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use chrono_tz::Tz;
use headrace_api::{
    Result, Uuid,
    job::{Assignment, CaptureFiles, DeliveryNews, Feed, LogEntry, StreamCommit, StreamOrders},
    problem::OrInternal,
    query::StatementResult,
    run::Progress,
    stream::Selection,
};
use headrace_connect::{OpenUpload, Source};
use headrace_warehouse::{
    depot::{Depot, object_store::ObjectStore},
    sql::Catalog,
};
use tokio_util::sync::CancellationToken;

use crate::{DatabaseHost, TeamHost};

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

    /// Absent if uploads are at their paths.
    fn uploads(&self) -> Option<OpenUpload> {
        None
    }

    /// Where the tables' files are. Absent if they are in the assignment's data directory.
    fn table_store(&self) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    /// Absent if it can't commit a database's tables one by one.
    fn for_databases(self: Arc<Self>) -> Option<Arc<dyn DatabaseHost>> {
        None
    }

    /// Absent if it can't spread a sync over several workers.
    fn for_teams(self: Arc<Self>) -> Option<Arc<dyn TeamHost>> {
        None
    }

    /// A stream's orders. It waits a while for a revision other than `seen`.
    async fn stream_orders(&self, seen: Option<u64>) -> Result<StreamOrders>;
    /// Makes these a stream's tables.
    async fn enrol_tables(&self, selections: Vec<Selection>) -> Result<StreamOrders>;
    /// Publishes a stream's steps and its position. After an error, it may or may not have.
    async fn commit_stream(&self, commit: StreamCommit) -> Result<()>;

    /// What the warehouse has for the stream's delivery to a data source.
    async fn read_feed(&self, target: &str) -> Result<Feed>;
    /// A table's base, and the files of its log that have changes between two record ids.
    async fn read_changes(&self, capture: Uuid, after: i64, up_to: i64) -> Result<CaptureFiles>;
    async fn report_delivery(&self, target: &str, news: DeliveryNews) -> Result<()>;
}

#[derive(Clone)]
pub struct Context {
    pub job: Uuid,
    pub storage: Depot,
    pub timezone: Tz,
    pub memory_limit: u64,
    pub host: Arc<dyn Host>,
    pub stop: CancellationToken,
    /// Where a sync keeps the rows that it sets aside.
    pub dirty_rows: PathBuf,
    /// What a sync reads, if it shares that source's connections with others.
    pub source: Option<Arc<dyn Source>>,
}

impl Context {
    pub(crate) fn new(
        assignment: &Assignment,
        host: Arc<dyn Host>,
        stop: CancellationToken,
    ) -> Result<Self> {
        Ok(Self {
            job: assignment.job,
            storage: Depot::new(assignment.storage.clone(), host.table_store()),
            timezone: assignment.timezone.parse().or_internal()?,
            memory_limit: assignment.memory_limit,
            host,
            stop,
            dirty_rows: assignment.storage.dirty_rows(assignment.job),
            source: None,
        })
    }
}
