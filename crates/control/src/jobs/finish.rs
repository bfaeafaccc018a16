//! A runner hands in its job. Jobs that are handed in at the same time end in one transaction.

use std::sync::{Mutex, MutexGuard, PoisonError};

use headrace_api::{
    Done, Problem, Result, Uuid,
    job::{FinishJob, Outcome, Output, Report, Work},
    server::STORE_UNREACHABLE,
    source::SourceColumn,
};
use tokio::sync::oneshot;

use super::{Ending, Job, Lease, ending, lease, publish};
use crate::{Control, store::Db, sync::memory};

/// The jobs that wait to be ended. Whoever has the turn ends them all.
#[derive(Default)]
pub(crate) struct Returns {
    waiting: Mutex<Vec<(Return, oneshot::Sender<Result<()>>)>>,
    turn: tokio::sync::Mutex<()>,
}

struct Return {
    job: Uuid,
    report: Report,
    failure: Option<Problem>,
    /// For whoever waits for the job. It is sealed.
    answer: Option<String>,
    /// All that the source has, for a sync that has read it.
    source_columns: Option<Vec<SourceColumn>>,
}

pub async fn finish(control: Control, lease: Lease, request: FinishJob) -> Result<Done> {
    let FinishJob { mut report, outcome } = request;
    let (mut answer, mut found) = (None, None);
    let write = match outcome {
        Outcome::Failed(problem) => Err(problem),
        Outcome::Succeeded(Output::Queried | Output::DatabaseSynced) => Ok(None),
        Outcome::Succeeded(Output::Rewritten(write) | Output::Compacted(write)) => Ok(Some(write)),
        Outcome::Succeeded(Output::Folded(folded)) => {
            publish::fold(&control, lease, &folded).await.map(|()| None)
        }
        Outcome::Succeeded(Output::Synced { write, source_columns }) => {
            found = Some(source_columns);
            Ok(write)
        }
        Outcome::Succeeded(output) => {
            answer = Some(control.vault.seal(&output)?);
            Ok(None)
        }
    };
    let published = match write {
        Ok(Some(write)) => match publish::table(&control, lease, &mut report, &write).await {
            // That is no verdict on the job, whose runner will ask again.
            Err(problem) if problem.message == STORE_UNREACHABLE => return Err(problem),
            published => published,
        },
        outcome => outcome.map(drop),
    };
    let (job, failure) = (lease.job, published.err());
    let returned = Return { job, report, failure, answer, source_columns: found };
    control.returns.hand_in(&control, returned).await.map(|()| Done {})
}

impl Returns {
    fn waiting(&self) -> MutexGuard<'_, Vec<(Return, oneshot::Sender<Result<()>>)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn hand_in(&self, control: &Control, returned: Return) -> Result<()> {
        let (reply, mut outcome) = oneshot::channel();
        self.waiting().push((returned, reply));
        let _turn = tokio::select! {
            biased;
            outcome = &mut outcome => return outcome.map_err(Problem::internal)?,
            turn = self.turn.lock() => turn,
        };
        let waiting = std::mem::take(&mut *self.waiting());
        let (batch, replies): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
        let together = end_all(control, &batch).await;
        for (one, reply) in batch.chunks(1).zip(replies) {
            // One job's fault is not to fail the others.
            let outcome = match &together {
                Err(problem) if batch.len() > 1 && problem.message != STORE_UNREACHABLE => {
                    end_all(control, one).await
                }
                together => together.clone(),
            };
            reply.send(outcome).ok();
        }
        outcome.await.map_err(Problem::internal)?
    }
}

async fn end_all(control: &Control, batch: &[Return]) -> Result<()> {
    // Any other job's changes are on disk already, with the record that they were made.
    let mut db = match batch.iter().any(|returned| returned.source_columns.is_some()) {
        true => control.store.write().await?,
        false => control.store.write_unsynced().await?,
    };
    let (mut ids, mut endings, mut spent) = (Vec::new(), Vec::new(), Vec::new());
    for Return { job: id, report, failure, answer, source_columns } in batch {
        // The runner has repeated its call.
        if ids.contains(id) {
            continue;
        }
        ids.push(*id);
        control.openings.write(&mut db, *id).await?;
        let Some(job) = lease::record(&mut db, *id, report, None).await? else {
            lease::revoke(&mut db, *id).await?;
            let ended = sql!("SELECT * FROM jobs WHERE id = $1", id).first(&mut db, Job::from_row);
            spent.extend(ended.await?.filter(keeps_nothing).map(|job| job.id));
            continue;
        };
        if let (Some(found), None) = (source_columns, failure) {
            remember_source(control, &mut db, &job, found).await?;
        }
        if let Some(answer) = answer {
            sql!("UPDATE jobs SET answer = $2 WHERE id = $1", id, answer).run(&mut db).await?;
        }
        spent.extend(keeps_nothing(&job).then_some(job.id));
        endings.push((job, failure.clone().map_or(Ending::Succeeded, Ending::Failed)));
    }
    ending::end_together(&mut db, endings).await?;
    lease::forget_calls(&mut db, &ids).await?;
    db.commit().await?;
    ids.into_iter().for_each(|job| control.openings.forget(job));
    // Results and spilled data can be large. Upkeep removes the folders if this doesn't.
    let folders: Vec<_> =
        spent.into_iter().map(|job| control.settings.storage.scratch(job)).collect();
    if !folders.is_empty() {
        tokio::task::spawn_blocking(move || {
            folders.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
        });
    }
    Ok(())
}

/// Whether nobody will ask for what is in the job's folder.
fn keeps_nothing(job: &Job) -> bool {
    job.attempt.is_some() || (job.user.is_none() && job.script.is_none())
}

async fn remember_source(
    control: &Control,
    db: &mut Db,
    job: &Job,
    found: &[SourceColumn],
) -> Result<()> {
    match job.sealed_work.as_ref().map(|sealed| control.vault.open(sealed)).transpose()? {
        Some(Work::Sync(work)) => memory::remember(db, job.workspace, job.env, &work, found).await,
        _ => Ok(()),
    }
}
