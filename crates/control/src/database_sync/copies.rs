//! The tables of an instance: which are left to do, and how each fares.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    Done, Problem, Result, Uuid,
    access::Activity,
    database_sync::{DatabaseSync, ListTableCopies, Pick, TableCopy},
    job::{Agenda, EnrolCopies, LogEntry, ReportCopies},
    problem::OrInternal,
    run::{Level, Progress, State},
};

use super::claims::{Warehouse, origin_of};
use crate::{
    Control,
    access::Permit,
    files::confinement,
    jobs::{self, Attempt, Job, Lease, log},
    operations::logs,
    store::{Db, Inserts, Json, now},
    vault::digest,
};

/// A running job of a whole-database node, whose user may still write.
pub(super) struct Copying {
    pub job: Job,
    pub attempt: Attempt,
    pub permit: Permit,
}

impl Copying {
    pub async fn load(db: &mut Db, lease: Lease) -> Result<Self> {
        let job = lease.running_job(db).await?;
        let permit = job.permit(db).await?;
        permit.require(Activity::WriteData.permission(job.env))?;
        let attempt = job.attempt.ok_or_else(|| Problem::internal("a job has no tables"))?;
        Ok(Self { job, attempt, permit })
    }

    pub async fn log_failure(&self, db: &mut Db, label: &str, problem: &Problem) -> Result<()> {
        let message = format!("`{label}` is not copied. {problem}");
        let entry = LogEntry { level: Level::Error, message, row_data: problem.row_data.clone() };
        log::append(db, self.job.id, &entry).await
    }
}

/// A table that landed under other terms has not done what is wanted now.
fn terms(sync: &DatabaseSync, pick: &Pick) -> Result<String> {
    let rules = (&sync.source, &sync.partition, &sync.increment, sync.zero_dates_as_null);
    let terms = serde_json::to_string(&(rules, &pick.origin, &pick.target, &pick.exclude));
    Ok(digest(&terms.or_internal()?))
}

/// What has landed since the instance last succeeded stays as it is.
pub async fn enrol(control: Control, lease: Lease, request: EnrolCopies) -> Result<Agenda> {
    let EnrolCopies { sync, picks } = request;
    let mut db = control.store.write().await?;
    if let Some(reply) = lease.earlier_reply(&mut db).await? {
        return Ok(reply);
    }
    let copying = Copying::load(&mut db, lease).await?;
    confinement::check_copying(&copying.job, &sync)?;
    let Attempt { instance, number } = copying.attempt;
    let warehouse = Warehouse::load(&mut db, &copying.permit.workspace, copying.job.env).await?;
    let all_terms = picks.iter().map(|pick| terms(&sync, pick)).collect::<Result<Vec<_>>>()?;
    let copied = all_terms.iter().zip(&picks).filter(|(_, it)| warehouse.has_copy_of(&sync, it));
    let copied: HashSet<_> = copied.map(|(terms, _)| terms).collect();
    let landed = keep_landed(&mut db, instance, &copied).await?;
    let mut agenda = Agenda {
        landed: landed.len() as u64,
        is_first_run: landed.len() == copied.len(),
        ..Agenda::default()
    };
    let mut rows = Inserts::new(
        "table_copies (instance_id, terms, attempt, label, target, origin, may_replace, state,
           progress, problem, finished_at)",
    );
    let refusals = warehouse.refusals(&sync, &Vec::from_iter(&picks));
    for (index, ((pick, terms), refusal)) in picks.iter().zip(&all_terms).zip(refusals).enumerate()
    {
        match &refusal {
            _ if landed.contains(terms) => continue,
            None => agenda.to_copy.push(index),
            Some(problem) => {
                copying.log_failure(&mut db, &pick.label(), problem).await?;
                agenda.refused.push((pick.label(), problem.clone()));
            }
        }
        rows.row()
            .bind(&instance)
            .bind(terms)
            .bind(&number)
            .bind(&pick.label())
            .bind(&pick.target)
            .bind(&origin_of(&sync, pick))
            .bind(&sync.replace_existing)
            .bind(&if refusal.is_some() { State::Failed } else { State::Waiting })
            .bind(&Json(Progress { rows_expected: pick.rows, ..Progress::default() }))
            .bind(&refusal.as_ref().map(Json))
            .bind(&refusal.as_ref().map(|_| now()));
    }
    rows.run(&mut db, "").await?;
    lease.keep_reply(&mut db, &agenda).await?;
    db.commit().await.map(|()| agenda)
}

