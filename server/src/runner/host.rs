//! A running job's line to the server.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Uuid,
    capture::Facet,
    function::SqlFunction,
    job::{
        Agenda, Applied, ApplyChange, AsOf, AwaitStreamOrders, BeginCommit, CaptureFiles,
        CaptureMoment, CaptureReading, CatalogChange, CheckPlan, CommitStream, DataFile,
        DeliveryNews, DescribeTable, EndCopy, EnrolCopies, EnrolTables, Feed, Intent, LevelFilter,
        ListSchema, ListSchemaFunctions, ListTableFiles, ListTablePartitions, LogEntry, OpenCopy,
        OpenTable, Opening, PlanChecks, ReadCapture, ReadChanges, ReadFeed, Report, ReportChecks,
        ReportCopies, ReportDelivery, ReserveTable, StreamCommit, StreamOrders, TableName,
        TableRef, TableSnapshot, TableState,
    },
    query::StatementResult,
    run::Progress,
    stream::Selection,
    table::{Partition, TableDefinition},
};
use headrace_connect::OpenUpload;
use headrace_jobs::{DatabaseHost, Host, TeamHost};
use headrace_warehouse::{depot::object_store::ObjectStore, sql::Catalog};
use tokio_util::sync::CancellationToken;

use super::{files::JobFiles, line::Line, lock};

pub struct ServerHost {
    pub line: Line,
    /// Set before the job begins, unless it shares the server's disk.
    pub(super) files: OnceLock<JobFiles>,
    stop: CancellationToken,
    unsent: Mutex<Report>,
    /// The results since the last change, whether or not a report has carried them yet.
    since_change: Mutex<Vec<StatementResult>>,
}

impl ServerHost {
    pub fn new(line: Line, stop: CancellationToken) -> Self {
        Self {
            line,
            files: OnceLock::new(),
            stop,
            unsent: Mutex::default(),
            since_change: Mutex::default(),
        }
    }

    /// The counts so far, and all else that has happened since the last report.
    pub fn take_report(&self) -> Report {
        let mut unsent = self.unsent();
        let progress = unsent.progress;
        std::mem::replace(&mut unsent, Report { progress, ..Report::default() })
    }

    fn unsent(&self) -> MutexGuard<'_, Report> {
        lock(&self.unsent)
    }
}

#[async_trait]
impl Host for ServerHost {
    fn log(&self, entry: LogEntry) {
        self.unsent().log.push(entry);
    }

    fn progress(&self, now: Progress) {
        self.unsent().progress = now;
    }

    fn statement_done(&self, result: StatementResult) {
        lock(&self.since_change).push(result.clone());
        self.unsent().results.push(result);
    }

    fn table_store(&self) -> Option<Arc<dyn ObjectStore>> {
        self.files.get().map(JobFiles::tables)
    }

    fn uploads(&self) -> Option<OpenUpload> {
        self.files.get().map(JobFiles::uploads)
    }

    async fn begin_commit(&self) -> Result<()> {
        self.line.call(&BeginCommit {}).await.map(drop)
    }

    fn for_databases(self: Arc<Self>) -> Option<Arc<dyn DatabaseHost>> {
        Some(self)
    }

    fn for_teams(self: Arc<Self>) -> Option<Arc<dyn TeamHost>> {
        Some(self)
    }

    async fn stream_orders(&self, seen: Option<u64>) -> Result<StreamOrders> {
        self.line.poll(&AwaitStreamOrders { seen }).await
    }

    async fn enrol_tables(&self, selections: Vec<Selection>) -> Result<StreamOrders> {
        self.line.once(&EnrolTables { selections }).await
    }

    async fn commit_stream(&self, commit: StreamCommit) -> Result<()> {
        self.line.once(&CommitStream { commit }).await.map(drop)
    }

    async fn read_feed(&self, target: &str) -> Result<Feed> {
        self.line.call(&ReadFeed { target: target.into() }).await
    }

    async fn read_changes(&self, capture: Uuid, after: i64, up_to: i64) -> Result<CaptureFiles> {
        self.line.call(&ReadChanges { capture, after, up_to }).await
    }

