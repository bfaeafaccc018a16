//! Holding a batch, and letting go of it. Its files stay staged for as long as it is held.

use chrono::{Datelike, TimeDelta};
use headrace_api::{
    Problem, Result, Uuid,
    job::{CatalogChange, Committer, Replace, TableWrite},
    problem::OrInternal,
    quality::{BatchState, CHECKS_KEPT_DAYS, CheckState, HELD_DAYS, RuleResult, Writer},
    words::count,
};
use serde::{Deserialize, Serialize};

use super::{
    record::{OPEN, Record},
    viewer::failures,
};
use crate::{
    Control,
    access::Permit,
    catalog,
    jobs::Job,
    store::{Db, Json, Statement, now},
    vault::digest,
};

/// Selects the jobs whose staged files are held.
pub(crate) const HOLDING: &str = "SELECT job_id FROM held_batches WHERE state = 'held'";
/// The state of a batch within the transaction that publishes it.
pub(super) const PUBLISHING: &str = "publishing";
pub(super) const HELD_FOR: TimeDelta = TimeDelta::days(HELD_DAYS as i64);
const LISTED_FAILURES: usize = 5;

#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    pub tables: Vec<String>,
    pub rows: u64,
    pub writer: Option<Writer>,
    pub user: Option<String>,
    pub committer: Committer,
}

/// Gives the problem that fails the job.
pub(super) async fn hold(
    db: &mut Db,
    permit: &Permit,
    job: &Job,
    mut records: Vec<Record>,
    changes: Vec<CatalogChange>,
    committer: Committer,
) -> Result<Problem> {
    let writes = Vec::from_iter(changes.iter().filter_map(CatalogChange::write));
    let (mut tables, mut env) = (Vec::new(), job.env);
    for &write in &writes {
        let table = catalog::by_id(db, &permit.workspace, write.table).await?;
        // A statement that writes production too is for production's operators to decide.
        env = if tables.is_empty() { table.env } else { env.max(table.env) };
        tables.push(table.definition.name);
    }
    tables.dedup();
    let line = line_of(&writes)?;
    let earlier = sql!("SELECT id FROM held_batches WHERE state = 'held' AND line = $1", line);
    close_all(db, earlier, BatchState::Superseded, "A later batch took its place.").await?;

    let rows = writes.iter().flat_map(|write| &write.files).map(|file| file.rows).sum();
    let (id, object) = (Uuid::now_v7(), tables.join(", "));
    let writer = records.first().and_then(|record| record.facts.writer.clone());
    let (instance, run) = writer.as_ref().map(|it| (it.instance, it.run)).unzip();
    let user = job.user.map(|_| permit.actor.name.clone());
    sql!(
        "INSERT INTO held_batches (id, workspace_id, env, state, job_id, instance_id, run_id,
           user_id, facts, changes, line, held_at)
         VALUES ($1, $2, $3, 'held', $4, $5, $6, $7, $8, $9, $10, $11)",
        id,
        job.workspace,
        env,
        job.id,
        instance,
        run,
        job.user,
        Json(Facts { tables, rows, writer, user, committer }),
        Json(&changes),
        line,
        now(),
    )
    .run(db)
    .await?;
    let mut failed = Vec::new();
    for record in &mut records {
        record.batch = Some(id);
        record.move_to(db, CheckState::Held.as_str()).await?;
        failed.extend(failures(db, record, RuleResult::blocks).await?);
    }
    let detail = format!("{id}, {}", count(failed.len() as u64, "failed rule"));
    permit.did("batch.hold", &object).env(env).detail(detail).record(db).await?;
    let more = failed.split_off(failed.len().min(LISTED_FAILURES)).len() as u64;
    failed
        .extend((more > 0).then(|| format!("There are failures of {} more.", count(more, "rule"))));
    Ok(Problem::invalid(format!("{} Nothing was published.", failed.join(" "))).fix(format!(
        "Correct the data and run it again. The batch is held for {HELD_DAYS} days: see it under the \
         table's Quality, or with `headrace quality show {id} --env {env}`."
    )))
}

