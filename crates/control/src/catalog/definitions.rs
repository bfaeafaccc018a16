//! Creating, redefining, renaming and dropping tables, inside the caller's transaction.

use headrace_api::{
    Env, Problem, Result, Uuid,
    history::Operation,
    job::TableWrite,
    table::{Effect, PartitionValues, TableDefinition},
    words::count,
};

use super::{
    Entry,
    partitions::{self, Partitions},
    revision::{Revision, overtaken},
    writes,
};
use crate::{
    access::{Permit, Scope},
    grants,
    store::{Db, Json, now},
    streams::tables,
};

/// Adds a table that nobody sees: it counts as dropped, and has no version yet.
pub(crate) async fn reserve(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    definition: &TableDefinition,
) -> Result<Entry> {
    let id = Uuid::now_v7();
    sql!(
        "INSERT INTO tables (id, workspace_id, env, name, definition, created_by, updated_at,
           dropped_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $7)",
        id,
        permit.workspace.id,
        env,
        definition.name,
        Json(definition),
        permit.actor.name,
        now(),
    )
    .run(db)
    .await?;
    super::by_id(db, &permit.workspace, id).await
}

/// Gives a reserved table its version 0, with whatever `content` adds. Its name has to be free.
pub(super) async fn reveal(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    content: Revision<'_>,
) -> Result<()> {
    let definition = &table.definition;
    let mut revision =
        Revision { operation: Operation::Create, definition: Some(definition), ..content };
    revision.written.extend(inherent_partitions(definition));
    revision.commit(db, permit, table).await?;
    sql!("UPDATE tables SET dropped_at = NULL, created_at = updated_at WHERE id = $1", table.id)
        .run(db)
        .await?;
    grants::restrictions::inherit(db, table, &definition.name).await?;
    permit.did("table.create", &definition.name).env(table.env).record(db).await
}

/// Creates an empty table, or a view.
pub(crate) async fn create(
    db: &mut Db,
    permit: &Permit,
    job: Option<Uuid>,
    env: Env,
    definition: &TableDefinition,
) -> Result<Uuid> {
    let table = reserve(db, permit, env, definition).await?;
    reveal(db, permit, &table, Revision::new(Operation::Create, job)).await.map(|()| table.id)
}

/// The one partition of an unpartitioned table.
pub(crate) fn inherent_partitions(definition: &TableDefinition) -> Partitions {
    let has_one = definition.view.is_none() && definition.partition_columns.is_empty();
    has_one.then(PartitionValues::new).into_iter().collect()
}

/// All of a table's files under a new definition, and the job that staged them.
pub(crate) struct Rewritten<'a> {
    pub by: Uuid,
    pub write: &'a TableWrite,
}

/// `query` is the one whose statement this is, if any.
pub(crate) async fn redefine(
    db: &mut Db,
    permit: &Permit,
    query: Option<Uuid>,
    table: &Entry,
    definition: &TableDefinition,
    rewritten: Option<Rewritten<'_>>,
) -> Result<()> {
    grants::giving::check_change(db, table, definition).await?;
    crate::quality::follow_columns(db, table, definition).await?;
    let changes = table.definition.changes_to(definition);
    let effect = changes.iter().map(|change| change.effect).max().unwrap_or(Effect::Keep);
    let (given, definition) =
        (definition, aligned_with_production(db, permit, table.env, definition).await?);
    crate::lineage::follow_new_ids(db, table.id, given, &definition).await?;
    let lays_out = effect != Effect::Keep || rewritten.is_some();
    let content = match (effect, rewritten) {
        (Effect::Empty, _) => {
            let written = inherent_partitions(&definition);
            let dropped = partitions::all(db, table.id).await?;
            Revision { written, ..Revision::dropping(Operation::Alter, query, dropped) }
        }
        (_, Some(Rewritten { by, write })) => {
            writes::revision(db, permit, table, by, write).await?
        }
        // It was empty when the statement looked, and so there was nothing to rewrite.
        (Effect::Rewrite, None) if table.rows > 0 => return Err(overtaken(table)),
        (_, None) => Revision::new(Operation::Alter, query),
    };
    let (operation, name) = (Operation::Alter, &definition.name);
    Revision { operation, job: query, definition: Some(&definition), lays_out, ..content }
        .commit(db, permit, table)
        .await?;
    let changes: Vec<_> = changes.into_iter().map(|change| change.summary).collect();
    permit.did("table.change", name).env(table.env).detail(changes.join("; ")).record(db).await
}

