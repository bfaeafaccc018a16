//! The catalog's contract, kept in memory for one schema and one user.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::SystemTime,
};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    capture::Facet,
    function::SqlFunction,
    job::*,
    query::StatementResult,
    table::{Partition, PartitionValues, Table, TableDefinition},
};

use super::{Catalog, SCHEMA};

type Tables = BTreeMap<String, TableSnapshot>;

#[derive(Clone, Default)]
pub struct Records {
    /// Each table's versions, oldest first.
    versions: HashMap<Uuid, Vec<(Timestamp, TableSnapshot)>>,
    reserved: HashMap<Uuid, TableRef>,
    functions: BTreeMap<String, SqlFunction>,
    /// Where the lifecycle is disabled. No values stand for the whole table.
    kept: HashSet<(Uuid, PartitionValues)>,
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn admit(schema: &str) -> Result<()> {
    match schema {
        SCHEMA => Ok(()),
        _ => Err(Problem::forbidden(format!("You may not use `{schema}`."))),
    }
}

fn new_table(schema: &str, mut definition: TableDefinition) -> Result<TableRef> {
    admit(schema)?;
    give_ids(&mut definition);
    Ok(TableRef { id: Uuid::now_v7(), schema: schema.into(), definition, layout: 0 })
}

fn give_ids(definition: &mut TableDefinition) {
    definition.all_columns_mut().for_each(|column| column.id = column.id.or(Some(Uuid::now_v7())));
}

fn by_id(tables: &mut Tables, id: Uuid) -> &mut TableSnapshot {
    tables.values_mut().find(|known| known.table.id == id).unwrap()
}

/// The answer where `IF EXISTS` or `IF NOT EXISTS` decides.
fn unchanged(is_allowed: bool, problem: Problem) -> Result<bool> {
    if is_allowed { Ok(false) } else { Err(problem) }
}

fn exists(name: &str) -> Problem {
    Problem::conflict(format!("`{name}` exists already."))
}

fn add(tables: &mut Tables, table: TableRef, files: Vec<DataFile>, if_new: bool) -> Result<bool> {
    let name = table.definition.name.clone();
    if tables.contains_key(&name) {
        return unchanged(if_new, exists(&name));
    }
    tables.insert(
        name,
        TableSnapshot {
            table,
            version: 0,
            partitions: Vec::new(),
            files,
            sight: Default::default(),
        },
    );
    Ok(true)
}

impl Records {
    fn change(&mut self, tables: &mut Tables, change: CatalogChange) -> Result<bool> {
        match change {
            CatalogChange::CreateTable { schema, definition, if_not_exists, or_replace } => {
                let table = new_table(&schema, definition)?;
                match tables.get_mut(&table.definition.name) {
                    Some(old) if or_replace && old.table.definition.view.is_some() => {
                        old.table.definition = table.definition;
                        old.version += 1;
                    }
                    _ => return add(tables, table, Vec::new(), if_not_exists),
                }
            }
            CatalogChange::CreateReserved { write, if_not_exists } => {
                let table = self.reserved.remove(&write.table).unwrap();
                return add(tables, table, write.files, if_not_exists);
            }
            CatalogChange::AlterTable { table, before, mut after, rewritten } => {
                let known = by_id(tables, table);
                assert_eq!(known.table.definition, *before);
                give_ids(&mut after);
                known.table.definition = *after;
                known.table.layout += u64::from(rewritten.is_some());
                match rewritten {
                    Some(write) => publish(known, &write),
                    None => known.version += 1,
                }
            }
            CatalogChange::RenameTable { name, to } => {
                if tables.contains_key(&to) {
                    return Err(exists(&to));
                }
                let mut known = tables.remove(&name.table).unwrap();
                (known.table.definition.name, known.version) = (to.clone(), known.version + 1);
                tables.insert(to, known);
            }
            CatalogChange::DropTable { name: TableName { schema, table }, view, if_exists } => {
                admit(&schema)?;
                let Some(dropped) = tables.remove(&table) else {
                    return unchanged(if_exists, Problem::not_found("table", table));
                };
                if dropped.table.definition.view.is_some() != view {
                    let (kind, word) = if view { ("table", "TABLE") } else { ("view", "VIEW") };
                    let problem = Problem::invalid(format!("`{table}` is a {kind}."));
                    return Err(problem.fix(format!("Use DROP {word}.")));
                }
            }
            CatalogChange::AddPartitions { table, partitions, .. } => {
                let known = by_id(tables, table);
                known.partitions.retain(|values| !partitions.contains(values));
                known.partitions.extend(partitions);
                known.version += 1;
            }
            CatalogChange::DropPartitions { table, partitions, .. } => {
                let known = by_id(tables, table);
                known.partitions.retain(|values| !partitions.contains(values));
                known.files.retain(|file| !partitions.contains(&file.partition));
                known.version += 1;
            }
            CatalogChange::SwitchLifecycle { table, partitions, disabled } => {
                for values in partitions.unwrap_or(vec![Vec::new()]) {
                    match disabled {
                        true => self.kept.insert((table, values)),
                        false => self.kept.remove(&(table, values)),
                    };
                }
            }
            CatalogChange::Write(write) => publish(by_id(tables, write.table), &write),
            CatalogChange::CreateFunction { schema, definition, if_not_exists, or_replace } => {
                admit(&schema)?;
                let name = definition.name.clone();
                if self.functions.contains_key(&name) && !or_replace {
                    return unchanged(if_not_exists, exists(&name));
                }
                let function =
                    SqlFunction { definition, updated_by: "admin".into(), updated_at: now() };
                self.functions.insert(name, function);
            }
            CatalogChange::DropFunction { name, if_exists } => {
                admit(&name.schema)?;
                if self.functions.remove(&name.table).is_none() {
                    return unchanged(if_exists, Problem::not_found("function", name.table));
                }
            }
        }
        Ok(true)
    }

