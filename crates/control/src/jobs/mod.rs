//! The queue of work for runners.
//!
//! A job waits, runs under a lease, and ends once: `ending` has the only way into a final state.

pub(crate) mod assign;
mod ending;
mod finish;
pub mod lease;
mod limits;
pub(crate) mod log;
pub(crate) mod loss;
pub(crate) mod opened;
mod publish;
pub(crate) mod queue;

use std::time::Duration;

pub(crate) use ending::{Ending, close, end, stop_all_of};
pub(crate) use finish::Returns;
pub use finish::finish;
use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    access::Activity,
    job::{Intent, Output, Work},
    run::{Progress, State},
};
pub use lease::Lease;
pub(crate) use limits::shorten_time_limit;
pub use limits::{MAX_TIME_LIMIT, end_overrun};

use crate::{
    Control,
    access::{Actor, Permit, Scope},
    store::{Db, Row},
};

/// How long someone waits for a connection test, a table list or a preview.
const ANSWER_WITHIN: Duration = Duration::from_secs(120);

/// A SQL condition on jobs.
pub(crate) const UNFINISHED: &str = "state IN ('waiting', 'running')";

/// Selects the jobs that may yet write the row of `tables` in an outer query.
pub(crate) const WRITERS: &str = "SELECT 1 FROM staging JOIN jobs ON jobs.id = job_id
    WHERE staging.table_id = tables.id AND (finished_at IS NULL
      OR jobs.id IN (SELECT job_id FROM held_batches WHERE state = 'held'))";

/// Each lane has its own slots, so that one kind of long job holds up no other kind.
pub(crate) mod lane {
    /// The attempts of instances, SQL nodes among them.
    pub const SYNC: &str = "sync";
    pub const REWRITE: &str = "rewrite";
    pub const QUERY: &str = "query";
    pub const INSPECT: &str = "inspect";
    pub const CHECK: &str = "check";
    pub const EXPORT: &str = "export";
    pub const PROFILE: &str = "profile";
    /// Its jobs come one at a time.
    pub const UPKEEP: &str = "upkeep";
    /// The same, so that folds and compactions never wait for each other.
    pub const FOLD: &str = "fold";
    /// Its jobs need no slot and have no time limit.
    pub const STREAM: &str = "stream";
    /// The attempts of shell and Python nodes, which only workers that allow scripts take.
    pub const SCRIPT: &str = "script";

    pub const ALL: [&str; 11] =
        [STREAM, QUERY, INSPECT, CHECK, EXPORT, PROFILE, REWRITE, SYNC, SCRIPT, UPKEEP, FOLD];
}

