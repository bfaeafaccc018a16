//! Giving jobs to workers: each gets its work, with the rights and secrets of that moment, and a
//! lease.

use std::collections::{HashMap, hash_map::Entry};

use headrace_api::{
    ProblemKind, Result, Uuid,
    access::Activity,
    job::{Assignment, Intent, Work},
    run::State,
    server::STORE_UNREACHABLE,
};

use super::{Ending, Job, ending, lease, limits, note_staging};
use crate::{
    Control,
    access::Permit,
    catalog::cursors,
    files, groups, random_token, scheduler,
    store::{Db, Json, now},
    streams::supervision,
    vault::digest,
    workers::Member,
};

pub(crate) struct Award<'a> {
    /// It is running already if the reply that gave it to the worker was lost.
    pub job: Job,
    pub worker: &'a Member,
    /// The number of the worker's claim.
    pub claim: u64,
}

/// Gives each assignment with its worker's id. The jobs that can't start fail here.
pub(crate) async fn all(
    control: &Control,
    db: &mut Db,
    awards: Vec<Award<'_>>,
) -> Result<Vec<(Uuid, Assignment)>> {
    let (mut assigned, mut started, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    let mut permits = HashMap::new();
    if !awards.is_empty() {
        sql!("SAVEPOINT awards").run(db).await?;
    }
    for award in awards {
        let (job, worker) = (&award.job, award.worker);
        let permit = match permits.entry((job.authority(), &worker.group)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(permit(db, job, &worker.group).await),
        };
        let outcome = match permit {
            Ok(permit) => assign(control, db, permit, &award).await,
            Err(refusal) => Err(refusal.clone()),
        };
        match outcome {
            Ok(assignment) => {
                let attempt = job.attempt.filter(|_| job.state == State::Waiting);
                started.extend(attempt.map(|attempt| attempt.instance));
                assigned.push((worker.id, assignment));
            }
            // That is no verdict on the job.
            Err(problem) if problem.message == STORE_UNREACHABLE => return Err(problem),
            Err(problem) => {
                // PostgreSQL takes no statement after one that has failed, so this job would block
                // the queues for good. The jobs before it are given out in the next round.
                if problem.kind == ProblemKind::Internal {
                    sql!("ROLLBACK TO SAVEPOINT awards").run(db).await?;
                    assigned.clear();
                    started.clear();
                }
                failed.push((award.job, Ending::Failed(problem)));
            }
        }
    }
    scheduler::attempts_started(db, started).await?;
    ending::end_together(db, failed).await.map(|()| assigned)
}

async fn permit(db: &mut Db, job: &Job, group: &str) -> Result<Permit> {
    groups::require_usable(db, job.workspace, group).await?;
    job.permit(db).await
}

async fn assign(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    Award { job, worker, claim }: &Award<'_>,
) -> Result<Assignment> {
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
            let (work, timeout) = scheduler::work_of_attempt(control, db, permit, job).await?;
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
    let handed = files::hand_out(control, job, &mut work, worker.is_remote())?;
    let (lease, now) = (random_token(), now());
    // A job that is given again gets no more time, or a worker that hears no reply would keep it.
    sql!(
        "UPDATE jobs SET state = $2, worker_id = $3, claim_number = $4, lease_digest = $5,
           lease_expires_at = COALESCE(lease_expires_at, $6), started_at = $7, confined = $9,
           time_limit = CASE WHEN time_limit IS NULL OR time_limit > $8 THEN $8 ELSE time_limit END
         WHERE id = $1",
        job.id,
        State::Running,
        worker.id,
        claim,
        digest(lease.expose()),
        now + lease::duration(),
        now,
        time_limit,
        handed.confined.as_ref().map(Json),
    )
    .run(db)
    .await?;
    Ok(Assignment {
        job: job.id,
        lease,
        work,
        storage: control.settings.storage.clone(),
        shares_disk: handed.shares_disk,
        timezone: permit.workspace.timezone.name().into(),
        memory_limit: control.settings.job_memory,
    })
}
