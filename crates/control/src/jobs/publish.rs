//! Publishing the files that a job hands in as it finishes.

use headrace_api::{
    Problem, Result,
    access::Activity,
    history::Operation,
    job::{Folded, LogEntry, Report, TableWrite, Work},
};

use super::{Job, Lease, lease};
use crate::{
    Control,
    catalog::{commit, delta_log, writes},
    store::{Db, now},
    streams::folding,
    upkeep::compaction,
};

/// The commit. The job is marked as having published in the same transaction, and is ended only
/// once the Delta log has the entry, so that success means both are on disk.
pub(super) async fn table(
    control: &Control,
    lease: Lease,
    report: &mut Report,
    write: &TableWrite,
) -> Result<()> {
    // A merge's files also hold the rows that it leaves as they were.
    if write.operation != Operation::Merge {
        report.progress.rows_written = write.files.iter().map(|file| file.rows).sum();
    }
    let mut db = control.store.write().await?;
    let job = lease.running_job(&mut db).await?;
    // The runner repeats its call if the reply is lost.
    if !job.published {
        revise(control, &mut db, job, write).await?;
        lease::record(&mut db, lease.job, report, Some(now() + lease::duration())).await?;
        sql!("UPDATE jobs SET published = 1 WHERE id = $1", lease.job).run(&mut db).await?;
    }
    db.commit().await?;
    report.log.clear();
    if let Some(problem) = delta_log::catch_up_or_warn(control, write.table).await {
        let message = format!(
            "The rows are committed, but other programs see them only once the Delta log can be \
             written: {problem}"
        );
        report.log.push(LogEntry::warn(message));
    }
    Ok(())
}

async fn revise(control: &Control, db: &mut Db, job: Job, write: &TableWrite) -> Result<()> {
    let permit = job.permit(db).await?;
    let own = sql!(
        "SELECT COUNT(*) FROM staging WHERE job_id = $1 AND table_id = $2",
        job.id,
        write.table
    );
    if own.count(db).await? == 0 {
        return Err(Problem::internal("a job staged files for another table than its own"));
    }
    control.openings.write(db, job.id).await?;
    match job.sealed_work.map(|sealed| control.vault.open(&sealed)).transpose()? {
        Some(Work::Compact { groups, .. }) => {
            compaction::publish(db, &permit, job.id, &groups, write).await?;
        }
        Some(Work::Rewrite { snapshot, definition }) => {
            // Without a user, it widens a stream's daily table.
            if job.user.is_some() {
                permit.require(Activity::ChangeTables.permission(job.env))?;
            }
            let before = &snapshot.table.definition;
            commit::publish_rewrite(db, &permit, job.id, before, &definition, write).await?;
        }
        _ => {
            permit.require(Activity::WriteData.permission(job.env))?;
            writes::publish(db, &permit, job.id, write).await?;
        }
    }
    Ok(())
}

pub(super) async fn fold(control: &Control, lease: Lease, folded: &Folded) -> Result<()> {
    let mut db = control.store.write().await?;
    let job = lease.running_job(&mut db).await?;
    if job.published {
        return Ok(());
    }
    let permit = job.permit(&mut db).await?;
    let Work::Fold { files, into } = control.vault.open(&job.sealed_work.unwrap_or_default())?
    else {
        return Err(Problem::internal("a job sent a fold that it was not asked for"));
    };
    let tables = folding::publish(&mut db, &permit, job.id, &files, into, folded).await?;
    sql!("UPDATE jobs SET published = 1 WHERE id = $1", job.id).run(&mut db).await?;
    db.commit().await?;
    delta_log::catch_up_together(control, &tables).await;
    Ok(())
}
