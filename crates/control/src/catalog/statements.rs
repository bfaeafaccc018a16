//! The catalog as running SQL reaches it. Each call is checked against the user's roles of now.

use headrace_api::{
    Env, Problem, Result, Uuid,
    access::Activity::{self, WriteData},
    function::SqlFunction,
    job::{
        Applied, ApplyChange, AsOf, CatalogChange, DataFile, DescribeTable, Intent, ListSchema,
        ListSchemaFunctions, ListTableFiles, ListTablePartitions, OpenTable, Replace, ReserveTable,
        Sight, TableName, TableRef, TableSnapshot, TableState,
    },
    table::Partition,
};

use super::{Entry, changes::Changes, commit, definitions, delta_log, files, functions, history};
use crate::{
    Control,
    access::{Permit, Scope},
    audit::reads::TableRead,
    files::confinement,
    grants::{self, schemas},
    jobs::{
        self, Lease, lane,
        opened::{self, Opening},
    },
    queries,
    scheduler::Dependencies,
    store::Db,
};

/// The environment of its own workspace that a schema names, if the user may do this there.
pub(super) fn reach(permit: &Permit, schema: &str, activity: Activity) -> Result<Env> {
    let scope = &permit.workspace;
    let env = scope.env_named(schema).ok_or_else(|| scope.no_schema(schema))?;
    permit.require(activity.permission(env))?;
    Ok(env)
}

pub async fn list_schema(
    control: Control,
    lease: Lease,
    request: ListSchema,
) -> Result<Vec<String>> {
    let db = &mut *control.store.read().await?;
    let permit = lease.permit(db).await?;
    schemas::names(db, &permit, &request.schema).await
}

pub async fn list_functions(
    control: Control,
    lease: Lease,
    request: ListSchemaFunctions,
) -> Result<Vec<SqlFunction>> {
    let db = &mut *control.store.read().await?;
    let permit = lease.permit(db).await?;
    let (scope, env) = schemas::functions(db, &permit, &request.schema).await?;
    functions::all(db, &scope, env).await
}

/// Notes a table that is to be written, and gives its id. Upkeep has then either finished with
/// it before the caller reads its version, or knows of the job.
async fn take(
    control: &Control,
    lease: Lease,
    name: &TableName,
    intent: Intent,
) -> Result<Option<Uuid>> {
    if intent == Intent::Read {
        return Ok(None);
    }
    let mut db = control.store.write_unsynced().await?;
    let job = lease.running_job(&mut db).await?;
    let permit = job.permit(&mut db).await?;
    let env = reach(&permit, &name.schema, WriteData)?;
    let table = super::find(&mut db, &permit.workspace, env, &name.table).await?;
    confinement::check_opening(&mut db, &job, name, table.id, intent).await?;
    table.require_rows()?;
    table.require_changeable()?;
    if intent == Intent::Modify {
        crate::masks::check_rewrite(&mut db, &permit, &table).await?;
    }
    // The note opens the table's files to the lease.
    grants::require_unabridged(&grants::sight(&mut db, &permit, &table).await?, &table)?;
    jobs::note_staging(&mut db, lease.job, table.id, intent).await?;
    db.commit().await.map(|()| Some(table.id))
}

/// A table that a job has asked for, and may read.
struct Opened {
    permit: Permit,
    entry: Entry,
    /// The table's, which may be another than the job's.
    scope: Scope,
    sight: Sight,
}