/// A later batch of an incremental sync has the rows of an earlier one too, and a later overwrite
/// would replace them.
fn line_of(writes: &[&TableWrite]) -> Result<Option<String>> {
    let [write] = writes else { return Ok(None) };
    let mut partitions = Vec::from_iter(&write.partitions);
    partitions.sort();
    let cursor = write.cursor.as_ref().map(|cursor| &cursor.name);
    if cursor.is_none() && !matches!(write.replace, Replace::Partitions | Replace::Table) {
        return Ok(None);
    }
    let line =
        serde_json::to_string(&(write.table, cursor, cursor.is_none().then_some(partitions)));
    Ok(Some(digest(&line.or_internal()?)))
}

/// Upkeep then removes the files of one that is not published.
pub(super) async fn close(
    db: &mut Db,
    batch: Uuid,
    state: BatchState,
    by: Option<&str>,
    comment: &str,
) -> Result<()> {
    sql!(
        "UPDATE held_batches SET state = $2, changes = NULL, decided_by = $3, decided_at = $4,
           comment = $5
         WHERE id = $1",
        batch,
        state.as_str(),
        by,
        now(),
        comment,
    )
    .run(db)
    .await?;
    sql!("UPDATE quality_checks SET terms = NULL WHERE batch_id = $1", batch)
        .run(db)
        .await
        .map(drop)
}

async fn close_all(
    db: &mut Db,
    batches: Statement,
    state: BatchState,
    comment: &str,
) -> Result<()> {
    for batch in batches.column(db).await? {
        close(db, batch, state, None, comment).await?;
    }
    Ok(())
}

/// A new attempt writes the rows again, so those of earlier ones must not be published too.
pub(crate) async fn supersede_attempts(db: &mut Db, instance: Uuid) -> Result<()> {
    let held =
        sql!("SELECT id FROM held_batches WHERE state = 'held' AND instance_id = $1", instance);
    close_all(db, held, BatchState::Superseded, "Its node ran again.").await
}

async fn has_batch(db: &mut Db, job: Uuid, state: &str) -> Result<bool> {
    let found =
        sql!("SELECT COUNT(*) FROM held_batches WHERE state = $1 AND job_id = $2", state, job);
    Ok(found.count(db).await? > 0)
}

pub(crate) async fn is_holding(db: &mut Db, job: Uuid) -> Result<bool> {
    has_batch(db, job, BatchState::Held.as_str()).await
}

pub(super) async fn is_being_published(db: &mut Db, job: Uuid) -> Result<bool> {
    has_batch(db, job, PUBLISHING).await
}

/// Lets go of old batches, offending rows and results, and of checks whose job has ended first.
pub(crate) async fn expire(control: &Control) -> Result<()> {
    let (unheld, forgotten) = (now() - HELD_FOR, now() - TimeDelta::days(CHECKS_KEPT_DAYS.into()));
    let mut db = control.store.write_unsynced().await?;
    let old = sql!("SELECT id FROM held_batches WHERE state = 'held' AND held_at < $1", unheld);
    close_all(&mut db, old, BatchState::Expired, "").await?;
    for statement in [
        sql!(
            "DELETE FROM quality_checks WHERE {OPEN} AND job_id IS NOT NULL
               AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = job_id AND jobs.state = 'running')"
        ),
        sql!(
            "UPDATE quality_checks SET sealed_offenders = NULL
             WHERE checked_at < $1 AND sealed_offenders IS NOT NULL",
            unheld
        ),
        sql!("DELETE FROM held_batches WHERE held_at < $1", forgotten),
        sql!("DELETE FROM quality_checks WHERE checked_at < $1", forgotten),
        sql!("DELETE FROM quality_measures WHERE day < $1", forgotten.num_days_from_ce()),
    ] {
        statement.run(&mut db).await?;
    }
    db.commit().await
}