/// Forgets all of an instance's tables but those among `wanted` that have landed, and gives these.
async fn keep_landed(
    db: &mut Db,
    instance: Uuid,
    wanted: &HashSet<&String>,
) -> Result<HashSet<String>> {
    sql!(
        "DELETE FROM table_copies WHERE instance_id = $1 AND (state <> $2 OR attempt <= (
           SELECT COALESCE(MAX(attempt), 0) FROM jobs WHERE instance_id = $1 AND state = $2))",
        instance,
        State::Succeeded,
    )
    .run(db)
    .await?;
    let landed = sql!("SELECT terms FROM table_copies WHERE instance_id = $1", instance);
    let landed: Vec<String> = landed.column(db).await?;
    let (kept, outdated): (HashSet<_>, _) = landed.into_iter().partition(|it| wanted.contains(it));
    for terms in outdated {
        sql!("DELETE FROM table_copies WHERE instance_id = $1 AND terms = $2", instance, terms)
            .run(db)
            .await?;
    }
    Ok(kept)
}

/// The rows of all tables that have landed, in this attempt or in those that it goes on from.
pub(crate) async fn rows_landed(db: &mut Db, attempt: Attempt) -> Result<u64> {
    let landed = sql!(
        "SELECT progress FROM table_copies WHERE instance_id = $1 AND state = $2 AND attempt > (
           SELECT COALESCE(MAX(attempt), 0) FROM jobs
           WHERE instance_id = $1 AND state = $2 AND attempt < $3)",
        attempt.instance,
        State::Succeeded,
        attempt.number,
    );
    let landed: Vec<Progress> = landed.all(db, |row| row.json("progress")).await?;
    Ok(landed.iter().map(|progress| progress.rows_written).sum())
}

pub async fn report(control: Control, lease: Lease, request: ReportCopies) -> Result<Done> {
    let mut db = control.store.write_unsynced().await?;
    let Copying { attempt, .. } = Copying::load(&mut db, lease).await?;
    for table in request.tables {
        sql!(
            "UPDATE table_copies SET progress = $4
             WHERE instance_id = $1 AND target = $2 AND state = $3",
            attempt.instance,
            table.target,
            State::Running,
            Json(table.progress),
        )
        .run(&mut db)
        .await?;
    }
    db.commit().await.map(|()| Done {})
}

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListTableCopies,
) -> Result<Vec<TableCopy>> {
    let ListTableCopies { env, run, node, .. } = request;
    let db = &mut *control.store.read().await?;
    let instance = logs::find(db, &permit, env, run, &node).await?.id();
    let attempts = sql!("SELECT * FROM jobs WHERE instance_id = $1", instance);
    let attempts = attempts.all(db, Job::from_row).await?;
    let attempts: HashMap<_, _> =
        attempts.iter().filter_map(|job| Some((job.attempt?.number, job))).collect();
    let may_read_logs = permit.has(Activity::ReadLogs.permission(env));
    let mut tables = sql!("SELECT * FROM table_copies WHERE instance_id = $1", instance)
        .all(db, |row| {
            Ok(TableCopy {
                from: row.get("label")?,
                target: row.get("target")?,
                state: row.get("state")?,
                attempt: row.get("attempt")?,
                progress: row.json("progress")?,
                started_at: row.get("started_at")?,
                finished_at: row.get("finished_at")?,
                problem: row.optional_json("problem")?,
            })
        })
        .await?;
    for table in &mut tables {
        if let Some(job) = attempts.get(&table.attempt) {
            end_with(table, job);
        }
        let problem = table.problem.take().filter(|_| may_read_logs);
        table.problem = problem.map(|problem| jobs::as_seen_by(&permit, env, problem));
    }
    tables.sort_by(|a, b| (&a.target, &a.from).cmp(&(&b.target, &b.from)));
    Ok(tables)
}

/// A job that is stopped or killed leaves its open tables as they are on record.
fn end_with(table: &mut TableCopy, job: &Job) {
    if job.state.is_final() && !table.state.is_final() {
        let has_failed = table.state == State::Running && job.state == State::Failed;
        table.state = if has_failed { State::Failed } else { State::Stopped };
        table.problem = job.problem.clone().filter(|_| has_failed);
        table.finished_at = table.started_at.and(job.finished_at);
        table.progress.rows_written = 0;
    }
}
