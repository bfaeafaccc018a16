//! Alerts about production: noticing trouble, and keeping what is to be said until it is said.
//!
//! An alert is written in the transaction that finds its cause, with a delivery for each channel
//! that wants it. The server takes messages from the [`outbox`] and sends them.

pub mod channels;
mod deadlines;
mod delays;
mod estimate;
mod message;
pub mod outbox;
mod pace;
mod raise;

use chrono::TimeDelta;
pub use delays::look_for_delays;
pub(crate) use delays::{Delay, forecast};
use headrace_api::{
    Result, Uuid,
    alert::{Alert, Delivery, ListAlerts, PAGE_SIZE},
};
pub(crate) use message::Event;
use message::Facts;
pub use message::{About, Item, Message};
pub(crate) use raise::{note_failure, note_quality, note_stream};

use crate::{Control, access::Permit, store::now};

const KEPT_FOR: TimeDelta = TimeDelta::days(30);

pub async fn list(control: Control, permit: Permit, request: ListAlerts) -> Result<Vec<Alert>> {
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let mut alerts = sql!(
        "SELECT * FROM alerts WHERE workspace_id = $1 AND id < $2
         ORDER BY id DESC LIMIT {PAGE_SIZE}",
        scope.id,
        request.before.unwrap_or(Uuid::max()),
    )
    .all(db, |row| {
        let (event, facts): (Event, Facts) = (row.json("event")?, row.json("facts")?);
        let (bizdate, scheduled_at) = match &facts.about {
            About::Instance { bizdate, scheduled_at, .. } => Some((bizdate.clone(), *scheduled_at)),
            About::Quality { .. } | About::Storage { .. } | About::Stream { .. } => None,
        }
        .unzip();
        Ok(Alert {
            id: row.get("id")?,
            trigger: event.trigger(),
            title: facts.title(event),
            path: facts.path(scope, row.get("instance_id")?),
            cause: facts.cause,
            bizdate,
            scheduled_at,
            raised_at: row.get("raised_at")?,
            deliveries: Vec::new(),
        })
    })
    .await?;
    for alert in &mut alerts {
        alert.deliveries = sql!(
            "SELECT name, state FROM alert_deliveries JOIN alert_channels ON id = channel_id
             WHERE alert_id = $1 ORDER BY name",
            alert.id
        )
        .all(db, |row| {
            Ok(Delivery { channel: row.get("name")?, state: row.get::<String>("state")?.parse()? })
        })
        .await?;
    }
    Ok(alerts)
}

/// Deletes old alerts, a few at a time so that other writers get their turn.
pub async fn expire(control: &Control) -> Result<()> {
    let before = now() - KEPT_FOR;
    loop {
        let mut db = control.store.write_unsynced().await?;
        let delete = sql!(
            "DELETE FROM alerts WHERE id IN (SELECT id FROM alerts WHERE raised_at < $1 LIMIT 500)",
            before
        );
        if delete.run(&mut db).await? == 0 {
            return Ok(());
        }
        db.commit().await?;
    }
}
