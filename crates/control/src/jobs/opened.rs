//! The tables that running jobs have opened. A query makes no write of its own for them: they are
//! stored with whatever first shows something of the job, be it a result, a log entry or its end.
//!
//! That holds for this server's own runners, which call no other server and end with it. What a
//! worker's job opens is stored at once.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use headrace_api::{Env, Result, Uuid, job::Sight};

use super::Job;
use crate::{
    Control,
    audit::reads::TableRead,
    grants::traces,
    store::{self, Db, Json},
};

#[derive(Clone, PartialEq)]
pub(crate) struct Opening {
    pub table: Uuid,
    /// None for another workspace's.
    pub own_env: Option<Env>,
    /// With today's column names, and no key.
    pub sight: Sight,
    /// Unless the audit trail has no interest in it.
    pub audited: Option<TableRead>,
}

impl Opening {
    async fn store(&self, db: &mut Db, job: Uuid) -> Result<()> {
        traces::note_read(db, job, self).await?;
        match &self.audited {
            Some(read) => read.record(db, job, self.table).await,
            None => Ok(()),
        }
    }

    async fn is_stored(&self, db: &mut Db, job: Uuid) -> Result<bool> {
        let stored = sql!(
            "SELECT COUNT(*) FROM job_tables WHERE job_id = $1 AND table_id = $2 AND sight = $3",
            job,
            self.table,
            Json(&self.sight)
        );
        Ok(stored.count(db).await? > 0)
    }
}

#[derive(Default)]
pub(crate) struct Openings(Mutex<HashMap<Uuid, OfJob>>);

#[derive(Default)]
struct OfJob {
    all: Vec<Opening>,
    /// Where each table's latest is.
    latest: HashMap<Uuid, usize>,
    /// How many of them are known to be committed.
    stored: usize,
}

/// What a transaction holds of a job's openings. If it is dropped, the next one writes them again.
pub(crate) struct Written<'a> {
    openings: &'a Openings,
    job: Uuid,
    count: usize,
}

impl Openings {
    fn jobs(&self) -> MutexGuard<'_, HashMap<Uuid, OfJob>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells whether any of the job's are still to be stored.
    fn add(&self, job: Uuid, opening: Opening) -> bool {
        let mut jobs = self.jobs();
        let OfJob { all, latest, stored } = jobs.entry(job).or_default();
        if latest.get(&opening.table).is_none_or(|&at| all[at] != opening) {
            latest.insert(opening.table, all.len());
            all.push(opening);
        }
        *stored < all.len()
    }

    /// The ids of a job's tables, whether or not they are stored yet.
    pub(crate) fn tables_of(&self, job: Uuid) -> Vec<Uuid> {
        self.jobs().get(&job).map(|it| it.latest.keys().copied().collect()).unwrap_or_default()
    }

    /// Writes those of a job's that are not stored yet.
    pub(crate) async fn write(&self, db: &mut Db, job: Uuid) -> Result<Written<'_>> {
        let unstored = |it: &OfJob| (it.all[it.stored..].to_vec(), it.all.len());
        let (unstored, count) = self.jobs().get(&job).map(unstored).unwrap_or_default();
        if !unstored.is_empty() {
            store::outlast_own_crash(db).await?;
        }
        for opening in unstored {
            opening.store(db, job).await?;
        }
        Ok(Written { openings: self, job, count })
    }

    /// For a job that its runner has let go of.
    pub(super) fn forget(&self, job: Uuid) {
        self.jobs().remove(&job);
    }
}

impl Written<'_> {
    pub(crate) fn committed(self) {
        if let Some(of_job) = self.openings.jobs().get_mut(&self.job) {
            of_job.stored = of_job.stored.max(self.count).min(of_job.all.len());
        }
    }
}

/// Notes a table, before the job learns of it.
pub(crate) async fn note(control: &Control, job: &Job, opening: Opening) -> Result<()> {
    if job.worker != Some(control.store.server()) {
        if opening.is_stored(&mut *control.store.read().await?, job.id).await? {
            return Ok(());
        }
        let mut db = control.store.write().await?;
        opening.store(&mut db, job.id).await?;
        return db.commit().await;
    }
    // A node may send rows to another system before it has reported anything.
    let is_urgent = job.attempt.is_some() && opening.audited.is_some();
    if control.openings.add(job.id, opening) && is_urgent {
        let mut db = control.store.write_unsynced().await?;
        let written = control.openings.write(&mut db, job.id).await?;
        db.commit().await?;
        written.committed();
    }
    Ok(())
}
