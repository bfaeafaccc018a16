//! Telling how streams are doing.

use headrace_api::{
    Env, Problem, Result,
    group::DEFAULT_GROUP,
    stream::{
        DeliveryState, GetStream, ListStreams, Stream, StreamState, StreamStatus, StreamSummary,
        TablePhase, TableStatus,
    },
};

use super::{Capture, StoredStream, Subscribed, daily, deliveries, samples};
use crate::{
    Control,
    access::Permit,
    jobs::{as_seen_by, lane},
    store::Db,
    workers::{self, Member},
};

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListStreams,
) -> Result<Vec<StreamSummary>> {
    summaries(&mut *control.store.read().await?, &permit, request.env).await
}

pub async fn get(control: Control, permit: Permit, request: GetStream) -> Result<Stream> {
    describe(&mut *control.store.read().await?, &permit, request.env, &request.stream).await
}

pub(crate) async fn summaries(
    db: &mut Db,
    permit: &Permit,
    env: Env,
) -> Result<Vec<StreamSummary>> {
    let mut summaries = Vec::new();
    for stream in StoredStream::all(db, &permit.workspace).await? {
        summaries.push(summary(db, permit, env, &stream).await?.0);
    }
    Ok(summaries)
}

pub(super) async fn describe(db: &mut Db, permit: &Permit, env: Env, name: &str) -> Result<Stream> {
    let stream = StoredStream::find(db, &permit.workspace, name).await?;
    let (summary, here) = summary(db, permit, env, &stream).await?;
    let captures = match &here {
        Some(here) => Capture::all(db, here.id).await?,
        None => Vec::new(),
    };
    let deliveries = match &here {
        Some(here) => deliveries::seen_by(db, permit, here).await?,
        None => Vec::new(),
    };
    let seen = |problem: &mut Option<Problem>| {
        *problem = problem.take().map(|problem| as_seen_by(permit, env, problem));
    };
    let mut tables: Vec<TableStatus> = captures.into_iter().map(Capture::into_status).collect();
    for table in &mut tables {
        seen(&mut table.problem);
        table.verification.iter_mut().for_each(|it| seen(&mut it.problem));
    }
    let (definition, revision) = match here {
        Some(here) if env == Env::Prod => (here.definition, here.revision),
        _ => (stream.draft, stream.revision),
    };
    let workflow = daily::workflow_name(db, &permit.workspace, &stream.name).await?;
    Ok(Stream { summary, definition, revision, workflow, tables, deliveries })
}

/// With the stream's subscription in that environment.
async fn summary(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    stream: &StoredStream,
) -> Result<(StreamSummary, Option<Subscribed>)> {
    let production = Subscribed::lookup(db, stream.id, Env::Prod).await?;
    let deployed = production.as_ref().and_then(|it| it.version);
    let undeployed = production.as_ref().is_none_or(|it| it.definition != stream.draft);
    let here = match env {
        Env::Prod => production,
        Env::Dev => Subscribed::lookup(db, stream.id, env).await?,
    };
    let source = here.as_ref().map_or(&stream.draft, |it| &it.definition).source.clone();
    let kind = sql!(
        "SELECT kind FROM sources WHERE workspace_id = $1 AND lower(name) = lower($2)",
        permit.workspace.id,
        source
    );
    let summary = StreamSummary {
        name: stream.name.clone(),
        kind: kind.value(db).await?,
        source,
        status: match &here {
            Some(here) => Some(seen_by(db, permit, here).await?),
            None => None,
        },
        deployed,
        undeployed,
        pending: stream.pending(db).await?,
    };
    Ok((summary, here))
}

/// Without values that this member may not read.
pub(super) async fn seen_by(
    db: &mut Db,
    permit: &Permit,
    stream: &Subscribed,
) -> Result<StreamStatus> {
    let mut status = of(db, stream).await?;
    status.problem = status.problem.map(|problem| as_seen_by(permit, stream.env, problem));
    Ok(status)
}

pub(crate) async fn of(db: &mut Db, stream: &Subscribed) -> Result<StreamStatus> {
    let phases = sql!(
        "SELECT phase, COUNT(*) AS how_many FROM captures WHERE subscription_id = $1 GROUP BY phase",
        stream.id
    )
    .all(db, |row| Ok((row.get::<TablePhase>("phase")?, row.get::<u64>("how_many")?)))
    .await?;
    let count = |phase| phases.iter().find(|it| it.0 == phase).map_or(0, |it| it.1);
    let (live_tables, stopped_tables) = (count(TablePhase::Live), count(TablePhase::Stopped));
    let unready = count(TablePhase::Waiting) + count(TablePhase::Copying);
    let state = match stream {
        Subscribed { paused: true, .. } => StreamState::Paused,
        _ if stream.stopped_by().is_some() => StreamState::Stopped,
        Subscribed { problem: Some(_), .. } => StreamState::Retrying,
        Subscribed { connected: false, .. } => StreamState::Starting,
        _ if unready > 0 => StreamState::Copying,
        _ => StreamState::Streaming,
    };
    let mut failing = deliveries::all(db, stream).await?;
    failing
        .retain(|it| matches!(it.status.state, DeliveryState::Stopped | DeliveryState::Retrying));
    Ok(StreamStatus {
        state,
        version: stream.version,
        watermark: stream.watermark,
        lag_ms: stream.lag_ms(),
        changes_per_second: samples::changes_per_second(db, stream).await?,
        retained_bytes: stream.retained_bytes,
        position: stream.bookmark.as_ref().map(|bookmark| bookmark.label.clone()),
        changes: stream.changes,
        tables: live_tables + stopped_tables + unready,
        live_tables,
        stopped_tables,
        failing_deliveries: failing.len() as u64,
        problem: lack_of_workers(db, stream).await?.or_else(|| stream.problem.clone()),
    })
}

/// A stream needs no slot, so one whose job stays queued has nobody to run it.
async fn lack_of_workers(db: &mut Db, stream: &Subscribed) -> Result<Option<Problem>> {
    if stream.connected || stream.paused || stream.stopped_by().is_some() {
        return Ok(None);
    }
    let queued = sql!(
        "SELECT group_name FROM jobs WHERE subscription_id = $1 AND state = 'waiting'
           AND group_name <> $2",
        stream.id,
        DEFAULT_GROUP
    );
    let Some(group) = queued.value::<String>(db).await? else { return Ok(None) };
    Ok(workers::lack(&Member::all(db).await?, &group, lane::STREAM).map(Problem::interrupted))
}
