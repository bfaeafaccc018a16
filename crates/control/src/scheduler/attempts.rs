//! Where instances meet their jobs.

use headrace_api::{
    Problem, Result, Uuid,
    job::{LogEntry, Work},
    params::{Dialect, Params, expand_sql},
    script::Language,
    words::duration,
    workflow::{Node, NodeKind, Task, settings::DEFAULT_TIMEOUT_MINUTES},
};
use headrace_schedule::decide::{Outcome, Status, Wait};

use super::Slice;
use crate::{
    Control,
    access::Permit,
    database_sync,
    jobs::{Attempt, Job, log},
    queries, scripts,
    store::Db,
    sync::Setting,
};

/// A node's work and the seconds that it may take. It is made when a runner takes the job, from
/// the rights, tables and secrets of that moment.
pub(crate) async fn work_of_attempt(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    job: &Job,
) -> Result<(Work, u64)> {
    let no_work = || Problem::internal("a job has no work");
    let attempt = job.attempt.ok_or_else(no_work)?;
    let found = sql!(
        "SELECT params, node, (SELECT sql_engine FROM workspaces WHERE id = $2) AS engine
         FROM instances JOIN node_specs ON node_specs.id = spec_id WHERE instances.id = $1",
        attempt.instance,
        permit.workspace.id,
    );
    let found =
        found.first(db, |row| Ok((row.json("params")?, row.json("node")?, row.get("engine")?)));
    let (params, node, usual_engine): (Params, Node, String) = found.await?.ok_or_else(no_work)?;
    let work = match node.task {
        Task::ZeroLoad => return Err(no_work()),
        Task::Sync { job: sync } => {
            let setting = Setting::new(control, permit, job.env);
            Work::Sync(Box::new(setting.prepare(db, &sync, &params).await?))
        }
        Task::DatabaseSync { sync } => {
            let scope = &permit.workspace;
            let work = database_sync::prepare(control, db, scope, job.env, *sync, &params).await?;
            Work::SyncDatabase(Box::new(work))
        }
        Task::Shell { code } => {
            let script = (Language::Shell, code);
            scripts::work(db, permit, job, script, &node.settings.args, params).await?
        }
        Task::Python { code } => {
            let script = (Language::Python, code);
            scripts::work(db, permit, job, script, &node.settings.args, params).await?
        }
        Task::Sql { code } => {
            let script = expand_sql(&code, &params, Dialect::Warehouse)?;
            queries::check_size(&script)?;
            let statements_done = take_over(db, job.id, attempt).await?;
            let engine = node.settings.engine.as_ref().unwrap_or(&usual_engine);
            let cluster =
                headrace_api::engine::cluster(&control.settings.clusters, engine)?.cloned();
            let schema = permit.workspace.schema(job.env);
            Work::SqlNode { script, schema, statements_done, cluster }
        }
    };
    let minutes = node.settings.timeout_minutes.unwrap_or(DEFAULT_TIMEOUT_MINUTES);
    Ok((work, u64::from(minutes) * 60))
}

/// Has a job go on from what the attempts since the last rerun have committed.
async fn take_over(db: &mut Db, job: Uuid, attempt: Attempt) -> Result<u32> {
    if attempt.number == 1 {
        return Ok(0);
    }
    let furthest = sql!(
        "SELECT statements_done, rows_written FROM jobs WHERE instance_id = $1 AND attempt >= (
           SELECT COALESCE(MAX(attempt), 0) FROM jobs WHERE instance_id = $1 AND rerun_by IS NOT NULL)
         ORDER BY statements_done DESC LIMIT 1",
        attempt.instance
    );
    let furthest =
        furthest.first(db, |row| Ok((row.get("statements_done")?, row.get("rows_written")?)));
    let (done, rows): (u32, u64) = furthest.await?.unwrap_or_default();
    sql!("UPDATE jobs SET statements_done = $2, rows_written = $3 WHERE id = $1", job, done, rows)
        .run(db)
        .await
        .map(|_| done)
}

pub(crate) async fn attempts_started(db: &mut Db, instances: Vec<Uuid>) -> Result<()> {
    if instances.is_empty() {
        return Ok(());
    }
    let mut slice = Slice::new();
    slice.load_ids(db, instances.clone()).await?;
    for instance in instances {
        slice.board.attempt_started(instance);
        if slice.board.get(instance).attempts > 1 {
            crate::quality::supersede_attempts(db, instance).await?;
        }
    }
    slice.save(db).await
}

/// Moves instances on, and all that waits for them, in the transaction that has closed their jobs.
pub(crate) async fn attempts_ended(db: &mut Db, ended: Vec<(Uuid, Job, Outcome)>) -> Result<()> {
    if ended.is_empty() {
        return Ok(());
    }
    let mut slice = Slice::new();
    slice.load_ids(db, ended.iter().map(|(instance, ..)| *instance).collect()).await?;
    for (instance, job, outcome) in ended {
        slice.end_attempt(db, instance, &job, outcome).await?;
        let after = slice.board.get(instance);
        if let Status::Waiting(Wait::Retry(_)) = after.status {
            let wait = duration(u64::from(after.terms.retry_seconds) * 1000);
            let next = match outcome {
                Outcome::Interrupted => "It goes on in a new attempt.".into(),
                _ => format!(
                    "Retry {} of {} follows in {wait}.",
                    after.retries_used, after.terms.retries
                ),
            };
            log::append(db, job.id, &LogEntry::info(next)).await?;
        }
    }
    slice.save(db).await
}

impl Slice {
    pub async fn end_attempt(
        &mut self,
        db: &mut Db,
        instance: Uuid,
        job: &Job,
        outcome: Outcome,
    ) -> Result<()> {
        let is_database = self.records[&instance].content.kind == NodeKind::DatabaseSync;
        let rows = match job.attempt.filter(|_| is_database) {
            Some(attempt) => database_sync::copies::rows_landed(db, attempt).await?,
            None => job.progress.rows_written,
        };
        self.board.attempt_ended(instance, outcome);
        self.causes.extend(job.problem.clone().map(|problem| (instance, problem)));
        let trace = self.trace(instance);
        (trace.rerun_by, trace.note, trace.rows_written) = (None, None, rows);
        Ok(())
    }
}
