//! A job's log.

use std::collections::HashMap;

use headrace_api::{
    Result, Uuid,
    job::LogEntry,
    run::{Level, State},
    words::{count, duration, grouped, size},
    workflow::NodeKind,
};

use super::Job;
use crate::store::{Db, Inserts, Row, Statement, now};

pub(crate) async fn append(db: &mut Db, job: Uuid, entry: &LogEntry) -> Result<()> {
    let line =
        sql!("UPDATE jobs SET log_lines = log_lines + 1 WHERE id = $1 RETURNING log_lines", job)
            .count(db)
            .await?;
    sql!(
        "INSERT INTO job_log (job_id, line, logged_at, level, message, row_data)
         VALUES ($1, $2, $3, $4, $5, $6)",
        job,
        line,
        now(),
        entry.level,
        entry.message,
        entry.row_data,
    )
    .run(db)
    .await
    .map(drop)
}

/// Writes how those of the jobs that are attempts have ended.
pub(super) async fn conclude(db: &mut Db, jobs: &[&Job]) -> Result<()> {
    const LOGS: &str = "SELECT jobs.id, log_lines, node_kind
        FROM jobs CROSS JOIN instances WHERE instances.id = instance_id AND jobs.id";
    const COUNT: &str = "UPDATE jobs
        SET log_lines = (SELECT COALESCE(MAX(line), 0) FROM job_log WHERE job_id = jobs.id) WHERE id";
    let attempts = jobs.iter().filter(|job| job.attempt.is_some());
    let attempts: HashMap<_, _> = attempts.map(|&job| (job.id, job)).collect();
    let ids: Vec<_> = attempts.keys().copied().collect();
    let mut lines = Inserts::new("job_log (job_id, line, logged_at, level, message, row_data)");
    let read = |row: &Row| {
        Ok((row.get::<Uuid>("id")?, row.get::<u64>("log_lines")?, row.get("node_kind")?))
    };
    for logs in Statement::among(LOGS, &ids) {
        for (id, last, kind) in logs.all(db, read).await? {
            for (line, entry) in (last + 1..).zip(conclusion(attempts[&id], kind)) {
                let LogEntry { level, message, row_data } = entry;
                let row = lines.row().bind(&id).bind(&line).bind(&now());
                row.bind(&level).bind(&message).bind(&row_data);
            }
        }
    }
    lines.run(db, "").await?;
    for statement in Statement::among(COUNT, &ids) {
        statement.run(db).await?;
    }
    Ok(())
}

/// Any cause, and the closing summary.
fn conclusion(job: &Job, kind: NodeKind) -> impl Iterator<Item = LogEntry> + use<> {
    let cause = match &job.problem {
        Some(problem) => Some(LogEntry {
            level: Level::Error,
            message: problem.to_string(),
            row_data: problem.row_data.clone(),
        }),
        None => (job.state == State::Stopped).then(|| LogEntry::warn("Stopped on request.")),
    };
    let summary = match kind {
        NodeKind::Sql => script_summary(job),
        NodeKind::Shell | NodeKind::Python => elapsed_millis(job).map(|millis| {
            LogEntry::info(format!("Script {} after {}.", job.state, duration(millis)))
        }),
        _ => sync_summary(job),
    };
    cause.into_iter().chain(summary)
}

fn elapsed_millis(job: &Job) -> Option<u64> {
    Some((job.finished_at? - job.started_at?).num_milliseconds().max(1).unsigned_abs())
}

fn script_summary(job: &Job) -> Option<LogEntry> {
    let (state, elapsed) = (job.state, duration(elapsed_millis(job)?));
    let effect = match (state, job.statements_done) {
        (State::Succeeded, _) => format!("{} written.", count(job.progress.rows_written, "row")),
        (_, 0) => "It has changed nothing.".into(),
        (_, done) => format!("What it did up to and including statement {done} stays."),
    };
    Some(LogEntry::info(format!("Script {state} after {elapsed}. {effect}")))
}

fn sync_summary(job: &Job) -> Option<LogEntry> {
    let millis = elapsed_millis(job)?;
    let per_second = |amount: u64| amount.saturating_mul(1000) / millis;
    let progress = job.progress;
    let headline = match job.state {
        State::Succeeded => "Sync succeeded.".into(),
        state if job.committing => format!("Sync {state} while it was changing the target."),
        state if job.statements_done > 0 => {
            format!("Sync {state}, after landing {}.", count(job.statements_done.into(), "table"))
        }
        state => format!("Sync {state}. The target is as it was."),
    };
    let speed = format!(
        "{} rows/s, {}/s",
        grouped(per_second(progress.rows_read)),
        size(per_second(progress.bytes_read))
    );
    let settled = progress.rows_written + progress.rows_dirty + progress.rows_filtered;
    let discarded = progress.rows_read.saturating_sub(settled);
    let figures = [
        ("Rows read", grouped(progress.rows_read)),
        ("Rows written", grouped(progress.rows_written)),
        ("Rows dirty", grouped(progress.rows_dirty)),
        ("Rows filtered", grouped(progress.rows_filtered)),
        ("Rows discarded", grouped(discarded)),
        ("Data read", size(progress.bytes_read)),
        ("Elapsed", duration(millis)),
        ("Speed", speed),
    ];
    let lines = figures
        .into_iter()
        .filter(|(label, _)| discarded > 0 || *label != "Rows discarded")
        .map(|(label, figure)| format!("\n  {label:<14} {figure}"));
    Some(LogEntry::info(headline + &lines.collect::<String>()))
}