fn lane_of(work: &Work) -> &'static str {
    match work {
        Work::Sync(_) | Work::SyncPart { .. } | Work::SyncDatabase(_) | Work::SqlNode { .. } => {
            lane::SYNC
        }
        Work::Script(_) => lane::SCRIPT,
        Work::Rewrite { .. } => lane::REWRITE,
        Work::Compact { .. } => lane::UPKEEP,
        Work::Fold { .. } => lane::FOLD,
        Work::Stream(_) => lane::STREAM,
        Work::CheckSql { .. } | Work::CheckRowFilter { .. } | Work::Trace(_) => lane::CHECK,
        Work::Export { .. } => lane::EXPORT,
        Work::CheckRules(_) | Work::Profile { .. } | Work::Diff(_) => lane::PROFILE,
        Work::Sql { .. } => lane::QUERY,
        Work::TestConnection { .. }
        | Work::ListSourceTables { .. }
        | Work::Preview { .. }
        | Work::PreviewSync(_)
        | Work::SurveyDatabase(_)
        | Work::BrowseSource { .. }
        | Work::FindShards { .. }
        | Work::PrecheckStream { .. }
        | Work::PrecheckDelivery { .. }
        | Work::MeasureRetained(_)
        | Work::Unsubscribe(_) => lane::INSPECT,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Attempt {
    pub instance: Uuid,
    /// Counts from 1.
    pub number: u32,
}

pub(crate) struct Job {
    pub id: Uuid,
    pub workspace: Uuid,
    pub env: Env,
    /// None for upkeep, a stream and a deployed node.
    pub user: Option<Uuid>,
    pub state: State,
    pub lane: String,
    pub attempt: Option<Attempt>,
    /// For a stream's job.
    pub subscription: Option<Uuid>,
    /// The job of the shell or Python node that has started it.
    pub script: Option<Uuid>,
    /// For a part of a distributed sync, the job that it reads for.
    pub lead: Option<Uuid>,
    pub has_parts: bool,
    /// The worker or the server that has taken it.
    pub worker: Option<Uuid>,
    pub sealed_work: Option<String>,
    /// For a worker's job that runs no SQL.
    pub confined: Option<crate::files::confinement::Confinement>,
    pub published: bool,
    /// It has leave to change another system, and has to be left to finish.
    pub committing: bool,
    pub progress: Progress,
    /// How many of a SQL node's statements are not to run again, or how many of a database's
    /// tables it has landed.
    pub statements_done: u32,
    pub problem: Option<Problem>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

impl Job {
    pub(crate) fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            workspace: row.get("workspace_id")?,
            env: row.get("env")?,
            user: row.get("user_id")?,
            state: row.get("state")?,
            lane: row.get("lane")?,
            attempt: match row.get("instance_id")? {
                Some(instance) => Some(Attempt { instance, number: row.get("attempt")? }),
                None => None,
            },
            subscription: row.get("subscription_id")?,
            script: row.get("script_id")?,
            lead: row.get("lead_id")?,
            has_parts: row.get("has_parts")?,
            worker: row.get("worker_id")?,
            sealed_work: row.get("sealed_work")?,
            confined: row.optional_json("confined")?,
            published: row.get("published")?,
            committing: row.get("committing")?,
            progress: Progress {
                rows_read: row.get("rows_read")?,
                rows_written: row.get("rows_written")?,
                rows_dirty: row.get("rows_dirty")?,
                rows_filtered: row.get("rows_filtered")?,
                bytes_read: row.get("bytes_read")?,
                rows_expected: row.get("rows_expected")?,
            },
            statements_done: row.get("statements_done")?,
            problem: row.optional_json("problem")?,
            started_at: row.get("started_at")?,
            finished_at: row.get("finished_at")?,
        })
    }

    /// The rights that the job's user has now, or else the workspace's or upkeep's.
    pub(crate) async fn permit(&self, db: &mut Db) -> Result<Permit> {
        if let Some(script) = self.script.or((self.lane == lane::SCRIPT).then_some(self.id)) {
            return crate::scripts::rights::permit(db, script).await;
        }
        match (self.user, self.is_for_node()) {
            (None, false) => Permit::for_upkeep(db, self.workspace).await,
            (None, true) => Scope::load(db, self.workspace).await.map(Permit::for_workspace),
            (Some(user), _) => {
                let actor = Actor::load(db, user).await?;
                let scope = Scope::load(db, self.workspace).await?;
                let is_for_draft = self.is_for_node() && self.env == Env::Dev;
                Ok(Permit { is_for_draft, ..Permit::for_job(db, actor, scope).await? })
            }
        }
    }

    /// All that decides its [`permit`](Self::permit).
    fn authority(&self) -> impl Eq + std::hash::Hash + use<> {
        let script = self.script.or((self.lane == lane::SCRIPT).then_some(self.id));
        (self.workspace, self.env, self.user, self.is_for_node(), script)
    }

    /// Whether it is an instance's attempt, or a part of one.
    fn is_for_node(&self) -> bool {
        self.attempt.is_some() || self.lead.is_some()
    }

    /// Whether it is past the point at which it could leave its target as it was.
    pub(crate) fn is_past_stopping(&self) -> bool {
        self.published || self.committing
    }

    pub(crate) async fn load(db: &mut Db, id: Uuid) -> Result<Self> {
        let found = sql!("SELECT * FROM jobs WHERE id = $1", id).first(db, Self::from_row).await?;
        found.ok_or_else(|| Problem::conflict("The job's workspace has been deleted."))
    }
}

pub(crate) async fn enqueue(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    env: Env,
    work: &Work,
) -> Result<Uuid> {
    enqueue_in(control, db, permit, env, None, work).await
}

/// Queues a job in a resource group, which the workspace must be allowed to use.
pub(crate) async fn enqueue_in(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    env: Env,
    group: Option<&str>,
    work: &Work,
) -> Result<Uuid> {
    let (id, group) = (Uuid::now_v7(), headrace_api::group::chosen(group));
    crate::groups::require_usable(db, permit.workspace.id, &group).await?;
    sql!(
        "INSERT INTO jobs (id, workspace_id, env, user_id, state, lane, sealed_work, group_name)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        id,
        permit.workspace.id,
        env,
        permit.user_id(),
        State::Waiting,
        lane_of(work),
        control.vault.seal(work)?,
        group,
    )
    .run(db)
    .await?;
    crate::scripts::adopt(db, permit, id).await.map(|()| id)
}