async fn open(control: &Control, lease: Lease, name: &TableName, intent: Intent) -> Result<Opened> {
    let taken = take(control, lease, name, intent).await?;
    let mut db = control.store.read().await?;
    let job = lease.running_job(&mut db).await?;
    let permit = job.permit(&mut db).await?;
    let own = &permit.workspace;
    let (entry, scope) = match taken {
        Some(id) => (super::write_target(&mut db, own, id).await?, own.clone()),
        None => schemas::find(&mut db, &permit, name).await?,
    };
    confinement::check_opening(&mut db, &job, name, entry.id, intent).await?;
    let sight = grants::sight(&mut db, &permit, &entry).await?;
    // A statement that changes rows reads them too. A check of SQL reads none.
    if intent != Intent::Write && job.lane != lane::CHECK {
        crate::masks::scripts::check_read(&mut db, &permit, &entry).await?;
        let audited = TableRead::of(&mut db, &job, &permit, &entry, &scope).await?;
        drop(db);
        let (table, own_env) = (entry.id, (scope.id == own.id).then_some(entry.env));
        opened::note(control, &job, Opening { table, own_env, sight: sight.clone(), audited })
            .await?;
    }
    Ok(Opened { permit, entry, scope, sight })
}

pub async fn open_table(
    control: Control,
    lease: Lease,
    request: OpenTable,
) -> Result<TableSnapshot> {
    let Opened { entry, scope, sight, .. } =
        open(&control, lease, &request.name, request.intent).await?;
    entry.require_rows()?;
    if entry.captured.is_some() {
        return Err(not_plain(&entry));
    }
    let db = &mut *control.store.read().await?;
    let snapshot = entry.snapshot(db, &scope).await?;
    Ok(TableSnapshot { sight: grants::for_runner(&control, db, &entry, sight).await?, ..snapshot })
}

fn not_plain(table: &Entry) -> Problem {
    let name = &table.definition.name;
    Problem::internal(format!("a job took the files of the captured table `{name}` for its rows"))
}

pub async fn describe_table(
    control: Control,
    lease: Lease,
    request: DescribeTable,
) -> Result<TableState> {
    let DescribeTable { name, intent, as_of } = request;
    if as_of.is_some() && intent != Intent::Read {
        return Err(Problem::invalid(format!("A past version of `{}` is read-only.", name.table)));
    }
    let Opened { permit, entry, scope, mut sight } = open(&control, lease, &name, intent).await?;
    if entry.captured.is_some() && matches!(as_of, Some(AsOf::Version(_))) {
        let message = format!("`{}` is a captured table, which has no versions.", name.table);
        return Err(Problem::invalid(message).fix("Use TIMESTAMP AS OF."));
    }
    let (mut table, mut version) = (entry.reference(&scope), entry.latest_version());
    if let Some(as_of) = as_of.filter(|_| entry.captured.is_none()) {
        let db = &mut *control.store.read().await?;
        version = history::readable_version(db, &entry, as_of).await?;
        table.definition = definitions::at(db, entry.id, version).await?;
        table.definition.name.clone_from(&entry.definition.name);
        sight = grants::sight_as(db, &permit, &entry, &table.definition).await?;
    }
    if !sight.masks.is_empty() {
        let db = &mut *control.store.read().await?;
        sight = grants::for_runner(&control, db, &entry, sight).await?;
    }
    Ok(TableState { table, version, now: entry.describe(), sight })
}

/// A table that the job has had described, and goes on reading even if it is dropped meanwhile.
async fn described(
    control: &Control,
    db: &mut Db,
    lease: Lease,
    id: Uuid,
) -> Result<(Permit, Entry)> {
    let job = lease.running_job(db).await?;
    confinement::check_opened(control, db, &job, id).await?;
    let permit = job.permit(db).await?;
    let table = Entry::load(db, id).await?.ok_or_else(|| Problem::not_found("table", id))?;
    grants::require_some(db, &permit, &table).await?;
    Ok((permit, table))
}

pub async fn list_files(
    control: Control,
    lease: Lease,
    request: ListTableFiles,
) -> Result<Vec<DataFile>> {
    let ListTableFiles { table, version, levels } = request;
    let db = &mut *control.store.read().await?;
    let (_, table) = described(&control, db, lease, table).await?;
    if table.captured.is_some() && !table.has_delta_log() {
        return Err(not_plain(&table));
    }
    if !(table.horizon..table.versions).contains(&version) {
        return Err(history::no_longer_kept(&table));
    }
    let depth = match version < table.laid_out_in {
        true => definitions::at(db, table.id, version).await?.partition_columns.len(),
        false => table.definition.partition_columns.len(),
    };
    files::matching(db, table.id, version, depth, &levels).await
}

