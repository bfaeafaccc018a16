//! The one decision on which files a lease opens, for a bucket's keys as for the server's own way.

use headrace_api::{
    Problem, Result, Secret, Uuid,
    job::{JobFile, Storage, Work},
};

use super::handing;
use crate::{
    Control,
    jobs::{Job, Lease, lane},
    store::Db,
};

/// Selects the table `$1`, and those that hold the same captured table.
const KIN: &str = "SELECT id FROM tables
    WHERE id = $1 OR capture_id = (SELECT capture_id FROM tables WHERE id = $1)";

/// What a job may do in a table's folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FolderRight {
    pub table: Uuid,
    /// How the names begin that it may add. It may read every data file either way.
    pub adds: Option<String>,
}

pub async fn to_folder(
    control: &Control,
    lease: Lease,
    table: Uuid,
    to_write: bool,
) -> Result<FolderRight> {
    let db = &mut *control.store.read().await?;
    let job = lease.running_job(db).await?;
    let adds = match to_write {
        true => Some(require_staging(db, &job, table).await?),
        false => require_reading(control, db, &job, table).await.map(|()| None)?,
    };
    Ok(FolderRight { table, adds })
}

pub async fn to_read(
    control: &Control,
    lease: Lease,
    file: &JobFile,
    ticket: Option<&Secret>,
) -> Result<()> {
    let db = &mut *control.store.read().await?;
    let job = lease.running_job(db).await?;
    require_own(match *file {
        JobFile::Table { table, .. } => return require_reading(control, db, &job, table).await,
        JobFile::Rows { query, statement } => matches!(
            stored_work(control, &job, lane::EXPORT)?,
            Some(Work::Export { query: of, result, .. })
                if (of, result.statement) == (query, statement)
        ),
        JobFile::Upload(id) => {
            ticket.is_some_and(|ticket| handing::is_ticket_for(control, ticket, job.id, id))
        }
        JobFile::Export { .. } | JobFile::DirtyRows(_) => false,
    })
}

pub async fn to_write(control: &Control, lease: Lease, file: &JobFile) -> Result<()> {
    let db = &mut *control.store.read().await?;
    let job = match file {
        // A job that has been stopped still hands them in, as it lets go.
        JobFile::DirtyRows(_) => held_job(db, lease).await?,
        _ => lease.running_job(db).await?,
    };
    require_own(match *file {
        JobFile::Table { table, ref name } => is_unpublished(db, &job, table, name).await?,
        JobFile::Rows { query, .. } => query == job.id && job.lane == lane::QUERY,
        JobFile::Export { query, statement, format } => matches!(
            stored_work(control, &job, lane::EXPORT)?,
            Some(Work::Export { query: of, result, format: wanted })
                if (of, result.statement, wanted) == (query, statement, format)
        ),
        JobFile::DirtyRows(of) => of == job.id && job.attempt.is_some(),
        JobFile::Upload(_) => false,
    })
}

pub async fn to_remove(control: &Control, lease: Lease, file: &JobFile) -> Result<()> {
    require_own(matches!(file, JobFile::Table { .. }))?;
    to_write(control, lease, file).await
}

/// The job, if its lease has not been taken away since the call began.
async fn held_job(db: &mut Db, lease: Lease) -> Result<Job> {
    let held = sql!("SELECT * FROM jobs WHERE id = $1 AND lease_digest IS NOT NULL", lease.job);
    held.first(db, Job::from_row).await?.ok_or_else(Problem::cancelled)
}

/// A part of a distributed sync writes as its lead.
fn writer(job: &Job) -> Uuid {
    job.lead.unwrap_or(job.id)
}

pub(super) async fn is_staging(db: &mut Db, job: &Job, table: Uuid) -> Result<bool> {
    let noted = sql!(
        "SELECT COUNT(*) FROM staging WHERE job_id = $1 AND table_id = $2",
        writer(job),
        table
    );
    Ok(noted.count(db).await? > 0)
}

/// Gives the prefix of the job's files.
async fn require_staging(db: &mut Db, job: &Job, table: Uuid) -> Result<String> {
    match is_staging(db, job, table).await? {
        true => Ok(Storage::file_prefix(writer(job))),
        false => Err(not_its_table()),
    }
}

/// Whether it is a name of the job's own, that no commit of the job has made a part of the table.
async fn is_unpublished(db: &mut Db, job: &Job, table: Uuid, name: &str) -> Result<bool> {
    let published = sql!(
        "SELECT name FROM files WHERE table_id = $1 AND name = $2
         UNION ALL SELECT seen_file FROM cursors WHERE table_id = $1 AND seen_file = $2",
        table,
        name
    );
    Ok(name.starts_with(&require_staging(db, job, table).await?)
        && published.value::<String>(db).await?.is_none())
}

/// A job reads the tables that it writes, and those that the catalog has opened to it.
pub(super) async fn require_reading(
    control: &Control,
    db: &mut Db,
    job: &Job,
    table: Uuid,
) -> Result<()> {
    // A script's tables are those of its queries, which run elsewhere.
    if job.lane == lane::SCRIPT {
        return Err(not_its_table());
    }
    // A query's tables are stored only with its first result.
    let mut own = control.openings.tables_of(job.id);
    if own.contains(&table) {
        return Ok(());
    }
    let noted = sql!(
        "SELECT table_id FROM staging WHERE job_id = $2 AND table_id IN ({KIN})
         UNION ALL SELECT table_id FROM job_tables WHERE job_id = $2 AND table_id IN ({KIN})",
        table,
        writer(job)
    );
    if noted.value::<Uuid>(db).await?.is_some() {
        return Ok(());
    }
    if let Some(Work::CheckRules(order)) = stored_work(control, job, lane::PROFILE)? {
        own.push(order.state.table.id);
    }
    let kin: Vec<Uuid> = sql!("{KIN}", table).column(db).await?;
    if kin.iter().any(|id| own.contains(id)) { Ok(()) } else { Err(not_its_table()) }
}

/// Only for a job of this lane, since others' work can be large.
fn stored_work(control: &Control, job: &Job, lane: &str) -> Result<Option<Work>> {
    let sealed = job.sealed_work.as_ref().filter(|_| job.lane == lane);
    sealed.map(|sealed| control.vault.open(sealed)).transpose()
}

fn require_own(is_own: bool) -> Result<()> {
    if is_own { Ok(()) } else { Err(Problem::forbidden("That file is not one of this job's.")) }
}

pub(super) fn not_its_table() -> Problem {
    Problem::forbidden("That table is not one of this job's.")
}
