//! A stream's throughput, lag and retained log over time.

use chrono::TimeDelta;
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    stream::{ListStreamSamples, StreamSample},
};

use super::{StoredStream, Subscribed};
use crate::{
    Control,
    access::Permit,
    store::{Db, Row, now},
};

const MAX_POINTS: i64 = 200;
const DEFAULT_MINUTES: u32 = 60;

struct Resolution {
    step_ms: i64,
    kept: TimeDelta,
}

const FINE: Resolution = Resolution { step_ms: 10_000, kept: TimeDelta::hours(6) };
const COARSE: Resolution = Resolution { step_ms: 300_000, kept: TimeDelta::days(7) };

/// The start of the step that holds a time, in milliseconds.
fn step_of(time: Timestamp, step_ms: i64) -> i64 {
    time.timestamp_millis() / step_ms * step_ms
}

/// The time between two others. The server was down for most of a long one.
fn covered_ms(from: Timestamp, to: Timestamp) -> u64 {
    (to - from).num_milliseconds().clamp(0, 2 * FINE.step_ms).unsigned_abs()
}

fn per_second(changes: u64, covered_ms: u64) -> f64 {
    changes as f64 * 1000.0 / covered_ms.max(1000) as f64
}

/// Samples all streams together, once in each step.
pub(crate) async fn take(control: &Control) -> Result<()> {
    let (at, step) = (now(), step_of(now(), FINE.step_ms));
    let due = sql!("SELECT COUNT(*) FROM subscriptions WHERE sampled_at < $1", step);
    if due.count(&mut *control.store.read().await?).await? == 0 {
        return Ok(());
    }
    let mut db = control.store.write_unsynced().await?;
    for stream in Subscribed::all(&mut db).await? {
        for resolution in [FINE, COARSE] {
            resolution.record(&mut db, &stream, at).await?;
        }
    }
    sql!("UPDATE subscriptions SET sampled_at = $1, unsampled_changes = 0, peak_lag_ms = 0", at)
        .run(&mut db)
        .await?;
    db.commit().await
}

impl Resolution {
    async fn record(&self, db: &mut Db, stream: &Subscribed, at: Timestamp) -> Result<()> {
        sql!(
            "INSERT INTO stream_samples AS earlier
               (subscription_id, step_ms, sampled_at, changes, covered_ms, lag_ms, retained_bytes)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (subscription_id, step_ms, sampled_at) DO UPDATE
             SET changes = earlier.changes + $4, covered_ms = earlier.covered_ms + $5, retained_bytes = $7,
               lag_ms = CASE WHEN earlier.lag_ms > $6 THEN earlier.lag_ms ELSE $6 END",
            stream.id,
            self.step_ms,
            step_of(at, self.step_ms),
            stream.unsampled_changes,
            covered_ms(stream.sampled_at, at),
            stream.lag_ms().map(|lag| lag.max(stream.peak_lag_ms)),
            stream.retained_bytes,
        )
        .run(db)
        .await?;
        sql!(
            "DELETE FROM stream_samples
             WHERE subscription_id = $1 AND step_ms = $2 AND sampled_at < $3",
            stream.id,
            self.step_ms,
            at - self.kept
        )
        .run(db)
        .await
        .map(drop)
    }

    /// Oldest first.
    async fn since(&self, db: &mut Db, subscription: Uuid, from: i64) -> Result<Vec<Stretch>> {
        sql!(
            "SELECT * FROM stream_samples
             WHERE subscription_id = $1 AND step_ms = $2 AND sampled_at >= $3 ORDER BY sampled_at",
            subscription,
            self.step_ms,
            from
        )
        .all(db, Stretch::from_row)
        .await
    }
}

struct Stretch {
    at: Timestamp,
    changes: u64,
    covered_ms: u64,
    lag_ms: Option<u64>,
    retained_bytes: Option<u64>,
}

impl Stretch {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            at: row.get("sampled_at")?,
            changes: row.get("changes")?,
            covered_ms: row.get("covered_ms")?,
            lag_ms: row.get("lag_ms")?,
            retained_bytes: row.get("retained_bytes")?,
        })
    }
}

/// The changes, and the milliseconds that they took.
fn sums(stretches: &[Stretch]) -> (u64, u64) {
    stretches.iter().fold((0, 0), |sum, it| (sum.0 + it.changes, sum.1 + it.covered_ms))
}

/// Over the last two samples and the time since.
pub(super) async fn changes_per_second(db: &mut Db, stream: &Subscribed) -> Result<f64> {
    let from = step_of(stream.sampled_at, FINE.step_ms) - FINE.step_ms;
    let (changes, covered) = sums(&FINE.since(db, stream.id, from).await?);
    let since = stream.committed_at.map_or(0, |at| covered_ms(stream.sampled_at, at));
    Ok(per_second(changes + stream.unsampled_changes, covered + since))
}

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListStreamSamples,
) -> Result<Vec<StreamSample>> {
    let span = TimeDelta::minutes(request.minutes.unwrap_or(DEFAULT_MINUTES).into());
    if span.is_zero() || span > COARSE.kept {
        return Err(Problem::invalid("Samples go back 1 minute to 7 days.").field("minutes"));
    }
    let db = &mut *control.store.read().await?;
    let stream = StoredStream::find(db, &permit.workspace, &request.stream).await?;
    let Some(stream) = Subscribed::lookup(db, stream.id, request.env).await? else {
        return Ok(Vec::new());
    };
    let resolution = if span <= FINE.kept { FINE } else { COARSE };
    let steps = span.num_milliseconds() / resolution.step_ms;
    let width = (steps / (MAX_POINTS - 1) + 1) * resolution.step_ms;
    let stretches = resolution.since(db, stream.id, step_of(now() - span, width) + width).await?;
    let point = |stretches: &[Stretch]| {
        let (changes, covered) = sums(stretches);
        let start = Timestamp::from_timestamp_millis(step_of(stretches[0].at, width));
        StreamSample {
            at: start.unwrap_or_default(),
            changes_per_second: per_second(changes, covered),
            lag_ms: stretches.iter().filter_map(|it| it.lag_ms).max(),
            retained_bytes: stretches.iter().filter_map(|it| it.retained_bytes).max(),
        }
    };
    let points = stretches.chunk_by(|a, b| step_of(a.at, width) == step_of(b.at, width));
    Ok(points.take(MAX_POINTS as usize).map(point).collect())
}
