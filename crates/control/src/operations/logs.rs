//! An instance's log.

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    run::{GetLog, LOG_PAGE_SIZE, Level, LogLine, State},
    workflow::NodeKind,
};

use super::{
    brief::{BRIEF, Brief, Reason},
    runs,
    waiting::plight,
};
use crate::{Control, access::Permit, grants, scripts, store::Db};

/// An instance, with what decides which log is its own.
pub(crate) struct Logged {
    brief: Brief,
    dry: bool,
    attempts: u32,
    /// The attempt whose figures it shows.
    pub job: Option<Uuid>,
    finished_at: Option<Timestamp>,
}

/// `node` is the id of one of the run's instances, or a node's name. That stands for the node's
/// latest instance that has started, or else for its first.
pub(crate) async fn find(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    run: Uuid,
    node: &str,
) -> Result<Logged> {
    runs::find(db, permit, env, run).await?;
    sql!(
        "SELECT {BRIEF}, dry, attempts, job_id, finished_at FROM instances i WHERE i.id = COALESCE(
           (SELECT id FROM instances WHERE id = $2 AND run_id = $1),
           (SELECT id FROM instances WHERE run_id = $1 AND node_name = $3
            ORDER BY CASE WHEN started_at IS NULL THEN scheduled_at ELSE -scheduled_at END LIMIT 1))",
        run,
        node.parse::<Uuid>().ok(),
        node,
    )
    .first(db, |row| {
        Ok(Logged {
            brief: Brief::from_row(row)?,
            dry: row.get("dry")?,
            attempts: row.get("attempts")?,
            job: row.get("job_id")?,
            finished_at: row.get("finished_at")?,
        })
    })
    .await?
    .ok_or_else(|| Problem::not_found("node", node))
}

pub async fn get(control: Control, permit: Permit, request: GetLog) -> Result<Vec<LogLine>> {
    let GetLog { env, run, node, attempt, after, .. } = request;
    let db = &mut *control.store.read().await?;
    let instance = find(db, &permit, env, run, &node).await?;
    let job = match attempt {
        Some(attempt) => instance.job_of(db, attempt).await?,
        None => instance.job,
    };
    let Some(job) = job else {
        return Ok(instance.only_line().filter(|line| line.number > after).into_iter().collect());
    };
    let lines = sql!(
        "SELECT * FROM job_log WHERE job_id = $1 AND line > $2 ORDER BY line LIMIT {LOG_PAGE_SIZE}",
        job,
        after
    )
    .all(db, |row| {
        Ok(LogLine {
            number: row.get("line")?,
            at: row.get("logged_at")?,
            level: row.get("level")?,
            message: row.get("message")?,
            row_data_withheld: false,
            row_data: row.get("row_data")?,
        })
    })
    .await?;
    // Decided after the lines were read, so that it knows of every table that they may be of.
    let may_read_rows = grants::sees_rows_of_job(db, &permit, env, job).await?;
    scripts::output::shown(db, job, lines, may_read_rows).await
}

impl Logged {
    pub fn id(&self) -> Uuid {
        self.brief.reference.id
    }

    /// The attempt after the last one has no job yet, or needed none.
    async fn job_of(&self, db: &mut Db, attempt: u32) -> Result<Option<Uuid>> {
        let (it, attempts) = (&self.brief.reference, self.attempts);
        let job =
            sql!("SELECT id FROM jobs WHERE instance_id = $1 AND attempt = $2", it.id, attempt);
        match job.value(db).await? {
            None if self.job.is_some() || attempt != attempts + 1 => {
                Err(Problem::not_found(&format!("attempt {attempt} of"), &it.name.node)
                    .fix(format!("Its latest is attempt {}.", attempts.max(1)))
                    .field("attempt"))
            }
            job => Ok(job),
        }
    }

    /// How it ended without a job.
    fn only_line(&self) -> Option<LogLine> {
        let Brief { reference: it, reason, actor, .. } = &self.brief;
        let (level, message) = match (it.state, reason, actor) {
            (State::Succeeded, Some(Reason::Operator), Some(actor)) => {
                (Level::Info, format!("Set to success by {actor}."))
            }
            (State::Succeeded, ..) if it.kind == NodeKind::ZeroLoad && !self.dry => {
                (Level::Info, "Succeeded. A zero-load node runs no code.".into())
            }
            (State::Succeeded, ..) => (Level::Info, "Succeeded. A dry run runs no code.".into()),
            _ => (Level::Warn, format!("Not run. It {}.", plight(&self.brief))),
        };
        let at = self.finished_at?;
        Some(LogLine { number: 1, at, level, message, row_data: None, row_data_withheld: false })
    }
}
