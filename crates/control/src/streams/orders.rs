//! Telling a stream's job what to do, and enrolling the tables that it has found.

use std::time::Duration;

use headrace_api::{
    Problem, Result, Uuid,
    job::{AwaitStreamOrders, EnrolTables, LogEntry, StreamOrders},
    stream::{MAX_STREAM_TABLES, Selection, StreamDefinition, TablePhase},
};
use tokio::time::{Instant, timeout_at};

use super::{Capture, Subscribed, daily, events, precheck, supervision};
use crate::{Control, access::Scope, jobs::Lease, store::Db};

const PATIENCE: Duration = Duration::from_secs(20);

pub async fn await_orders(
    control: Control,
    lease: Lease,
    request: AwaitStreamOrders,
) -> Result<StreamOrders> {
    let (deadline, mut commits) = (Instant::now() + PATIENCE, control.store.commits());
    loop {
        let mut db = control.store.read().await?;
        let revision = sql!("SELECT orders FROM subscriptions WHERE job_id = $1", lease.job);
        let revision: Option<u64> = revision.value(&mut db).await?;
        if revision.is_none() || revision != request.seen || Instant::now() >= deadline {
            let stream = Subscribed::of_job(&mut db, lease.job).await?;
            return orders(&mut db, stream).await;
        }
        drop(db);
        timeout_at(deadline, commits.changed()).await.ok();
    }
}

async fn orders(db: &mut Db, stream: Subscribed) -> Result<StreamOrders> {
    let captures = Capture::enrolled(db, stream.id).await?;
    Ok(StreamOrders {
        revision: stream.orders,
        definition: stream.definition,
        ticket: stream.ticket,
        tables: captures.into_iter().map(Capture::into_orders).collect(),
    })
}

pub async fn enrol(control: Control, lease: Lease, request: EnrolTables) -> Result<StreamOrders> {
    let mut wanted = request.selections;
    if wanted.len() > MAX_STREAM_TABLES {
        return Err(precheck::too_many_tables().fix("Narrow its patterns."));
    }
    let mut db = control.store.write().await?;
    let mut stream = Subscribed::of_job(&mut db, lease.job).await?;
    let mut others = Capture::enrolled(&mut db, stream.id).await?;
    others.retain(|capture| {
        let same = wanted.iter().position(|selection| *selection == capture.selection);
        same.map(|index| wanted.remove(index)).is_none()
    });
    if !wanted.is_empty() || !others.is_empty() {
        let greatest_record = replace(&mut db, &stream, others, wanted).await?;
        stream.raise_orders(&mut db).await?;
        let scope = Scope::load(&mut db, stream.workspace).await?;
        daily::follow(&control, &mut db, &scope, &stream.name).await?;
        // A table from another stream has record ids that the job has yet to rise above.
        if greatest_record > stream.last_record {
            sql!(
                "UPDATE subscriptions SET last_record = $2 WHERE id = $1",
                stream.id,
                greatest_record
            )
            .run(&mut db)
            .await?;
            supervision::restart(&mut db, stream.id).await?;
            db.commit().await?;
            return Err(Problem::cancelled());
        }
    }
    note_folders(&mut db, lease.job, stream.id).await?;
    let orders = orders(&mut db, stream).await?;
    db.commit().await.map(|()| orders)
}

/// Puts selections in the place of captures. A name in the warehouse keeps its history. Gives the
/// greatest record id of the tables that do so.
async fn replace(
    db: &mut Db,
    stream: &Subscribed,
    captures: Vec<Capture>,
    selections: Vec<Selection>,
) -> Result<i64> {
    let (mut happenings, mut greatest_record) = (Vec::new(), 0);
    for capture in captures {
        if selections.iter().all(|selection| selection.target != capture.target()) {
            let message = format!("`{}` is no longer captured.", capture.target());
            happenings.push(LogEntry::info(message));
        }
        capture.remove(db, stream.watermark).await?;
    }
    for selection in selections {
        let removed = sql!(
            "SELECT * FROM captures
             WHERE workspace_id = $1 AND env = $2 AND target = $3 AND phase = $4 AND dropped = 0",
            stream.workspace,
            stream.env,
            selection.target,
            TablePhase::Removed,
        );
        let is_named = is_named(&stream.definition, &selection);
        let removed = removed.first(db, Capture::from_row).await?.filter(|it| {
            is_named || (it.subscription, &it.selection.from) == (stream.id, &selection.from)
        });
        let Some(mut capture) = removed else {
            Capture::add(db, stream, &selection).await?;
            continue;
        };
        let message = format!("`{}` is copied again, and keeps its history.", selection.target);
        happenings.push(LogEntry::info(message));
        greatest_record = greatest_record.max(capture.last_record);
        (capture.subscription, capture.selection) = (stream.id, selection);
        capture.overrule(TablePhase::Waiting, None);
        capture.save(db).await?;
    }
    events::add(db, stream.id, &happenings).await.map(|()| greatest_record)
}

/// Only such a table takes over another's history. A pattern may match long after its precheck.
pub(super) fn is_named(definition: &StreamDefinition, selection: &Selection) -> bool {
    let Selection { from, target, .. } = selection;
    !selection.shards.is_empty()
        || definition.tables.iter().any(|it| it.table == from.table && it.target_name() == *target)
}

/// Notes where a stream's job may stage files, so that upkeep finds those that it never publishes.
pub(super) async fn note_folders(db: &mut Db, job: Uuid, subscription: Uuid) -> Result<()> {
    sql!(
        "INSERT INTO staging (job_id, table_id)
         SELECT $1, tables.id FROM captures JOIN tables ON capture_id = captures.id
         WHERE subscription_id = $2 AND phase <> 'removed' AND facet IN ('base', 'log')
         ON CONFLICT DO NOTHING",
        job,
        subscription
    )
    .run(db)
    .await
    .map(drop)
}
