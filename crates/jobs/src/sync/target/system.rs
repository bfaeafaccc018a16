//! Loads another system, once all rows are read and wait on disk.

use std::sync::Arc;

use headrace_api::{
    Problem, Result,
    job::{LogEntry, Output, SyncWork},
    sync::Target,
};
use headrace_connect::{Control, Destination};

use super::{load::Load, spool::Spool};
use crate::{
    Context, sources,
    sync::{PATIENCE, pairing::Targets, read::Reading},
};

/// Sets `is_committing` once the target may have changed.
pub async fn to_system(
    context: &Context,
    work: &SyncWork,
    is_committing: &mut bool,
) -> Result<Output> {
    let control = Control { stop: context.stop.clone(), patience: PATIENCE };
    let (destination, targets) = connect(context, work, &control).await?;
    let mut reading = Reading::start(context, work, targets).await?;
    let spool = Arc::new(Spool::new(context)?);
    reading.drain(|| spool.clone()).await?;

    let Reading { mapping, tally, available, .. } = reading;
    let object = &mapping.targets.object;
    context.host.log(LogEntry::info(format!("All rows are read. Writing them to `{object}`.")));
    let mut load = Load::new(context, &work.job, mapping, tally.clone(), spool);
    let outcome = destination.load(&mut load).await;
    *is_committing = load.is_confirmed;
    let kept = load.settle().and(tally.flush());
    let notes =
        outcome.map_err(|problem| load.failure.take().unwrap_or_else(|| in_writer(problem)))?;
    notes.into_iter().for_each(|note| context.host.log(note));
    kept.map(|()| Output::Synced { write: None, source_columns: available })
}

/// Checks the target, and changes nothing there.
pub async fn connect(
    context: &Context,
    work: &SyncWork,
    control: &Control,
) -> Result<(Box<dyn Destination>, Targets)> {
    let writer = &work.job.writer;
    let connect = |place| async move {
        if let Target::Mysql(target) | Target::Postgres(target) = &writer.target {
            sources::check_database(&place, &target.database).map_err(|it| it.within("target"))?;
        }
        let destination = headrace_connect::destination(&place, writer, control.clone())?;
        let targets = Targets::elsewhere(writer, destination.columns().await?);
        let takes_outlier = destination.takes_outlier();
        Ok((destination, Targets { takes_outlier, ..targets }))
    };
    sources::first_answer(context, &work.to, connect).await.map_err(in_writer)
}

fn in_writer(problem: Problem) -> Problem {
    if problem.field.is_some() { problem.within("writer") } else { problem }
}
