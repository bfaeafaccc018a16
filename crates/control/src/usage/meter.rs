//! Counting what jobs use.

use std::collections::HashMap;

use chrono::TimeDelta;
use headrace_api::{
    Env, Result, Timestamp, Uuid,
    run::Progress,
    usage::{Amounts, ConsumerKind},
    workflow::NodeKind,
};

use crate::{
    Control,
    access::Scope,
    jobs::{Job, lane},
    store::{Db, Row, Statement, now},
};

/// A job that runs for longer is counted as it goes, so that each day gets its share.
const COUNT_EVERY: TimeDelta = TimeDelta::seconds(30);

/// What picks the jobs by their id follows.
const METERS: &str = "SELECT w.*, jobs.id AS job_id, jobs.env, lane, jobs.finished_at, i.node_kind,
      COALESCE(metered_at, jobs.started_at) AS counted_until,
      COALESCE(i.workflow_id, streams.id) AS owner_id,
      COALESCE(workflows.name, streams.name) AS owner_name
    FROM jobs JOIN workspaces w ON w.id = jobs.workspace_id
    LEFT JOIN instances i ON i.id = COALESCE(jobs.instance_id,
      (SELECT instance_id FROM jobs leading_job WHERE leading_job.id = jobs.lead_id))
    LEFT JOIN workflows ON workflows.id = i.workflow_id
    LEFT JOIN subscriptions s ON s.id = subscription_id
    LEFT JOIN streams ON streams.id = s.stream_id
    WHERE jobs.id";

/// A job, and whom its use is put down to.
pub(super) struct Meter {
    scope: Scope,
    env: Env,
    kind: ConsumerKind,
    /// A workflow's or a stream's id and name.
    owner: Option<(Uuid, String)>,
    /// It counts its own rows, which may go to another system or be merged into others.
    is_sync: bool,
    /// It only checks SQL that someone is typing.
    is_check: bool,
    has_ended: bool,
    /// Its run time is counted up to this. None if it has not started.
    counted_until: Option<Timestamp>,
}

impl Meter {
    pub async fn of(db: &mut Db, job: Uuid) -> Result<Option<Self>> {
        sql!("{METERS} = $1", job).first(db, Self::from_row).await
    }

    fn from_row(row: &Row) -> Result<Self> {
        let lane = row.get::<Option<String>>("lane")?.unwrap_or_default();
        let owner = row.get::<Option<Uuid>>("owner_id")?.zip(row.get("owner_name")?);
        let kind = match (lane.as_str(), &owner) {
            (lane::STREAM, Some(_)) => ConsumerKind::Stream,
            (_, Some(_)) => ConsumerKind::Workflow,
            (lane::SYNC, None) => ConsumerKind::Syncs,
            (lane::QUERY | lane::EXPORT | lane::PROFILE, None) => ConsumerKind::Queries,
            _ => ConsumerKind::Other,
        };
        Ok(Self {
            scope: Scope::from_row(row)?,
            env: row.get("env")?,
            kind,
            owner,
            is_sync: matches!(row.get("node_kind")?, Some(NodeKind::Sync | NodeKind::DatabaseSync)),
            is_check: lane == lane::CHECK,
            has_ended: row.get::<Option<Timestamp>>("finished_at")?.is_some(),
            counted_until: row.get("counted_until")?,
        })
    }

    fn consumer(&self) -> String {
        self.owner.as_ref().map_or(self.kind.to_string(), |(id, _)| id.to_string())
    }

    fn uncounted_ms(&self, until: Timestamp) -> u64 {
        let time = until - self.counted_until.unwrap_or(until);
        time.num_milliseconds().max(0).unsigned_abs()
    }

    fn at_end_of(&self, job: &Job) -> Amounts {
        let Progress { rows_read, rows_written, bytes_read, .. } =
            if self.is_sync { job.progress } else { Progress::default() };
        let run_ms = self.uncounted_ms(job.finished_at.unwrap_or_else(now));
        // A part of a distributed sync adds only its time to its lead's.
        let jobs = job.lead.is_none().into();
        Amounts { jobs, run_ms, rows_read, rows_written, bytes_read, bytes_written: 0 }
    }

