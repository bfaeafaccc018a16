//! A catalog for statements that are only checked or explained.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    capture::Facet,
    function::SqlFunction,
    job::{
        Applied, AsOf, CaptureFiles, CaptureMoment, CatalogChange, DataFile, Intent, LevelFilter,
        TableName, TableRef, TableSnapshot, TableState,
    },
    query::StatementResult,
    table::{Partition, Table, TableDefinition},
};

use super::{full_name, taken};
use crate::sql::Catalog;

/// Reads from the real catalog, and keeps every change of a definition to itself.
pub(in crate::sql::run) struct Rehearsal {
    real: Arc<dyn Catalog>,
    changes: Mutex<Changes>,
}

#[derive(Default)]
struct Changes {
    /// `None` where one was dropped.
    tables: HashMap<TableName, Option<TableState>>,
    functions: HashMap<TableName, Option<SqlFunction>>,
    /// The tables that a change may name by their id.
    known: HashMap<Uuid, TableState>,
    /// Those that the real catalog lacks.
    invented: HashSet<Uuid>,
}

impl Rehearsal {
    pub fn of(real: &Arc<dyn Catalog>) -> Self {
        Self { real: real.clone(), changes: Mutex::default() }
    }

    /// The tables that it has created or changed, and not dropped, by name.
    pub fn defined(&self) -> Vec<TableRef> {
        let mut tables: Vec<_> =
            self.changes().tables.values().flatten().map(|state| state.table.clone()).collect();
        tables.sort_by_key(TableRef::full_name);
        tables
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn find(&self, name: &TableName) -> Result<Option<TableState>> {
        match self.describe(name.clone(), Intent::Read, None).await {
            Err(Problem { kind: ProblemKind::NotFound, .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Shows a table under the name in its definition, after `edit` has changed that.
    fn show(&self, table: Uuid, edit: impl FnOnce(&mut TableDefinition)) {
        let mut changes = self.changes();
        let Some(mut state) = changes.known.remove(&table) else { return };
        edit(&mut state.table.definition);
        state.now.definition = state.table.definition.clone();
        changes.tables.insert(name_of(&state.table), Some(state));
    }

    async fn rehearse(&self, change: CatalogChange) -> Result<()> {
        match change {
            CatalogChange::CreateTable { schema, definition, if_not_exists, or_replace } => {
                let table = self.reserve(&schema, definition).await?;
                match self.find(&name_of(&table)).await? {
                    Some(_) if if_not_exists => {}
                    Some(_) if !or_replace => return Err(taken(&name_of(&table))),
                    _ => self.show(table.id, |_| {}),
                }
            }
            CatalogChange::CreateReserved { write, .. } => self.show(write.table, |_| {}),
            CatalogChange::AlterTable { table, after, .. } => self.show(table, |it| *it = *after),
            CatalogChange::RenameTable { name, to } => {
                let table = self.describe(name.clone(), Intent::Read, None).await?.table.id;
                self.changes().tables.insert(name, None);
                self.show(table, |definition| definition.name = to);
            }
            CatalogChange::DropTable { name, if_exists, .. } => {
                match if_exists {
                    true => drop(self.find(&name).await?),
                    false => drop(self.describe(name.clone(), Intent::Read, None).await?),
                }
                self.changes().tables.insert(name, None);
            }
            CatalogChange::CreateFunction { schema, definition, .. } => {
                let name = TableName { schema, table: definition.name.clone() };
                let (updated_by, updated_at) = (String::new(), Timestamp::default());
                let function = SqlFunction { definition, updated_by, updated_at };
                self.changes().functions.insert(name, Some(function));
            }
            CatalogChange::DropFunction { name, .. } => {
                self.changes().functions.insert(name, None);
            }
            CatalogChange::AddPartitions { .. }
            | CatalogChange::DropPartitions { .. }
            | CatalogChange::SwitchLifecycle { .. }
            | CatalogChange::Write(_) => {}
        }
        Ok(())
    }
}

/// A table that is no more than its definition.
pub(in crate::sql) fn without_rows(table: TableRef) -> TableState {
    let now = Table {
        id: table.id,
        definition: table.definition.clone(),
        version: 0,
        rows: 0,
        bytes: 0,
        partitions: 0,
        files: 0,
        created_by: String::new(),
        created_at: Timestamp::default(),
        updated_at: Timestamp::default(),
        expires_at: None,
        lifecycle_disabled: false,
        captured: None,
    };
    TableState { table, version: 0, now, sight: Default::default() }
}

fn name_of(table: &TableRef) -> TableName {
    TableName { schema: table.schema.clone(), table: table.definition.name.clone() }
}

#[async_trait]
impl Catalog for Rehearsal {
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        let mut names = self.real.list_tables(schema).await?;
        for (name, table) in self.changes().tables.iter().filter(|(it, _)| it.schema == schema) {
            names.retain(|known| *known != name.table);
            names.extend(table.is_some().then(|| name.table.clone()));
        }
        Ok(names)
    }

    async fn list_functions(&self, schema: &str) -> Result<Vec<SqlFunction>> {
        let mut functions = self.real.list_functions(schema).await?;
        for (name, own) in self.changes().functions.iter().filter(|(it, _)| it.schema == schema) {
            functions.retain(|known| known.definition.name != name.table);
            functions.extend(own.clone());
        }
        Ok(functions)
    }

    async fn open_table(&self, name: TableName, intent: Intent) -> Result<TableSnapshot> {
        let TableState { table, version, sight, .. } = self.describe(name, intent, None).await?;
        let files = self.list_files(table.id, version, Vec::new()).await?;
        let partitions = self.list_partitions(table.id).await?;
        let partitions = partitions.into_iter().map(|partition| partition.values).collect();
        Ok(TableSnapshot { table, version, partitions, files, sight })
    }

    async fn describe(
        &self,
        name: TableName,
        _: Intent,
        as_of: Option<AsOf>,
    ) -> Result<TableState> {
        let changed = self.changes().tables.get(&name).cloned();
        let state = match changed {
            Some(state) => state.ok_or_else(|| Problem::not_found("table", full_name(&name)))?,
            // Any other intent would tell upkeep that the job is writing.
            None => self.real.describe(name, Intent::Read, as_of).await?,
        };
        if as_of.is_none() {
            self.changes().known.insert(state.table.id, state.clone());
        }
        Ok(state)
    }

    async fn list_files(
        &self,
        table: Uuid,
        version: u64,
        levels: Vec<LevelFilter>,
    ) -> Result<Vec<DataFile>> {
        if self.changes().invented.contains(&table) {
            return Ok(Vec::new());
        }
        self.real.list_files(table, version, levels).await
    }

    async fn list_partitions(&self, table: Uuid) -> Result<Vec<Partition>> {
        if self.changes().invented.contains(&table) {
            return Ok(Vec::new());
        }
        self.real.list_partitions(table).await
    }

    async fn read_capture(
        &self,
        capture: Uuid,
        facet: Facet,
        moment: CaptureMoment,
    ) -> Result<CaptureFiles> {
        self.real.read_capture(capture, facet, moment).await
    }

    async fn reserve(&self, schema: &str, definition: TableDefinition) -> Result<TableRef> {
        let id = Uuid::now_v7();
        let table = TableRef { id, schema: schema.into(), definition, layout: 0 };
        let mut changes = self.changes();
        changes.invented.insert(id);
        changes.known.insert(id, without_rows(table.clone()));
        Ok(table)
    }

    async fn apply(&self, changes: Vec<CatalogChange>, _: StatementResult) -> Result<Applied> {
        for change in changes {
            self.rehearse(change).await?;
        }
        Ok(Applied { changed: true })
    }
}
