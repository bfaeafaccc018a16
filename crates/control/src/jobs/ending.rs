//! How a job ends, and what that means for its instance.

use headrace_api::{Problem, ProblemKind, Result, Uuid, run::State};
use headrace_schedule::decide::Outcome;

use super::{Job, UNFINISHED, lease, log};
use crate::{
    audit::reads,
    scheduler,
    store::{Db, Json, Statement, now},
    streams::supervision,
    usage::meter,
};

pub(crate) enum Ending {
    Succeeded,
    Failed(Problem),
    TimedOut(Problem),
    /// By the server's stop.
    Interrupted,
    /// With its worker, or with one of several servers.
    Lost(Problem),
    Stopped,
}

impl Ending {
    /// None if the job goes on. One that has published succeeds, whatever happens to it later.
    fn outcome(self, job: &Job) -> Option<(Outcome, Option<Problem>)> {
        // Nobody knows how much of its change the other system has.
        let unless_committing =
            |outcome| if job.committing { Outcome::FailedForGood } else { outcome };
        Some(match self {
            _ if job.state.is_final() => return None,
            Self::Stopped if job.is_past_stopping() => return None,
            _ if job.published => (Outcome::Succeeded, None),
            Self::Succeeded => (Outcome::Succeeded, None),
            Self::Stopped => (Outcome::Stopped, None),
            Self::Failed(problem) if problem.kind == ProblemKind::Cancelled => {
                (Outcome::Stopped, Some(problem))
            }
            Self::Failed(problem) => (unless_committing(Outcome::Failed), Some(problem)),
            Self::TimedOut(problem) => (Outcome::FailedForGood, Some(problem)),
            Self::Lost(problem) => (unless_committing(Outcome::Interrupted), Some(problem)),
            Self::Interrupted => {
                let problem = match job.subscription {
                    Some(_) => Problem::interrupted("The server was restarted."),
                    None => {
                        Problem::unavailable("The server stopped before this job had finished.")
                    }
                };
                match job.user {
                    Some(_) => (Outcome::FailedForGood, Some(problem.fix("Run it again."))),
                    // A new attempt would not be the script's.
                    None if job.script.is_some() => (Outcome::FailedForGood, Some(problem)),
                    None => (unless_committing(Outcome::Interrupted), Some(problem)),
                }
            }
        })
    }
}

/// Ends a job unless it has ended, and moves its instance or its stream on.
pub(crate) async fn end(db: &mut Db, job: Uuid, ending: Ending) -> Result<()> {
    let job = Job::load(db, job).await?;
    end_together(db, vec![(job, ending)]).await
}

/// The same for several, in fewer statements.
pub(super) async fn end_together(db: &mut Db, jobs: Vec<(Job, Ending)>) -> Result<()> {
    let mut ended = Vec::new();
    for (mut job, ending) in jobs {
        if let Some(outcome) = mark(db, &mut job, ending).await? {
            ended.push((job, outcome));
        }
    }
    wind_up(db, &Vec::from_iter(ended.iter().map(|(job, _)| job))).await?;
    let mut attempts = Vec::new();
    for (job, outcome) in ended {
        match job.attempt {
            Some(attempt) => attempts.push((attempt.instance, job, outcome)),
            None if job.subscription.is_some() => supervision::job_ended(db, &job).await?,
            None => {}
        }
    }
    scheduler::attempts_ended(db, attempts).await
}

/// Stops all that a user has started, in one workspace or in every one.
pub(crate) async fn stop_all_of(db: &mut Db, user: Uuid, workspace: Option<Uuid>) -> Result<()> {
    // `CROSS JOIN` has SQLite start from the runs, which are far fewer.
    let instances = sql!(
        "SELECT instances.* FROM runs CROSS JOIN instances
         WHERE run_id = runs.id AND runs.finished_at IS NULL AND kind <> 'scheduled'
           AND $1 IN (runs.user_id, instances.user_id) AND ($2 IS NULL OR runs.workspace_id = $2)",
        user,
        workspace,
    );
    scheduler::stop_instances(db, instances, None).await?;
    let others = sql!(
        "SELECT id FROM jobs
         WHERE {UNFINISHED} AND user_id = $1 AND ($2 IS NULL OR workspace_id = $2)",
        user,
        workspace,
    );
    for job in others.column(db).await? {
        end(db, job, Ending::Stopped).await?;
    }
    Ok(())
}

/// Ends a job unless it has ended, and then tells how. The caller sees to its instance.
pub(crate) async fn close(db: &mut Db, job: &mut Job, ending: Ending) -> Result<Option<Outcome>> {
    let Some(outcome) = mark(db, job, ending).await? else { return Ok(None) };
    wind_up(db, &[job]).await.map(|()| Some(outcome))
}

/// Gives a job its final state, and stops the jobs that it has started.
async fn mark(db: &mut Db, job: &mut Job, ending: Ending) -> Result<Option<Outcome>> {
    let Some((mut outcome, problem)) = ending.outcome(job) else { return Ok(None) };
    // A held batch waits for someone's decision, and a retry would take its place.
    if outcome == Outcome::Failed && crate::quality::is_holding(db, job.id).await? {
        outcome = Outcome::FailedForGood;
    }
    job.state = match outcome {
        Outcome::Succeeded => State::Succeeded,
        Outcome::Stopped => State::Stopped,
        Outcome::Failed | Outcome::FailedForGood | Outcome::Interrupted => State::Failed,
    };
    (job.problem, job.finished_at) = (problem, Some(now()));
    if job.state != State::Succeeded && job.statements_done == 0 {
        job.progress.rows_written = 0;
    }
    let closed = sql!(
        "UPDATE jobs SET state = $2, problem = $3, rows_written = $4, finished_at = $5,
           sealed_work = NULL,
           lease_expires_at = CASE WHEN lease_digest IS NULL THEN NULL ELSE $6 END
         WHERE id = $1 AND finished_at IS NULL",
        job.id,
        job.state,
        job.problem.as_ref().map(Json),
        job.progress.rows_written,
        job.finished_at,
        now() + lease::TIME_TO_STOP,
    );
    // Another job's end has taken it along, since it was loaded.
    if closed.run(db).await? == 0 {
        return Ok(None);
    }
    if job.has_parts {
        Box::pin(crate::sync::parts::dismiss(db, job.id)).await?;
    }
    if job.lane == super::lane::SCRIPT {
        Box::pin(crate::scripts::stop_started(db, job.id)).await?;
    }
    crate::metrics::count_end(job);
    reads::note_refusal(db, job).await?;
    Ok(Some(outcome))
}

/// The rest of what an end takes, in as many statements for many jobs as for one.
async fn wind_up(db: &mut Db, jobs: &[&Job]) -> Result<()> {
    // A part that was lost may have left files. The note has upkeep look for them.
    let tidy = jobs.iter().filter(|job| job.state == State::Succeeded && !job.has_parts);
    let tidy: Vec<_> = tidy.map(|job| job.id).collect();
    for statement in Statement::among("DELETE FROM staging WHERE job_id", &tidy) {
        statement.run(db).await?;
    }
    log::conclude(db, jobs).await?;
    meter::note_ends(db, jobs).await
}
