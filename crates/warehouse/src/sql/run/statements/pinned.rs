//! The catalog as one statement sees it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Uuid,
    capture::Facet,
    function::SqlFunction,
    job::{
        Applied, AsOf, CaptureFiles, CaptureMoment, CatalogChange, CheckPlan, DataFile, Intent,
        LevelFilter, ReportChecks, TableName, TableRef, TableSnapshot, TableState,
    },
    query::StatementResult,
    table::{Partition, TableDefinition},
};

use crate::sql::Catalog;

/// Describes each table at one version, however many of the statement's queries name it, and reads
/// all tables of a stream at one commit.
pub(in crate::sql::run) struct Pinned {
    catalog: Arc<dyn Catalog>,
    pins: Mutex<HashMap<TableName, Pin>>,
    /// The last record id that is read, by stream.
    commits: Mutex<HashMap<Uuid, i64>>,
    /// The record id of the base that is read, by captured table.
    bases: Mutex<HashMap<Uuid, i64>>,
}

struct Pin {
    state: TableState,
    is_read: bool,
}

impl Pinned {
    pub fn of(catalog: Arc<dyn Catalog>) -> Arc<Self> {
        let (pins, commits, bases) = Default::default();
        Arc::new(Self { catalog, pins, commits, bases })
    }

    /// The version of each table whose present rows the statement reads.
    pub fn read_versions(&self) -> HashMap<Uuid, u64> {
        let pins = self.pins();
        let read = pins.values().filter(|pin| pin.is_read);
        read.map(|pin| (pin.state.table.id, pin.state.version)).collect()
    }

    pub fn read_version(&self, table: Uuid) -> Option<u64> {
        self.read_versions().remove(&table)
    }

    pub fn has_read(&self, name: &TableName) -> bool {
        self.pins().get(name).is_some_and(|pin| pin.is_read)
    }

    fn pins(&self) -> MutexGuard<'_, HashMap<TableName, Pin>> {
        locked(&self.pins)
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl Catalog for Pinned {
    async fn describe(
        &self,
        name: TableName,
        intent: Intent,
        as_of: Option<AsOf>,
    ) -> Result<TableState> {
        if as_of.is_some() {
            return self.catalog.describe(name, intent, as_of).await;
        }
        if intent == Intent::Read && self.has_read(&name) {
            return Ok(self.pins()[&name].state.clone());
        }
        // Even for a table that is pinned, as each intent needs its own right.
        let state = self.catalog.describe(name.clone(), intent, None).await?;
        let mut pins = self.pins();
        let pin = pins.entry(name).or_insert(Pin { state, is_read: false });
        pin.is_read |= intent == Intent::Read;
        Ok(pin.state.clone())
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.catalog.list_tables(schema).await
    }

    async fn list_functions(&self, schema: &str) -> Result<Vec<SqlFunction>> {
        self.catalog.list_functions(schema).await
    }

    async fn open_table(&self, name: TableName, intent: Intent) -> Result<TableSnapshot> {
        self.catalog.open_table(name, intent).await
    }

    async fn list_files(
        &self,
        table: Uuid,
        version: u64,
        levels: Vec<LevelFilter>,
    ) -> Result<Vec<DataFile>> {
        self.catalog.list_files(table, version, levels).await
    }

    async fn list_partitions(&self, table: Uuid) -> Result<Vec<Partition>> {
        self.catalog.list_partitions(table).await
    }

    async fn read_capture(
        &self,
        capture: Uuid,
        facet: Facet,
        moment: CaptureMoment,
    ) -> Result<CaptureFiles> {
        let mut files = self.catalog.read_capture(capture, facet, moment).await?;
        if moment != CaptureMoment::Latest {
            return Ok(files);
        }
        let pin = *locked(&self.commits).entry(files.stream).or_insert(files.last_record);
        if pin != files.last_record {
            files = self.catalog.read_capture(capture, facet, CaptureMoment::Record(pin)).await?;
        }
        // Retention replaces the base and cuts the log, and the two have to fit together.
        let base = files.start.record;
        if facet != Facet::State && *locked(&self.bases).entry(capture).or_insert(base) != base {
            let message = format!("`{}` got a new base while the query began.", files.target);
            return Err(Problem::conflict(message).fix("Run it again."));
        }
        Ok(files)
    }

    async fn reserve(&self, schema: &str, definition: TableDefinition) -> Result<TableRef> {
        self.catalog.reserve(schema, definition).await
    }

    async fn plan_checks(&self, changes: Vec<CatalogChange>) -> Result<CheckPlan> {
        self.catalog.plan_checks(changes).await
    }

    async fn report_checks(&self, report: ReportChecks) -> Result<()> {
        self.catalog.report_checks(report).await
    }

    async fn apply(&self, changes: Vec<CatalogChange>, result: StatementResult) -> Result<Applied> {
        self.catalog.apply(changes, result).await
    }
}
