//! Bringing back what a version or a drop removed.

use std::collections::HashSet;

use headrace_api::{
    Problem, ProblemKind, Result,
    access::Activity::ChangeTables,
    capture::Facet,
    history::{
        DroppedTable, ListDroppedTables, Operation, RESTORABLE_DAYS, RestoreTable, UndoVersion,
        Version,
    },
    table::{PartitionValues, TablePair},
    words::count,
};

use super::{
    Entry, cursors, definitions, delta_log,
    files::{self, Placed},
    history::{self, RESTORABLE, Record},
    partitions::{self, Partitions},
    revision::{Removal, Revision},
};
use crate::{
    Control,
    access::Permit,
    scheduler::Dependencies,
    store::{Db, now},
    streams::tables,
};

pub async fn undo_version(
    control: Control,
    permit: Permit,
    request: UndoVersion,
) -> Result<Version> {
    let UndoVersion { env, table, version, partition, confirm, .. } = request;
    let scope = &permit.workspace;
    let mut db = control.store.write().await?;
    let table = super::find(&mut db, scope, env, &table).await?;
    table.require_changeable()?;
    let record = Record::find(&mut db, &table, version).await?;
    if let Some(obstacle) = record.obstacle(&table, history::defined_in(&mut db, table.id).await?) {
        return Err(obstacle);
    }
    let mut undo = Undo::of(&mut db, &table, version).await?;
    if record.defines {
        permit.require(ChangeTables.permission(env))?;
        undo.widen_to_table(&mut db, partition.is_some()).await?;
    } else if let Some(label) = &partition {
        undo.narrow_to(label)?;
    }
    if !confirm {
        undo.check_unwritten(&mut db).await?;
    }
    let dependencies = Dependencies::note(&control, &mut db, scope).await?;
    undo.commit(&mut db, &permit).await?;
    crate::lineage::follow_undo(&mut db, table.id, version).await?;
    dependencies.follow(&control, &mut db, scope).await?;
    let table = super::by_id(&mut db, scope, table.id).await?;
    let made = Record::find(&mut db, &table, table.latest_version()).await?;
    let made = history::describe(&mut db, &table, vec![made]).await?.remove(0);
    db.commit().await?;
    delta_log::catch_up_or_warn(&control, table.id).await;
    Ok(made)
}

/// Gives partitions the files that they had just before a version.
struct Undo<'a> {
    table: &'a Entry,
    version: u64,
    partitions: Partitions,
    /// Those that were there before the version. The others go.
    existed: Partitions,
    /// Whether the definition goes back too.
    redefines: bool,
}

impl<'a> Undo<'a> {
    async fn of(db: &mut Db, table: &'a Entry, version: u64) -> Result<Self> {
        const CHANGES: &str =
            "SELECT partition_values FROM partition_changes WHERE table_id = $1 AND version = $2";
        let partitions = partitions::listed(db, sql!("{CHANGES}", table.id, version)).await?;
        let existed = sql!("{CHANGES} AND lifecycle_disabled IS NOT NULL", table.id, version);
        let existed = partitions::listed(db, existed).await?;
        Ok(Self { table, version, partitions, existed, redefines: false })
    }

    /// Files written since do not fit the earlier definition.
    async fn widen_to_table(&mut self, db: &mut Db, for_one_partition: bool) -> Result<()> {
        if for_one_partition {
            let (version, name) = (self.version, &self.table.definition.name);
            let message = format!("Version {version} changed the columns of all of `{name}`.");
            return Err(Problem::invalid(message).fix("Undo it whole.").field("partition"));
        }
        self.redefines = true;
        self.partitions.extend(partitions::all(db, self.table.id).await?);
        Ok(())
    }

    fn narrow_to(&mut self, label: &str) -> Result<()> {
        let definition = &self.table.definition;
        let is_it = |values: &PartitionValues| definition.partition_label(values) == label;
        self.partitions.retain(is_it);
        self.existed.retain(is_it);
        if self.partitions.len() == 1 {
            return Ok(());
        }
        let (version, name) = (self.version, &definition.name);
        let changed = count(self.partitions.len() as u64, "partition");
        Err(Problem::invalid(format!(
            "Version {version} of `{name}` changed {changed} of that label."
        ))
        .fix("Name one that it changed, or none to undo it whole.")
        .field("partition"))
    }

    async fn check_unwritten(&self, db: &mut Db) -> Result<()> {
        let (table, version) = (self.table, self.version);
        let written = partitions::changed_since(db, table.id, version, None).await?;
        let overwritten = written.intersection(&self.partitions).count() as u64;
        if overwritten == 0 {
            return Ok(());
        }
        let place = match table.is_partitioned() {
            true => format!(" in {}", count(overwritten, "partition")),
            false => String::new(),
        };
        let message = format!(
            "`{}` has been written again since version {version}. Undoing that version also \
             removes what was written later{place}.",
            table.definition.name
        );
        Err(Problem::new(ProblemKind::NeedsConfirmation, message)
            .fix("Confirm it to go ahead. It can be undone in turn."))
    }

