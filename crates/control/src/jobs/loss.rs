//! Jobs whose runner, worker or server is gone. Each loses its lease, and so can commit no more.

use headrace_api::{Problem, Result, Uuid, group::DEFAULT_GROUP};

use super::{Ending, Job, UNFINISHED, end, lane, lease};
use crate::{
    Control,
    store::{Db, Row, Statement},
    usage::meter,
};

/// A job may be what kills its workers. After this many, a loss counts as a failure like any other.
const MOST_LOSSES: u32 = 3;

pub(crate) async fn held_by(db: &mut Db, worker: Uuid) -> Result<Vec<Uuid>> {
    sql!("SELECT id FROM jobs WHERE lease_expires_at IS NOT NULL AND worker_id = $1", worker)
        .column(db)
        .await
}

/// Takes a job from its runner for good, and gives it as it is then.
async fn take_back(control: &Control, db: &mut Db, job: Uuid) -> Result<Job> {
    control.openings.write(db, job).await?;
    control.openings.forget(job);
    lease::revoke(db, job).await?;
    lease::forget_calls(db, &[job]).await?;
    Job::load(db, job).await
}

/// Fails the job of a runner that is gone. `cause` continues "The job's process".
pub(crate) async fn runner_lost(
    control: &Control,
    db: &mut Db,
    job: Uuid,
    cause: &str,
) -> Result<()> {
    const LOOK: &str = "If this repeats, check the memory and the log of its server or worker.";
    let message = format!("The job's process {cause}.");
    let problem = match take_back(control, db, job).await?.subscription {
        Some(_) => Problem::interrupted(message).fix(LOOK),
        None => Problem::unavailable(message).fix(format!("Run it again. {LOOK}")),
    };
    end(db, job, Ending::Failed(problem)).await
}

/// Has a job tried again elsewhere, if it is a node's or a stream's. `cause` follows the name of
/// its worker in a sentence.
pub(crate) async fn worker_lost(
    control: &Control,
    db: &mut Db,
    job: Uuid,
    cause: &str,
) -> Result<()> {
    let found = sql!(
        "SELECT losses, name, token_id FROM jobs LEFT JOIN workers ON workers.id = worker_id
         WHERE jobs.id = $1",
        job
    );
    let read = |row: &Row| {
        let who = match (row.get::<Option<String>>("name")?, row.get::<Option<Uuid>>("token_id")?) {
            (Some(name), Some(_)) => format!("The worker `{name}`"),
            _ => "The server".to_owned(),
        };
        Ok((row.get::<u32>("losses")?, who))
    };
    let Some((losses, who)) = found.first(db, read).await? else { return Ok(()) };
    meter::skip_downtime(db, job, lease::duration()).await?;
    let job = take_back(control, db, job).await?;
    let message = format!("{who} {cause} before this job had finished.");
    let ending = match job.attempt {
        _ if job.subscription.is_some() => Ending::Lost(Problem::interrupted(message)),
        None => Ending::Lost(Problem::unavailable(message).fix("Run it again.")),
        // Nobody knows what a script has done so far.
        Some(_) if job.lane == lane::SCRIPT || job.script.is_some() => {
            Ending::Failed(Problem::unavailable(message))
        }
        Some(_) if losses < MOST_LOSSES => Ending::Lost(Problem::unavailable(message)),
        Some(_) => Ending::Failed(Problem::unavailable(message).fix(format!(
            "So it went with the {losses} attempts before it. Check the workers' memory and logs."
        ))),
    };
    end(db, job.id, ending).await?;
    let Some(attempt) = job.attempt.filter(|_| !job.state.is_final()) else { return Ok(()) };
    // A one-off sync has its connections and parameters nowhere but in its work.
    sql!(
        "UPDATE jobs SET losses = $2, sealed_work = $3 WHERE instance_id = $1 AND attempt = $4",
        attempt.instance,
        losses + 1,
        job.sealed_work,
        attempt.number + 1,
    )
    .run(db)
    .await
    .map(drop)
}

/// Ends the queued jobs that only this worker may take.
pub(crate) async fn end_reserved_for(db: &mut Db, worker: Uuid) -> Result<()> {
    let reserved = sql!("SELECT id FROM jobs WHERE state = 'waiting' AND for_worker = $1", worker);
    for job in reserved.column(db).await? {
        end(db, job, Ending::Stopped).await?;
    }
    Ok(())
}

/// For a server that has no other beside it, as it starts or stops. Ends every unfinished job but
/// for those that workers have, the nodes that are still queued, and the single syncs that are
/// queued for workers.
pub(crate) async fn end_interrupted(db: &mut Db) -> Result<()> {
    const ON_NO_WORKER: &str = "NOT EXISTS (SELECT 1 FROM workers WHERE workers.id = worker_id)";
    sql!("DELETE FROM workers WHERE token_id IS NULL").run(db).await?;
    let leased = sql!("SELECT id FROM jobs WHERE lease_expires_at IS NOT NULL AND {ON_NO_WORKER}");
    let leased: Vec<Uuid> = leased.column(db).await?;
    for &job in &leased {
        meter::skip_downtime(db, job, lease::duration()).await?;
        lease::revoke(db, job).await?;
    }
    lease::forget_calls(db, &leased).await?;
    let interrupted = sql!(
        "SELECT id FROM jobs
         WHERE {UNFINISHED} AND {ON_NO_WORKER} AND (state = 'running'
           OR sealed_work IS NOT NULL AND (instance_id IS NULL OR group_name = $1))",
        DEFAULT_GROUP
    );
    interrupt(db, interrupted).await
}

/// For a copy of an installation, which has no workers. Only the queued nodes stay.
pub(crate) async fn end_left_behind(db: &mut Db) -> Result<()> {
    end_interrupted(db).await?;
    let queued = sql!("SELECT id FROM jobs WHERE state = 'waiting' AND sealed_work IS NOT NULL");
    interrupt(db, queued).await
}

async fn interrupt(db: &mut Db, jobs: Statement) -> Result<()> {
    for job in jobs.column(db).await? {
        end(db, job, Ending::Interrupted).await?;
    }
    Ok(())
}
