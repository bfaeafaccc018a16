//! How long a job may run. The server keeps the time, so the limit holds whatever the runner does.

use headrace_api::{Problem, ProblemKind, Result, Uuid, job::Work, sync::Reader, words::count};

use super::{Ending, end, lane};
use crate::{
    Control, Settings,
    store::{Db, now},
};

/// The most seconds for a job that reads tables, but for a node. Vacuum keeps removed files this
/// much longer than they can be restored, which also outlasts the longest timeout of a node.
pub const MAX_TIME_LIMIT: u64 = 24 * 60 * 60;

/// The seconds that work may take, unless it is a node's, which has a timeout of its own.
pub(super) fn of_work(settings: &Settings, work: &Work) -> Option<u64> {
    match work {
        Work::Sql { .. } | Work::CheckSql { .. } | Work::Export { .. } | Work::Profile { .. } => {
            Some(settings.query_time_limit)
        }
        Work::Diff(_) => Some(settings.query_time_limit),
        Work::Sync(sync) if !matches!(sync.job.reader, Reader::Warehouse(_)) => None,
        Work::Trace(_) => Some(settings.query_time_limit),
        Work::CheckRowFilter { .. } => Some(settings.query_time_limit),
        Work::CheckRules(_) => Some(settings.query_time_limit),
        Work::Stream(_) => None,
        _ => Some(MAX_TIME_LIMIT),
    }
}

/// Lets a job run for no longer than this, from when a runner takes it.
pub(crate) async fn shorten_time_limit(db: &mut Db, job: Uuid, seconds: u64) -> Result<()> {
    sql!(
        "UPDATE jobs SET time_limit = $2 WHERE id = $1 AND (time_limit IS NULL OR time_limit > $2)",
        job,
        seconds
    )
    .run(db)
    .await
    .map(drop)
}

/// Fails the jobs that have run out of time. One that is changing another system reads no more.
pub async fn end_overrun(control: &Control) -> Result<()> {
    const OVERRUN: &str = "SELECT id, lane, time_limit,
        CAST(CASE WHEN sealed_work IS NULL THEN 1 ELSE 0 END AS BIGINT) AS is_node FROM jobs
        WHERE state = 'running' AND committing = 0 AND started_at + time_limit * 1000 < $1";
    let mut db = control.store.read().await?;
    if sql!("{OVERRUN}", now()).value::<Uuid>(&mut db).await?.is_none() {
        return Ok(());
    }
    drop(db);
    let mut db = control.store.write().await?;
    let overrun = sql!("{OVERRUN}", now())
        .all(&mut db, |row| {
            let (lane, limit): (String, _) = (row.get("lane")?, row.get("time_limit")?);
            Ok((row.get("id")?, out_of_time(&control.settings, &lane, row.get("is_node")?, limit)))
        })
        .await?;
    for (job, problem) in overrun {
        end(&mut db, job, Ending::TimedOut(problem)).await?;
    }
    db.commit().await
}

fn out_of_time(settings: &Settings, lane: &str, is_node: bool, seconds: u64) -> Problem {
    let limit = match seconds {
        _ if seconds.is_multiple_of(3600) => count(seconds / 3600, "hour"),
        _ if seconds.is_multiple_of(60) => count(seconds / 60, "minute"),
        _ => count(seconds, "second"),
    };
    let fix = match seconds {
        _ if is_node => "Have it do less, or give the node a longer timeout.",
        MAX_TIME_LIMIT => "Have it work on less at once.",
        _ if seconds < settings.query_time_limit => "Have it do less, or ask for a longer limit.",
        _ => "Have it do less, or start the server with a larger --query-time-limit.",
    };
    let what = if lane == lane::QUERY { "query" } else { "job" };
    let message = format!("The {what} was stopped at its time limit of {limit}.");
    Problem::new(ProblemKind::TooLarge, message).fix(fix)
}
