//! Instances that are slow or late. What each look finds is stored, so that a page only reads it.

use std::collections::HashMap;

use headrace_api::{Result, Timestamp, Uuid, alert::Trigger, run::State, words::count};

use super::{Event, deadlines, raise::Troubled};
use crate::{
    Control,
    access::Scope,
    store::{Db, Json, now},
};

/// So that other writers get their turn when much is late at once.
const CHANGES_PER_WRITE: usize = 100;

pub(crate) struct Delay {
    pub instance: Uuid,
    pub trigger: Trigger,
    /// Any member may read it.
    pub detail: String,
    pub since: Timestamp,
}

pub(super) struct Finding {
    pub instance: Uuid,
    pub event: Event,
    /// 0 for a deadline.
    pub attempt: u64,
    pub detail: String,
    /// When it began, if that is known.
    pub since: Option<Timestamp>,
}

/// Production's slow and late instances, the earliest first.
pub(crate) async fn forecast(db: &mut Db, workspace: &Scope) -> Result<Vec<Delay>> {
    sql!(
        "SELECT delays.* FROM delays WHERE workspace_id = $1
           AND (SELECT state FROM instances WHERE id = instance_id) <> 'succeeded'
         ORDER BY since, instance_id",
        workspace.id
    )
    .all(db, |row| {
        Ok(Delay {
            instance: row.get("instance_id")?,
            trigger: row.json::<Event>("event")?.trigger(),
            detail: row.get("detail")?,
            since: row.get("since")?,
        })
    })
    .await
}

/// Brings the delays up to date, and raises an alert for each new one.
pub async fn look_for_delays(control: &Control) -> Result<()> {
    let now = now();
    let mut db = control.store.read().await?;
    let mut found = slow(&mut db, now).await?;
    found.extend(deadlines::in_danger(&mut db, now).await?);
    let known = sql!("SELECT * FROM delays").all(&mut db, |row| {
        let key: (Uuid, Event) = (row.get("instance_id")?, row.json("event")?);
        Ok((key, (row.get::<u64>("attempt")?, row.get::<String>("detail")?)))
    });
    let mut known: HashMap<_, _> = known.await?.into_iter().collect();
    drop(db);

    found.retain(|it| {
        let stored = known.remove(&(it.instance, it.event));
        stored.is_none_or(|(attempt, detail)| attempt != it.attempt || detail != it.detail)
    });
    for over in known.into_keys().collect::<Vec<_>>().chunks(CHANGES_PER_WRITE) {
        let mut db = control.store.write_unsynced().await?;
        for (instance, event) in over {
            sql!("DELETE FROM delays WHERE instance_id = $1 AND event = $2", instance, Json(event))
                .run(&mut db)
                .await?;
        }
        db.commit().await?;
    }
    for findings in found.chunks(CHANGES_PER_WRITE) {
        let mut db = control.store.write_unsynced().await?;
        for finding in findings {
            record(&mut db, finding, now).await?;
        }
        db.commit().await?;
    }
    Ok(())
}

async fn record(db: &mut Db, finding: &Finding, now: Timestamp) -> Result<()> {
    let Finding { instance, event, attempt, detail, since } = finding;
    // It may have ended, or gone, since the look.
    let troubled = Troubled::load(db, *instance, detail).await?.filter(|it| match event {
        Event::Slow => it.state == State::Running,
        _ => it.state != State::Succeeded,
    });
    let Some(troubled) = troubled else { return Ok(()) };
    sql!(
        "INSERT INTO delays (instance_id, event, attempt, workspace_id, detail, since)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (instance_id, event) DO UPDATE SET attempt = $3, detail = $5",
        instance,
        Json(event),
        attempt,
        troubled.workspace,
        detail,
        since.unwrap_or(now),
    )
    .run(db)
    .await?;
    troubled.raise(db, *event).await
}

async fn slow(db: &mut Db, now: Timestamp) -> Result<Vec<Finding>> {
    sql!(
        "SELECT instance_id, attempt, warn_after_minutes,
           jobs.started_at + warn_after_minutes * 60000 AS since
         FROM jobs JOIN instances ON instances.id = instance_id
         JOIN node_specs ON node_specs.id = spec_id
         WHERE jobs.state = 'running' AND jobs.env = 'prod'
           AND jobs.started_at + warn_after_minutes * 60000 < $1",
        now
    )
    .all(db, |row| {
        let limit = count(row.get("warn_after_minutes")?, "minute");
        Ok(Finding {
            instance: row.get("instance_id")?,
            event: Event::Slow,
            attempt: row.get("attempt")?,
            detail: format!("It has been running for more than {limit}."),
            since: row.get("since")?,
        })
    })
    .await
}