/// Notes where a job may stage files, so that upkeep finds them if it never publishes them.
pub(crate) async fn note_staging(
    db: &mut Db,
    job: Uuid,
    table: Uuid,
    intent: Intent,
) -> Result<()> {
    crate::grants::traces::note_write(db, job, table).await?;
    sql!(
        "INSERT INTO staging (job_id, table_id, modifies) VALUES ($1, $2, $3)
         ON CONFLICT (job_id, table_id) DO UPDATE SET modifies = 1 WHERE $3 = 1",
        job,
        table,
        intent == Intent::Modify
    )
    .run(db)
    .await
    .map(drop)
}

/// Has a runner answer a question. The answer may hold rows, so it isn't kept.
pub(crate) async fn ask(
    control: &Control,
    permit: &Permit,
    env: Env,
    work: &Work,
) -> Result<Output> {
    ask_in(control, permit, env, None, work).await
}

/// The same, of a runner in a resource group.
pub(crate) async fn ask_in(
    control: &Control,
    permit: &Permit,
    env: Env,
    group: Option<&str>,
    work: &Work,
) -> Result<Output> {
    ask_until(control, permit, env, group, work, std::future::pending()).await
}

/// The same, but the job is stopped once nobody waits for its answer.
pub(crate) async fn ask_until(
    control: &Control,
    permit: &Permit,
    env: Env,
    group: Option<&str>,
    work: &Work,
    given_up: impl Future<Output = ()>,
) -> Result<Output> {
    let mut db = control.store.write_unsynced().await?;
    let job = enqueue_in(control, &mut db, permit, env, group, work).await?;
    db.commit().await?;
    // Other work has a time limit of its own.
    let patience = if lane_of(work) == lane::INSPECT { ANSWER_WITHIN } else { Duration::MAX };
    let waited = tokio::select! {
        ended = tokio::time::timeout(patience, await_success(control, job)) => ended.map_err(|_| {
            Problem::unavailable("The data source gave no answer within two minutes.")
                .fix("Check that it is up and not overloaded, then try again.")
        }),
        () = given_up => Err(Problem::cancelled()),
    };
    let ended = match waited {
        Ok(ended) => ended,
        Err(problem) => {
            let mut db = control.store.write().await?;
            end(&mut db, job, Ending::Stopped).await?;
            return db.commit().await.and(Err(problem));
        }
    };
    let answer = forget(control, job).await?;
    ended?;
    control.vault.open(&answer.unwrap_or_default())
}

/// For upkeep, whose jobs are many and of no interest afterwards.
pub(crate) async fn await_and_forget(control: &Control, job: Uuid) -> Result<()> {
    let ended = await_success(control, job).await;
    forget(control, job).await.and(ended)
}

/// Removes the row of a job that has ended, and gives its sealed answer.
async fn forget(control: &Control, job: Uuid) -> Result<Option<String>> {
    let mut db = control.store.write_unsynced().await?;
    // A job that was ended for it keeps its row, so that its runner is killed unless it lets go.
    let answer: Option<Option<String>> =
        sql!("DELETE FROM jobs WHERE id = $1 AND lease_digest IS NULL RETURNING answer", job)
            .value(&mut db)
            .await?;
    db.commit().await.map(|()| answer.flatten())
}

pub(crate) async fn await_success(control: &Control, job: Uuid) -> Result<()> {
    let mut commits = control.store.commits();
    loop {
        let job = Job::load(&mut *control.store.read().await?, job).await?;
        match job.state {
            State::Succeeded => return Ok(()),
            State::Waiting | State::Running => {
                commits.changed().await.map_err(Problem::internal)?
            }
            _ => return Err(job.problem.unwrap_or_else(Problem::cancelled)),
        }
    }
}

/// A job's problem, without values that this member may not read. It doesn't tell which table
/// they are of, so any policy in the workspace withholds them. A node's log is more exact.
pub(crate) fn as_seen_by(permit: &Permit, env: Env, mut problem: Problem) -> Problem {
    if permit.is_guarded || !permit.has(Activity::ReadData.permission(env)) {
        problem.row_data = None;
    }
    problem
}
