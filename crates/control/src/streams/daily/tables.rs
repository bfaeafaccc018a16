//! The tables of the snapshots. They are filled by name, so each has a column for every name that
//! its captured table has had, and any date can be run again.

use std::collections::HashSet;

use chrono::TimeDelta;
use headrace_api::{
    Env, Result, Uuid,
    capture::{Shapes, widens},
    job::{Intent, Work},
    table::{Column, ColumnType, TableDefinition},
};

use super::{Attempt, Subscribed, daily};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::{self, Entry, commit::identified, definitions},
    jobs,
    store::{Db, Json, now},
};

/// The partition column, and the name of a source's column that is called the same.
pub(super) const LEVEL: &str = "dt";
pub(super) const RENAMED_LEVEL: &str = "source_dt";
/// A rewrite gives way to any other change of its table.
const WIDEN_AGAIN_AFTER: TimeDelta = TimeDelta::minutes(1);

/// Joins a row of `captures` to its live table of snapshots.
pub(super) const OWN_TABLE: &str = "tables JOIN daily_tables ON table_id = tables.id
    WHERE tables.workspace_id = captures.workspace_id AND tables.env = captures.env
      AND name = captures.target || '_daily' AND dropped_at IS NULL
      AND daily_tables.target = captures.target";

/// Those that a table of snapshots can't have.
pub(super) async fn foreign_names(db: &mut Db, scope: &Scope, env: Env) -> Result<HashSet<String>> {
    let names = sql!(
        "SELECT name FROM tables WHERE workspace_id = $1 AND env = $2 AND dropped_at IS NULL
           AND NOT EXISTS
             (SELECT 1 FROM daily_tables WHERE table_id = tables.id AND name = target || '_daily')",
        scope.id,
        env
    );
    Ok(names.column(db).await?.into_iter().collect())
}

pub(super) async fn follow(db: &mut Db, permit: &Permit, running: &Subscribed) -> Result<()> {
    let behind: Vec<(String, String, Shapes)> = sql!(
        "SELECT target, shapes FROM captures
         WHERE subscription_id = $1 AND phase <> 'removed' AND since IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM {OWN_TABLE} AND daily_tables.shapes = captures.shapes)",
        running.id
    )
    .all(db, |row| Ok((row.get("target")?, row.get("shapes")?, row.json("shapes")?)))
    .await?;
    for (target, text, shapes) in behind {
        let attempt = Attempt::begin(db, Some(running)).await?;
        let outcome = follow_one(db, permit, running.env, &target, &text, &shapes).await;
        attempt.end(db, &format!("`{}`", daily(&target)), outcome).await?;
    }
    Ok(())
}

/// `text` is the shapes as they are stored.
async fn follow_one(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    target: &str,
    text: &str,
    shapes: &Shapes,
) -> Result<Vec<String>> {
    let (scope, name) = (&permit.workspace, daily(target));
    let table = catalog::lookup(db, scope, env, &name).await?;
    if let Some(table) = &table {
        let own = sql!(
            "SELECT COUNT(*) FROM daily_tables WHERE table_id = $1 AND target = $2",
            table.id,
            target
        );
        if own.count(db).await? == 0 {
            return Err(definitions::name_taken(scope, table).fix("Rename it."));
        }
    }
    let before = table.as_ref().map(|table| &table.definition);
    let mut definition = before.cloned().unwrap_or_else(|| TableDefinition {
        name,
        comment: format!("`{target}` at the end of each day."),
        partition_columns: vec![Column::new(LEVEL, ColumnType::String)],
        ..TableDefinition::default()
    });
    let mut names: HashSet<_> = definition.columns.iter().map(|it| it.name.clone()).collect();
    definition.columns.extend(columns(shapes).filter(|it| names.insert(it.name.clone())));
    let wider = widened(&definition, shapes);
    let remarks = misfits(&wider, shapes);
    let waits = wider != definition && table.as_ref().is_some_and(|table| table.rows > 0);
    let next = identified(db, scope, env, if waits { definition } else { wider }, before).await?;
    let id = match &table {
        None => definitions::create(db, permit, None, env, &next).await?,
        Some(table) if table.definition == next => table.id,
        Some(table) => {
            definitions::redefine(db, permit, None, table, &next, None).await.map(|()| table.id)?
        }
    };
    sql!(
        "INSERT INTO daily_tables (table_id, target, shapes, widen_at) VALUES ($1, $2, $3, $4)
         ON CONFLICT (table_id) DO UPDATE SET shapes = $3, widen_at = $4",
        id,
        target,
        text,
        waits.then(now),
    )
    .run(db)
    .await
    .map(|_| remarks)
}

