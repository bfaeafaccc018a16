//! What a stream's job asks and tells about its deliveries.

use headrace_api::{
    Done, Env, Problem, ProblemKind, Result,
    job::{
        CaptureFiles, DeliveredTable, DeliveryNews, Feed, LogEntry, ReadChanges, ReadFeed,
        ReportDelivery,
    },
    mask::Masking,
    run::Level,
    stream::TablePhase,
};

use super::{restored, sharing::Destination};
use crate::{
    Control,
    access::Scope,
    jobs::Lease,
    masks, sources,
    store::{Json, Micros},
    streams::{Capture, Subscribed, checkpoints, events},
    usage::meter,
};

pub async fn read_feed(control: Control, lease: Lease, request: ReadFeed) -> Result<Feed> {
    let db = &mut *control.store.read().await?;
    let stream = Subscribed::of_job(db, lease.job).await?;
    let delivery = stream.definition.deliveries.iter().find(|it| it.is_to(&request.target));
    let delivery = delivery.ok_or_else(Problem::cancelled)?.clone();
    let scope = Scope::load(db, stream.workspace).await?;
    let target = sources::open(&control, db, &scope, stream.env, &delivery.target).await?;
    // A connection may have been changed since the precheck.
    let place = Destination {
        stream: stream.stream,
        env: stream.env,
        delivery: &delivery,
        target: &target,
    };
    if stream.env == Env::Dev
        && let Some(clash) = place.clash(&control, db, &scope).await?
    {
        return Err(clash);
    }
    // One statement, after the stream's own row: all are as of one commit, and not an earlier one.
    let captures = Capture::enrolled(db, stream.id).await?;
    let masked = masks::deliveries::concerned(db, &scope).await?;
    let unchecked = restored::unchecked(db, &request.target.to_lowercase()).await?;
    let (mut tables, mut last_records, mut is_settled) = (Vec::new(), Vec::new(), true);
    for capture in captures {
        let Some(name) = delivery.name_of(capture.target()) else { continue };
        let is_whole = matches!(capture.phase, TablePhase::Live | TablePhase::Stopped);
        is_settled &= capture.phase == TablePhase::Live && capture.doubted_at.is_none();
        if is_whole && capture.since.is_some() {
            last_records.push(capture.last_record);
            let mut table = DeliveredTable {
                stream: stream.id,
                capture: capture.id,
                name,
                from: capture.selection.from.clone(),
                masking: Masking::default(),
                is_remasked: false,
                restored_at: unchecked.get(&capture.id).copied(),
            };
            if masked.contains(&capture.id) {
                let (env, to, name) = (stream.env, &delivery.target, capture.target());
                masks::deliveries::prepare(&control, db, &scope, env, to, name, &mut table).await?;
            }
            tables.push(table);
        }
    }
    let (watermark, ticket) = (stream.watermark, stream.reached_ticket);
    Ok(Feed { delivery, target, tables, last_records, watermark, ticket, is_settled })
}

pub async fn read_changes(
    control: Control,
    lease: Lease,
    request: ReadChanges,
) -> Result<CaptureFiles> {
    let ReadChanges { capture: id, after, up_to } = request;
    let db = &mut *control.store.read().await?;
    let stream = Subscribed::of_job(db, lease.job).await?;
    let capture = Capture::load(db, id).await?;
    if capture.subscription != stream.id {
        return Err(Problem::not_found("captured table", id));
    }
    checkpoints::changes_of(db, &capture, after, up_to).await
}

pub async fn report(control: Control, lease: Lease, request: ReportDelivery) -> Result<Done> {
    const OWN: &str = "WHERE subscription_id = $1 AND target = $2";
    let ReportDelivery { target, news } = request;
    let mut db = control.store.write_unsynced().await?;
    let stream = Subscribed::of_job(&mut db, lease.job).await?;
    let Some(standing) = super::load(&mut db, &stream, &target).await? else { return Ok(Done {}) };
    let (id, key, earlier) = (stream.id, target.to_lowercase(), standing.status.problem);
    let event = match news {
        DeliveryNews::Note(entry) => Some(entry),
        DeliveryNews::Remasked { capture, masking } => {
            masks::deliveries::note_remasked(&mut db, capture, &key, &masking).await?;
            None
        }
        DeliveryNews::Realigned { capture } => {
            restored::note_realigned(&mut db, id, capture, &key).await?;
            None
        }
        DeliveryNews::Loading(table) => {
            let update = sql!("UPDATE stream_deliveries SET loading = $3 {OWN}", id, key, table);
            update.run(&mut db).await?;
            None
        }
        DeliveryNews::Delivered { tables, watermark, ticket, rows } => {
            meter::note_delivery(&mut db, lease.job, rows).await?;
            sql!(
                "UPDATE stream_deliveries SET loading = NULL, problem = NULL, table_count = $3,
                   watermark = $4, reached_ticket = $5 {OWN}",
                id,
                key,
                tables,
                watermark.map(Micros),
                ticket.max(standing.reached_ticket),
            )
            .run(&mut db)
            .await?;
            earlier.map(|_| LogEntry::info(format!("The delivery to `{target}` goes on.")))
        }
        // The job is ending, or the delivery is.
        DeliveryNews::Failed { problem, .. } if problem.kind == ProblemKind::Cancelled => None,
        DeliveryNews::Failed { ticket, problem } => {
            sql!(
                "UPDATE stream_deliveries SET loading = NULL, problem = $3, failed_ticket = $4 {OWN}",
                id,
                key,
                Json(&problem),
                ticket.unwrap_or(stream.reached_ticket),
            )
            .run(&mut db)
            .await?;
            let is_new = earlier.is_none_or(|earlier| earlier.message != problem.message);
            is_new.then(|| setback(&target, &problem))
        }
    };
    events::add(&mut db, id, event.as_slice()).await?;
    db.commit().await.map(|()| Done {})
}

fn setback(target: &str, problem: &Problem) -> LogEntry {
    let (level, outcome) = match problem.kind {
        ProblemKind::Interrupted => (Level::Warn, "is retrying"),
        _ => (Level::Error, "has stopped"),
    };
    let message = format!("The delivery to `{target}` {outcome}: {problem}");
    LogEntry { level, ..LogEntry::info(message) }
}
