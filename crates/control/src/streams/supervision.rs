//! Keeping one job going for each stream that is not paused.

use chrono::TimeDelta;
use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::{LogEntry, Output, StreamWork, Work},
    run::{Level, State},
};

use super::{Subscribed, events};
use crate::{
    Control,
    access::{Permit, Scope},
    jobs::{self, Ending, Job, lane},
    sources::inspect::wrong_answer,
    store::{Db, Json, now},
    usage::quota,
};

const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(30);
/// A job that has run for this long was sound, even if its source had nothing new.
const STEADY: TimeDelta = TimeDelta::seconds(10);
const MEASURE_EVERY: TimeDelta = TimeDelta::seconds(30);

/// Queues a job for a subscription that has none, unless it is paused.
pub(super) async fn start(db: &mut Db, subscription: Uuid) -> Result<()> {
    let job = Uuid::now_v7();
    sql!(
        "INSERT INTO jobs (id, workspace_id, env, state, lane, subscription_id, group_name)
         SELECT $2, workspace_id, env, $3, $4, id, group_name FROM subscriptions
         WHERE id = $1 AND paused = 0",
        subscription,
        job,
        State::Waiting,
        lane::STREAM,
    )
    .run(db)
    .await?;
    sql!(
        "UPDATE subscriptions SET job_id = $2, retry_at = NULL WHERE id = $1 AND paused = 0",
        subscription,
        job
    )
    .run(db)
    .await
    .map(drop)
}

/// Ends the job, which can then commit no more, and forgets earlier failures.
async fn halt(db: &mut Db, subscription: Uuid) -> Result<()> {
    let job = sql!("SELECT job_id FROM subscriptions WHERE id = $1", subscription);
    let job: Option<Option<Uuid>> = job.value(db).await?;
    sql!(
        "UPDATE subscriptions
         SET job_id = NULL, retry_at = NULL, connected = 0, failures = 0, problem = NULL,
           awaited_bytes = 0
         WHERE id = $1",
        subscription
    )
    .run(db)
    .await?;
    match job.flatten() {
        Some(job) => jobs::end(db, job, Ending::Stopped).await,
        None => Ok(()),
    }
}

pub(super) async fn restart(db: &mut Db, subscription: Uuid) -> Result<()> {
    halt(db, subscription).await?;
    start(db, subscription).await
}

pub(super) async fn pause(db: &mut Db, subscription: Uuid) -> Result<()> {
    sql!("UPDATE subscriptions SET paused = 1 WHERE id = $1", subscription).run(db).await?;
    halt(db, subscription).await
}

pub(super) async fn resume(db: &mut Db, subscription: Uuid) -> Result<()> {
    sql!("UPDATE subscriptions SET paused = 0 WHERE id = $1", subscription).run(db).await?;
    restart(db, subscription).await
}

/// Has the streams that read a data source take up its new connection.
pub(crate) async fn reconnect(db: &mut Db, scope: &Scope, env: Env, source: &str) -> Result<()> {
    for stream in Subscribed::in_workspace(db, scope).await? {
        if stream.env == env && stream.definition.follows(source) {
            let event = LogEntry::info("The data source's connection has changed.");
            events::add(db, stream.id, &[event]).await?;
            restart(db, stream.id).await?;
        }
    }
    Ok(())
}

/// Has a workspace's streams take up its new time zone, in which logs are partitioned.
pub(crate) async fn restart_all(db: &mut Db, scope: &Scope) -> Result<()> {
    for stream in Subscribed::in_workspace(db, scope).await? {
        restart(db, stream.id).await?;
    }
    Ok(())
}

/// Starts anew the streams that may no longer use a group, which stops them, and those that wait to.
pub(crate) async fn regroup(db: &mut Db, group: &str) -> Result<()> {
    let affected = sql!(
        "SELECT id FROM subscriptions JOIN resource_groups ON resource_groups.name = group_name
         WHERE group_name = $1 AND (retry_at IS NOT NULL OR (for_all = 0 AND workspace_id NOT IN (
           SELECT workspace_id FROM group_workspaces WHERE group_name = $1)))",
        group
    );
    for subscription in affected.column(db).await? {
        restart(db, subscription).await?;
    }
    Ok(())
}

/// What a stream's job is to do, as of the moment at which a runner takes it.
pub(crate) async fn work(control: &Control, db: &mut Db, scope: &Scope, job: Uuid) -> Result<Work> {
    let stream = Subscribed::of_job(db, job).await?;
    quota::admit_stream_job(db, scope.id, job).await?;
    Ok(Work::Stream(Box::new(StreamWork {
        subscription: stream.open(control, db).await?,
        schema: scope.schema(stream.env),
        last_record: stream.last_record,
        watermark: stream.watermark,
    })))
}