/// Those of all shapes, oldest first.
fn columns(shapes: &Shapes) -> impl Iterator<Item = Column> {
    shapes.0.iter().flat_map(|shape| &shape.columns).map(|it| {
        let name = if it.name == LEVEL { RENAMED_LEVEL } else { &it.name };
        Column { comment: it.comment.clone(), ..Column::new(name, it.column_type.clone()) }
    })
}

/// A type that the source never had is a user's choice, and stays.
fn widened(definition: &TableDefinition, shapes: &Shapes) -> TableDefinition {
    let (mut wider, mut had) = (definition.clone(), HashSet::new());
    for Column { name, column_type, .. } in columns(shapes) {
        let Some(own) = wider.columns.iter_mut().find(|it| it.name == name) else { continue };
        if own.column_type == column_type {
            had.insert(name);
        } else if had.contains(&name) && widens(&own.column_type, &column_type) {
            own.column_type = column_type;
        }
    }
    wider
}

/// A remark for each present column whose values may not fit.
fn misfits(definition: &TableDefinition, shapes: &Shapes) -> Vec<String> {
    let present = shapes.0.last().into_iter().flat_map(|shape| &shape.columns);
    let remarks = present.filter_map(|column| {
        let own = &definition.columns.iter().find(|it| it.name == column.name)?.column_type;
        let (name, table, theirs) = (&column.name, &definition.name, &column.column_type);
        (!widens(theirs, own)).then(|| {
            format!(
                "`{name}` is {theirs} at the source and {own} in `{table}`, so the daily snapshot \
                 may round its values or fail. Change its type there."
            )
        })
    });
    remarks.collect()
}

/// Starts the rewrites that widen columns, until each has gone through.
pub async fn widen_tables(control: &Control) -> Result<()> {
    let due = || {
        sql!(
            "SELECT table_id, shapes FROM daily_tables WHERE widen_at <= $1 AND NOT EXISTS
               (SELECT 1 FROM jobs WHERE id = job_id AND state IN ('waiting', 'running'))",
            now()
        )
    };
    if due().column::<Uuid>(&mut *control.store.read().await?).await?.is_empty() {
        return Ok(());
    }
    let mut db = control.store.write().await?;
    let tables = due().all(&mut db, |row| Ok((row.get("table_id")?, row.get("shapes")?))).await?;
    for (id, Json(shapes)) in tables {
        let job = start_widening(control, &mut db, id, &shapes).await?;
        let again_at = job.map(|_| now() + WIDEN_AGAIN_AFTER);
        sql!(
            "UPDATE daily_tables SET job_id = $2, widen_at = $3 WHERE table_id = $1",
            id,
            job,
            again_at
        )
        .run(&mut db)
        .await?;
    }
    db.commit().await
}

/// Gives the job, unless there is nothing to widen.
async fn start_widening(
    control: &Control,
    db: &mut Db,
    id: Uuid,
    shapes: &Shapes,
) -> Result<Option<Uuid>> {
    let table = Entry::load(db, id).await?.filter(|table| table.dropped_at.is_none());
    let Some(table) = table else { return Ok(None) };
    let definition = widened(&table.definition, shapes);
    if definition == table.definition {
        return Ok(None);
    }
    let permit = Permit::for_upkeep(db, table.workspace).await?;
    let snapshot = Box::new(table.snapshot(db, &permit.workspace).await?);
    let work = Work::Rewrite { snapshot, definition };
    let job = jobs::enqueue(control, db, &permit, table.env, &work).await?;
    jobs::note_staging(db, job, id, Intent::Modify).await.map(|()| Some(job))
}
