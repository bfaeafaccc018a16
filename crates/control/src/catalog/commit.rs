//! Committing a table's definition: to development, and from there to production.

use std::collections::HashSet;

use chrono::TimeDelta;
use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::{Intent, TableWrite, Work},
    lineage::Impact,
    problem::OrInternal,
    table::{
        Change, CommitTable, Effect, PlanPromotion, PlanTable, PromoteTable, TableDefinition,
        TablePair, TablePlan,
    },
    words::count,
};

use super::{
    Entry,
    definitions::{self, Rewritten},
    delta_log, partitions,
};
use crate::{
    Control,
    access::{Permit, Scope},
    dependents, jobs, lineage,
    scheduler::Dependencies,
    store::{Db, now},
    vault::digest,
};

pub async fn plan_dev(control: Control, permit: Permit, request: PlanTable) -> Result<TablePlan> {
    review(&control, &permit, Env::Dev, request.definition).await
}

/// A plan with its impact, which a commit doesn't wait for.
async fn review(
    control: &Control,
    permit: &Permit,
    env: Env,
    definition: TableDefinition,
) -> Result<TablePlan> {
    let (plan, _) =
        plan(&mut *control.store.read().await?, &permit.workspace, env, definition).await?;
    let impact = lineage::of_commit(control, permit, env, plan.before.as_ref(), &plan.after).await;
    Ok(TablePlan { impact, ..plan })
}

pub async fn commit_dev(
    control: Control,
    permit: Permit,
    request: CommitTable,
) -> Result<TablePair> {
    let CommitTable { definition, fingerprint, confirm, .. } = request;
    commit(&control, &permit, Env::Dev, definition, fingerprint, confirm).await
}

pub async fn plan_prod(
    control: Control,
    permit: Permit,
    request: PlanPromotion,
) -> Result<TablePlan> {
    let dev =
        promotable(&mut *control.store.read().await?, &permit.workspace, &request.table).await?;
    review(&control, &permit, Env::Prod, dev.definition).await
}

pub async fn commit_prod(
    control: Control,
    permit: Permit,
    request: PromoteTable,
) -> Result<TablePair> {
    let dev =
        promotable(&mut *control.store.read().await?, &permit.workspace, &request.table).await?;
    commit(&control, &permit, Env::Prod, dev.definition, request.fingerprint, request.confirm).await
}

async fn promotable(db: &mut Db, scope: &Scope, name: &str) -> Result<Entry> {
    let table = super::find(db, scope, Env::Dev, name).await?;
    table.require_changeable().map_err(|problem| problem.fix("Deploy its stream instead."))?;
    Ok(table)
}

/// What committing `definition` would do, and the table that it would change.
async fn plan(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    definition: TableDefinition,
) -> Result<(TablePlan, Option<Entry>)> {
    let table = super::lookup(db, scope, env, definition.name.trim()).await?;
    table.iter().try_for_each(Entry::require_changeable)?;
    let before = table.as_ref().map(|table| table.definition.clone());
    let after = identified(db, scope, env, definition, before.as_ref()).await?;
    let changes = match &table {
        Some(table) => changes(db, table, &after).await?,
        None => Vec::new(),
    };
    let rows = table.as_ref().map_or(0, |table| table.rows);
    let loses_data = rows > 0 && changes.iter().any(|change| change.loss.is_some());
    let reviewed =
        (before.as_ref().map(TableDefinition::to_ddl), after.to_ddl(), &changes, loses_data);
    let fingerprint = digest(&serde_json::to_string(&reviewed).or_internal()?);
    let dependents = dependents::of_table(db, scope, env, &after.name).await?;
    let impact = Impact::default();
    Ok((
        TablePlan {
            env,
            before,
            after,
            changes,
            rows,
            loses_data,
            dependents,
            impact,
            fingerprint,
        },
        table,
    ))
}

async fn changes(db: &mut Db, table: &Entry, after: &TableDefinition) -> Result<Vec<Change>> {
    check_kind(&table.definition, after)?;
    crate::grants::giving::check_change(db, table, after).await?;
    let mut changes = table.definition.changes_to(after);
    let days = after.lifecycle_days.filter(|days| Some(*days) != table.definition.lifecycle_days);
    if let (Some(days), Some(change), false) = (days, changes.last_mut(), table.lifecycle_disabled)
    {
        let since = now() - TimeDelta::days(days.into());
        let (idle, rows) = partitions::idle_since(db, table.id, since).await?;
        let what = match table.is_partitioned() {
            true => count(idle.len() as u64, "partition"),
            false => "The table".into(),
        };
        if !idle.is_empty() {
            let (rows, days) = (count(rows, "row"), count(days.into(), "day"));
            change.loss =
                Some(format!("{what} with {rows} will expire at once, after {days} unwritten."));
        }
    }
    Ok(changes)
}

