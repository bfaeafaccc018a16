//! Waiting until a stream has all that its source has committed. No two clocks are compared: the
//! job answers a ticket once it has read up to where the source's log ended after it saw the ticket.

use std::time::Duration;

use headrace_api::{
    Problem, Result, Uuid,
    stream::{CaughtUp, TablePhase, WaitForStream},
};
use tokio::time::{Instant, timeout_at};

use super::{Capture, Subscribed, deliveries, status};
use crate::{Control, access::Permit, jobs::as_seen_by, store::Db};

const MAX_SECONDS: u32 = 30;

pub async fn wait(control: Control, permit: Permit, request: WaitForStream) -> Result<CaughtUp> {
    let WaitForStream { env, stream: name, ticket, seconds, .. } = request;
    let seconds = seconds.unwrap_or(MAX_SECONDS);
    if seconds > MAX_SECONDS {
        return Err(Problem::invalid(format!("One call waits for at most {MAX_SECONDS} seconds."))
            .fix("Call again with the reply's ticket.")
            .field("seconds"));
    }
    let deadline = Instant::now() + Duration::from_secs(seconds.into());
    let scope = &permit.workspace;
    let stream = Subscribed::find(&mut *control.store.read().await?, scope, env, &name).await?;
    require_running(&stream)?;
    let ticket = match ticket {
        None => raise_ticket(&control, stream.id).await?,
        Some(ticket) if (1..=stream.ticket).contains(&ticket) => ticket,
        Some(ticket) => {
            return Err(Problem::invalid(format!("`{name}` has given out no ticket {ticket}."))
                .fix("Leave it out, or send an earlier reply's.")
                .field("ticket"));
        }
    };
    let mut commits = control.store.commits();
    loop {
        let mut db = control.store.read().await?;
        let stream = Subscribed::load(&mut db, stream.id).await?;
        let stream = stream.ok_or_else(|| Problem::not_found("stream", &name))?;
        require_running(&stream)?;
        // Until the ticket is reached, the tables may be those of an earlier definition.
        let caught_up = stream.reached_ticket >= ticket
            && tables_are_settled(&mut db, &permit, &stream).await?
            && deliveries::have_reached(&mut db, &permit, &stream, ticket).await?;
        if caught_up || Instant::now() >= deadline {
            let status = status::seen_by(&mut db, &permit, &stream).await?;
            return Ok(CaughtUp { caught_up, ticket, status });
        }
        drop(db);
        timeout_at(deadline, commits.changed()).await.ok();
    }
}

pub(super) async fn raise_ticket(control: &Control, subscription: Uuid) -> Result<u64> {
    let mut db = control.store.write_unsynced().await?;
    let ticket = next_ticket(&mut db, subscription).await?;
    db.commit().await.map(|()| ticket)
}

pub(super) async fn next_ticket(db: &mut Db, subscription: Uuid) -> Result<u64> {
    let raise = sql!(
        "UPDATE subscriptions SET ticket = ticket + 1, orders = orders + 1 WHERE id = $1
         RETURNING ticket",
        subscription
    );
    raise.count(db).await
}

/// Refuses a stream that won't go on by itself.
pub(super) fn require_running(stream: &Subscribed) -> Result<()> {
    let name = &stream.name;
    match stream.stopped_by() {
        _ if stream.paused => Err(Problem::conflict(format!("The stream `{name}` is paused."))
            .fix(format!("Resume it, as with `headrace stream resume {name}`."))),
        Some(cause) => Err(has_stopped(&format!("The stream `{name}`"), cause)),
        None => Ok(()),
    }
}

/// With the cause and its fix, but without any row's values.
pub(super) fn has_stopped(subject: &str, cause: &Problem) -> Problem {
    let message = format!("{subject} has stopped. {}", cause.message);
    Problem { fix: cause.fix.clone(), ..Problem::conflict(message) }
}

/// Whether no table is yet to be copied or repaired. One that has stopped never will be.
async fn tables_are_settled(db: &mut Db, permit: &Permit, stream: &Subscribed) -> Result<bool> {
    let unsettled = sql!(
        "SELECT * FROM captures WHERE subscription_id = $1
           AND (phase IN ('waiting', 'copying', 'stopped') OR doubted_at IS NOT NULL)
         ORDER BY phase <> $2, id LIMIT 1",
        stream.id,
        TablePhase::Stopped
    );
    match unsettled.first(db, Capture::from_row).await? {
        Some(Capture { selection, problem: Some(cause), .. }) => {
            let stopped = has_stopped(&format!("The table `{}`", selection.target), &cause);
            let stopped = Problem { row_data: cause.row_data, ..stopped };
            Err(as_seen_by(permit, stream.env, stopped))
        }
        unsettled => Ok(unsettled.is_none()),
    }
}
