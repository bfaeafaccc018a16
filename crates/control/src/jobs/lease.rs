//! A runner's hold on its job: the lease, the reports that renew it, and the calls made under it.

use std::time::Duration;

use chrono::TimeDelta;
use headrace_api::{
    Done, Problem, ProblemKind, Result, Secret, Timestamp, Uuid,
    access::Activity,
    job::{BeginCommit, Orders, Report, ReportJob},
    run::{Progress, State},
};
use serde::{Serialize, de::DeserializeOwned};

use super::{Job, log};
use crate::{
    Control,
    access::Permit,
    queries,
    store::{Db, Json, Row, Statement, now},
    streams::events,
    vault::digest,
};

/// How long a runner has to let go of a job that has ended, before it is killed.
pub(super) const TIME_TO_STOP: TimeDelta = TimeDelta::seconds(10);

/// How long a runner or a worker may stay silent before it is taken for dead.
pub(crate) fn duration() -> TimeDelta {
    #[cfg(debug_assertions)]
    if let Some(millis) =
        std::env::var("HEADRACE_TEST_LEASE_MS").ok().and_then(|it| it.parse().ok())
    {
        return TimeDelta::milliseconds(millis);
    }
    TimeDelta::seconds(60)
}

/// The time between things that happen so many times in a lease.
pub fn period(times: u32) -> Duration {
    duration().to_std().unwrap_or_default() / times
}

/// Proof that the caller holds a job's lease. The job may have ended since.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub(crate) job: Uuid,
    /// Names the call that is being answered, if the runner may send it again.
    call: Option<Uuid>,
}

impl Lease {
    pub async fn authenticate(control: &Control, token: &Secret) -> Result<Self> {
        let held = sql!("SELECT id FROM jobs WHERE lease_digest = $1", digest(token.expose()));
        let job = held.value(&mut *control.store.glance().await?).await?;
        job.map(|job| Self { job, call: None }).ok_or_else(|| {
            Problem::new(ProblemKind::SignedOut, "This needs the lease of a running job.")
        })
    }

    #[must_use]
    pub fn for_call(self, call: Option<Uuid>) -> Self {
        Self { call, ..self }
    }

    /// The job, if it still runs. This is the check that closes every commit to an ended job.
    pub(crate) async fn running_job(self, db: &mut Db) -> Result<Job> {
        Some(Job::load(db, self.job).await?)
            .filter(|job| job.state == State::Running)
            .ok_or_else(Problem::cancelled)
    }

    /// The rights of the running job's user.
    pub(crate) async fn permit(self, db: &mut Db) -> Result<Permit> {
        self.running_job(db).await?.permit(db).await
    }

    /// The reply to this same call, if it has taken effect already. Ask in the write transaction.
    pub(crate) async fn earlier_reply<T: DeserializeOwned>(self, db: &mut Db) -> Result<Option<T>> {
        let Some(call) = self.call else { return Ok(None) };
        sql!("SELECT reply FROM job_calls WHERE job_id = $1 AND call_id = $2", self.job, call)
            .first(db, |row| row.json("reply"))
            .await
    }

    /// Notes, in the transaction of its effect, that this call has taken effect.
    pub(crate) async fn keep_reply(
        self,
        db: &mut Db,
        reply: &(impl Serialize + Sync),
    ) -> Result<()> {
        let Some(call) = self.call else { return Ok(()) };
        sql!(
            "INSERT INTO job_calls (job_id, call_id, reply) VALUES ($1, $2, $3)",
            self.job,
            call,
            Json(reply)
        )
        .run(db)
        .await
        .map(drop)
    }
}

/// Takes a job from its runner for good.
pub(super) async fn revoke(db: &mut Db, job: Uuid) -> Result<()> {
    sql!("UPDATE jobs SET lease_digest = NULL, lease_expires_at = NULL WHERE id = $1", job)
        .run(db)
        .await
        .map(drop)
}

