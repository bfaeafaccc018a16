//! A stream's commit: all its tables' steps and its position, in one transaction.

use std::collections::HashMap;

use chrono::{TimeDelta, Utc};
use headrace_api::{
    Done, Result, Timestamp, Uuid,
    job::{Bookmark, CommitStream, LogEntry, StreamCommit},
    stream::ChangeCounts,
};

use super::{Capture, Subscribed, daily, events, orders, steps::Steps};
use crate::{
    Control,
    access::Permit,
    catalog::{Entry, delta_log},
    jobs::Lease,
    store::{Db, Micros, now},
    usage::quota,
};

pub async fn commit(control: Control, lease: Lease, request: CommitStream) -> Result<Done> {
    let mut commit = request.commit;
    let mut db = control.store.write().await?;
    let mut stream = Subscribed::of_job(&mut db, lease.job).await?;
    let refusal = quota::admit_stream(&mut db, stream.workspace, lease.job, &commit).await?;
    if let Some(refusal) = refusal {
        return db.commit().await.and(Err(refusal));
    }
    let watermark = commit.watermark.max(stream.watermark.unwrap_or_default());
    let mut effects = Effects { watermark, ..Effects::default() };
    if !stream.connected {
        orders::note_folders(&mut db, lease.job, stream.id).await?;
        let event = LogEntry::info(format!("Reading at {}.", commit.bookmark.label));
        effects.events.push(event);
    }
    effects.events.append(&mut commit.events);
    if !commit.tables.is_empty() {
        let permit = Permit::for_upkeep(&mut db, stream.workspace).await?;
        let ids: Vec<_> = commit.tables.iter().map(|update| update.capture).collect();
        let captures = Capture::load_many(&mut db, &ids).await?;
        let logs: Vec<_> = captures.iter().map(|capture| capture.log).collect();
        let mut logs: HashMap<_, _> =
            Entry::load_many(&mut db, &logs).await?.into_iter().map(|it| (it.id, it)).collect();
        let mut captures: HashMap<_, _> = captures.into_iter().map(|it| (it.id, it)).collect();
        for update in commit.tables.drain(..) {
            // One that was removed before it had tables is gone, and its folders with it.
            let Some(capture) = captures.get_mut(&update.capture) else { continue };
            let log = logs.remove(&capture.log);
            let steps = Steps::new(&permit, lease.job, &stream, capture, log, &mut effects);
            steps.take(&mut db, update).await?;
        }
        if effects.has_orders {
            stream.raise_orders(&mut db).await?;
        }
        if effects.alters_tables {
            daily::follow(&control, &mut db, &permit.workspace, &stream.name).await?;
        }
    }
    advance(&mut db, &stream, &commit, &effects).await?;
    events::add(&mut db, stream.id, &effects.events).await?;
    db.commit().await?;
    delta_log::catch_up_together(&control, &effects.tables).await;
    Ok(Done {})
}

/// What the tables' steps mean for the stream as a whole.
#[derive(Default)]
pub(super) struct Effects {
    /// The stream's, once this commit is made.
    pub watermark: Timestamp,
    pub changes: ChangeCounts,
    pub events: Vec<LogEntry>,
    /// Those with a new version for their Delta log.
    pub tables: Vec<Uuid>,
    pub has_orders: bool,
    /// Whether a table has changed its columns or its phase.
    pub alters_tables: bool,
}

async fn advance(
    db: &mut Db,
    stream: &Subscribed,
    commit: &StreamCommit,
    effects: &Effects,
) -> Result<()> {
    let Bookmark { position, label, schemas } = &commit.bookmark;
    let Effects { watermark, changes, .. } = *effects;
    // The job's clock is the machine's.
    let source_time = Utc::now() + TimeDelta::milliseconds(commit.clock_lead_ms);
    let lag_ms = (source_time - watermark).num_milliseconds().max(0).unsigned_abs();
    let stands_still = stream.bookmark.as_ref().is_some_and(|last| last.position == *position)
        && commit.ticket <= stream.reached_ticket;
    sql!(
        "UPDATE subscriptions SET connected = 1, problem = NULL, failures = failures * $2,
           log_position = $3, log_label = $4, last_record = $5, watermark = $6, committed_at = $7,
           lag_ms = $8, peak_lag_ms = $9, reached_ticket = $10, measured_at = $7,
           retained_bytes = COALESCE($11, retained_bytes), inserts = inserts + $12,
           updates = updates + $13, deletes = deletes + $14,
           unsampled_changes = unsampled_changes + $12 + $13 + $14
         WHERE id = $1",
        stream.id,
        stands_still,
        position,
        label,
        commit.last_record.max(stream.last_record),
        Micros(watermark),
        now(),
        lag_ms,
        lag_ms.max(stream.peak_lag_ms),
        commit.ticket.max(stream.reached_ticket),
        commit.retained_bytes,
        changes.inserts,
        changes.updates,
        changes.deletes,
    )
    .run(db)
    .await?;
    let Some(schemas) = schemas else { return Ok(()) };
    sql!(
        "INSERT INTO source_schemas (subscription_id, schemas) VALUES ($1, $2)
         ON CONFLICT (subscription_id) DO UPDATE SET schemas = $2",
        stream.id,
        schemas
    )
    .run(db)
    .await
    .map(drop)
}
