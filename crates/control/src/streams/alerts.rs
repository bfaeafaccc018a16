//! Noticing trouble with streams. Each episode of it has one alert.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    stream::{DeliveryState, StreamState, StreamSummary},
    words::{count, duration, size},
};

use super::{Subscribed, deliveries, status};
use crate::{
    Control,
    access::Permit,
    alerts::{self, About, Event},
    store::{Db, Json, now},
};

/// A subscription, what is wrong with it, and the table, the delivery's target or else an empty text.
type Trouble = (Uuid, Event, String);

/// Raises an alert for each of production's troubles that is new since the last look.
pub async fn look_for_trouble(control: &Control) -> Result<()> {
    let mut db = control.store.read().await?;
    let known = sql!("SELECT * FROM stream_troubles").all(&mut db, |row| {
        Ok((row.get("subscription_id")?, row.json("event")?, row.get("target")?))
    });
    let mut known: HashSet<Trouble> = known.await?.into_iter().collect();
    let mut new = Vec::new();
    for running in Subscribed::all(&mut db).await?.iter().filter(|it| it.env == Env::Prod) {
        for (event, target, cause) in troubles(&mut db, running, &known).await? {
            let trouble = (running.id, event, target);
            if !known.remove(&trouble) {
                new.push((trouble, running.workspace, running.name.clone(), cause));
            }
        }
    }
    drop(db);
    if known.is_empty() && new.is_empty() {
        return Ok(());
    }

    let mut db = control.store.write_unsynced().await?;
    for (subscription, event, target) in known {
        sql!(
            "DELETE FROM stream_troubles WHERE subscription_id = $1 AND event = $2 AND target = $3",
            subscription,
            Json(event),
            target,
        )
        .run(&mut db)
        .await?;
    }
    for ((subscription, event, target), workspace, stream, cause) in new {
        // The stream may have been deleted since the look.
        let begin = sql!(
            "INSERT INTO stream_troubles (subscription_id, event, target)
             SELECT id, $2, $3 FROM subscriptions WHERE id = $1 ON CONFLICT DO NOTHING",
            subscription,
            Json(event),
            target,
        );
        if begin.run(&mut db).await? > 0 {
            let subject = format!("{subscription}/{target}/{event:?}");
            let (table, delivery) = match event {
                Event::DeliveryStopped | Event::DeliveryLagging => (None, Some(target)),
                _ => (Some(target).filter(|it| !it.is_empty()), None),
            };
            let about = About::Stream { stream, table, delivery };
            alerts::note_stream(&mut db, workspace, subject, event, about, &cause).await?;
        }
    }
    db.commit().await
}

/// Each with its table and its cause.
async fn troubles(
    db: &mut Db,
    running: &Subscribed,
    known: &HashSet<Trouble>,
) -> Result<Vec<(Event, String, String)>> {
    let mut found = sql!(
        "SELECT target, problem FROM captures
         WHERE subscription_id = $1 AND phase = 'stopped' AND problem IS NOT NULL",
        running.id
    )
    .all(db, |row| {
        Ok((Event::TableStopped, row.get("target")?, row.json::<Problem>("problem")?.to_string()))
    })
    .await?;
    // An episode lasts until well below its limit, so that hovering around it makes only one.
    let exceeds = |event: Event, target: &str, value: u64, limit: u64| {
        let has_begun = known.contains(&(running.id, event, target.into()));
        value > if has_begun { limit - limit / 5 } else { limit }
    };
    let definition = &running.definition;
    let mut note = |event, cause| found.push((event, String::new(), cause));
    if let Some(problem) = running.stopped_by() {
        note(Event::StreamStopped, problem.to_string());
    } else if !running.paused {
        let (lag, limit) = (lag_ms(db, running).await?, definition.alert_lag_seconds);
        if exceeds(Event::StreamLagging, "", lag, limit * 1000) {
            let (lag, limit) = (duration(lag), count(limit, "second"));
            let mut cause = format!("It is {lag} behind its source, and its limit is {limit}.");
            cause.extend(running.problem.iter().map(|problem| format!(" {problem}")));
            note(Event::StreamLagging, cause);
        }
    }
    let (retained, limit) = (running.retained_bytes.unwrap_or(0), definition.alert_retained_bytes);
    if exceeds(Event::LogRetained, "", retained, limit) {
        let (source, retained, limit) = (&definition.source, size(retained), size(limit));
        let fix = if running.paused { "Resume it" } else { "Help it to catch up" };
        let cause = format!(
            "`{source}` has to keep {retained} of log for it, and its limit is {limit}. \
             {fix} or delete it, before the source's disk is full or the log is purged."
        );
        note(Event::LogRetained, cause);
    }
    // While the stream itself is down or behind, its own alert tells of that.
    let is_current = running.problem.is_none() && !running.paused;
    let (own_lag, limit) = (running.lag_ms().unwrap_or(0), definition.alert_lag_seconds);
    for deliveries::Standing { status, created_at, .. } in deliveries::all(db, running).await? {
        let age = (now() - created_at).num_milliseconds().max(0).unsigned_abs();
        let lag = status.lag_ms.map_or(age, |lag| lag.saturating_sub(own_lag));
        let problem = status.problem.as_ref().map(ToString::to_string).unwrap_or_default();
        if status.state == DeliveryState::Stopped {
            found.push((Event::DeliveryStopped, status.target, problem));
        } else if is_current && exceeds(Event::DeliveryLagging, &status.target, lag, limit * 1000) {
            let (lag, limit) = (duration(lag), count(limit, "second"));
            let cause =
                format!("It is {lag} behind the warehouse, and its limit is {limit}. {problem}");
            found.push((Event::DeliveryLagging, status.target, cause.trim_end().into()));
        }
    }
    Ok(found)
}

/// A stream that has never reached its source is as far behind as it is old.
async fn lag_ms(db: &mut Db, running: &Subscribed) -> Result<u64> {
    if let Some(lag) = running.lag_ms() {
        return Ok(lag);
    }
    let created = sql!("SELECT created_at FROM subscriptions WHERE id = $1", running.id);
    let age = created.value::<Timestamp>(db).await?.map(|at| (now() - at).num_milliseconds());
    Ok(age.unwrap_or(0).max(0).unsigned_abs())
}

/// Those that have stopped, retry, lag or have a stopped table or a failing delivery.
pub(crate) async fn troubled(db: &mut Db, permit: &Permit, env: Env) -> Result<Vec<StreamSummary>> {
    let running = Subscribed::in_workspace(db, &permit.workspace).await?.into_iter();
    let running = running.filter(|it| it.env == env);
    let limits: HashMap<_, _> =
        running.map(|it| (it.name, it.definition.alert_lag_seconds)).collect();
    if limits.is_empty() {
        return Ok(Vec::new());
    }
    let mut streams = status::summaries(db, permit, env).await?;
    streams.retain(|StreamSummary { name, status, .. }| {
        let Some((status, limit)) = status.as_ref().zip(limits.get(name)) else { return false };
        let lags = status.state != StreamState::Paused && status.lag_ms > Some(limit * 1000);
        let is_down = matches!(status.state, StreamState::Stopped | StreamState::Retrying);
        lags || is_down || status.stopped_tables + status.failing_deliveries > 0
    });
    Ok(streams)
}