pub async fn list_partitions(
    control: Control,
    lease: Lease,
    request: ListTablePartitions,
) -> Result<Vec<Partition>> {
    let db = &mut *control.store.read().await?;
    let (permit, table) = described(&control, db, lease, request.table).await?;
    grants::require_partitions(db, &permit, &table).await?;
    super::partitions::describe(db, &table).await
}

pub async fn reserve_table(
    control: Control,
    lease: Lease,
    request: ReserveTable,
) -> Result<TableRef> {
    let mut db = control.store.write().await?;
    let permit = confinement::permit_of_sql(&mut db, lease).await?;
    let (scope, env) = (&permit.workspace, reach(&permit, &request.schema, WriteData)?);
    let definition = commit::identified(&mut db, scope, env, request.definition, None).await?;
    let table = definitions::reserve(&mut db, &permit, env, &definition).await?;
    table.require_rows()?;
    jobs::note_staging(&mut db, lease.job, table.id, Intent::Write).await?;
    db.commit().await?;
    Ok(table.reference(scope))
}

/// The files of an UPDATE, a DELETE or a MERGE mostly hold rows that were there before.
fn rows_inserted(change: &CatalogChange) -> u64 {
    match change {
        CatalogChange::Write(write) | CatalogChange::CreateReserved { write, .. }
            if write.replace != Replace::Files =>
        {
            write.files.iter().map(|file| file.rows).sum()
        }
        _ => 0,
    }
}

/// A dropped view's readers keep their parents, since it is usually about to be made again.
fn may_define_a_view(change: &CatalogChange) -> bool {
    match change {
        CatalogChange::CreateTable { definition, .. } => definition.view.is_some(),
        CatalogChange::AlterTable { after, .. } => after.view.is_some(),
        CatalogChange::RenameTable { .. } => true,
        _ => false,
    }
}

pub async fn apply(control: Control, lease: Lease, request: ApplyChange) -> Result<Applied> {
    let ApplyChange { changes: wanted, mut results } = request;
    let mut db = control.store.write().await?;
    if let Some(reply) = lease.earlier_reply(&mut db).await? {
        return Ok(reply);
    }
    let permit = confinement::permit_of_sql(&mut db, lease).await?;
    let openings = control.openings.write(&mut db, lease.job).await?;
    let dependencies = match wanted.iter().any(may_define_a_view) {
        true => Some(Dependencies::note(&control, &mut db, &permit.workspace).await?),
        false => None,
    };
    for change in &wanted {
        if let CatalogChange::Write(write) = change {
            crate::masks::check_write(&mut db, &permit, write).await?;
        }
    }
    let mut changes = Changes { db: &mut db, permit: &permit, job: lease.job, tables: Vec::new() };
    let mut changed = wanted.is_empty();
    let rows: u64 = wanted.iter().map(rows_inserted).sum();
    for change in wanted {
        changed |= changes.make(change).await?;
    }
    let tables = changes.tables;
    if let Some(dependencies) = dependencies {
        dependencies.follow(&control, &mut db, &permit.workspace).await?;
    }
    let own = results.last().map_or(0, |result| result.statement);
    // A later attempt of a node goes on from here, so that no statement takes effect twice.
    let of_node = sql!(
        "UPDATE jobs SET statements_done = $2, rows_written = rows_written + $3
         WHERE id = $1 AND instance_id IS NOT NULL",
        lease.job,
        own.saturating_add(1),
        if changed { rows } else { 0 },
    );
    if of_node.run(&mut db).await? == 0 {
        if !changed {
            results.pop();
        }
        queries::store_results(&mut db, lease.job, &results).await?;
    }
    lease.keep_reply(&mut db, &Applied { changed }).await?;
    db.commit().await?;
    openings.committed();
    for table in tables {
        delta_log::catch_up_or_warn(&control, table).await;
    }
    Ok(Applied { changed })
}