    async fn commit(self, db: &mut Db, permit: &Permit) -> Result<()> {
        let Self { table, version, partitions, existed, redefines } = self;
        let then = files::within(db, table.id, version - 1, &partitions).await?;
        let present = files::within(db, table.id, table.latest_version(), &partitions).await?;
        let definition = match redefines {
            true => Some(definitions::at(db, table.id, version - 1).await?),
            false => None,
        };
        cursors::follow_undo(db, permit, table, version, &partitions).await?;
        let removed = lacking(&present, &then).into_iter().map(|it| it.file.name.as_str());
        let removal = Removal::Files(removed.collect());
        let added = lacking(&then, &present).into_iter().map(|it| (&it.file, it.place)).collect();
        let revision = Revision {
            definition: definition.as_ref(),
            lays_out: redefines,
            dropped: &partitions - &existed,
            written: existed,
            removal,
            added,
            ..Revision::new(Operation::Restore, None)
        };
        revision.commit(db, permit, table).await?;
        // A partition that comes back is exempt from the lifecycle if it was.
        sql!(
            "UPDATE partitions SET lifecycle_disabled = 1
             WHERE table_id = $1 AND partition_values IN (
               SELECT partition_values FROM partition_changes
               WHERE table_id = $1 AND version = $2 AND lifecycle_disabled = 1
               INTERSECT SELECT partition_values FROM partition_changes
               WHERE table_id = $1 AND version = $3 AND lifecycle_disabled IS NULL)",
            table.id,
            version,
            table.versions
        )
        .run(db)
        .await?;
        let detail = format!("version {} undoes version {version}", table.versions);
        let event = permit.did("table.restore", &table.definition.name);
        event.env(table.env).detail(detail).record(db).await
    }
}

/// Those of `files` that `others` lacks.
fn lacking<'a>(files: &'a [Placed], others: &[Placed]) -> Vec<&'a Placed> {
    let others: HashSet<_> = others.iter().map(|placed| &placed.file.name).collect();
    files.iter().filter(|placed| !others.contains(&placed.file.name)).collect()
}

pub async fn list_dropped(
    control: Control,
    permit: Permit,
    request: ListDroppedTables,
) -> Result<Vec<DroppedTable>> {
    sql!(
        "SELECT tables.*, (SELECT row_count FROM captures WHERE id = capture_id) AS state_rows
         FROM tables WHERE workspace_id = $1 AND env = $2 AND dropped_at >= $3 AND versions > 0
           AND COALESCE(facet, 'state') = 'state'
         ORDER BY dropped_at DESC, id DESC",
        permit.workspace.id,
        request.env,
        now() - RESTORABLE,
    )
    .all(&mut *control.store.read().await?, |row| {
        let dropped_at = row.get("dropped_at")?;
        Ok(DroppedTable {
            id: row.get("id")?,
            name: row.get("name")?,
            rows: row.get::<Option<_>>("state_rows")?.unwrap_or(row.get("row_count")?),
            bytes: row.get("byte_count")?,
            dropped_by: row.get("dropped_by")?,
            dropped_at,
            restorable_until: dropped_at + RESTORABLE,
        })
    })
    .await
}

pub async fn restore_table(
    control: Control,
    permit: Permit,
    request: RestoreTable,
) -> Result<TablePair> {
    let RestoreTable { env, id, name, .. } = request;
    let scope = &permit.workspace;
    let mut db = control.store.write().await?;
    let table = Entry::load(&mut db, id).await?.filter(|table| {
        (table.workspace, table.env) == (scope.id, env)
            && table.versions > 0
            && table.facet().is_none_or(|facet| facet == Facet::State)
            && table.dropped_at.is_some_and(|at| at + RESTORABLE >= now())
    });
    let table = table.ok_or_else(|| {
        Problem::not_found("dropped table", id)
            .fix(format!("A table can be restored for {RESTORABLE_DAYS} days after its drop."))
    })?;
    let dependencies = Dependencies::note(&control, &mut db, scope).await?;
    let name = name.unwrap_or_else(|| table.definition.name.clone());
    let definition = definitions::named(&mut db, scope, &table, name).await?;
    let renamed = Some(&definition).filter(|named| named.name != table.definition.name);
    let changed = match &table.captured {
        Some(captured) => tables::rename_dropped(&mut db, captured.id, &definition.name).await?,
        None => Revision { definition: renamed, ..Revision::new(Operation::Restore, None) }
            .commit(&mut db, &permit, &table)
            .await
            .map(|()| vec![id])?,
    };
    sql!("UPDATE tables SET dropped_at = NULL, dropped_by = NULL WHERE id = $1", id)
        .run(&mut db)
        .await?;
    tables::follow_state(&mut db, &table).await?;
    sql!("UPDATE partitions SET written_at = $2 WHERE table_id = $1", id, now())
        .run(&mut db)
        .await?;
    dependencies.follow(&control, &mut db, scope).await?;
    let detail = format!("{}, folder {id}", count(table.rows, "row"));
    permit.did("table.restore", &definition.name).env(env).detail(detail).record(&mut db).await?;
    let pair = super::pair(&mut db, scope, &definition.name).await?;
    db.commit().await?;
    delta_log::catch_up_together(&control, &changed).await;
    Ok(pair)
}
