//! A running job's line to the server.

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use headrace_api::{
    Result,
    job::{
        Applied, ApplyChange, BeginCommit, CatalogChange, ListSchema, LogEntry, OpenTable, Report,
        TableName, TableSnapshot,
    },
    query::StatementResult,
    run::Progress,
};
use headrace_client::Client;
use headrace_jobs::Host;

pub struct ServerHost {
    /// Has the job's lease as its token.
    pub client: Client,
    unsent: Mutex<Report>,
    /// The results since the last change, whether or not a report has carried them yet.
    since_change: Mutex<Vec<StatementResult>>,
}

impl ServerHost {
    pub fn new(client: Client) -> Self {
        Self { client, unsent: Mutex::default(), since_change: Mutex::default() }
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

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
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

    async fn begin_commit(&self) -> Result<()> {
        self.client.call(&BeginCommit {}).await.map(drop)
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.client.call(&ListSchema { schema: schema.into() }).await
    }

    async fn open_table(&self, name: TableName, write: bool) -> Result<TableSnapshot> {
        self.client.call(&OpenTable { name, write }).await
    }

    async fn apply(&self, change: CatalogChange, result: StatementResult) -> Result<Applied> {
        let mut results = std::mem::take(&mut *lock(&self.since_change));
        results.push(result);
        self.client.call(&ApplyChange { change, results }).await
    }
}