/// Refuses a change that was worked out for another definition than the table has by now.
pub(super) fn check_still(table: &Entry, before: &TableDefinition) -> Result<()> {
    if table.definition != *before {
        let message = format!("The definition of `{}` was changed meanwhile.", before.name);
        return Err(Problem::conflict(message).fix("Nothing was changed. Run it again."));
    }
    Ok(())
}

/// Gives development's columns the ids of those that a commit to production would take them for.
/// Otherwise a column that was replaced by a namesake would, once renamed, be dropped there.
async fn aligned_with_production(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    definition: &TableDefinition,
) -> Result<TableDefinition> {
    let mut aligned = definition.clone();
    if env == Env::Dev
        && let Some(twin) =
            super::lookup(db, &permit.workspace, Env::Prod, &definition.name).await?
    {
        aligned.continue_from(&twin.definition);
        for (column, own) in aligned.all_columns_mut().zip(definition.all_columns()) {
            column.id = column.id.or(own.id);
        }
    }
    Ok(aligned)
}

/// The table's definition under a name, which has to be free.
pub(super) async fn named(
    db: &mut Db,
    scope: &Scope,
    table: &Entry,
    name: String,
) -> Result<TableDefinition> {
    let definition = TableDefinition { name, ..table.definition.clone() }.checked()?;
    match super::lookup(db, scope, table.env, &definition.name).await? {
        Some(other) => Err(name_taken(scope, &other).fix("Choose another name.").field("name")),
        None => Ok(definition),
    }
}

pub(crate) fn name_taken(scope: &Scope, by: &Entry) -> Problem {
    let (kind, name) = (kind(&by.definition), by.reference(scope).full_name());
    Problem::conflict(format!("There is already a {kind} `{name}`."))
}

pub(super) fn kind(definition: &TableDefinition) -> &'static str {
    if definition.view.is_some() { "view" } else { "table" }
}

pub(super) async fn rename(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    table: &Entry,
    to: String,
) -> Result<()> {
    let definition = named(db, &permit.workspace, table, to).await?;
    Revision { definition: Some(&definition), ..Revision::new(Operation::Alter, Some(job)) }
        .commit(db, permit, table)
        .await?;
    grants::restrictions::follow_name(db, table, &definition.name).await?;
    crate::quality::follow_name(db, table, &definition.name).await?;
    let detail = format!("to {}", definition.name);
    permit
        .did("table.rename", &table.definition.name)
        .env(table.env)
        .detail(detail)
        .record(db)
        .await
}

/// The table's name is free again. Its files stay on disk until vacuum.
pub(crate) async fn mark_dropped(db: &mut Db, permit: &Permit, table: &Entry) -> Result<()> {
    table.require_droppable()?;
    let user = permit.user_name();
    sql!("UPDATE tables SET dropped_at = $2, dropped_by = $3 WHERE id = $1", table.id, now(), user)
        .run(db)
        .await?;
    tables::follow_state(db, table).await?;
    let action = if user.is_some() { "table.drop" } else { "table.expire" };
    let detail = format!("{}, folder {}", count(table.rows, "row"), table.id);
    permit.did(action, &table.definition.name).env(table.env).detail(detail).record(db).await
}

/// The definition that a table had at a version.
pub(crate) async fn at(db: &mut Db, table: Uuid, version: u64) -> Result<TableDefinition> {
    let definition = sql!(
        "SELECT definition FROM table_versions
         WHERE table_id = $1 AND version <= $2 AND definition IS NOT NULL
         ORDER BY version DESC LIMIT 1",
        table,
        version,
    );
    let lost = || Problem::internal(format!("table {table} has no definition at {version}"));
    definition.value(db).await?.map(|Json(definition)| definition).ok_or_else(lost)
}
