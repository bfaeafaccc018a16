//! A runner's side of a job: claiming it, reporting on it and finishing it.

use chrono::TimeDelta;
use headrace_api::{
    Done, Problem, ProblemKind, Result, Secret, Uuid,
    access::Activity,
    history::Operation,
    job::{
        Assignment, BeginCommit, FinishJob, Folded, Intent, LogEntry, Orders, Outcome, Output,
        Report, ReportJob, TableWrite, Work,
    },
    run::State,
    source::SourceColumn,
};

use super::{Ending, Job, UNFINISHED, end, limits, log, note_staging, queue};
use crate::{
    Control,
    access::Permit,
    catalog::{commit, cursors, delta_log, writes},
    queries, random_token, scheduler,
    store::{Db, now},
    streams::{events, folding, supervision},
    sync::memory,
    upkeep::compaction,
    usage::meter,
    vault::digest,
};

/// How long a runner may stay silent before its job fails.
const LEASE: TimeDelta = TimeDelta::seconds(60);
/// How long a runner has to let go of a job that has ended, before it is killed.
pub(super) const TIME_TO_STOP: TimeDelta = TimeDelta::seconds(10);

/// Proof that the caller holds a job's lease. The job may have ended since.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub(crate) job: Uuid,
}

impl Lease {
    pub async fn authenticate(control: &Control, token: &Secret) -> Result<Self> {
        let held = sql!("SELECT id FROM jobs WHERE lease_digest = $1", digest(token.expose()));
        let job = held.value(&mut *control.store.read().await?).await?;
        job.map(|job| Self { job }).ok_or_else(|| {
            Problem::new(ProblemKind::SignedOut, "This needs the lease of a running job.")
        })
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
}

/// Gives a runner the next job. Jobs before it that can't start fail here.
pub async fn claim(control: &Control, runner: Uuid) -> Result<Option<Assignment>> {
    let slots = control.settings.slots;
    // Idle runners ask after every commit, so they look before they take the write lock.
    while queue::next(&mut *control.store.read().await?, slots).await?.is_some() {
        // A job that has committed nothing may as well never have been taken.
        let mut db = control.store.write_unsynced().await?;
        let Some(job) = queue::next(&mut db, slots).await? else { break };
        let job = Job::load(&mut db, job).await?;
        match assign(control, &mut db, runner, &job).await {
            Ok(assignment) => {
                if let Some(attempt) = job.attempt {
                    scheduler::attempt_started(&mut db, attempt.instance).await?;
                }
                return db.commit().await.map(|()| Some(assignment));
            }
            Err(problem) => end(&mut db, job.id, Ending::Failed(problem)).await?,
        }
        db.commit().await?;
    }
    Ok(None)
}

async fn assign(control: &Control, db: &mut Db, runner: Uuid, job: &Job) -> Result<Assignment> {
    let permit = job.permit(db).await?;
    let (mut work, time_limit) = match &job.sealed_work {
        Some(sealed) => {
            let work = control.vault.open(sealed)?;
            let limit = limits::of_work(&control.settings, &work);
            (work, limit)
        }
        None if job.subscription.is_some() => {
            (supervision::work(control, db, &permit.workspace, job.id).await?, None)
        }
        None => {
            permit.require(Activity::WriteData.permission(job.env))?;
            let (work, timeout) = scheduler::work_of_attempt(control, db, &permit, job).await?;
            (work, Some(timeout))
        }
    };
    match &mut work {
        Work::Sync(sync) => {
            permit.require(Activity::WriteData.permission(job.env))?;
            if let Some(table) = &sync.table {
                note_staging(db, job.id, table.id, Intent::Write).await?;
                // Another run may have moved it while this one was queued.
                sync.cursor = cursors::of_job(db, table.id, &sync.job).await?;
            }
        }
        Work::Compact { table, .. } => note_staging(db, job.id, table.id, Intent::Write).await?,
        Work::Fold { into, .. } => note_staging(db, job.id, *into, Intent::Write).await?,
        _ => {}
    }
    if let Some(seconds) = time_limit {
        limits::shorten_time_limit(db, job.id, seconds).await?;
    }
    let lease = random_token();
    sql!(
        "UPDATE jobs SET state = $2, runner_id = $3, lease_digest = $4, lease_expires_at = $5,
           started_at = $6
         WHERE id = $1",
        job.id,
        State::Running,
        runner,
        digest(lease.expose()),
        now() + LEASE,
        now(),
    )
    .run(db)
    .await?;
    Ok(Assignment {
        job: job.id,
        lease,
        work,
        storage: control.settings.storage.clone(),
        timezone: permit.workspace.timezone.name().into(),
        memory_limit: control.settings.job_memory,
    })
}

pub async fn report(control: Control, lease: Lease, request: ReportJob) -> Result<Orders> {
    let mut db = control.store.write_unsynced().await?;
    let openings = control.openings.write(&mut db, lease.job).await?;
    let is_running = record(&mut db, lease, &request.report).await?;
    db.commit().await?;
    openings.committed();
    Ok(Orders { stop: !is_running })
}

/// Stores a report and renews the lease, if the job still runs. Tells whether it does.
async fn record(db: &mut Db, Lease { job }: Lease, report: &Report) -> Result<bool> {
    let Report { progress, log, results } = report;
    let renewed = sql!(
        "UPDATE jobs SET lease_expires_at = $3, rows_read = $4, bytes_read = $6, rows_dirty = $7,
           rows_written = CASE WHEN statements_done > 0 THEN rows_written ELSE $5 END,
           rows_filtered = $8, rows_expected = $9
         WHERE id = $1 AND state = $2 RETURNING subscription_id",
        job,
        State::Running,
        now() + LEASE,
        progress.rows_read,
        progress.rows_written,
        progress.bytes_read,
        progress.rows_dirty,
        progress.rows_filtered,
        progress.rows_expected,
    )
    .value(db)
    .await?;
    let Some(subscription) = renewed else { return Ok(false) };
    if let Some(subscription) = subscription {
        return events::add(db, subscription, log).await.map(|()| true);
    }
    queries::store_results(db, job, results).await?;
    for entry in log {
        log::append(db, job, entry).await?;
    }
    Ok(true)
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

pub async fn finish(control: Control, lease: Lease, request: FinishJob) -> Result<Done> {
    let FinishJob { mut report, outcome } = request;
    let (mut answer, mut found) = (None, Vec::new());
    let is_sync = matches!(outcome, Outcome::Succeeded(Output::Synced { .. }));
    let write = match outcome {
        Outcome::Failed(problem) => Err(problem),
        Outcome::Succeeded(Output::Queried | Output::DatabaseSynced) => Ok(None),
        Outcome::Succeeded(Output::Rewritten(write) | Output::Compacted(write)) => Ok(Some(write)),
        Outcome::Succeeded(Output::Folded(folded)) => {
            publish_fold(&control, lease, &folded).await.map(|()| None)
        }
        Outcome::Succeeded(Output::Synced { write, source_columns }) => {
            found = source_columns;
            Ok(write)
        }
        Outcome::Succeeded(output) => {
            answer = Some(control.vault.seal(&output)?);
            Ok(None)
        }
    };
    let published = match write {
        Ok(Some(write)) => publish(&control, lease, &mut report, &write).await,
        outcome => outcome.map(drop),
    };
    // Any other job's changes are on disk already, with the record that they were made.
    let mut db = match is_sync {
        true => control.store.write().await?,
        false => control.store.write_unsynced().await?,
    };
    control.openings.write(&mut db, lease.job).await?;
    record(&mut db, lease, &report).await?;
    let job = Job::load(&mut db, lease.job).await?;
    if is_sync && published.is_ok() {
        remember_source(&control, &mut db, &job, &found).await?;
    }
    if let Some(answer) = answer {
        sql!("UPDATE jobs SET answer = $2 WHERE id = $1", job.id, answer).run(&mut db).await?;
    }
    release(&mut db, job.id, published.map_or_else(Ending::Failed, |()| Ending::Succeeded)).await?;
    db.commit().await?;
    control.openings.forget(job.id);
    if job.attempt.is_some() || job.user.is_none() {
        // Uploads and results can be large. Upkeep removes the folder if this doesn't.
        tokio::spawn(tokio::fs::remove_dir_all(control.settings.storage.scratch(job.id)));
    }
    Ok(Done {})
}

async fn remember_source(
    control: &Control,
    db: &mut Db,
    job: &Job,
    found: &[SourceColumn],
) -> Result<()> {
    match job.sealed_work.as_ref().map(|sealed| control.vault.open(sealed)).transpose()? {
        Some(Work::Sync(work)) => memory::remember(db, job.workspace, job.env, &work, found).await,
        _ => Ok(()),
    }
}

/// The commit. The job is marked as having published in the same transaction, and is ended only
/// once the Delta log has the entry, so that success means both are on disk.
async fn publish(
    control: &Control,
    lease: Lease,
    report: &mut Report,
    write: &TableWrite,
) -> Result<()> {
    let mut db = control.store.write().await?;
    let job = lease.running_job(&mut db).await?;
    let permit = job.permit(&mut db).await?;
    let own = sql!(
        "SELECT COUNT(*) FROM staging WHERE job_id = $1 AND table_id = $2",
        job.id,
        write.table
    );
    if own.count(&mut db).await? == 0 {
        return Err(Problem::internal("a job staged files for another table than its own"));
    }
    control.openings.write(&mut db, job.id).await?;
    match job.sealed_work.map(|sealed| control.vault.open(&sealed)).transpose()? {
        Some(Work::Compact { groups, .. }) => {
            compaction::publish(&mut db, &permit, job.id, &groups, write).await?;
        }
        Some(Work::Rewrite { snapshot, definition }) => {
            // Without a user, it widens a stream's daily table.
            if job.user.is_some() {
                permit.require(Activity::ChangeTables.permission(job.env))?;
            }
            let before = &snapshot.table.definition;
            commit::publish_rewrite(&mut db, &permit, job.id, before, &definition, write).await?;
        }
        _ => {
            permit.require(Activity::WriteData.permission(job.env))?;
            writes::publish(&mut db, &permit, job.id, write).await?;
        }
    }
    // A merge's files also hold the rows that it leaves as they were.
    if write.operation != Operation::Merge {
        report.progress.rows_written = write.files.iter().map(|file| file.rows).sum();
    }
    record(&mut db, lease, report).await?;
    sql!("UPDATE jobs SET published = 1 WHERE id = $1", lease.job).run(&mut db).await?;
    db.commit().await?;
    report.log.clear();
    if let Some(problem) = delta_log::catch_up_or_warn(control, write.table).await {
        let message = format!(
            "The rows are committed, but other programs see them only once the Delta log can be \
             written: {problem}"
        );
        report.log.push(LogEntry::warn(message));
    }
    Ok(())
}

async fn publish_fold(control: &Control, lease: Lease, folded: &Folded) -> Result<()> {
    let mut db = control.store.write().await?;
    let job = lease.running_job(&mut db).await?;
    let permit = job.permit(&mut db).await?;
    let Work::Fold { files, into } = control.vault.open(&job.sealed_work.unwrap_or_default())?
    else {
        return Err(Problem::internal("a job sent a fold that it was not asked for"));
    };
    let tables = folding::publish(&mut db, &permit, job.id, &files, into, folded).await?;
    sql!("UPDATE jobs SET published = 1 WHERE id = $1", job.id).run(&mut db).await?;
    db.commit().await?;
    delta_log::catch_up_together(control, &tables).await;
    Ok(())
}

/// Takes a job from its runner for good, and ends it unless it has ended.
async fn release(db: &mut Db, job: Uuid, ending: Ending) -> Result<()> {
    sql!("UPDATE jobs SET lease_digest = NULL, lease_expires_at = NULL WHERE id = $1", job)
        .run(db)
        .await?;
    end(db, job, ending).await
}

/// Fails the job of a runner that is gone. `cause` continues "The job's process".
pub async fn runner_lost(control: &Control, runner: Uuid, cause: &str) -> Result<()> {
    let mut db = control.store.write().await?;
    let held =
        sql!("SELECT id FROM jobs WHERE lease_expires_at IS NOT NULL AND runner_id = $1", runner);
    for job in held.column(&mut db).await? {
        let message = format!("The job's process {cause}.");
        let problem = match Job::load(&mut db, job).await?.subscription {
            Some(_) => Problem::interrupted(message)
                .fix("If this repeats, check the server's memory and its log."),
            None => Problem::unavailable(message)
                .fix("Run it again. If this repeats, check the server's memory and its log."),
        };
        control.openings.write(&mut db, job).await?;
        control.openings.forget(job);
        release(&mut db, job, Ending::Failed(problem)).await?;
    }
    db.commit().await
}

/// Runners whose lease has run out. Each is to be killed, and then reported as lost.
pub async fn overdue_runners(control: &Control) -> Result<Vec<Uuid>> {
    sql!("SELECT runner_id FROM jobs WHERE lease_expires_at < $1", now())
        .column(&mut *control.store.read().await?)
        .await
}

/// Ends every job that an earlier server left unfinished, but for the nodes that are still queued.
pub(crate) async fn end_interrupted(control: &Control) -> Result<()> {
    let mut db = control.store.write().await?;
    meter::skip_downtime(&mut db, LEASE).await?;
    sql!(
        "UPDATE jobs SET lease_digest = NULL, lease_expires_at = NULL
         WHERE lease_expires_at IS NOT NULL"
    )
    .run(&mut db)
    .await?;
    let interrupted = sql!(
        "SELECT id FROM jobs WHERE {UNFINISHED} AND (state = 'running' OR sealed_work IS NOT NULL)"
    );
    for job in interrupted.column(&mut db).await? {
        end(&mut db, job, Ending::Interrupted).await?;
    }
    db.commit().await
}