    pub async fn add(&self, db: &mut Db, amounts: Amounts) -> Result<()> {
        sql!(
            "INSERT INTO usage_days AS so_far (workspace_id, day, env, consumer, jobs, run_ms,
               rows_read, rows_written, bytes_read, bytes_written)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (workspace_id, day, env, consumer) DO UPDATE
             SET jobs = so_far.jobs + $5, run_ms = so_far.run_ms + $6,
               rows_read = so_far.rows_read + $7, rows_written = so_far.rows_written + $8,
               bytes_read = so_far.bytes_read + $9, bytes_written = so_far.bytes_written + $10",
            self.scope.id,
            self.scope.usage_day().to_string(),
            self.env,
            self.consumer(),
            amounts.jobs,
            amounts.run_ms,
            amounts.rows_read,
            amounts.rows_written,
            amounts.bytes_read,
            amounts.bytes_written,
        )
        .run(db)
        .await?;
        let Some((id, name)) = &self.owner else { return Ok(()) };
        sql!(
            "INSERT INTO consumer_names AS known (workspace_id, consumer, kind, name)
             VALUES ($1, $2, $3, $4)
             ON CONFLICT (workspace_id, consumer) DO UPDATE SET name = $4 WHERE known.name <> $4",
            self.scope.id,
            id,
            self.kind.as_str(),
            name,
        )
        .run(db)
        .await
        .map(drop)
    }
}

/// For jobs that end in this transaction.
pub(crate) async fn note_ends(db: &mut Db, jobs: &[&Job]) -> Result<()> {
    let started = jobs.iter().filter(|job| job.started_at.is_some());
    let started: HashMap<_, _> = started.map(|&job| (job.id, job)).collect();
    let read = |row: &Row| Ok((row.get::<Uuid>("job_id")?, Meter::from_row(row)?));
    let mut sums = HashMap::new();
    for meters in Statement::among(METERS, &Vec::from_iter(started.keys())) {
        for (id, meter) in meters.all(db, read).await?.into_iter().filter(|it| !it.1.is_check) {
            let amounts = meter.at_end_of(started[&id]);
            let account = (meter.scope.id, meter.env, meter.consumer());
            sums.entry(account).or_insert((meter, Amounts::default())).1 += amounts;
        }
    }
    for (meter, amounts) in sums.into_values() {
        meter.add(db, amounts).await?;
    }
    Ok(())
}

/// For files that a job adds to a table in this transaction, with so many new rows.
pub(crate) async fn note_write(
    db: &mut Db,
    job: Uuid,
    table: Uuid,
    rows: u64,
    bytes: u64,
) -> Result<()> {
    let Some(meter) = Meter::of(db, job).await? else { return Ok(()) };
    sql!("UPDATE tables SET written_by = $2 WHERE id = $1", table, meter.consumer())
        .run(db)
        .await?;
    let rows_written = if meter.is_sync && !meter.has_ended { 0 } else { rows };
    meter.add(db, Amounts { rows_written, bytes_written: bytes, ..Amounts::default() }).await
}

/// For rows that a stream's job has passed on to another system.
pub(crate) async fn note_delivery(db: &mut Db, job: Uuid, rows_written: u64) -> Result<()> {
    if rows_written == 0 {
        return Ok(());
    }
    let Some(meter) = Meter::of(db, job).await? else { return Ok(()) };
    meter.add(db, Amounts { rows_written, ..Amounts::default() }).await
}

/// Counts the run time of the jobs that have been running for a while.
pub(crate) async fn count_running(control: &Control) -> Result<()> {
    const DUE: &str =
        "SELECT id FROM jobs WHERE state = 'running' AND COALESCE(metered_at, started_at) < $1";
    let due = || sql!("{DUE}", now() - COUNT_EVERY);
    if due().value::<Uuid>(&mut *control.store.read().await?).await?.is_none() {
        return Ok(());
    }
    let (mut db, until) = (control.store.write_unsynced().await?, now());
    for job in due().column(&mut db).await? {
        let Some(meter) = Meter::of(&mut db, job).await? else { continue };
        let run_ms = meter.uncounted_ms(until);
        meter.add(&mut db, Amounts { run_ms, ..Amounts::default() }).await?;
        sql!("UPDATE jobs SET metered_at = $2 WHERE id = $1", job, until).run(&mut db).await?;
    }
    db.commit().await
}

/// A job that was lost ran until it last renewed its `lease`, and not until now.
pub(crate) async fn skip_downtime(db: &mut Db, job: Uuid, lease: TimeDelta) -> Result<()> {
    sql!(
        "UPDATE jobs SET metered_at = COALESCE(metered_at, started_at) + ($1 - lease_expires_at)
         WHERE id = $2 AND state = 'running' AND lease_expires_at IS NOT NULL",
        now() + lease,
        job
    )
    .run(db)
    .await
    .map(drop)
}
