//! Who may read what a script has printed.
//!
//! Nobody can tell a table's values from other text. So from the moment that a script is given
//! some, all that it prints is treated as rows of the tables that they came from.

use headrace_api::{Result, Uuid, run::LogLine};

use crate::{Control, access::Permit, store::Db};

const WITHHELD: &str =
    "(Output withheld: it may hold values of a table that you can't read whole.)";

/// Call it before a permit is given values that a query has read. The query's tables then count
/// as the script's own, whose log is kept for longer.
pub(crate) async fn note_values(control: &Control, permit: &Permit, query: Uuid) -> Result<()> {
    const UNNOTED: &str = "FROM job_tables WHERE job_id = $2
        AND table_id NOT IN (SELECT table_id FROM job_tables WHERE job_id = $1)";
    let Some(job) = permit.script_job() else { return Ok(()) };
    if sql!("SELECT COUNT(*) {UNNOTED}", job, query)
        .count(&mut *control.store.read().await?)
        .await?
        == 0
    {
        return Ok(());
    }
    let mut db = control.store.write().await?;
    sql!(
        "INSERT INTO job_tables (job_id, table_id, env) SELECT $1, table_id, env {UNNOTED}",
        job,
        query
    )
    .run(&mut db)
    .await?;
    sql!(
        "UPDATE scripts SET plain_lines = (SELECT log_lines FROM jobs WHERE id = $1)
         WHERE job_id = $1 AND plain_lines IS NULL",
        job
    )
    .run(&mut db)
    .await?;
    db.commit().await
}

/// A log's lines, which come with all their row data, as a reader is to get them. A script's
/// output is stored as row data without a message, so that nothing else shows it by mistake.
pub(crate) async fn shown(
    db: &mut Db,
    job: Uuid,
    mut lines: Vec<LogLine>,
    may_read_rows: bool,
) -> Result<Vec<LogLine>> {
    let is_output = |line: &LogLine| line.message.is_empty() && line.row_data.is_some();
    let mut plain_lines = 0;
    // Asked after the lines were read, so that none of them is newer than the answer.
    if !may_read_rows && lines.iter().any(is_output) {
        let script = sql!("SELECT plain_lines FROM scripts WHERE job_id = $1", job);
        let script: Option<Option<u64>> = script.value(db).await?;
        plain_lines = script.map_or(0, |marked| marked.unwrap_or(u64::MAX));
    }
    for line in &mut lines {
        if is_output(line) {
            let text = line.row_data.take().filter(|_| may_read_rows || line.number <= plain_lines);
            line.message = text.unwrap_or_else(|| WITHHELD.into());
        } else if !may_read_rows {
            line.row_data_withheld = line.row_data.take().is_some();
        }
    }
    Ok(lines)
}