/// For jobs that have ended, and so refuse any call that is repeated.
pub(super) async fn forget_calls(db: &mut Db, jobs: &[Uuid]) -> Result<()> {
    for statement in Statement::among("DELETE FROM job_calls WHERE job_id", jobs) {
        statement.run(db).await?;
    }
    Ok(())
}

pub async fn report(control: Control, lease: Lease, request: ReportJob) -> Result<Orders> {
    let ReportJob { report } = request;
    let has_log = !report.log.is_empty();
    if !has_log
        && report.results.is_empty()
        && is_current(&mut *control.store.glance().await?, lease.job, report.progress).await?
    {
        return Ok(Orders { stop: false });
    }
    let mut db = control.store.write_unsynced().await?;
    // Only the log would be the worse for being stored twice.
    let lease = lease.for_call(lease.call.filter(|_| has_log));
    if let Some(orders) = lease.earlier_reply(&mut db).await? {
        return Ok(orders);
    }
    let openings = control.openings.write(&mut db, lease.job).await?;
    let running = record(&mut db, lease.job, &report, Some(now() + duration())).await?;
    let orders = Orders { stop: running.is_none() };
    if running.is_some() {
        lease.keep_reply(&mut db, &orders).await?;
    }
    db.commit().await?;
    openings.committed();
    Ok(orders)
}

/// Whether a job runs with this progress and a lease that was renewed a moment ago. Most
/// heartbeats find that, and so write nothing.
async fn is_current(db: &mut Db, job: Uuid, progress: Progress) -> Result<bool> {
    let is_current = |row: &Row| {
        let (job, until) = (Job::from_row(row)?, row.get::<Option<Timestamp>>("lease_expires_at")?);
        let rows_written =
            if job.statements_done > 0 { job.progress } else { progress }.rows_written;
        Ok(job.state == State::Running
            && job.progress == Progress { rows_written, ..progress }
            && until.is_some_and(|until| (now() + duration() - until).abs() < duration() / 12))
    };
    let found = sql!("SELECT * FROM jobs WHERE id = $1", job).first(db, is_current).await?;
    Ok(found.unwrap_or_default())
}

/// Stores a report and gives the job, if that still runs. Its lease then lasts `until`, or is over.
pub(super) async fn record(
    db: &mut Db,
    job: Uuid,
    Report { progress, log, results }: &Report,
    until: Option<Timestamp>,
) -> Result<Option<Job>> {
    let running = sql!(
        "UPDATE jobs SET lease_expires_at = $3, rows_read = $4, bytes_read = $6, rows_dirty = $7,
           rows_written = CASE WHEN statements_done > 0 THEN rows_written ELSE $5 END,
           rows_filtered = $8, rows_expected = $9,
           lease_digest = CASE WHEN $3 IS NULL THEN NULL ELSE lease_digest END
         WHERE id = $1 AND state = $2 RETURNING *",
        job,
        State::Running,
        until,
        progress.rows_read,
        progress.rows_written,
        progress.bytes_read,
        progress.rows_dirty,
        progress.rows_filtered,
        progress.rows_expected,
    );
    let Some(job) = running.first(db, Job::from_row).await? else { return Ok(None) };
    if let Some(subscription) = job.subscription {
        return events::add(db, subscription, log).await.map(|()| Some(job));
    }
    queries::store_results(db, job.id, results).await?;
    for entry in log {
        log::append(db, job.id, entry).await?;
    }
    Ok(Some(job))
}

/// The check that closes another system to an ended job, and to a user who has lost the right.
pub async fn begin_commit(control: Control, lease: Lease, _: BeginCommit) -> Result<Done> {
    let mut db = control.store.write().await?;
    let job = lease.running_job(&mut db).await?;
    job.permit(&mut db).await?.require(Activity::WriteData.permission(job.env))?;
    sql!("UPDATE jobs SET committing = 1 WHERE id = $1", job.id).run(&mut db).await?;
    db.commit().await?;
    Ok(Done {})
}