    fn note_versions(&mut self, tables: &Tables) {
        for snapshot in tables.values() {
            let versions = self.versions.entry(snapshot.table.id).or_default();
            if versions.last().is_none_or(|(_, last)| last.version != snapshot.version) {
                versions.push((now(), snapshot.clone()));
            }
        }
    }

    fn past(&self, table: Uuid, as_of: AsOf) -> Result<TableSnapshot> {
        let found = self.versions[&table].iter().rfind(|(at, snapshot)| match as_of {
            AsOf::Version(version) => snapshot.version == version,
            AsOf::Time(time) => *at < time,
        });
        let found = found.map(|(_, snapshot)| snapshot.clone());
        found.ok_or_else(|| Problem::invalid("The table has no such version."))
    }
}

impl Catalog {
    fn named(&self, name: TableName) -> Result<TableSnapshot> {
        admit(&name.schema)?;
        let tables = self.tables.lock().unwrap();
        tables.get(&name.table).cloned().ok_or_else(|| {
            let problem = Problem::not_found("table", &name.table);
            problem.suggest(&name.table, tables.keys().map(String::as_str))
        })
    }
}

#[async_trait]
impl headrace_warehouse::sql::Catalog for Catalog {
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        admit(schema)?;
        Ok(self.tables.lock().unwrap().keys().cloned().collect())
    }

    async fn list_functions(&self, schema: &str) -> Result<Vec<SqlFunction>> {
        admit(schema)?;
        Ok(self.records.lock().unwrap().functions.values().cloned().collect())
    }

    async fn open_table(&self, name: TableName, _: Intent) -> Result<TableSnapshot> {
        self.named(name)
    }