/// A table never becomes a view, nor a view a table.
pub(super) fn check_kind(before: &TableDefinition, after: &TableDefinition) -> Result<()> {
    let (is, wanted) = (definitions::kind(before), definitions::kind(after));
    if is != wanted {
        let message = format!("`{}` is a {is}, and can't become a {wanted}.", before.name);
        return Err(Problem::conflict(message).fix("Choose another name, or drop it first."));
    }
    Ok(())
}

/// Checks a definition that follows `before`, and gives its columns their ids.
pub(crate) async fn identified(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    definition: TableDefinition,
    before: Option<&TableDefinition>,
) -> Result<TableDefinition> {
    let mut after = definition.checked()?;
    let stores_rows = after.lifecycle_days.is_some() || !after.partition_columns.is_empty();
    if after.view.is_some() && stores_rows {
        return Err(
            Problem::invalid("A view has neither partitions nor a lifecycle.").field("view")
        );
    }
    let other_env = if env == Env::Dev { Env::Prod } else { Env::Dev };
    let twin = super::lookup(db, scope, other_env, &after.name).await?;
    identify_columns(&mut after, before, twin.as_ref().map(|twin| &twin.definition));
    Ok(after)
}

/// Gives every column an id. A new one shares the id of its namesake in the other environment,
/// so that renaming it in development is later a rename in production too.
fn identify_columns(
    next: &mut TableDefinition,
    before: Option<&TableDefinition>,
    twin: Option<&TableDefinition>,
) {
    let none = TableDefinition::default();
    let (before, twin) = (before.unwrap_or(&none), twin.unwrap_or(&none));
    next.continue_from(before);
    let taken: HashSet<_> = before.all_columns().filter_map(|column| column.id).collect();
    for column in next.all_columns_mut().filter(|column| column.id.is_none()) {
        let shared =
            twin.all_columns().find(|other| other.name == column.name).and_then(|other| other.id);
        column.id = Some(shared.filter(|id| !taken.contains(id)).unwrap_or_else(Uuid::now_v7));
    }
}

async fn commit(
    control: &Control,
    permit: &Permit,
    env: Env,
    definition: TableDefinition,
    fingerprint: Option<String>,
    confirm: bool,
) -> Result<TablePair> {
    let scope = &permit.workspace;
    let mut db = control.store.write().await?;
    let (plan, table) = plan(&mut db, scope, env, definition).await?;
    check_consent(&plan, fingerprint, confirm)?;
    let name = plan.after.name.clone();
    let effect = plan.changes.iter().map(|change| change.effect).max();
    let dependencies = Dependencies::note(control, &mut db, scope).await?;
    let mut rewrite = None;
    let id = match (table, effect) {
        (None, _) => definitions::create(&mut db, permit, None, env, &plan.after).await?,
        (Some(table), None) => table.id,
        (Some(table), Some(Effect::Rewrite)) if table.rows > 0 => {
            crate::masks::check_redefinition(&mut db, permit, &table, &plan.after).await?;
            let snapshot = Box::new(table.snapshot(&mut db, scope).await?);
            let work = Work::Rewrite { snapshot, definition: plan.after };
            let job = jobs::enqueue(control, &mut db, permit, env, &work).await?;
            jobs::note_staging(&mut db, job, table.id, Intent::Modify).await?;
            rewrite = Some(job);
            table.id
        }
        (Some(table), Some(_)) => {
            definitions::redefine(&mut db, permit, None, &table, &plan.after, None).await?;
            table.id
        }
    };
    dependencies.follow(control, &mut db, scope).await?;
    db.commit().await?;
    if let Some(job) = rewrite {
        jobs::await_success(control, job)
            .await
            .map_err(|problem| jobs::as_seen_by(permit, env, problem))?;
    }
    delta_log::catch_up_or_warn(control, id).await;
    super::pair(&mut *control.store.read().await?, scope, &name).await
}

fn check_consent(plan: &TablePlan, fingerprint: Option<String>, confirm: bool) -> Result<()> {
    let (name, env) = (&plan.after.name, plan.env.label());
    if fingerprint.is_some_and(|reviewed| reviewed != plan.fingerprint) {
        return Err(Problem::conflict(format!(
            "`{name}` has changed since you reviewed this commit."
        ))
        .fix("Review the difference again."));
    }
    if plan.loses_data && !confirm {
        let mut message =
            format!("This commit loses data: `{name}` has {} in {env}.", count(plan.rows, "row"));
        for change in &plan.changes {
            message
                .extend(change.loss.iter().map(|loss| format!("\n- {}. {loss}", change.summary)));
        }
        return Err(
            Problem::new(ProblemKind::NeedsConfirmation, message).fix("Confirm it to go ahead.")
        );
    }
    Ok(())
}

/// Publishes a rewrite's files together with the definition that they follow.
pub(crate) async fn publish_rewrite(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    before: &TableDefinition,
    after: &TableDefinition,
    write: &TableWrite,
) -> Result<()> {
    let table = super::write_target(db, &permit.workspace, write.table).await?;
    definitions::check_still(&table, before)?;
    definitions::redefine(db, permit, None, &table, after, Some(Rewritten { by: job, write })).await
}
