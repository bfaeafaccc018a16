//! Instances in full: with their nodes, their figures and their attempts.

use std::collections::HashMap;

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    access::Activity,
    instance::Attempt,
    run::{Instance, Progress, State},
};

use super::{
    brief::{BRIEF, Brief},
    cause,
};
use crate::{
    access::Permit,
    grants,
    store::{Db, Row},
};

/// Which instances are meant. The caller has checked that they are the member's to see.
#[derive(Clone, Copy)]
pub(super) enum Among {
    Run(Uuid),
    One(Uuid),
}

impl Among {
    /// A column of `instances`, and its value.
    pub(super) fn key(self) -> (&'static str, Uuid) {
        match self {
            Self::Run(run) => ("run_id", run),
            Self::One(instance) => ("id", instance),
        }
    }
}

pub(super) struct Record {
    pub brief: Brief,
    pub unmet_parents: u64,
    pub wake_at: Option<Timestamp>,
    pub retries: u32,
    pub retries_used: u32,
}

impl Record {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            brief: Brief::from_row(row)?,
            unmet_parents: row.get("unmet_parents")?,
            wake_at: row.get("wake_at")?,
            retries: row.get("retries")?,
            retries_used: row.get("retries_used")?,
        })
    }
}

/// In running order, as this member may see them.
pub(super) async fn load(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    among: Among,
) -> Result<Vec<Instance>> {
    let (column, id) = among.key();
    let seen = |problem| permit.has(Activity::ReadLogs.permission(env)).then_some(problem);
    let mut found = sql!(
        "SELECT {BRIEF}, i.place, i.version, i.dry, i.attempts, i.unmet_parents, i.wake_at, i.retries,
           i.retries_used, i.started_at, i.finished_at, target, drawn, inferred, position,
           rows_read, jobs.rows_written, rows_dirty, rows_filtered, bytes_read, rows_expected,
           log_lines, problem, i.rows_written AS rows_landed, i.job_id AS last_job
         FROM instances i JOIN node_specs ON node_specs.id = i.spec_id
         LEFT JOIN jobs ON jobs.id = i.job_id WHERE i.{column} = $1",
        id
    )
    .all(db, |row| {
        let (record, job) = (Record::from_row(row)?, row.get::<Option<Uuid>>("last_job")?);
        Ok((row.get::<i64>("place")?, instance(row, &record.brief, seen)?, record, job))
    })
    .await?;
    for (_, instance, _, job) in &mut found {
        if let Some(problem) = instance.problem.as_mut().filter(|it| it.row_data.is_some())
            && let Some(job) = *job
            && !grants::sees_rows_of_job(db, permit, env, job).await?
        {
            problem.row_data = None;
        }
    }
    found.sort_by(|(place, it, ..), (other_place, other, ..)| {
        (place, &it.name, it.scheduled_at).cmp(&(other_place, &other.name, other.scheduled_at))
    });
    let (mut instances, records): (Vec<_>, Vec<_>) =
        found.into_iter().map(|(_, instance, record, _)| (instance, record)).unzip();
    let sentences = cause::explain(db, permit, among, &records).await?;
    for (instance, sentence) in instances.iter_mut().zip(sentences) {
        instance.waiting = sentence;
    }
    Ok(instances)
}

fn instance(
    row: &Row,
    brief: &Brief,
    seen: impl Fn(Problem) -> Option<Problem>,
) -> Result<Instance> {
    let reference = &brief.reference;
    let figure = |column| row.get::<Option<u64>>(column).map(Option::unwrap_or_default);
    let (mut after, inferred): (Vec<String>, Vec<String>) =
        (row.json("drawn")?, row.json("inferred")?);
    after.extend_from_slice(&inferred);
    let finished_at: Option<Timestamp> = row.get("finished_at")?;
    Ok(Instance {
        id: reference.id,
        name: reference.name.node.clone(),
        kind: reference.kind,
        table: row.get("target")?,
        after,
        inferred,
        position: row.optional_json("position")?,
        scheduled_at: reference.scheduled_at,
        version: row.get("version")?,
        dry: row.get("dry")?,
        attempts: row.get("attempts")?,
        state: reference.state,
        waiting: None,
        progress: Progress {
            rows_read: figure("rows_read")?,
            // A whole-database sync may have landed tables in earlier attempts too.
            rows_written: figure("rows_written")?.max(figure("rows_landed")?),
            rows_dirty: figure("rows_dirty")?,
            rows_filtered: figure("rows_filtered")?,
            bytes_read: figure("bytes_read")?,
            rows_expected: row.get("rows_expected")?,
        },
        started_at: row.get("started_at")?,
        finished_at,
        // One that ended without a job has the line that `logs` words for it.
        log_lines: row.get::<Option<u64>>("log_lines")?.unwrap_or(finished_at.is_some().into()),
        problem: row
            .optional_json("problem")?
            .filter(|_| reference.state != State::Succeeded)
            .and_then(seen),
    })
}

/// Each instance's, oldest first.
pub(super) async fn attempts(db: &mut Db, among: Among) -> Result<HashMap<Uuid, Vec<Attempt>>> {
    let (column, id) = among.key();
    let found = sql!(
        "SELECT instance_id, attempt, jobs.state, jobs.version, jobs.rerun_by, queued_at,
           jobs.started_at, jobs.finished_at, log_lines
         FROM instances i CROSS JOIN jobs WHERE i.{column} = $1 AND instance_id = i.id
         ORDER BY attempt",
        id
    )
    .all(db, |row| {
        let attempt = Attempt {
            number: row.get("attempt")?,
            state: row.get("state")?,
            version: row.get("version")?,
            rerun_by: row.get("rerun_by")?,
            queued_at: row.get("queued_at")?,
            started_at: row.get("started_at")?,
            finished_at: row.get("finished_at")?,
            log_lines: row.get("log_lines")?,
        };
        Ok((row.get("instance_id")?, attempt))
    })
    .await?;
    let mut attempts: HashMap<Uuid, Vec<Attempt>> = HashMap::new();
    for (instance, attempt) in found {
        attempts.entry(instance).or_default().push(attempt);
    }
    Ok(attempts)
}
