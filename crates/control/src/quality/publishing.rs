//! Publishing a held batch after all. It is the commit that its job would have made, with that
//! job's rights, and the node then goes on from there.

use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::{CatalogChange, Committer, LogEntry, Replace},
    quality::{BatchState, HeldBatch, PublishBatch},
    words::count,
};

use super::{batches::Batch, earlier, holding::PUBLISHING, record::Record};
use crate::{
    Control,
    access::{Actor, Permit},
    catalog::{self, changes::Changes, delta_log},
    database_sync::landing,
    jobs::{UNFINISHED, log},
    scheduler::{self, Sequel},
    store::{Db, Json},
    workflows::versions::check_message,
};

pub async fn publish(control: Control, permit: Permit, request: PublishBatch) -> Result<HeldBatch> {
    let PublishBatch { env, batch, comment, confirm, .. } = request;
    check_message("comment", &comment)?;
    let mut db = control.store.write().await?;
    let batch = Batch::held(&mut db, &permit, env, batch).await?;
    require_at_rest(&mut db, &batch).await?;
    let stored = sql!(
        "UPDATE held_batches SET state = $2 WHERE id = $1 RETURNING changes",
        batch.id,
        PUBLISHING
    );
    let Json::<Vec<CatalogChange>>(held) =
        stored.value(&mut db).await?.ok_or_else(|| Problem::internal("a batch has no commit"))?;
    let replaces =
        held.iter().filter_map(CatalogChange::write).any(|it| it.replace != Replace::Nothing);

    let (scope, mut overtaken) = (&permit.workspace, None);
    for record in Record::of_batch(&mut db, batch.id).await? {
        let Some(terms) = record.terms else { continue };
        let table = catalog::by_id(&mut db, scope, record.table).await?;
        if terms.is_overtaken(&mut db, table.id, batch.job).await? {
            overtaken = Some(record.table_name);
        }
        earlier::remember(&mut db, &table, &terms.readings).await?;
    }
    let writer = match batch.user {
        Some(user) => {
            let actor = Actor::load(&mut db, user).await?;
            Permit::for_member(&mut db, actor, scope.clone()).await?
        }
        None => Permit::for_workspace(scope.clone()),
    };
    let mut changes = Changes { db: &mut db, permit: &writer, job: batch.job, tables: Vec::new() };
    for change in held {
        changes.make(change).await.map_err(outdated)?;
    }
    let tables = changes.tables;
    // Asked last, so that nobody confirms what then can't be done.
    if let Some(table) = overtaken.filter(|_| !confirm) {
        return Err(unconfirmed(&table, replaces));
    }
    go_on(&mut db, &permit, &batch, tables.first().copied()).await?;
    let published =
        batch.decide(&mut db, &permit, env, BatchState::Published, comment.trim()).await?;
    db.commit().await?;
    for table in tables {
        delta_log::catch_up_or_warn(&control, table).await;
    }
    Ok(published)
}

/// Refuses while its job ends, and once another attempt of its node has been asked for.
async fn require_at_rest(db: &mut Db, batch: &Batch) -> Result<()> {
    let running = sql!("SELECT COUNT(*) FROM jobs WHERE id = $1 AND {UNFINISHED}", batch.job);
    if running.count(db).await? > 0 {
        return Err(Problem::conflict("The job that wrote this batch is still running.")
            .fix("Wait for it to end."));
    }
    let Some(writer) = &batch.facts.writer else { return Ok(()) };
    let later = sql!(
        "SELECT (SELECT COUNT(*) FROM jobs WHERE instance_id = $1
             AND attempt > (SELECT attempt FROM jobs WHERE id = $2))
           + (SELECT COUNT(*) FROM instances WHERE id = $1
             AND state IN ('waiting', 'running', 'blocked', 'frozen'))",
        writer.instance,
        batch.job
    );
    if later.count(db).await? > 0 {
        let message =
            format!("`{}` is to run again, which would write these rows twice.", writer.node);
        return Err(Problem::conflict(message).fix("Let it run, and discard this batch."));
    }
    Ok(())
}

fn outdated(problem: Problem) -> Problem {
    let message = format!("This batch can no longer be published. {}", problem.message);
    match problem.kind {
        ProblemKind::Conflict | ProblemKind::Forbidden | ProblemKind::NotFound => {
            Problem::conflict(message).fix("Discard it, and run its sync or statement again.")
        }
        _ => problem,
    }
}

fn unconfirmed(table: &str, replaces: bool) -> Problem {
    let risk = match replaces {
        true => "Publishing it replaces those newer rows.",
        false => "If that was the same load, publishing it adds the rows a second time.",
    };
    let message = format!("`{table}` has been written since this batch was held. {risk}");
    Problem::new(ProblemKind::NeedsConfirmation, message)
        .fix("Discard the batch, or confirm that this is meant.")
}

async fn go_on(db: &mut Db, permit: &Permit, batch: &Batch, table: Option<Uuid>) -> Result<()> {
    let (facts, by) = (&batch.facts, &permit.actor.name);
    let Some(instance) = facts.writer.as_ref().map(|writer| writer.instance) else { return Ok(()) };
    if sql!("SELECT COUNT(*) FROM jobs WHERE id = $1", batch.job).count(db).await? == 0 {
        return Ok(());
    }
    let note = format!("{by} has published the held batch: {}.", count(facts.rows, "row"));
    log::append(db, batch.job, &LogEntry::info(note)).await?;
    let sequel = match (&facts.committer, table) {
        (Committer::Statement(index), _) => {
            sql!(
                "UPDATE jobs SET statements_done = $2, rows_written = rows_written + $3 WHERE id = $1",
                batch.job,
                index.saturating_add(1),
                facts.rows,
            )
            .run(db)
            .await?;
            Sequel::Resume
        }
        (Committer::Copy { target, columns, progress }, Some(table)) => {
            if !landing::land_held(db, instance, table, target, columns, *progress).await? {
                return Ok(());
            }
            Sequel::Resume
        }
        _ => Sequel::Succeed { rows: facts.rows },
    };
    scheduler::go_on(db, instance, sequel, by).await
}
