//! The catalog: which tables there are, and which files make up each.

pub(crate) mod changes;
pub mod commit;
pub mod cursors;
pub(crate) mod definitions;
pub(crate) mod delta_log;
mod entry;
pub(crate) mod files;
pub mod functions;
pub mod history;
pub(crate) mod partitions;
pub mod restore;
pub(crate) mod revision;
pub mod statements;
pub(crate) mod writes;

use std::collections::BTreeMap;

pub(crate) use entry::Entry;
use entry::TABLES;
use headrace_api::{
    Done, Env, Problem, Result, Uuid,
    table::{
        DropTable, GetTable, ListPartitions, ListTableDependents, ListTables, Partition, TablePair,
    },
    words::count,
    workspace::Dependent,
};

use crate::{
    Control,
    access::{Permit, Scope},
    dependents,
    store::Db,
};

/// A SQL condition on tables, whose parameter is the workspace.
const LIVE: &str = "dropped_at IS NULL AND tables.workspace_id = $1";

pub(crate) async fn all(db: &mut Db, scope: &Scope) -> Result<Vec<Entry>> {
    sql!("{TABLES} WHERE {LIVE} ORDER BY tables.name, tables.env", scope.id)
        .all(db, Entry::from_row)
        .await
}

pub(crate) async fn lookup(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    name: &str,
) -> Result<Option<Entry>> {
    let name = name.to_lowercase();
    sql!("{TABLES} WHERE {LIVE} AND tables.env = $2 AND tables.name = $3", scope.id, env, name)
        .first(db, Entry::from_row)
        .await
}

pub(crate) async fn names(db: &mut Db, scope: &Scope, env: Env) -> Result<Vec<String>> {
    let mut names: Vec<String> =
        sql!("SELECT name FROM tables WHERE {LIVE} AND env = $2", scope.id, env).column(db).await?;
    names.sort();
    Ok(names)
}

pub(crate) async fn find(db: &mut Db, scope: &Scope, env: Env, name: &str) -> Result<Entry> {
    if let Some(entry) = lookup(db, scope, env, name).await? {
        return Ok(entry);
    }
    let known = names(db, scope, env).await?;
    Err(Problem::not_found("table", format!("{}.{name}", scope.schema(env)))
        .fix(format!("Commit it to {} first.", env.label()))
        .suggest(name, known.iter().map(String::as_str)))
}

/// A table of this workspace, even if it is dropped or only reserved.
pub(crate) async fn by_id(db: &mut Db, scope: &Scope, id: Uuid) -> Result<Entry> {
    let table = Entry::load(db, id).await?.filter(|table| table.workspace == scope.id);
    table.ok_or_else(|| Problem::not_found("table", id))
}

/// The table that a write goes to, which may have been dropped since the write began.
async fn write_target(db: &mut Db, scope: &Scope, id: Uuid) -> Result<Entry> {
    let table = by_id(db, scope, id).await?;
    if table.dropped_at.is_some() {
        let name = &table.definition.name;
        return Err(Problem::conflict(format!("`{name}` was dropped while it was being written."))
            .fix("Create it again, and rerun."));
    }
    Ok(table)
}

/// A job's name for a table of its own environment, without any `schema.` before it.
pub(crate) fn bare_name(scope: &Scope, env: Env, name: &str) -> String {
    let name = name.trim().to_lowercase();
    name.strip_prefix(&format!("{}.", scope.schema(env))).unwrap_or(&name).to_owned()
}

pub(crate) fn pair_up(entries: Vec<Entry>) -> Vec<TablePair> {
    let mut pairs = BTreeMap::new();
    for entry in entries {
        let name = entry.definition.name.clone();
        let pair = pairs.entry(name.clone()).or_insert(TablePair {
            name,
            dev: None,
            prod: None,
            differs: false,
            warehouse: None,
        });
        match entry.env {
            Env::Dev => pair.dev = Some(entry.describe()),
            Env::Prod => pair.prod = Some(entry.describe()),
        }
    }
    let with_mark = |pair: TablePair| {
        let ddl = |env| pair.in_env(env).map(|table| table.definition.to_ddl());
        // A captured table gets to production with its stream.
        let can_commit = pair.dev.is_some()
            && pair.dev.iter().chain(&pair.prod).all(|table| table.captured.is_none());
        TablePair { differs: can_commit && ddl(Env::Dev) != ddl(Env::Prod), ..pair }
    };
    pairs.into_values().map(with_mark).collect()
}

async fn pair(db: &mut Db, scope: &Scope, name: &str) -> Result<TablePair> {
    let entries = sql!("{TABLES} WHERE {LIVE} AND tables.name = $2", scope.id, name.to_lowercase())
        .all(db, Entry::from_row)
        .await?;
    let pair = pair_up(entries).pop().ok_or_else(|| Problem::not_found("table", name))?;
    Ok(TablePair { warehouse: crate::warehouse::bucket_url(db).await?, ..pair })
}

pub async fn list(control: Control, permit: Permit, _: ListTables) -> Result<Vec<TablePair>> {
    all(&mut *control.store.read().await?, &permit.workspace).await.map(pair_up)
}

pub async fn get(control: Control, permit: Permit, request: GetTable) -> Result<TablePair> {
    pair(&mut *control.store.read().await?, &permit.workspace, &request.table).await
}

pub async fn list_partitions(
    control: Control,
    permit: Permit,
    request: ListPartitions,
) -> Result<Vec<Partition>> {
    let db = &mut *control.store.read().await?;
    let table = find(db, &permit.workspace, request.env, &request.table).await?;
    crate::grants::require_partitions(db, &permit, &table).await?;
    let mut partitions = partitions::describe(db, &table).await?;
    partitions.sort_by(|a, b| b.label.cmp(&a.label));
    Ok(partitions)
}

pub async fn list_dependents(
    control: Control,
    permit: Permit,
    request: ListTableDependents,
) -> Result<Vec<Dependent>> {
    let db = &mut *control.store.read().await?;
    let table = find(db, &permit.workspace, request.env, &request.table).await?;
    dependents::of_table(db, &permit.workspace, table.env, &table.definition.name).await
}

pub async fn drop_table(control: Control, permit: Permit, request: DropTable) -> Result<Done> {
    let scope = &permit.workspace;
    let mut db = control.store.write().await?;
    let table = find(&mut db, scope, request.env, &request.table).await?;
    table.require_droppable()?;
    let users = dependents::of_table(&mut db, scope, table.env, &table.definition.name).await?;
    if !request.confirm && (table.rows > 0 || !users.is_empty()) {
        let consequence = format!(
            "Dropping `{}` removes its {}{}",
            table.reference(scope).full_name(),
            count(table.rows, "row"),
            if users.is_empty() { "" } else { ", and affects" },
        );
        return Err(dependents::unconfirmed(&consequence, &users));
    }
    definitions::mark_dropped(&mut db, &permit, &table).await?;
    db.commit().await?;
    Ok(Done {})
}