    async fn report_delivery(&self, target: &str, news: DeliveryNews) -> Result<()> {
        self.line.once(&ReportDelivery { target: target.into(), news }).await.map(drop)
    }
}

#[async_trait]
impl DatabaseHost for ServerHost {
    fn for_table(&self) -> Arc<dyn DatabaseHost> {
        Arc::new(Self::new(self.line.clone(), self.stop.clone()))
    }

    fn take_news(&self) -> Report {
        self.take_report()
    }

    async fn enrol_copies(&self, request: EnrolCopies) -> Result<Agenda> {
        self.line.call(&request).await
    }

    async fn open_copy(&self, request: OpenCopy) -> Result<Opening> {
        self.line.call(&request).await
    }

    async fn report_copies(&self, request: ReportCopies) -> Result<()> {
        self.line.call(&request).await.map(drop)
    }

    async fn end_copy(&self, request: EndCopy) -> Result<()> {
        self.line.call(&request).await.map(drop)
    }
}

#[async_trait]
impl Catalog for ServerHost {
    async fn folder_keys(&self, table: Uuid) -> Result<Option<headrace_api::job::FolderKeys>> {
        // They can't be renewed on their way, so they are to last as long as any may.
        let request =
            headrace_api::job::GetFolderKeys { table, to_write: false, seconds: Some(3600) };
        Ok(self.line.call(&request).await?.keys)
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.line.call(&ListSchema { schema: schema.into() }).await
    }

    async fn list_functions(&self, schema: &str) -> Result<Vec<SqlFunction>> {
        self.line.call(&ListSchemaFunctions { schema: schema.into() }).await
    }

    async fn open_table(&self, name: TableName, intent: Intent) -> Result<TableSnapshot> {
        self.line.call(&OpenTable { name, intent }).await
    }

    async fn describe(
        &self,
        name: TableName,
        intent: Intent,
        as_of: Option<AsOf>,
    ) -> Result<TableState> {
        self.line.call(&DescribeTable { name, intent, as_of }).await
    }

    async fn list_files(
        &self,
        table: Uuid,
        version: u64,
        levels: Vec<LevelFilter>,
    ) -> Result<Vec<DataFile>> {
        self.line.call(&ListTableFiles { table, version, levels }).await
    }

    async fn read_capture(
        &self,
        capture: Uuid,
        facet: Facet,
        moment: CaptureMoment,
    ) -> Result<CaptureFiles> {
        let request = ReadCapture { capture, facet, moment };
        let mut has_logged = false;
        loop {
            let reading = self.stop.run_until_cancelled(self.line.poll(&request)).await;
            match reading.ok_or_else(Problem::cancelled)?? {
                CaptureReading::Ready(files) => return Ok(*files),
                CaptureReading::Behind(why) if !has_logged => self.log(LogEntry::info(why)),
                CaptureReading::Behind(_) => {}
            }
            has_logged = true;
        }
    }

    async fn list_partitions(&self, table: Uuid) -> Result<Vec<Partition>> {
        self.line.call(&ListTablePartitions { table }).await
    }

    async fn reserve(&self, schema: &str, definition: TableDefinition) -> Result<TableRef> {
        self.line.call(&ReserveTable { schema: schema.into(), definition }).await
    }

    async fn plan_checks(&self, changes: Vec<CatalogChange>) -> Result<CheckPlan> {
        self.line.poll(&PlanChecks { changes }).await
    }

    async fn report_checks(&self, report: ReportChecks) -> Result<()> {
        self.line.call(&report).await.map(drop)
    }

    async fn keep_rows(&self, statement: u32) -> Result<()> {
        match self.files.get() {
            Some(files) => files.hand_in_rows(statement).await,
            None => Ok(()),
        }
    }

    async fn apply(&self, changes: Vec<CatalogChange>, result: StatementResult) -> Result<Applied> {
        let mut results = std::mem::take(&mut *lock(&self.since_change));
        results.push(result);
        self.line.call(&ApplyChange { changes, results }).await
    }
}
