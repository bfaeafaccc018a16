//! Which tables a job's checks let it read.

use headrace_api::{Result, Uuid, quality::RuleKind};

use super::record::{OPEN, Terms};
use crate::store::Db;

/// Whether the job is checking a table that it writes by a rule which can name other tables.
pub(crate) async fn reads_other_tables(db: &mut Db, job: Uuid) -> Result<bool> {
    let open = sql!(
        "SELECT terms FROM staging JOIN quality_checks ON quality_checks.table_id = staging.table_id
         WHERE {OPEN} AND staging.job_id = $1 AND quality_checks.job_id = $1",
        job
    );
    let open: Vec<Terms> = open.all(db, |row| row.json("terms")).await?;
    let mut rules = open.iter().flat_map(|terms| &terms.rules);
    Ok(rules.any(|rule| matches!(rule.test.kind(), RuleKind::Reference | RuleKind::Sql)))
}
