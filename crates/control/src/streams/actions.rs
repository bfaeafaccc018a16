//! What an operator does to a stream: pausing, resuming, resyncing and verifying.

use headrace_api::{
    Done, Problem, ProblemKind, Result,
    job::LogEntry,
    stream::{
        Differences, ListDifferences, PauseStream, ResumeStream, ResyncStream, Stream, TablePhase,
        VerifyStream,
    },
    words::{count, joined},
};

use super::{Capture, Subscribed, events, status, supervision, waiting};
use crate::{
    Control,
    access::Permit,
    catalog::Entry,
    grants,
    store::{Db, Json},
};

/// How many tables an event names.
const NAMED: usize = 10;

pub async fn pause(control: Control, permit: Permit, request: PauseStream) -> Result<Done> {
    let mut db = control.store.write().await?;
    let stream = Subscribed::find(&mut db, &permit.workspace, request.env, &request.stream).await?;
    if !stream.paused {
        supervision::pause(&mut db, stream.id).await?;
        record(&mut db, &permit, &stream, "stream.pause", "Paused", "").await?;
    }
    db.commit().await.map(|()| Done {})
}

pub async fn resume(control: Control, permit: Permit, request: ResumeStream) -> Result<Done> {
    let mut db = control.store.write().await?;
    let stream = Subscribed::find(&mut db, &permit.workspace, request.env, &request.stream).await?;
    if stream.paused || stream.problem.is_some() {
        supervision::resume(&mut db, stream.id).await?;
        record(&mut db, &permit, &stream, "stream.resume", "Resumed", "").await?;
    } else if status::of(&mut db, &stream).await?.failing_deliveries > 0 {
        // A ticket has them tried again, while the stream's own work goes on.
        waiting::next_ticket(&mut db, stream.id).await?;
        record(&mut db, &permit, &stream, "stream.resume", "Resumed", "its deliveries").await?;
    }
    db.commit().await.map(|()| Done {})
}

pub async fn resync(control: Control, permit: Permit, request: ResyncStream) -> Result<Done> {
    let ResyncStream { env, stream, tables, .. } = request;
    let mut db = control.store.write().await?;
    let mut stream = Subscribed::find(&mut db, &permit.workspace, env, &stream).await?;
    let mut chosen = choose(&mut db, &stream, &tables).await?;
    let starts_over = tables.is_empty() && stream.stopped_by().is_some();
    for capture in &mut chosen {
        // A live table stays so, or it would lose the changes that the stream has yet to read.
        match capture.phase == TablePhase::Live && !starts_over {
            true => capture.doubt(Some(&permit.actor.name), stream.watermark),
            false => capture.overrule(TablePhase::Waiting, stream.watermark),
        }
        capture.save(&mut db).await?;
    }
    stream.raise_orders(&mut db).await?;
    let mut detail = listed(&chosen);
    if starts_over {
        sql!("UPDATE subscriptions SET log_position = NULL WHERE id = $1", stream.id)
            .run(&mut db)
            .await?;
        sql!("DELETE FROM source_schemas WHERE subscription_id = $1", stream.id)
            .run(&mut db)
            .await?;
        supervision::restart(&mut db, stream.id).await?;
        detail += ", from the source's present position";
    }
    record(&mut db, &permit, &stream, "stream.resync", "Resync ordered", &detail).await?;
    db.commit().await.map(|()| Done {})
}

pub async fn verify(control: Control, permit: Permit, request: VerifyStream) -> Result<Stream> {
    let VerifyStream { env, stream, tables, repair, .. } = request;
    let mut db = control.store.write().await?;
    let mut stream = Subscribed::find(&mut db, &permit.workspace, env, &stream).await?;
    waiting::require_running(&stream)?;
    let chosen = choose(&mut db, &stream, &tables).await?;
    let (mut live, others): (Vec<_>, _) =
        chosen.into_iter().partition(|capture| capture.phase == TablePhase::Live);
    if live.is_empty() || !(tables.is_empty() || others.is_empty()) {
        let message = match others.first() {
            Some(other) => format!("`{}` is {}, not live.", other.target(), other.phase),
            None => format!("`{}` has no table yet.", stream.name),
        };
        return Err(Problem::conflict(message)
            .fix("Wait until it is copied, or resync it if it has stopped."));
    }
    for capture in &mut live {
        capture.verify(Some(&permit.actor.name), repair);
        capture.save(&mut db).await?;
    }
    stream.raise_orders(&mut db).await?;
    let (action, what) = match repair {
        true => ("stream.repair", "Repair ordered"),
        false => ("stream.verify", "Verification ordered"),
    };
    record(&mut db, &permit, &stream, action, what, &listed(&live)).await?;
    let described = status::describe(&mut db, &permit, env, &stream.name).await?;
    db.commit().await.map(|()| described)
}

pub async fn list_differences(
    control: Control,
    permit: Permit,
    request: ListDifferences,
) -> Result<Differences> {
    let ListDifferences { env, stream, table, .. } = request;
    let db = &mut *control.store.read().await?;
    let stream = Subscribed::find(db, &permit.workspace, env, &stream).await?;
    let (all, table) = (Capture::all(db, stream.id).await?, table.trim().to_lowercase());
    let capture = all.iter().find(|capture| capture.target() == table);
    let capture = capture.ok_or_else(|| no_such_table(&stream, &table, &all))?;
    // Its tables are made with its first shape.
    if let Some(state) = Entry::load(db, capture.state).await? {
        grants::require_all(db, &permit, &state, "Listing the rows that differ").await?;
    }
    if capture.verification.as_ref().is_none_or(|latest| latest.comparison.is_none()) {
        return Ok(Differences::default());
    }
    let listed = sql!("SELECT listed FROM differences WHERE capture_id = $1", capture.id);
    Ok(listed.value(db).await?.map(|Json(listed)| listed).unwrap_or_default())
}

/// The tables of these names in the warehouse, or without any name, all.
async fn choose(db: &mut Db, stream: &Subscribed, names: &[String]) -> Result<Vec<Capture>> {
    let names: Vec<_> = names.iter().map(|name| name.trim().to_lowercase()).collect();
    let mut captures = Capture::enrolled(db, stream.id).await?;
    if let Some(unknown) = names.iter().find(|&name| captures.iter().all(|it| it.target() != name))
    {
        return Err(no_such_table(stream, unknown, &captures));
    }
    captures.retain(|capture| names.is_empty() || names.contains(&capture.selection.target));
    Ok(captures)
}

fn no_such_table(stream: &Subscribed, name: &str, known: &[Capture]) -> Problem {
    let message = format!("The stream `{}` captures no table `{name}`.", stream.name);
    Problem::new(ProblemKind::NotFound, message)
        .fix("Give its name in the warehouse.")
        .suggest(name, known.iter().map(Capture::target))
}

fn listed(captures: &[Capture]) -> String {
    match captures.len() {
        1..=NAMED => joined(captures.iter().map(Capture::target), "and"),
        many => count(many as u64, "table"),
    }
}

/// In the audit trail, and among the stream's events.
async fn record(
    db: &mut Db,
    permit: &Permit,
    stream: &Subscribed,
    action: &'static str,
    what: &str,
    detail: &str,
) -> Result<()> {
    let colon = if detail.is_empty() { "" } else { ": " };
    let event = LogEntry::info(format!("{what} by {}{colon}{detail}.", permit.actor.name));
    events::add(db, stream.id, &[event]).await?;
    permit.did(action, &stream.name).env(stream.env).detail(detail).record(db).await
}
