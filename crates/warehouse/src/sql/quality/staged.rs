//! The catalog as a rule's SQL sees it: the checked table has just the written partitions, as they
//! would be after the commit.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Uuid,
    capture::Facet,
    function::SqlFunction,
    job::{
        Applied, AsOf, CaptureFiles, CaptureMoment, CatalogChange, CheckOrder, CheckedPart,
        DataFile, Intent, LevelFilter, TableName, TableRef, TableSnapshot, TableState,
    },
    query::StatementResult,
    table::{Partition, TableDefinition},
};

use crate::sql::Catalog;

/// Stands for the version that the write would make.
const STAGED: u64 = u64::MAX;

/// The tables and views that a rule's query has asked for, also if it then fails.
#[derive(Clone, Default)]
pub(super) struct TablesRead(Arc<Mutex<BTreeSet<Uuid>>>);

impl TablesRead {
    fn add(&self, table: Uuid) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(table);
    }

    pub fn ids(&self) -> Vec<Uuid> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().copied().collect()
    }
}

pub(super) struct Staged {
    catalog: Arc<dyn Catalog>,
    state: TableState,
    parts: Vec<CheckedPart>,
    read: TablesRead,
}

impl Staged {
    pub fn over(catalog: &Arc<dyn Catalog>, order: &CheckOrder, read: &TablesRead) -> Arc<Self> {
        let state = TableState { version: STAGED, ..order.state.clone() };
        let (catalog, parts) = (catalog.clone(), order.parts.clone());
        Arc::new(Self { catalog, state, parts, read: read.clone() })
    }
}

fn only_reads<T>() -> Result<T> {
    Err(Problem::internal("a rule's query tried to change a table"))
}

#[async_trait]
impl Catalog for Staged {
    async fn describe(
        &self,
        name: TableName,
        intent: Intent,
        as_of: Option<AsOf>,
    ) -> Result<TableState> {
        let own = &self.state.table;
        let state = match as_of {
            None if name.schema == own.schema && name.table == own.definition.name => {
                self.state.clone()
            }
            _ => self.catalog.describe(name, intent, as_of).await?,
        };
        self.read.add(state.table.id);
        Ok(state)
    }

    async fn list_files(
        &self,
        table: Uuid,
        version: u64,
        levels: Vec<LevelFilter>,
    ) -> Result<Vec<DataFile>> {
        if version != STAGED {
            return self.catalog.list_files(table, version, levels).await;
        }
        let passes = |part: &&CheckedPart| {
            levels.iter().zip(&part.partition).all(|(level, value)| match level {
                LevelFilter::Any => true,
                LevelFilter::OneOf(values) => values.contains(value),
            })
        };
        Ok(self.parts.iter().filter(passes).flat_map(|part| part.files.clone()).collect())
    }

    async fn list_partitions(&self, table: Uuid) -> Result<Vec<Partition>> {
        let TableState { table: own, now, sight, .. } = &self.state;
        let levels = &own.definition.partition_columns;
        // The server refuses to list partitions whose values are withheld.
        if table != own.id || levels.iter().any(|level| sight.withholds(&level.name)) {
            return self.catalog.list_partitions(table).await;
        }
        let describe = |CheckedPart { partition, files, .. }: &CheckedPart| Partition {
            label: own.definition.partition_label(partition),
            values: partition.clone(),
            rows: files.iter().map(|file| file.rows).sum(),
            bytes: files.iter().map(|file| file.bytes).sum(),
            files: files.len() as u64,
            written_at: now.updated_at,
            expires_at: None,
            lifecycle_disabled: false,
        };
        Ok(self.parts.iter().map(describe).collect())
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.catalog.list_tables(schema).await
    }

    async fn list_functions(&self, schema: &str) -> Result<Vec<SqlFunction>> {
        self.catalog.list_functions(schema).await
    }

    async fn read_capture(
        &self,
        capture: Uuid,
        facet: Facet,
        moment: CaptureMoment,
    ) -> Result<CaptureFiles> {
        self.catalog.read_capture(capture, facet, moment).await
    }

    async fn open_table(&self, _: TableName, _: Intent) -> Result<TableSnapshot> {
        only_reads()
    }

    async fn reserve(&self, _: &str, _: TableDefinition) -> Result<TableRef> {
        only_reads()
    }

    async fn apply(&self, _: Vec<CatalogChange>, _: StatementResult) -> Result<Applied> {
        only_reads()
    }
}
