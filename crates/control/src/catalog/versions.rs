//! The one way in which a table changes: a new version, inside the caller's transaction.

use std::collections::BTreeSet;

use headrace_api::{
    Env, Problem, Result, Uuid,
    job::{Replace, Storage, TableWrite},
    table::{MAX_PARTITIONS, TableDefinition},
    words::{count, grouped},
};

use super::Entry;
use crate::{
    access::Permit,
    store::{Db, Json, now},
};

/// Creates an empty table, at version 0.
pub(super) async fn create(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    definition: &TableDefinition,
) -> Result<Uuid> {
    let id = Uuid::now_v7();
    sql!(
        "INSERT INTO tables (id, workspace_id, env, name, definition, updated_at)
         VALUES ($1, $2, $3, $4, $5, $6)",
        id,
        permit.workspace.id,
        env,
        definition.name,
        Json(definition),
        now(),
    )
    .run(db)
    .await?;
    let table = super::write_target(db, &permit.workspace, id).await?;
    conclude(db, permit, &table, None, Some(definition)).await?;
    permit.did("table.create", &definition.name).env(env).record(db).await?;
    Ok(id)
}

/// What becomes of a table's files under a new definition.
pub(super) enum Files<'a> {
    Kept,
    /// There are none, but those that a running job has staged no longer fit.
    Absent,
    /// They go, and so do the partitions.
    Removed,
    Rewritten {
        job: Uuid,
        write: &'a TableWrite,
    },
}

pub(super) async fn redefine(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    definition: &TableDefinition,
    files: Files<'_>,
) -> Result<()> {
    let changes = table.definition.changes_to(definition);
    let definition = &aligned_with_production(db, permit, table.env, definition).await?;
    let mut job = None;
    let layout = table.layout + u64::from(!matches!(files, Files::Kept));
    match files {
        Files::Kept | Files::Absent => {}
        Files::Removed => {
            remove_all_files(db, table).await?;
            sql!("DELETE FROM partitions WHERE table_id = $1", table.id).run(db).await?;
        }
        // The partitions' clocks are left alone: no user has written their rows.
        Files::Rewritten { job: by, write } => {
            job = Some(by);
            check(table, by, write)?;
            remove_all_files(db, table).await?;
            add_files(db, table, write).await?;
        }
    }
    sql!(
        "UPDATE tables SET definition = $2, layout = $3 WHERE id = $1",
        table.id,
        Json(definition),
        layout
    )
    .run(db)
    .await?;
    conclude(db, permit, table, job, Some(definition)).await?;
    let changes: Vec<_> = changes.into_iter().map(|change| change.summary).collect();
    permit
        .did("table.change", &definition.name)
        .env(table.env)
        .detail(changes.join("; "))
        .record(db)
        .await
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

/// Publishes a job's staged files. An overwrite removes whatever its partitions hold at this
/// moment, so of two that overlap the later one stands alone.
pub(crate) async fn publish(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    write: &TableWrite,
) -> Result<()> {
    let table = super::write_target(db, &permit.workspace, write.table).await?;
    check(&table, job, write)?;
    let written: BTreeSet<_> =
        write.partitions.iter().chain(write.files.iter().map(|file| &file.partition)).collect();
    if write.replace == Replace::Table {
        remove_all_files(db, &table).await?;
    }
    for values in &written {
        if write.replace == Replace::Partitions {
            sql!(
                "UPDATE files SET removed_in = $2
                 WHERE table_id = $1 AND removed_in IS NULL AND partition_values = $3",
                table.id,
                table.versions,
                Json(values),
            )
            .run(db)
            .await?;
        }
        if !values.is_empty() {
            sql!(
                "INSERT INTO partitions (table_id, partition_values, written_at) VALUES ($1, $2, $3)
                 ON CONFLICT (table_id, partition_values) DO UPDATE SET written_at = $3",
                table.id,
                Json(values),
                now(),
            )
            .run(db)
            .await?;
        }
    }
    add_files(db, &table, write).await?;
    conclude(db, permit, &table, Some(job), None).await?;
    let action = if write.replace == Replace::Nothing { "table.append" } else { "table.overwrite" };
    let rows = count(write.files.iter().map(|file| file.rows).sum(), "row");
    let detail = format!("{rows}, version {}", table.versions);
    permit.did(action, &table.definition.name).env(table.env).detail(detail).record(db).await
}

fn check(table: &Entry, job: Uuid, write: &TableWrite) -> Result<()> {
    let name = &table.definition.name;
    if write.layout != table.layout {
        return Err(Problem::conflict(format!(
            "The columns of `{name}` were changed while it was being written."
        ))
        .fix("Nothing was written. Run it again."));
    }
    if write.read_version.is_some_and(|read| read + 1 != table.versions) {
        return Err(Problem::conflict(format!(
            "`{name}` was written by another job after this one had read it."
        ))
        .fix("Nothing was changed. Run it again."));
    }
    let (levels, prefix) = (table.definition.partition_columns.len(), Storage::file_prefix(job));
    let files_fit = write.files.iter().all(|file| {
        file.name.starts_with(&prefix) && !file.name.contains('/') && file.partition.len() == levels
    });
    if !files_fit || write.partitions.iter().any(|values| values.len() != levels) {
        return Err(Problem::internal(format!("the files staged for `{name}` are not this job's")));
    }
    Ok(())
}

async fn remove_all_files(db: &mut Db, table: &Entry) -> Result<()> {
    sql!(
        "UPDATE files SET removed_in = $2 WHERE table_id = $1 AND removed_in IS NULL",
        table.id,
        table.versions
    )
    .run(db)
    .await
    .map(drop)
}

async fn add_files(db: &mut Db, table: &Entry, write: &TableWrite) -> Result<()> {
    for file in &write.files {
        sql!(
            "INSERT INTO files (table_id, name, partition_values, row_count, byte_count, added_in)
             VALUES ($1, $2, $3, $4, $5, $6)",
            table.id,
            file.name,
            Json(&file.partition),
            file.rows,
            file.bytes,
            table.versions,
        )
        .run(db)
        .await?;
    }
    Ok(())
}

/// Records the version that the changes so far make up, and brings the table's totals up to date.
async fn conclude(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    job: Option<Uuid>,
    definition: Option<&TableDefinition>,
) -> Result<()> {
    const LIVE_FILES: &str = "FROM files WHERE table_id = $1 AND removed_in IS NULL";
    let partitions =
        sql!("SELECT COUNT(*) FROM partitions WHERE table_id = $1", table.id).count(db).await?;
    if partitions > MAX_PARTITIONS {
        let (name, limit) = (&table.definition.name, grouped(MAX_PARTITIONS));
        return Err(Problem::invalid(format!("`{name}` would have more than {limit} partitions."))
            .fix("Partition it by something coarser."));
    }
    sql!(
        "INSERT INTO table_versions (table_id, version, committed_at, user_name, job_id, definition)
         VALUES ($1, $2, $3, $4, $5, $6)",
        table.id,
        table.versions,
        now(),
        permit.actor.name,
        job,
        definition.map(Json),
    )
    .run(db)
    .await?;
    sql!(
        "UPDATE tables SET versions = versions + 1, updated_at = $2, partition_count = $3,
           row_count = (SELECT COALESCE(SUM(files.row_count), 0) {LIVE_FILES}),
           byte_count = (SELECT COALESCE(SUM(files.byte_count), 0) {LIVE_FILES})
         WHERE id = $1",
        table.id,
        now(),
        partitions,
    )
    .run(db)
    .await
    .map(drop)
}
