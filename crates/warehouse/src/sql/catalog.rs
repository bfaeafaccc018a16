//! The only way from a job to tables. Its implementation decides what the job may reach.

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Uuid,
    capture::Facet,
    function::SqlFunction,
    job::{
        Applied, AsOf, CaptureFiles, CaptureMoment, CatalogChange, CheckPlan, DataFile, FolderKeys,
        Intent, LevelFilter, ReportChecks, TableName, TableRef, TableSnapshot, TableState,
    },
    query::StatementResult,
    table::{Partition, TableDefinition},
};

/// Each call is that of the runner endpoint with the same arguments.
#[async_trait]
pub trait Catalog: Send + Sync {
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>>;
    async fn list_functions(&self, schema: &str) -> Result<Vec<SqlFunction>>;
    async fn open_table(&self, name: TableName, intent: Intent) -> Result<TableSnapshot>;
    async fn describe(
        &self,
        name: TableName,
        intent: Intent,
        as_of: Option<AsOf>,
    ) -> Result<TableState>;
    async fn list_files(
        &self,
        table: Uuid,
        version: u64,
        levels: Vec<LevelFilter>,
    ) -> Result<Vec<DataFile>>;
    async fn list_partitions(&self, table: Uuid) -> Result<Vec<Partition>>;
    /// A node's call returns once the stream has passed the moment.
    async fn read_capture(
        &self,
        capture: Uuid,
        facet: Facet,
        moment: CaptureMoment,
    ) -> Result<CaptureFiles>;
    async fn reserve(&self, schema: &str, definition: TableDefinition) -> Result<TableRef>;
    /// A catalog that knows of no rules has nothing to check.
    async fn plan_checks(&self, _changes: Vec<CatalogChange>) -> Result<CheckPlan> {
        Ok(CheckPlan::Ready(Vec::new()))
    }
    async fn report_checks(&self, _report: ReportChecks) -> Result<()> {
        Err(Problem::internal("a job reported on checks that nobody had planned"))
    }
    /// Expiring keys by which a cluster's executors read one folder. Absent if the store issues none.
    async fn folder_keys(&self, _table: Uuid) -> Result<Option<FolderKeys>> {
        Ok(None)
    }
    /// Puts a statement's result pages where its readers find them, before they are announced.
    async fn keep_rows(&self, _statement: u32) -> Result<()> {
        Ok(())
    }
    /// Commits changes, whose files are already synced to disk, with their statement's result.
    async fn apply(&self, changes: Vec<CatalogChange>, result: StatementResult) -> Result<Applied>;
}