    async fn describe(
        &self,
        name: TableName,
        _: Intent,
        as_of: Option<AsOf>,
    ) -> Result<TableState> {
        let present = self.named(name)?;
        let (id, records) = (present.table.id, self.records.lock().unwrap());
        let now = Table {
            id,
            definition: present.table.definition.clone(),
            version: present.version,
            rows: present.files.iter().map(|file| file.rows).sum(),
            bytes: present.files.iter().map(|file| file.bytes).sum(),
            partitions: present.partitions.len() as u64,
            files: present.files.len() as u64,
            created_by: "admin".into(),
            created_at: Timestamp::default(),
            updated_at: Timestamp::default(),
            expires_at: None,
            lifecycle_disabled: records.kept.contains(&(id, Vec::new())),
            captured: self.captured(&present.table.definition.name),
        };
        let as_of = as_of.filter(|_| now.captured.is_none());
        let TableSnapshot { table, version, sight, .. } =
            as_of.map_or(Ok(present), |as_of| records.past(id, as_of))?;
        Ok(TableState { table, version, now, sight })
    }

    async fn list_files(
        &self,
        table: Uuid,
        version: u64,
        levels: Vec<LevelFilter>,
    ) -> Result<Vec<DataFile>> {
        let present = by_id(&mut self.tables.lock().unwrap(), table).clone();
        let mut files = match present.version == version {
            true => present.files,
            false => self.records.lock().unwrap().past(table, AsOf::Version(version))?.files,
        };
        files.retain(|file| {
            levels.iter().zip(&file.partition).all(|(level, value)| match level {
                LevelFilter::Any => true,
                LevelFilter::OneOf(values) => values.contains(value),
            })
        });
        Ok(files)
    }

    async fn list_partitions(&self, table: Uuid) -> Result<Vec<Partition>> {
        let known = by_id(&mut self.tables.lock().unwrap(), table).clone();
        let records = self.records.lock().unwrap();
        let partition = |values: &PartitionValues| {
            let files = known.files.iter().filter(|file| file.partition == *values);
            Partition {
                label: known.table.definition.partition_label(values),
                values: values.clone(),
                rows: files.clone().map(|file| file.rows).sum(),
                bytes: files.clone().map(|file| file.bytes).sum(),
                files: files.count() as u64,
                written_at: Timestamp::default(),
                expires_at: None,
                lifecycle_disabled: records.kept.contains(&(table, values.clone())),
            }
        };
        Ok(known.partitions.iter().filter(|values| !values.is_empty()).map(partition).collect())
    }

    async fn read_capture(
        &self,
        capture: Uuid,
        facet: Facet,
        moment: CaptureMoment,
    ) -> Result<CaptureFiles> {
        let mut captures = self.captures.lock().unwrap();
        let known = captures.values_mut().find(|known| known.files.capture == capture);
        Ok(known.unwrap().read(facet, moment))
    }

    async fn reserve(&self, schema: &str, definition: TableDefinition) -> Result<TableRef> {
        let table = new_table(schema, definition)?;
        self.records.lock().unwrap().reserved.insert(table.id, table.clone());
        Ok(table)
    }

    async fn apply(&self, changes: Vec<CatalogChange>, _: StatementResult) -> Result<Applied> {
        let (mut tables, mut records) = (self.tables.lock().unwrap(), self.records.lock().unwrap());
        let (mut next_tables, mut next_records) = (tables.clone(), records.clone());
        let mut changed = false;
        for change in changes {
            if let CatalogChange::Write(write) = &change {
                self.writes.lock().unwrap().push(write.clone());
            }
            changed |= next_records.change(&mut next_tables, change)?;
            next_records.note_versions(&next_tables);
        }
        (*tables, *records) = (next_tables, next_records);
        Ok(Applied { changed })
    }
}

pub fn publish(table: &mut TableSnapshot, write: &TableWrite) {
    table.files.retain(|file| match write.replace {
        Replace::Nothing => true,
        Replace::Partitions => !write.partitions.contains(&file.partition),
        Replace::Table => false,
        Replace::Files => !write.removed.contains(&file.name),
    });
    table.files.extend(write.files.iter().cloned());
    table.partitions.retain(|known| !write.partitions.contains(known));
    table.partitions.extend(write.partitions.iter().cloned());
    table.version += 1;
}
