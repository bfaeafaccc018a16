//! What has happened to a stream lately.

use headrace_api::{
    Result, Uuid,
    job::LogEntry,
    stream::{ListStreamEvents, StreamEvent},
};

use super::{StoredStream, Subscribed};
use crate::{
    Control,
    access::Permit,
    store::{Db, Inserts, now},
};

const KEPT: u64 = 200;

pub(crate) async fn add(db: &mut Db, subscription: Uuid, entries: &[LogEntry]) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let last = sql!(
        "SELECT number FROM stream_events WHERE subscription_id = $1 ORDER BY number DESC LIMIT 1",
        subscription
    );
    let mut number = last.count(db).await?;
    let mut events =
        Inserts::new("stream_events (subscription_id, number, happened_at, level, message)");
    for LogEntry { level, message, .. } in entries {
        number += 1;
        events.row().bind(&subscription).bind(&number).bind(&now()).bind(level).bind(message);
    }
    events.run(db, "").await?;
    sql!(
        "DELETE FROM stream_events WHERE subscription_id = $1 AND number <= $2",
        subscription,
        number.saturating_sub(KEPT)
    )
    .run(db)
    .await
    .map(drop)
}

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListStreamEvents,
) -> Result<Vec<StreamEvent>> {
    let db = &mut *control.store.read().await?;
    let stream = StoredStream::find(db, &permit.workspace, &request.stream).await?;
    let subscription = Subscribed::lookup(db, stream.id, request.env).await?.map(|it| it.id);
    sql!(
        "SELECT * FROM stream_events WHERE subscription_id = $1 ORDER BY number DESC",
        subscription
    )
    .all(db, |row| {
        Ok(StreamEvent {
            at: row.get("happened_at")?,
            level: row.get("level")?,
            message: row.get("message")?,
        })
    })
    .await
}
