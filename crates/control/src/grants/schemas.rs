//! Which tables a permit finds under a schema's name: its own workspace's, or another's by grant.

use std::collections::HashSet;

use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    access::{Activity, Permission},
    job::TableName,
};

use super::stored::StoredGrant;
use crate::{
    access::{Permit, Scope},
    catalog::{self, Entry},
    store::Db,
};

impl Scope {
    pub(crate) fn env_named(&self, schema: &str) -> Option<Env> {
        Env::ALL.iter().copied().find(|&env| self.schema(env) == schema)
    }

    /// Another workspace gets the same answer whether or not it exists.
    pub(crate) fn no_schema(&self, schema: &str) -> Problem {
        let (dev, prod) = (self.schema(Env::Dev), self.schema(Env::Prod));
        Problem::new(ProblemKind::NotFound, format!("This workspace has no schema `{schema}`."))
            .fix(format!(
                "SQL here reaches `{dev}` and `{prod}`, and reads what other workspaces grant."
            ))
    }
}

/// A workspace's production tables on which the permit holds a grant, a captured one under all
/// its names.
async fn granted(db: &mut Db, permit: &Permit, schema: &str) -> Result<Vec<Entry>> {
    let mut grants = StoredGrant::held_by(db, permit).await?;
    grants.retain(|grant| grant.workspace_name == schema);
    let ids: HashSet<Uuid> = grants.iter().map(|grant| grant.table).collect();
    let mut ids = Vec::from_iter(ids);
    for table in Entry::load_many(db, &ids).await? {
        if let Some(captured) = &table.captured {
            let others = sql!(
                "SELECT id FROM tables WHERE capture_id = $1 AND id <> $2",
                captured.id,
                table.id
            );
            ids.extend(others.column::<Uuid>(db).await?);
        }
    }
    let mut tables = Entry::load_many(db, &ids).await?;
    tables.retain(|table| table.dropped_at.is_none());
    Ok(tables)
}

/// The table that a name means to a reader, and its workspace. Its sight is still to be decided.
pub(crate) async fn find(db: &mut Db, permit: &Permit, name: &TableName) -> Result<(Entry, Scope)> {
    let own = &permit.workspace;
    if let Some(env) = own.env_named(&name.schema) {
        let table = match catalog::lookup(db, own, env, &name.table).await? {
            Some(table) => table,
            None => {
                permit.require(Activity::ReadGranted.permission(env))?;
                catalog::find(db, own, env, &name.table).await?
            }
        };
        return Ok((table, own.clone()));
    }
    let tables = granted(db, permit, &name.schema).await?;
    match tables.iter().find(|table| table.definition.name == name.table) {
        Some(table) => Ok((table.clone(), Scope::load(db, table.workspace).await?)),
        None if tables.is_empty() => Err(own.no_schema(&name.schema)),
        None => Err(Problem::not_found("granted table", format!("{}.{}", name.schema, name.table))
            .fix("Check its name, or ask an admin of that workspace for a grant.")
            .suggest(&name.table, tables.iter().map(|table| table.definition.name.as_str()))),
    }
}

/// The names of the schema's tables that the permit may read.
pub(crate) async fn names(db: &mut Db, permit: &Permit, schema: &str) -> Result<Vec<String>> {
    let own = &permit.workspace;
    let Some(env) = own.env_named(schema) else {
        let tables = granted(db, permit, schema).await?;
        let names = Vec::from_iter(tables.into_iter().map(|table| table.definition.name));
        return if names.is_empty() { Err(own.no_schema(schema)) } else { Ok(names) };
    };
    permit.require(Activity::ReadGranted.permission(env))?;
    let mut names = catalog::names(db, own, env).await?;
    if env == Env::Dev || permit.is_workspace() || permit.has(Permission::Manage) {
        return Ok(names);
    }
    let granted = granted(db, permit, schema).await?;
    let granted: HashSet<_> = granted.into_iter().map(|table| table.definition.name).collect();
    let restricted = sql!(
        "SELECT t.name FROM restricted_tables r JOIN tables s ON s.id = r.table_id
         JOIN tables t ON t.id = s.id OR t.capture_id = s.capture_id
         WHERE r.workspace_id = $1 AND t.dropped_at IS NULL",
        own.id
    );
    let restricted = HashSet::<String>::from_iter(restricted.column(db).await?);
    let by_role = permit.has(Permission::ReadProd);
    names.retain(|name| granted.contains(name) || (by_role && !restricted.contains(name)));
    Ok(names)
}

/// Where a schema's functions are, if the permit may call them. Another workspace's come with a
/// grant on one of its views, which may call any.
pub(crate) async fn functions(db: &mut Db, permit: &Permit, schema: &str) -> Result<(Scope, Env)> {
    let own = &permit.workspace;
    if let Some(env) = own.env_named(schema) {
        permit.require(Activity::ReadGranted.permission(env))?;
        return Ok((own.clone(), env));
    }
    let view = granted(db, permit, schema).await?.into_iter().find(Entry::is_view);
    let view = view.ok_or_else(|| own.no_schema(schema))?;
    Ok((Scope::load(db, view.workspace).await?, Env::Prod))
}

/// Why the workspace's deployed nodes can't read another's table, named `workspace.table`.
pub(crate) async fn obstacle_to_nodes(
    db: &mut Db,
    scope: &Scope,
    table: &str,
) -> Result<Option<Problem>> {
    let (schema, name) = table.split_once('.').unwrap_or_default();
    let tables = granted(db, &Permit::for_workspace(scope.clone()), schema).await?;
    Ok(tables.iter().all(|table| table.definition.name != name).then(|| {
        Problem::invalid(format!(
            "It reads `{table}`, which is not granted to deployed nodes here."
        ))
        .fix(format!(
            "Check the name, or ask an admin of `{schema}` for \
                 `headrace grant add {name} --nodes-of {}`.",
            scope.name
        ))
    }))
}
