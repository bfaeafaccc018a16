//! A stream's deliveries. The server keeps only how each is doing: its target knows how far it is.

pub mod feeding;
pub(super) mod precheck;
pub(crate) mod restored;
mod sharing;

use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    stream::{Delivery, DeliveryState, DeliveryStatus},
};

use super::{Subscribed, waiting::has_stopped};
use crate::{
    access::Permit,
    jobs::as_seen_by,
    store::{Db, now},
};

/// A delivery in one environment.
pub(super) struct Standing {
    pub status: DeliveryStatus,
    pub created_at: Timestamp,
    reached_ticket: u64,
    failed_ticket: u64,
}

/// In the order of the definition.
pub(super) async fn all(db: &mut Db, stream: &Subscribed) -> Result<Vec<Standing>> {
    let mut all = Vec::new();
    for delivery in &stream.definition.deliveries {
        all.extend(load(db, stream, &delivery.target).await?);
    }
    Ok(all)
}

async fn load(db: &mut Db, stream: &Subscribed, target: &str) -> Result<Option<Standing>> {
    let stored = sql!(
        "SELECT * FROM stream_deliveries WHERE subscription_id = $1 AND target = $2",
        stream.id,
        target.to_lowercase()
    );
    let standing = stored.first(db, |row| {
        let problem: Option<Problem> = row.optional_json("problem")?;
        let loading: Option<String> = row.get("loading")?;
        let watermark = row.optional_micros("watermark")?;
        let state = match problem.as_ref().map(|problem| problem.kind) {
            _ if stream.paused => DeliveryState::Paused,
            Some(ProblemKind::Interrupted) => DeliveryState::Retrying,
            Some(_) => DeliveryState::Stopped,
            None if loading.is_some() => DeliveryState::Loading,
            None if watermark.is_none() => DeliveryState::Starting,
            None => DeliveryState::Delivering,
        };
        let behind = stream.watermark.zip(watermark).map(|(ahead, own)| ahead - own);
        let behind = behind.map(|it| it.num_milliseconds().max(0).unsigned_abs());
        let lag_ms = stream.lag_ms().zip(behind).map(|(lag, behind)| lag + behind);
        let (target, tables) = (target.to_owned(), row.get("table_count")?);
        Ok(Standing {
            status: DeliveryStatus { target, state, watermark, lag_ms, tables, loading, problem },
            created_at: row.get("created_at")?,
            reached_ticket: row.get("reached_ticket")?,
            failed_ticket: row.get("failed_ticket")?,
        })
    });
    standing.await
}

/// Without values that this member may not read.
pub(super) async fn seen_by(
    db: &mut Db,
    permit: &Permit,
    stream: &Subscribed,
) -> Result<Vec<DeliveryStatus>> {
    let seen = |Standing { mut status, .. }| {
        status.problem = status.problem.map(|problem| as_seen_by(permit, stream.env, problem));
        status
    };
    Ok(all(db, stream).await?.into_iter().map(seen).collect())
}

/// Gives a row to each delivery that is new or has changed.
pub(super) async fn redefine(
    db: &mut Db,
    subscription: Uuid,
    before: &[Delivery],
    after: &[Delivery],
) -> Result<()> {
    for gone in before.iter().filter(|it| !after.contains(it)) {
        sql!(
            "DELETE FROM stream_deliveries WHERE subscription_id = $1 AND target = $2",
            subscription,
            gone.target.to_lowercase()
        )
        .run(db)
        .await?;
    }
    for new in after.iter().filter(|it| !before.contains(it)) {
        sql!(
            "INSERT INTO stream_deliveries (subscription_id, target, created_at) VALUES ($1, $2, $3)",
            subscription,
            new.target.to_lowercase(),
            now()
        )
        .run(db)
        .await?;
    }
    Ok(())
}

/// Whether each target has all that a ticket stands for. A ticket has a stopped delivery tried
/// again, and this fails once that try has.
pub(super) async fn have_reached(
    db: &mut Db,
    permit: &Permit,
    stream: &Subscribed,
    ticket: u64,
) -> Result<bool> {
    let mut behind = all(db, stream).await?;
    behind.retain(|it| it.reached_ticket < ticket);
    for Standing { status, .. } in behind.iter().filter(|it| it.failed_ticket >= ticket) {
        if let (DeliveryState::Stopped, Some(cause)) = (status.state, &status.problem) {
            let stopped = has_stopped(&format!("The delivery to `{}`", status.target), cause);
            let stopped = Problem { row_data: cause.row_data.clone(), ..stopped };
            return Err(as_seen_by(permit, stream.env, stopped));
        }
    }
    Ok(behind.is_empty())
}

/// The earlier of a time and the one up to which every target has the stream's changes.
pub(super) async fn delivered_by(
    db: &mut Db,
    stream: &Subscribed,
    time: Timestamp,
) -> Result<Timestamp> {
    let watermarks = all(db, stream).await?.into_iter().map(|it| it.status.watermark);
    Ok(watermarks.map(Option::unwrap_or_default).fold(time, Ord::min))
}