/// Sees to the next job after one has ended by itself.
pub(crate) async fn job_ended(db: &mut Db, job: &Job) -> Result<()> {
    let found = sql!("SELECT id, failures, problem FROM subscriptions WHERE job_id = $1", job.id)
        .first(db, |row| Ok((row.get("id")?, row.get("failures")?, row.optional_json("problem")?)));
    let Some((id, failures, earlier)) = found.await? else { return Ok(()) };
    let problem = job.problem.clone().filter(|problem| problem.kind != ProblemKind::Cancelled);
    let problem = problem.unwrap_or_else(|| Problem::interrupted("The stream's job has ended."));
    let was_steady = job.started_at.is_some_and(|at| at + STEADY <= now());
    let failures: u32 = if was_steady { 0 } else { failures };
    let (pause, level, outcome) = match problem.kind {
        ProblemKind::Interrupted => (backoff(failures), Level::Warn, "Retrying"),
        _ => (LONGEST_PAUSE, Level::Error, "Stopped"),
    };
    sql!(
        "UPDATE subscriptions
         SET job_id = NULL, connected = 0, retry_at = $2, failures = $3, problem = $4
         WHERE id = $1",
        id,
        now() + pause,
        failures.saturating_add(1),
        Json(&problem),
    )
    .run(db)
    .await?;
    if earlier.is_none_or(|earlier: Problem| earlier.message != problem.message) {
        let event = LogEntry { level, ..LogEntry::info(format!("{outcome}: {problem}")) };
        events::add(db, id, &[event]).await?;
    }
    if pause.is_zero() { start(db, id).await } else { Ok(()) }
}

/// The pause before the next job, after so many earlier failures in a row.
fn backoff(failures: u32) -> TimeDelta {
    match failures {
        0 => TimeDelta::zero(),
        _ => TimeDelta::milliseconds(250 << failures.min(10)).min(LONGEST_PAUSE),
    }
}

/// Has every stream that waits for its next try start with the server.
pub(crate) async fn recover(control: &Control) -> Result<()> {
    let mut db = control.store.write().await?;
    sql!("UPDATE subscriptions SET retry_at = 0, failures = 0 WHERE retry_at IS NOT NULL")
        .run(&mut db)
        .await?;
    db.commit().await?;
    start_due(control).await
}

/// Starts the jobs whose pause is over, and forgets those that have ended.
pub(crate) async fn start_due(control: &Control) -> Result<()> {
    const DUE: &str = "SELECT id FROM subscriptions WHERE retry_at <= $1";
    // Written so that the database starts from the streams' jobs, not from all without a lease.
    const ENDED: &str = "FROM jobs
        WHERE subscription_id > '' AND finished_at IS NOT NULL AND lease_digest || '' IS NULL";
    let any = sql!("{DUE} UNION ALL SELECT id {ENDED}", now());
    if any.value::<Uuid>(&mut *control.store.read().await?).await?.is_none() {
        return Ok(());
    }
    let mut db = control.store.write_unsynced().await?;
    sql!("DELETE {ENDED}").run(&mut db).await?;
    for subscription in sql!("{DUE}", now()).column(&mut db).await? {
        start(&mut db, subscription).await?;
    }
    db.commit().await
}

/// Asks the sources of the streams that are not running how much log they keep.
pub(crate) async fn measure_retained(control: &Control) -> Result<()> {
    const IDLE: &str = "(paused = 1 OR problem IS NOT NULL) AND log_position IS NOT NULL";
    let due = sql!(
        "SELECT id FROM subscriptions WHERE {IDLE} AND measured_at < $1",
        now() - MEASURE_EVERY
    );
    let due: Vec<Uuid> = due.column(&mut *control.store.read().await?).await?;
    for id in due {
        // A source that can't be reached keeps its last figure.
        let bytes = measure(control, id).await.ok().flatten();
        let mut db = control.store.write_unsynced().await?;
        sql!(
            "UPDATE subscriptions SET measured_at = $2, retained_bytes = COALESCE($3, retained_bytes)
             WHERE id = $1 AND {IDLE}",
            id,
            now(),
            bytes
        )
        .run(&mut db)
        .await?;
        db.commit().await?;
    }
    Ok(())
}

async fn measure(control: &Control, subscription: Uuid) -> Result<Option<u64>> {
    let mut db = control.store.read().await?;
    let Some(stream) = Subscribed::load(&mut db, subscription).await? else { return Ok(None) };
    let permit = Permit::for_upkeep(&mut db, stream.workspace).await?;
    let work = Work::MeasureRetained(stream.open(control, &mut db).await?.into());
    drop(db);
    match jobs::ask_in(control, &permit, stream.env, stream.definition.group.as_deref(), &work)
        .await?
    {
        Output::Retained(bytes) => Ok(bytes),
        _ => Err(wrong_answer()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_begin_at_once_and_slow_down_to_half_a_minute() {
        let pauses = [0, 1, 2, 6, 7, u32::MAX].map(|n| backoff(n).num_milliseconds());
        assert_eq!(pauses, [0, 500, 1000, 16_000, 30_000, 30_000]);
    }
}
