//! A warehouse with real files and a catalog in memory, standing in for the server.

mod captures;
mod catalog;
mod cluster;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Uuid, job::*, query::StatementResult, run::Progress, stream::Selection,
};
use headrace_jobs::Host;
use headrace_testkit::logic::Answer;
use headrace_warehouse::depot::Depot;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub use self::{captures::Capture, catalog::publish};

pub const SCHEMA: &str = "shop_dev";

#[derive(Default)]
pub struct Catalog {
    pub tables: Mutex<BTreeMap<String, TableSnapshot>>,
    records: Mutex<catalog::Records>,
    /// By the name of the state.
    pub captures: Mutex<BTreeMap<String, Capture>>,
    pub writes: Mutex<Vec<TableWrite>>,
    pub results: Mutex<Vec<StatementResult>>,
    pub log: Mutex<Vec<LogEntry>>,
    pub progress: Mutex<Vec<Progress>>,
    /// The counts each time that a job asked for leave to commit.
    pub commits: Mutex<Vec<Progress>>,
}

pub struct Warehouse {
    _folder: TempDir,
    pub storage: Depot,
    pub catalog: Arc<Catalog>,
    pub memory_limit: u64,
    pub stop: CancellationToken,
    pub cluster: Option<headrace_api::engine::Cluster>,
}

impl Warehouse {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("data 50% 東京 ").tempdir().unwrap();
        let storage = Depot::local(Storage { root: folder.path().into() });
        Self {
            _folder: folder,
            storage,
            catalog: Arc::default(),
            memory_limit: 256 << 20,
            stop: CancellationToken::new(),
            cluster: None,
        }
    }

    pub fn with(script: &str) -> Self {
        let warehouse = Self::new();
        warehouse.sql(script).unwrap();
        warehouse
    }

    /// Runs a job on threads with a runner's stack.
    pub fn run(&self, job: Uuid, work: Work) -> Result<Output> {
        let assignment = Assignment {
            job,
            lease: "lease".into(),
            work,
            storage: (*self.storage).clone(),
            shares_disk: true,
            timezone: "Asia/Shanghai".into(),
            memory_limit: self.memory_limit,
        };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(16 << 20)
            .enable_all()
            .build()
            .unwrap();
        let job =
            runtime.spawn(headrace_jobs::run(assignment, self.catalog.clone(), self.stop.clone()));
        let output = runtime.block_on(job).unwrap();
        runtime.shutdown_background();
        output
    }

    pub fn sql(&self, script: &str) -> Result<Answer> {
        let job = Uuid::now_v7();
        self.catalog.results.lock().unwrap().clear();
        let cluster = self.cluster.clone();
        self.run(job, Work::Sql { script: script.into(), schema: SCHEMA.into(), cluster })?;
        let results = self.catalog.results.lock().unwrap();
        let result = results.last().unwrap().clone();
        let read = |page| {
            let zone = chrono_tz::Asia::Shanghai;
            let rows = std::fs::File::open(self.storage.result_rows(job, result.statement));
            headrace_warehouse::results::page(Box::new(rows.unwrap()), page, zone).unwrap()
        };
        Ok(Answer { pages: (0..result.pages).map(read).collect(), result })
    }

    /// The script's mistakes, as the editor would show them.
    pub fn check(&self, script: &str) -> Vec<Problem> {
        let work = Work::CheckSql { script: script.into(), schema: SCHEMA.into() };
        let Ok(Output::Mistakes(mistakes)) = self.run(Uuid::now_v7(), work) else { panic!() };
        mistakes
    }

    #[track_caller]
    pub fn lines(&self, script: &str) -> Vec<String> {
        self.sql(script).unwrap().lines()
    }

    pub fn table(&self, name: &str) -> TableSnapshot {
        self.catalog.tables.lock().unwrap()[name].clone()
    }

    pub fn change(&self, name: &str, change: impl FnOnce(&mut TableSnapshot)) {
        change(self.catalog.tables.lock().unwrap().get_mut(name).unwrap());
    }
}

#[async_trait]
impl Host for Catalog {
    fn log(&self, entry: LogEntry) {
        self.log.lock().unwrap().push(entry);
    }

    fn progress(&self, now: Progress) {
        self.progress.lock().unwrap().push(now);
    }

    async fn begin_commit(&self) -> Result<()> {
        self.commits.lock().unwrap().extend(self.progress.lock().unwrap().last());
        Ok(())
    }

    async fn stream_orders(&self, _: Option<u64>) -> Result<StreamOrders> {
        Err(no_stream())
    }

    async fn enrol_tables(&self, _: Vec<Selection>) -> Result<StreamOrders> {
        Err(no_stream())
    }

    async fn commit_stream(&self, _: StreamCommit) -> Result<()> {
        Err(no_stream())
    }

    async fn read_feed(&self, _: &str) -> Result<Feed> {
        Err(no_stream())
    }

    async fn read_changes(&self, _: Uuid, _: i64, _: i64) -> Result<CaptureFiles> {
        Err(no_stream())
    }

    async fn report_delivery(&self, _: &str, _: DeliveryNews) -> Result<()> {
        Err(no_stream())
    }

    fn statement_done(&self, result: StatementResult) {
        self.results.lock().unwrap().push(result);
    }
}

fn no_stream() -> Problem {
    Problem::forbidden("The job is no stream.")
}
