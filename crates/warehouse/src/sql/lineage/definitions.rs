//! A catalog of definitions alone, against which code is planned whoever asks.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    capture::Facet,
    function::{FunctionDefinition, SqlFunction},
    job::{
        Applied, AsOf, CaptureFiles, CaptureMoment, CatalogChange, DataFile, Intent, LevelFilter,
        TableName, TableRef, TableSnapshot, TableState,
    },
    query::StatementResult,
    table::{Partition, TableDefinition},
};

use crate::sql::{Catalog, run::without_rows};

/// Each table seems to have one partition with one file, so that `MAX_PT` has an answer. It is
/// not the date with which nodes are read, which would then seem to come from the table.
const PARTITION_VALUE: &str = "19990203";

pub struct Definitions {
    /// By `schema.table`.
    tables: HashMap<String, TableRef>,
    functions: Vec<(String, FunctionDefinition)>,
    consulted: Mutex<BTreeSet<String>>,
}

impl Definitions {
    pub fn new(tables: Vec<TableRef>, functions: Vec<(String, FunctionDefinition)>) -> Self {
        let tables = tables.into_iter().map(|table| (table.full_name(), table)).collect();
        Self { tables, functions, consulted: Mutex::default() }
    }

    pub fn table(&self, TableName { schema, table }: &TableName) -> Result<&TableRef> {
        let name = format!("{schema}.{table}");
        self.consulted().insert(name.clone());
        self.tables.get(&name).ok_or_else(|| Problem::not_found("table", name))
    }

    /// The names that were asked for since the last call.
    pub fn take_consulted(&self) -> Vec<String> {
        mem::take(&mut *self.consulted()).into_iter().collect()
    }

    fn consulted(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.consulted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn partition(&self, table: Uuid) -> Vec<String> {
        let levels = self.tables.values().filter(|it| it.id == table);
        let levels = levels.flat_map(|it| &it.definition.partition_columns);
        levels.map(|_| PARTITION_VALUE.into()).collect()
    }
}

fn only_planned<T>() -> Result<T> {
    Err(Problem::internal("code that was only to be planned asked for rows"))
}

#[async_trait]
impl Catalog for Definitions {
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        let tables = self.tables.values().filter(|table| table.schema == schema);
        Ok(tables.map(|table| table.definition.name.clone()).collect())
    }

    async fn list_functions(&self, schema: &str) -> Result<Vec<SqlFunction>> {
        let function = |(_, definition): &(String, FunctionDefinition)| SqlFunction {
            definition: definition.clone(),
            updated_by: String::new(),
            updated_at: Timestamp::default(),
        };
        Ok(self.functions.iter().filter(|(own, _)| own == schema).map(function).collect())
    }

    async fn describe(&self, name: TableName, _: Intent, _: Option<AsOf>) -> Result<TableState> {
        Ok(without_rows(self.table(&name)?.clone()))
    }

    /// A scan that is only planned lists no files, and a statement that changes rows asks for all.
    async fn list_files(&self, id: Uuid, _: u64, of: Vec<LevelFilter>) -> Result<Vec<DataFile>> {
        let file = || DataFile {
            name: String::new(),
            partition: self.partition(id),
            rows: 1,
            bytes: 1,
            columns: Vec::new(),
        };
        Ok((!of.is_empty()).then(file).into_iter().collect())
    }

    async fn list_partitions(&self, table: Uuid) -> Result<Vec<Partition>> {
        Ok(vec![Partition {
            label: String::new(),
            values: self.partition(table),
            rows: 1,
            bytes: 1,
            files: 1,
            written_at: Timestamp::default(),
            expires_at: None,
            lifecycle_disabled: false,
        }])
    }

    async fn open_table(&self, _: TableName, _: Intent) -> Result<TableSnapshot> {
        only_planned()
    }

    async fn read_capture(&self, _: Uuid, _: Facet, _: CaptureMoment) -> Result<CaptureFiles> {
        only_planned()
    }

    async fn reserve(&self, _: &str, _: TableDefinition) -> Result<TableRef> {
        only_planned()
    }

    async fn apply(&self, _: Vec<CatalogChange>, _: StatementResult) -> Result<Applied> {
        only_planned()
    }
}
