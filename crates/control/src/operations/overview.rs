//! What needs attention, and how today is going.

use std::ops::Range;

use chrono::{NaiveDate, NaiveTime};
use chrono_tz::Tz;
use headrace_api::{
    Env, Result, Timestamp,
    operations::{CountFailures, GetOperations, Operations, RunToday, Tally},
};
use headrace_schedule::calendar::instant_of;

use super::{
    attention,
    runs::{SUMMARY, summary},
};
use crate::{
    Control,
    access::Permit,
    backfills,
    store::{Db, Row, now},
    streams,
};

/// How many entries each of its lists holds at most.
pub(super) const LISTED: usize = 50;

/// A scheduled run starts at its first scheduled time.
const OF_TODAY: &str = "workspace_id = $1 AND env = $2 AND started_at >= $3 AND started_at < $4";

pub async fn get(control: Control, permit: Permit, request: GetOperations) -> Result<Operations> {
    let (env, now) = (request.env, now());
    let day = day_around(now, permit.workspace.timezone);
    let db = &mut *control.store.read().await?;
    let (attention, attention_count) = attention::list(db, &permit, env, now).await?;
    let pending_deployments = sql!(
        "SELECT COUNT(*) FROM deployments WHERE workspace_id = $1 AND state = 'pending'",
        permit.workspace.id
    )
    .count(db)
    .await?;
    Ok(Operations {
        attention,
        attention_count,
        pending_deployments,
        stalled_backfills: backfills::count_stalled(db, &permit, env).await?,
        troubled_streams: streams::alerts::troubled(db, &permit, env).await?,
        tally: tally_of_day(db, &permit, env, &day).await?,
        today: runs_of_day(db, &permit, env, &day).await?,
        day_start: day.start,
        day_end: day.end,
    })
}

pub async fn count_failures(
    control: Control,
    permit: Permit,
    request: CountFailures,
) -> Result<u64> {
    attention::count_failures(&mut *control.store.read().await?, &permit, request.env, now()).await
}

fn day_around(now: Timestamp, zone: Tz) -> Range<Timestamp> {
    // A zone may have left out a whole day.
    let start = |day: NaiveDate| instant_of(day.and_time(NaiveTime::MIN), zone);
    let mut starts = now.with_timezone(&zone).date_naive().iter_days().filter_map(start);
    starts.next().unwrap_or(now)..starts.next().unwrap_or(now)
}

async fn tally_of_day(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    day: &Range<Timestamp>,
) -> Result<Tally> {
    let sums =
        ["waiting", "running", "succeeded", "failed", "stopped", "blocked", "frozen", "skipped"]
            .map(|state| {
                format!("CAST(COALESCE(SUM({state}_count), 0) AS BIGINT) AS {state}_count")
            })
            .join(", ");
    sql!("SELECT {sums} FROM runs WHERE {OF_TODAY}", permit.workspace.id, env, day.start, day.end)
        .first(db, tally)
        .await
        .map(Option::unwrap_or_default)
}

/// In the order of their starts. Of too many, backfills' go first, and then those that succeeded.
async fn runs_of_day(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    day: &Range<Timestamp>,
) -> Result<Vec<RunToday>> {
    sql!(
        "SELECT {SUMMARY}, waiting_count, running_count, succeeded_count, failed_count,
           stopped_count, blocked_count, frozen_count, skipped_count,
           CASE WHEN waiting_count > 0 THEN
             (SELECT MIN(wake_at) FROM instances WHERE run_id = runs.id) END AS next_at
         FROM runs WHERE id IN (SELECT id FROM runs WHERE {OF_TODAY}
           ORDER BY kind = 'backfill', failed_count = 0, state = 'succeeded', state = 'waiting',
             ABS(started_at - $5), id LIMIT {LISTED})
         ORDER BY started_at, title, id",
        permit.workspace.id,
        env,
        day.start,
        day.end,
        now(),
    )
    .all(db, |row| {
        Ok(RunToday { run: summary(row)?, tally: tally(row)?, next_at: row.get("next_at")? })
    })
    .await
}

fn tally(row: &Row) -> Result<Tally> {
    let count = |column| row.get::<u64>(column);
    Ok(Tally {
        waiting: count("waiting_count")?,
        running: count("running_count")?,
        succeeded: count("succeeded_count")?,
        failed: count("failed_count")? + count("stopped_count")?,
        held: count("blocked_count")? + count("frozen_count")? + count("skipped_count")?,
    })
}
